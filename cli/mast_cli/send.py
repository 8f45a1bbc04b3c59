"""`replay --to`: any recording to a collector, as OTLP."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

import httpx
import msgspec
from tenacity import RetryCallState, Retrying, retry_if_exception, retry_if_result, wait_exponential

from mast_cli.client import CollectorClient, UnreachableError
from mast_cli.terminal import counted, note, progress
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.otlp.encode import logs_request, traces_request
from mast_monitor.inputs.readers.source import Problem, Recording
from mast_monitor.inputs.readers.transcript import UnfinishedTranscript
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Transcript

BATCH_BYTES = 2**20
PATIENCE_SECONDS = 120.0
UNTIMED_STEP_NS = 250_000_000
_RETRIED = (429, 502, 503, 504)


class Sender:
    def __init__(self, url: str, on_problem: Callable[[Problem], None], *, paced: bool) -> None:
        self._client = CollectorClient(url, "ingest")
        self._on_problem = on_problem
        self._paced = paced
        self._waiting: list[Span] = []
        self._waiting_bytes = 0
        self._sent = 0
        self._refused: Counter[str] = Counter()

    def send(self, recordings: Iterable[tuple[str, Recording]]) -> Iterator[tuple[str, Recording]]:
        """Passes each recording on, so that one reading serves the report too."""
        with closing(self._client):
            for origin, recording in recordings:
                for span in self._spans(recording):
                    self._add(span)
                yield origin, recording
            if self._paced:
                self._play(sorted(self._waiting, key=lambda span: span.end_ns))
            else:
                self._post(self._waiting)
        note(f"sent {counted(self._sent, 'span')} to {self._client.url}")
        for reason, count in self._refused.items():
            self._on_problem(Problem(self._client.url, None, f"refused {counted(count, 'span')}: {reason}"))

    def _spans(self, recording: Recording) -> list[Span]:
        """A transcript keeps its times. One with none starts now, and is paced by our own clock."""
        if not isinstance(recording, Transcript):
            return recording
        start_ns = next((message.time_ns for message in recording.messages if message.time_ns), None)
        if start_ns is None:
            start_ns = time.time_ns()
            timed = (replace(m, time_ns=start_ns + n * UNTIMED_STEP_NS) for n, m in enumerate(recording.messages))
            recording = replace(recording, messages=list(timed)) if self._paced else recording
        spans = to_spans(recording, start_ns)
        return spans[:-1] if isinstance(recording, UnfinishedTranscript) else spans  # the root would end it

    def _add(self, span: Span) -> None:
        self._waiting.append(span)
        self._waiting_bytes += len(msgspec.msgpack.encode(span))
        if self._waiting_bytes >= BATCH_BYTES and not self._paced:
            self._post(self._waiting)
            self._waiting, self._waiting_bytes = [], 0

    def _play(self, spans: list[Span]) -> None:
        """Each span when it ended. The time in which no run was open is left out."""
        left = Counter(span.run_id for span in spans)
        open_runs: set[str] = set()
        began, began_ns = 0.0, 0
        with progress("Sending", len(spans)) as advance:
            for _, group in groupby(spans, lambda span: span.end_ns // 10**7):
                together = list(group)
                if not open_runs:
                    began, began_ns = time.monotonic(), together[0].end_ns
                time.sleep(max(0, began + (together[0].end_ns - began_ns) / 1e9 - time.monotonic()))
                self._post(together)
                for span in together:
                    left[span.run_id] -= 1
                    (open_runs.add if left[span.run_id] else open_runs.discard)(span.run_id)
                advance(len(together))

    def _post(self, spans: list[Span]) -> None:
        """Log records first, so that their spans are never analysed without them."""
        if records := [span for span in spans if span.about]:
            self._post_signal("/v1/logs", records)
        if others := [span for span in spans if not span.about]:
            self._post_signal("/v1/traces", others)

    def _post_signal(self, path: str, spans: list[Span]) -> None:
        body = msgspec.json.encode(logs_request(spans) if spans[0].about else traces_request(spans))
        reply = self._request(path, body)
        if reply.status_code == 413 and len(spans) > 1:
            self._post_signal(path, spans[: len(spans) // 2])
            self._post_signal(path, spans[len(spans) // 2 :])
        elif reply.status_code == 413:
            self._refused["over the collector's limit for one request"] += 1
        else:
            rejected, reason = _rejected(self._client.successful(reply))
            self._refused += Counter({reason: rejected})
            self._sent += len(spans) - rejected

    def _request(self, path: str, body: bytes) -> httpx.Response:
        """Sending twice is safe: a collector stores each span once."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        retrying = Retrying(
            # A collector that has answered before may be restarting; one that never did is a wrong address.
            retry=retry_if_exception(lambda error: isinstance(error, UnreachableError) and self._sent > 0)
            | retry_if_result(lambda reply: reply.status_code in _RETRIED),
            wait=_pause,
            sleep=time.sleep,
            stop=lambda _: time.monotonic() > deadline,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        return retrying(self._client.request, "POST", path, body)


def _pause(state: RetryCallState) -> float:
    asked = state.outcome.result().headers.get("Retry-After", "") if state.outcome and not state.outcome.failed else ""
    return min(float(asked), PATIENCE_SECONDS) if asked.isdecimal() else wait_exponential(0.25, max=10)(state)


def _rejected(reply: httpx.Response) -> tuple[int, str]:
    try:
        partial = reply.json()["partialSuccess"]
        return int(partial.get("rejectedSpans") or partial["rejectedLogRecords"]), str(partial.get("errorMessage"))
    except (ValueError, LookupError, TypeError, AttributeError):
        return 0, ""
