"""Keeps a run's fold true to its spans, in whatever order they come."""

from collections.abc import Callable, Iterable, Set
from copy import copy

from mast_monitor.common.forgetting import Forgotten, Log
from mast_monitor.engine.analysis import Analysis, Engine
from mast_monitor.engine.fold import Fold
from mast_monitor.engine.snapshots import Snapshot, Snapshots
from mast_monitor.engine.turns import Earlier
from mast_monitor.inputs.assembly.clocks import Limits, corrected, limits_of, offsets_within
from mast_monitor.inputs.assembly.outline import Outline
from mast_monitor.inputs.assembly.records import Records
from mast_monitor.inputs.assembly.tree import Tree
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.steps import Run

_SMALL_RUN = 64  # spans; up to here a run is put right at once
_REBUILD_PAUSE = 0.005  # seconds until the next rebuild of a larger one, for each span of the last


class Folding:
    """The exact result is a fold over the spans in the order in which they ended, with all their ancestors known.

    While the run is live, new spans are appended. When one of them changes what came before, the run is `stale` until
    a rebuild, which is put off for as long as it takes to keep the work linear in the run's length. A rebuild starts
    from the last snapshot before the change, if there is one.
    """

    def __init__(self, run_id: str, engine: Engine, outline: Outline, snapshot_every: int | None) -> None:
        self.tree = Tree()
        self.fold = Fold(self.tree, {}, engine.prices)
        self.earlier: Earlier = ()
        self.is_closed = False  # the analysis has concluded, and takes no more steps
        self._run_id, self._engine, self._outline = run_id, engine, outline
        self._records = Records()
        self._folded: Log[Observation] = Log()
        self._fresh: list[Observation] = []
        self._snapshots = Snapshots(snapshot_every)
        self._is_thawed = False  # the fold comes from a snapshot, and lacks its early messages
        self._is_resumed = False  # from a checkpoint, so the early spans are not here either
        self._services: set[str] = set()
        self._past_limits: Limits = {}  # of the spans before its checkpoint
        self._offsets: dict[str, int] = {}
        self._offsets_are_stale = self._fold_is_stale = self._analysis_is_stale = False
        self._spans = self._spans_at_rebuild = self._rebuild_size = 0
        self._rebuilt_at = 0.0

    @property
    def stale(self) -> bool:
        return self._fold_is_stale or self._analysis_is_stale or self._offsets_are_stale

    @property
    def settled_snapshot(self) -> Snapshot | None:
        return self._snapshots.settled(len(self._folded))

    def run(self) -> Run:
        outline, histories = self._outline, self.fold.assembler.histories
        service, _ = outline.origin.value or (None, None)
        is_stated = outline.is_marked and (outline.task.value or not outline.has_foreign_spans)
        task = outline.task.value if is_stated else histories.task
        framework = outline.framework.value or self.fold.ledger.framework
        past = outline.past.value or histories.past
        resumed = outline.is_resumed or past is not None
        return Run(self._run_id, service, task, framework, resumed, session_id=outline.session.value, past=past)

    def add_span(self, observation: Observation) -> None:
        self._spans += 1
        self._services.add(observation.service)
        self._offsets_are_stale = len(self._services) > 1
        if (wrong_from_ns := self.tree.add(observation)) is not None:
            self._doubt(wrong_from_ns)
        if observation.kind <= Kind.TOOL or (
            observation.kind <= Kind.WORKFLOW and (observation.inputs or observation.outputs or observation.tokens)
        ):
            self._fresh.append(observation)

    def add_record(self, record: Observation, about: str, has_subject: bool) -> None:
        if self._records.add(about, record) and has_subject and (subject := self.tree.spans.get(about)):
            self._doubt(corrected(subject, self._offsets).end_ns)

    def close(self) -> None:
        self.is_closed = True
        self._snapshots.all.clear()  # the ending is written into the last step

    def rebuild_is_due(self, now: float) -> bool:
        has_grown = 3 * (self._spans - self._spans_at_rebuild) >= self._rebuild_size
        has_waited = now - self._rebuilt_at >= _REBUILD_PAUSE * self._rebuild_size
        return self._spans <= _SMALL_RUN or has_grown or has_waited or self.is_closed

    def advance(self, now: float, is_live: bool, may_rebuild: bool, has_time: Callable[[], bool]) -> Analysis | None:
        """None if the time ran out."""
        try:
            self._put_in_order(now, is_live, may_rebuild)
            return self._catch_up(now, is_live, may_rebuild, has_time)
        except Forgotten:
            if self._is_resumed:
                raise
        self._snapshots.all.clear()
        self._snapshots.put_off(len(self._folded) + len(self._fresh))
        self._rewind(now)
        return self._catch_up(now, is_live, True, has_time)

    def as_of(self, snapshot: Snapshot, span_ids: Set[str]) -> tuple["Folding", set[str]]:
        """A copy to freeze and later `resume`, and the ids of the spans and records that it lacks."""
        spans, offsets = self.tree.spans.items, self._offsets
        later = {name for name, each in spans.items() if corrected(each, offsets).end_ns > snapshot.until_ns}
        later.update(each.span_id for each in (*self._folded[snapshot.spans :], *self._fresh))
        past = copy(self)
        del past.fold
        past._records, past._snapshots = Records(), self._snapshots.only(snapshot)
        past._folded, past._fresh = Log(self._folded[: snapshot.spans]), []
        past._past_limits = limits_of(spans, self._past_limits) if len(self._services) > 1 else {}
        past._is_thawed = past._is_resumed = True
        past._fold_is_stale = past._analysis_is_stale = False
        past._note_rebuild(0.0, 0)
        return past, later | self._records.ids_apart_from(span_ids - later)

    def resume(self) -> None:
        self.fold = self._thawed()

    def _doubt(self, from_ns: int | None = None) -> None:
        """The fold, from this time on or else from its start."""
        self._fold_is_stale = True
        if from_ns is None:
            self._snapshots.all.clear()
        else:
            self._snapshots.drop_from_time(from_ns)

    def _note_rebuild(self, now: float, size: int) -> None:
        self._rebuilt_at, self._spans_at_rebuild, self._rebuild_size = now, self._spans, size

    def _put_in_order(self, now: float, is_live: bool, may_rebuild: bool) -> None:
        if self._is_resumed and not is_live and len(self._services) > 1:
            raise Forgotten  # only all spans show how the services' clocks stand
        if may_rebuild and self._offsets_are_stale:
            self._align_clocks(now)
        self._fresh = sorted(self._corrected(self._fresh) if self._offsets else self._fresh, key=_order)
        if self._fresh and self._folded and _order(self._fresh[0]) < _order(self._folded[-1]):
            self._doubt(self._fresh[0].end_ns)
        if self._outline.stating_dialects != self.fold.stating_dialects:
            self._doubt()
        if may_rebuild and self._fold_is_stale:
            self._rewind(now)

    def _align_clocks(self, now: float) -> None:
        spans = self.tree.spans.items
        self._note_rebuild(now, len(spans))
        self._offsets_are_stale = False
        if (offsets := offsets_within(limits_of(spans, self._past_limits))) != self._offsets:
            if self._is_resumed:
                raise Forgotten
            self._offsets = offsets
            self._folded, self._fresh = Log(self._corrected(self._folded)), self._corrected(self._fresh)
            self._doubt()

    def _corrected(self, observations: Iterable[Observation]) -> list[Observation]:
        return [corrected(self.tree.spans.items[each.span_id], self._offsets) for each in observations]

    def _rewind(self, now: float) -> None:
        """To the last snapshot that holds, or else to the start."""
        old, kept = self.fold, self._snapshots.all[-1].spans if self._snapshots.all else 0
        if kept:
            self.fold = self._thawed()
            assert self.fold.analysis and old.analysis
            steps = self.fold.analysis.steps
            steps[:-1] = old.analysis.steps[: len(steps)][:-1]  # the last may yet be marked, for the detectors to see
        elif self._is_resumed:
            raise Forgotten
        else:
            self.fold = Fold(self.tree, self._outline.stating_dialects, self._engine.prices)
            if not self._is_thawed:
                self.fold.take_analysis_of(old)
        self._fresh = sorted(self._folded[kept:] + self._fresh, key=_order)
        del self._folded[kept:]
        self._is_thawed, self._fold_is_stale = bool(kept), False
        self._analysis_is_stale &= self.fold.analysis is old.analysis
        self._note_rebuild(now, len(self._fresh) + self._snapshots.every if kept else self._spans)

    def _thawed(self) -> Fold:
        return self._snapshots.last_fold(self._shared(), self._engine.foreign_modules)

    def _shared(self) -> dict[str, object]:
        return self._engine.shared | {"tree": self.tree}

    def _catch_up(self, now: float, is_live: bool, may_rebuild: bool, has_time: Callable[[], bool]) -> Analysis | None:
        """It stops on the way wherever a snapshot is due."""
        while True:
            total = len(self._folded) + len(self._fresh)
            due = self._snapshots.next_due(total) if is_live and not self._fold_is_stale else total + 1
            if not self._assemble(min(due, total) - len(self._folded), has_time):
                return None
            if self._renew_analysis(now, may_rebuild):
                continue
            if not self.fold.analyse(is_live, has_time):
                return None
            if (count := len(self._folded)) >= due and not self._analysis_is_stale:
                self._snapshots.take(self.fold, count, self._folded[-1].end_ns, self._shared())
            elif self._fresh:
                self._snapshots.put_off(total + 1)
            if not self._fresh:
                return self.fold.analysis

    def _assemble(self, count: int, has_time: Callable[[], bool]) -> bool:
        assembler, done = self.fold.assembler, 0
        while done < count and has_time():
            assembler.add(self._records.completed(self._fresh[done], assembler.ledger))
            done += 1
        self._folded += self._fresh[:done]
        del self._fresh[:done]
        return done >= count

    def _renew_analysis(self, now: float, may_rebuild: bool) -> bool:
        """If what it rests on has changed. Returns whether the fold went back for that."""
        analysis, run = self.fold.analysis, self.run()
        if analysis:
            has_other_past = bool(run.session_id) and analysis.earlier != self.earlier
            if has_other_past or self.is_closed or analysis.run != run:
                self._analysis_is_stale = True
                self._snapshots.all.clear()
            elif (revised := self.fold.first_revised()) is not None:
                self._analysis_is_stale = True
                self._snapshots.drop_from_step(revised)
            if not (self._analysis_is_stale and (may_rebuild or has_other_past)):
                return False
            if self._snapshots.all:
                self._snapshots.put_off(len(self._folded))
                self._rewind(now)
                return True
        self._note_rebuild(now, self._spans)
        self.fold.begin(self._engine.start(run, self.earlier))
        self._analysis_is_stale = self.is_closed = False
        return False


def _order(observation: Observation) -> tuple[int, bool, int, int, int, str]:
    """Coarse clocks give ties: then what holds others comes last, and a longer history is a later call."""
    return (
        observation.end_ns,
        observation.kind > Kind.TOOL,
        observation.start_ns,
        observation.kind,
        len(observation.inputs),
        observation.span_id,
    )
