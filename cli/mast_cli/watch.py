"""The runs of this process, taken from our tracer and from any OpenTelemetry SDK provider, with no collector."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, Span, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from mast_cli.masking import masked
from mast_cli.recording import Recording
from mast_cli.report import run_in_full
from mast_cli.runs import replay_recordings
from mast_cli.terminal import rendered
from mast_monitor.engine.replay import Replayed, at_least, why_unchecked
from mast_monitor.findings import SEVERITIES, RunResult, Severity
from mast_monitor.inputs.otlp.decode import decode_logs, decode_traces
from mast_monitor.inputs.redaction import RedactionSettings
from mast_monitor.taxonomy import MODES
from mast_tracer.testing import divert


class Watch:
    """Watches from now until `stop`."""

    def __init__(self) -> None:
        self.fail_on: Severity = "warning"
        self._allowed: set[str] = set()
        self._recordings: list[Recording] = []
        self._spans: list[ReadableSpan] = []
        self._records: list[Any] = []
        with ExitStack() as undo:
            if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
                undo.callback(_lend(trace, "_TRACER_PROVIDER", TracerProvider(shutdown_on_exit=False)))
            undo.enter_context(_after(Span, "end", lambda span, *_: self._spans.append(span)))
            with suppress(ImportError):  # the SDK's logs are public from 1.46
                self._watch_logs(undo)
            undo.enter_context(divert(_Into(self._spans)))
            self._undo = undo.pop_all()

    def allow(self, *modes: str) -> None:
        """Findings of these modes don't fail the test."""
        if unknown := set(modes) - MODES.keys():
            raise ValueError(f"no such mode: {unknown.pop()!r}; the modes are {', '.join(map(repr, MODES))}")
        self._allowed.update(modes)

    def recording(self, **saved: Any) -> Recording:
        """From the data in a saved test. Its findings fail the test if they recur, whatever `fail_on` says."""
        self._recordings.append(Recording(**saved))
        return self._recordings[-1]

    @property
    def doubts(self) -> list[str]:
        return [doubt for recording in self._recordings if (doubt := recording.doubt())]

    @property
    def runs(self) -> list[RunResult]:
        """The results so far, as `replay --json` gives them."""
        return [run.result for run in self._replayed()]

    def stop(self) -> None:
        self._undo.close()

    def report(self) -> str:
        """Why the test fails; empty if it passes."""
        if self.fail_on not in SEVERITIES:
            raise ValueError(f"fail_on is {self.fail_on!r}, which is none of {', '.join(SEVERITIES)}")
        if not (runs := self._replayed()):
            return "The mast fixture saw no agent run, so it checked nothing. It can't see agents in other processes."
        redact = RedactionSettings().redact
        reports = [
            f"Nothing in run {run.result.run_id} could be checked. {cause}"
            for run in runs
            if (cause := why_unchecked(run))
        ]
        for run in runs:
            findings = run.result.findings
            recurring = [one for one in findings if any(saved.recurs_in(one) for saved in self._recordings)]
            if any(finding.mode not in self._allowed for finding in at_least(self.fail_on, findings) + recurring):
                reports.append(rendered(run_in_full(masked(run) if redact else run)))
        return "\n".join(reports)

    def _watch_logs(self, undo: ExitStack) -> None:
        """Some instrumentations send a span's content as log records."""
        from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
        from opentelemetry.logs import _internal as logs
        from opentelemetry.sdk.logs import LoggerProvider, SynchronousMultiLogRecordProcessor

        def keep(_processor: object, record: Any) -> None:
            self._records += decode_logs(encode_logs([record]).SerializeToString(), "protobuf").spans

        if isinstance(logs.get_logger_provider(), logs.ProxyLoggerProvider):
            undo.callback(_lend(logs, "_LOGGER_PROVIDER", LoggerProvider(shutdown_on_exit=False)))
        undo.enter_context(_after(SynchronousMultiLogRecordProcessor, "on_emit", keep))
        undo.enter_context(patch.object(SynchronousMultiLogRecordProcessor, "enabled", return_value=True, create=True))

    def _replayed(self) -> list[Replayed]:
        spans = decode_traces(encode_spans(list(self._spans)).SerializeToString(), "protobuf").spans
        return list(replay_recordings([("this test", spans + self._records)]))


class _Into(SpanExporter):
    def __init__(self, spans: list[ReadableSpan]) -> None:
        self._spans = spans

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self._spans.extend(spans)
        return SpanExportResult.SUCCESS


def _after(owner: type, method: str, listener: Callable[..., None]) -> Any:
    original = getattr(owner, method)

    def listened(*args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        listener(*args, *kwargs.values())

    return patch.object(owner, method, listened)


def _lend(module: object, name: str, provider: object) -> Callable[[], None]:
    """Instrumentations make nothing without a provider, and the API's setter would lock out the tested code's own.

    Returns the function that takes the provider back.
    """
    setattr(module, name, provider)
    return lambda: setattr(module, name, None) if getattr(module, name) is provider else None
