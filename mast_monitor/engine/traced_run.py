"""One run's spans, in any order and any number of times, as its result."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, Self

from mast_monitor.common.times import rfc3339
from mast_monitor.engine.analysis import Analysis, Engine
from mast_monitor.engine.blind_spots import with_fixes
from mast_monitor.engine.folding import Folding
from mast_monitor.engine.freezing import Frozen, freeze, thaw
from mast_monitor.engine.turns import Earlier, Place, Turn
from mast_monitor.findings import Nudge, RunResult, Status
from mast_monitor.inputs.assembly.outline import Outline
from mast_monitor.inputs.assembly.sent import SentMessages
from mast_monitor.inputs.dialects import observe
from mast_monitor.inputs.dialects.observation import Kind
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Message, Step, Transcript


class Checkpoint(NamedTuple):
    """A run from which the analysis can go on, once it is given the spans and log records that are not named here."""

    state: Frozen
    span_ids: set[str]
    record_ids: set[str]


class TracedRun:
    def __init__(self, run_id: str, engine: Engine, snapshot_every: int | None = None) -> None:
        """`snapshot_every` is a number of spans. Without it, the run has no checkpoints."""
        self.run_id = run_id
        self.earlier: Earlier = ()  # it may be changed between two results
        self._engine = engine
        self._outline = Outline()
        self._folding = Folding(run_id, engine, self._outline, snapshot_every)
        self._sent = SentMessages()
        self._span_ids: set[str] = set()
        self._record_ids: set[str] = set()
        self._published: set[str] = set()
        self._is_rebuilding = False  # `prepare` ran out of time in a rebuild

    @classmethod
    def resume(cls, checkpoint: Checkpoint, engine: Engine) -> Self:
        """Any call of the run may raise `Forgotten`. It must then be made anew from all its spans."""
        run_id, outline, folding = thaw(checkpoint.state, engine.shared, ())
        folding.resume()
        run = cls(run_id, engine)
        run._outline, run._folding = outline, folding
        run._span_ids, run._record_ids = checkpoint.span_ids, checkpoint.record_ids
        return run

    @property
    def checkpoint_id(self) -> int | None:
        """It changes when there is a newer checkpoint, and is None while there is none."""
        snapshot = self._folding.settled_snapshot
        return hash(snapshot.fold.pickled) if snapshot else None

    def checkpoint(self) -> Checkpoint:
        """The run as of a recent snapshot. Only ids and digests grow with its length."""
        snapshot = self._folding.settled_snapshot
        assert snapshot
        folding, lacking = self._folding.as_of(snapshot, self._span_ids)
        state = freeze((self.run_id, self._outline, folding), self._engine.shared)
        return Checkpoint(state, self._span_ids - lacking, self._record_ids - lacking)

    @property
    def is_run(self) -> bool:
        """It has an agent, model or tool span, as a plain HTTP trace has not."""
        return self._outline.is_run

    @property
    def has_ended(self) -> bool:
        return self._outline.has_ended

    @property
    def place(self) -> Place | None:
        outline = self._outline
        if not (outline.session.value and outline.origin.value):
            return None
        return Place(outline.origin.value[0], outline.session.value, outline.start_ns)

    def summary(self, is_over: bool = True) -> Turn:
        """Of the last result, for the session's next turn. That of an open run stays the same as the run grows."""
        analysis = self._folding.fold.analysis
        turn = analysis.summary(self._outline.end_reason) if analysis and is_over else None
        return turn or Turn(self.run_id)

    @property
    def span_count(self) -> int:
        return len(self._span_ids)

    @property
    def stale(self) -> bool:
        """The last result rested on a shortcut; a later call of `result` will correct it."""
        return self._folding.stale

    @property
    def was_finished(self) -> bool:
        """For the last result, the detectors were told that the run had ended, and how."""
        return self._folding.is_closed and self._outline.shows_its_ending

    @property
    def steps(self) -> list[Step]:
        """Of the last result."""
        return analysis.steps if (analysis := self._folding.fold.analysis) else []

    @property
    def transcript(self) -> Transcript:
        """What the engine was given for the last result."""
        run = replace(self._folding.run(), user_id=self._outline.user.value, tags=self._outline.tags)
        messages = list(self._folding.fold.analysed)
        return Transcript(run, messages, self._outline.end_reason if self.was_finished else None)

    def add(self, spans: Iterable[Span]) -> None:
        for span in spans:
            if span.span_id in self._span_ids or span.span_id in self._record_ids:
                continue
            self._sent.complete(observation := observe(span))
            if span.about and observation.kind >= Kind.RECORD:  # other records are events of their own
                self._record_ids.add(span.span_id)
                self._folding.add_record(observation, span.about, has_subject=span.about in self._span_ids)
            else:
                self._span_ids.add(span.span_id)
                self._outline.add(span, observation, has_parent=observation.parent_id in self._span_ids)
                self._folding.add_span(observation)

    def prepare(self, status: Status, now: float, has_time: Callable[[], bool]) -> bool:
        """Does the work of `result` for as long as `has_time`, which is asked before each span and step.

        Returns whether it is done. Until then, add no spans: one that came out of order would start it over.
        """
        folding, is_live = self._folding, status == "running"
        folding.earlier = self.earlier
        may_rebuild = self._is_rebuilding or not is_live or folding.rebuild_is_due(now)
        analysis = folding.advance(now, is_live, may_rebuild, has_time)
        if analysis and self.stale and not self._published.issuperset(analysis.findings):
            analysis = folding.advance(now, is_live, may_rebuild := True, has_time)
        self._is_rebuilding = may_rebuild and not analysis
        return analysis is not None

    def result(self, status: Status, now: float = 0.0) -> RunResult:
        """Exact unless `status` is "running". `now` is in monotonic seconds, and only paces rebuilds."""
        self.prepare(status, now, lambda: True)
        analysis = self._folding.fold.analysis
        assert analysis
        if status == "finished":
            self._folding.close()
            if self.was_finished:
                self._add_crash(analysis)
                analysis.finish(self._outline.end_reason)
            else:
                analysis.assign_blame()
        result = analysis.result(status)
        self._published = {finding.id for finding in result.findings}
        return self._described(result)

    def _add_crash(self, analysis: Analysis) -> None:
        """The exception that ended the run is its last step, so that a finding can quote it."""
        analysed = self._folding.fold.analysed
        crash, last = self._outline.crash, analysed[-1] if analysed else None
        if crash is None or (last and last.failed and (last.text or "").endswith(crash.error or "")):
            return
        worker = next((step.agent for step in reversed(analysis.steps) if step.kind in ("speech", "call")), None)
        agent = worker or self._folding.tree.context(crash, crash.agent, needs_agent=True).agent
        message = Message("assistant", crash.error, agent, failed=True, opaque=bool(last and last.opaque))
        message.span_id, message.time_ns = crash.span_id, crash.end_ns
        analysis.add(message)
        analysed.append(message)

    def _described(self, result: RunResult) -> RunResult:
        outline, fold = self._outline, self._folding.fold
        result.service, result.version = outline.origin.value or (None, None)
        result.user_id, result.tags = outline.user.value, list(outline.tags)
        result.started = rfc3339(outline.start_ns)
        result.ended = None if result.status == "running" else rfc3339(outline.end_ns)
        result.spans = self.span_count
        result.tokens, bill = fold.ledger.tokens, fold.bill()
        result.models = list(bill.models)
        result.cost = bill.total(result.tokens) if result.tokens else None
        result.cost_after_alarm = None if result.cost is None else result.cost_after_alarm or 0.0
        if (step := fold.nudged_at) is not None:
            went_on = any(alarm.goes_on_after(step) for alarm in result.alarms)
            result.nudge = Nudge(step=step, recovered=not went_on and result.end_reason in (None, "answer", "paused"))
        result.dialects = sorted(outline.dialects)
        result.unchecked = with_fixes(result, outline)
        return result
