"""Recorded runs through the engine."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain

import msgspec

from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.engine.turns import Earlier, Turn
from mast_monitor.findings import SEVERITIES, Finding, RunResult, Severity, Status
from mast_monitor.inputs.assembly.joining import join
from mast_monitor.inputs.readers.source import Recording
from mast_monitor.inputs.readers.transcript import UnfinishedTranscript
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Step, Transcript

IN_MEMORY_BYTES = 16 * 2**20
_unpack = msgspec.msgpack.Decoder(Span).decode


@dataclass(slots=True)
class Replayed:
    result: RunResult
    steps: list[Step]
    origin: str  # file and line
    stored: RunResult | None = None
    earlier: Earlier = ()
    summary: Turn | None = None  # for its session's next turn

    @property
    def appeared(self) -> list[Finding]:
        return _only_in(self.result, self.stored) if self.stored else []

    @property
    def vanished(self) -> list[Finding]:
        return _only_in(self.stored, self.result) if self.stored else []

    @property
    def is_changed(self) -> bool:
        return bool(self.appeared or self.vanished)


def _only_in(result: RunResult, other: RunResult) -> list[Finding]:
    """Of the detectors' findings. One that became an alarm, or ceased to be one, counts as another."""
    known = {(finding.id, finding.is_alarm) for finding in other.findings}
    return [f for f in result.findings if f.source == "detector" and (f.id, f.is_alarm) not in known]


def at_least(severity: Severity, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if SEVERITIES.index(finding.severity) >= SEVERITIES.index(severity)]


def why_unchecked(run: Replayed) -> str | None:
    """What to do about a run that shows nothing of its agents' work, and so can raise no alarm."""
    work = [step for step in run.steps if step.role in ("assistant", "tool") or step.kind in ("speech", "result")]
    if run.result.alarms or any(step.text or any(call.arguments for call in step.calls) for step in work):
        return None
    if run.result.spans and run.result.unchecked:
        return f"Its content is missing. {' '.join(dict.fromkeys(spot.fix for spot in run.result.unchecked))}"
    return "It holds no text and no call of any agent."


def whole_runs(
    recordings: Iterable[tuple[str, Recording]],
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]],
) -> Iterator[tuple[str, Recording]]:
    """Transcripts as they come, then the spans run by run. Any file may add to any run, so spans wait on disk."""
    runs: dict[str, tuple[str, list[tuple[int, int]]]] = {}
    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as waiting:
        for origin, recording in recordings:
            if isinstance(recording, Transcript):
                yield origin, recording
                continue
            for span in recording:
                _, extents = runs.setdefault(join(span).run_id, (origin, []))
                extents.append((waiting.tell(), waiting.write(msgspec.msgpack.encode(span))))
        with progress(len(runs)) as advance:
            for origin, extents in runs.values():
                spans = []
                for offset, size in extents:
                    waiting.seek(offset)
                    spans.append(_unpack(waiting.read(size)))
                yield origin, spans
                advance(1)


def analyse(
    run: Transcript | Iterable[Span],
    engine: Engine,
    origin: str,
    stored: RunResult | None = None,
    earlier: Earlier = (),
) -> Replayed | None:
    """None for spans that hold no agent, model or tool span."""
    if isinstance(run, Transcript):
        analysis, has_ended = engine.start(run.run, earlier), not isinstance(run, UnfinishedTranscript)
        for message in run.messages:
            analysis.add(message)
        if has_ended:
            analysis.finish(run.end_reason)
        result = analysis.result("finished" if has_ended else "abandoned")
        return Replayed(result, analysis.steps, origin, None, earlier, analysis.summary(run.end_reason))
    if not (traced := _assembled(run, engine)):
        return None
    traced.earlier = earlier
    result = traced.result("running" if stored and stored.status == "running" else _final_status(traced))
    return Replayed(result, traced.steps, origin, stored, earlier, traced.summary() if traced.place else None)


def transcript_of(spans: Iterable[Span], engine: Engine) -> Transcript | None:
    """The transcript that gives the same findings as these spans."""
    if not (traced := _assembled(spans, engine)):
        return None
    traced.result(_final_status(traced))
    whole = traced.transcript
    return whole if traced.was_finished else UnfinishedTranscript(whole.run, whole.messages)


def _final_status(traced: TracedRun) -> Status:
    return "finished" if traced.has_ended else "abandoned"


def _assembled(spans: Iterable[Span], engine: Engine) -> TracedRun | None:
    if not (first := next(rest := iter(spans), None)):
        return None
    traced = TracedRun(first.run_id, engine)
    traced.add(chain([first], rest))
    return traced if traced.is_run else None
