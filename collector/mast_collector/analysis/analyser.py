"""Brings runs up to date: takes their new spans and the time, and stores the results."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial

import sqlalchemy as sa

from mast_collector.analysis import sessions
from mast_collector.analysis.jobs import Job, Outcome
from mast_collector.analysis.lanes import Lane, Lanes
from mast_collector.analysis.process import AnalysisProcess
from mast_collector.analysis.quarantine import Quarantine
from mast_collector.settings import CollectorSettings
from mast_collector.store.changes import Listener, RunChange
from mast_collector.store.checkpoints import delete_checkpoint, store_checkpoint
from mast_collector.store.database import Database
from mast_collector.store.findings import log_findings
from mast_collector.store.packing.steps import LONG_RUN_STEPS
from mast_collector.store.run_rows import Listing, RunRow, are_unchanged, read_rows, write_rows
from mast_collector.store.runs import Share, due_runs
from mast_collector.store.services import Traffic, add_traffic
from mast_collector.store.spans import StoredSpan
from mast_collector.store.steps import store_steps
from mast_collector.store.summaries import write_summaries
from mast_collector.store.word_index.upkeep import add_words
from mast_collector.triage.resolutions import note_regressions
from mast_monitor.engine.analysis import Engine
from mast_monitor.findings import RunResult

log = logging.getLogger(__name__)

SPANS_AT_ONCE = 4000
DUE_AT_ONCE = 500
_SPANS_PER_PART = 500
_SPANS_THAT_CALL_FOR_HELP = 2000  # in one batch, which only a backlog makes so large
_STALE_RETRY_NS = 300_000_000
_PROGRESS = {None: 0, "running": 0, "abandoned": 1, "finished": 2}


class ConflictError(Exception):
    """Someone else changed one of the runs meanwhile. Try again: spans that were taken already do no harm."""


class Analyser:
    """Not thread-safe. Several may share a store: each write checks that the run is as it was read."""

    def __init__(
        self,
        database: Database,
        engine: Engine,
        settings: CollectorSettings,
        listeners: Sequence[Listener],
        on_set_aside: Callable[[int], None],
    ) -> None:
        self._database = database
        self._on_fault = engine.on_fault
        self._listeners = listeners
        self._grace_ns = int(settings.grace_seconds * 1e9)
        self._idle_ns = int(settings.idle_seconds * 1e9)
        process = partial(AnalysisProcess, database, engine.settings, settings)
        self._quarantine = Quarantine(process(), database, on_set_aside)
        self._lanes = Lanes(lambda: Lane(process(), database, self._quarantine), settings)
        self._behind: dict[str, int] = {}  # runs that need another turn, each with its spans that have no result yet
        self._awake_since_ns = time.time_ns()

    @property
    def pid(self) -> int | None:
        return self._lanes.all[0].process.pid

    @property
    def backlog(self) -> int:
        """Spans that were taken, and wait for their run's next turn."""
        return sum(list(self._behind.values()))

    @property
    def is_busy(self) -> bool:
        """Some run needs another turn at once."""
        return any(run_id not in self._quarantine for run_id in self._behind)

    def start(self) -> None:
        """Ahead of the first span, which would otherwise wait for it."""
        self._lanes.all[0].start()

    def close(self) -> None:
        for lane in self._lanes.all:
            lane.close()
        self._quarantine.close()

    def take(
        self,
        spans: Iterable[StoredSpan],
        now_ns: int,
        also: Callable[[sa.Connection], None] | None = None,
        due: Iterable[str] = (),
    ) -> None:
        """Analyses spans that are already stored. `also` writes in the same transaction as the last results.

        The runs in `due` are looked at too, as `sweep` would do afterwards.
        """
        by_run: defaultdict[str, list[StoredSpan]] = defaultdict(list, {run_id: [] for run_id in due})
        for stored in spans:
            by_run[stored.run_id].append(stored)
        self._update(by_run, now_ns, also)

    def due(self, now_ns: int, share: Share | None = None) -> Sequence[str]:
        """Runs whose time has come. Those that are behind are always among them."""
        due = self._database.ask(due_runs, now_ns, DUE_AT_ONCE, share)
        if len(due) < DUE_AT_ONCE and (gone := self._behind.keys() - due):  # deleted, or now another worker's
            self._forget(gone)
            self._behind = {run_id: count for run_id, count in self._behind.items() if run_id not in gone}
        return [run_id for run_id in due if run_id not in self._quarantine]

    def sweep(self, now_ns: int, share: Share | None = None) -> int:
        """Looks at the runs that are due, and returns their number. All spans up to `now_ns` must be taken."""
        if due := self.due(now_ns, share):
            self.take((), now_ns, due=due)
        return len(due)

    def settle(self, now_ns: int) -> None:
        """Sweeps until no run is due or behind."""
        while self.sweep(now_ns) or self._behind:
            self._quarantine.wait()

    def _update(
        self, by_run: Mapping[str, Sequence[StoredSpan]], now_ns: int, also: Callable[[sa.Connection], None] | None
    ) -> None:
        rows = self._rows(by_run)
        parts = self._parts(rows, by_run)
        # While one part's results are stored, the analysis processes work on the next.
        pasts = self._pasts([row.run_id for row in rows if row.stored.session_id])
        jobs = {row.run_id: self._job(row, by_run[row.run_id], now_ns, pasts.get(row.run_id)) for row in rows}
        pending = [lane.submit([jobs[row.run_id] for row in part]) for lane, part in parts]
        try:
            for (_, part), future in zip(parts, pending, strict=True):
                outcomes = future.result()
                for row, outcome in zip(part, outcomes, strict=True):
                    self._note(row, outcome, now_ns)
                with self._database.write() as connection:
                    sessions.grow_findings(connection, outcomes)
                    changes = self._store(connection, part, outcomes)
                    sessions.pass_on(self._database, connection, [jobs[row.run_id] for row in part], outcomes, now_ns)
                    if future is pending[-1]:
                        add_traffic(self._database, connection, _traffic(rows, by_run))
                        if also:
                            also(connection)
                self._keep_track(part, by_run)
                for listener in self._listeners:
                    with _contained(listener):
                        listener.announce(changes)
        except BaseException:
            wait(pending)
            self._forget(by_run)
            raise

    def _parts(self, rows: list[RunRow], by_run: Mapping[str, Sequence[StoredSpan]]) -> list[tuple[Lane, list[RunRow]]]:
        """At least one. They take turns among the processes, so that all of those work at once."""
        total = sum(map(len, by_run.values()))
        if total >= _SPANS_THAT_CALL_FOR_HELP:
            self._lanes.add_one()
        by_lane: defaultdict[Lane, list[RunRow]] = defaultdict(list)
        for row in rows:
            by_lane[self._lanes.home_of(row.run_id, is_new=not row.revision)].append(row)
        count = max(1, total // _SPANS_PER_PART // max(1, len(by_lane)))
        parts = [(lane, some[first::count]) for first in range(count) for lane, some in by_lane.items()]
        return [(lane, part) for lane, part in parts if part] or [(self._lanes.all[0], [])]

    def _keep_track(self, rows: Iterable[RunRow], by_run: Mapping[str, Sequence[StoredSpan]]) -> None:
        for row in rows:
            waiting = self._behind.pop(row.run_id, 0)
            if row.is_behind:
                self._behind[row.run_id] = waiting + len(by_run[row.run_id])
            elif row.due_ns is None and row.result:
                self._lanes.release(row.run_id)

    def _forget(self, run_ids: Iterable[str]) -> None:
        for lane in self._lanes.all:
            lane.process.forget(list(run_ids))

    def _rows(self, by_run: Mapping[str, Sequence[StoredSpan]]) -> list[RunRow]:
        with self._database.read() as connection:
            rows = read_rows(connection, by_run)
        for run_id, new in by_run.items():
            if new:
                if not (row := rows.get(run_id)):
                    row = rows[run_id] = RunRow(run_id, new[0].received_ns, Listing(None, None, new[0].service))
                row.last_seen_ns = max(row.last_seen_ns, *[stored.received_ns for stored in new])
                row.spans += len(new)
                row.size += sum([stored.size for stored in new])
        return list(rows.values())

    def _pasts(self, run_ids: Sequence[str]) -> dict[str, list[bytes] | None]:
        return self._database.ask(sessions.pasts_of, run_ids) if run_ids else {}

    def _job(self, row: RunRow, new: Sequence[StoredSpan], now_ns: int, earlier: list[bytes] | None) -> Job:
        stays_closed = row.stored.status in ("finished", "abandoned") and not (new or self._behind.get(row.run_id))
        return Job(
            row.run_id,
            [stored.payload for stored in new],
            sum([stored.size for stored in new]),
            row.revision,
            is_whole=not row.revision,
            finish=stays_closed or now_ns >= self._closes_ns(row, has_ended=True),
            abandon=stays_closed or now_ns >= self._closes_ns(row, has_ended=False),
            was_closed=stays_closed,
            earlier=earlier,
        )

    def _closes_ns(self, row: RunRow, has_ended: bool) -> int:
        # Senders could not reach a collector that was down, so that time does not count as silence.
        return max(row.last_seen_ns, self._awake_since_ns) + (self._grace_ns if has_ended else self._idle_ns)

    def _note(self, row: RunRow, outcome: Outcome, now_ns: int) -> None:
        if self._on_fault:
            for detector in outcome.faults:
                self._on_fault(detector)
        row.result, row.is_behind = outcome.result, outcome.is_behind
        if row.is_behind:
            row.due_ns = 0
        elif row.result and row.result.status == "running":
            row.due_ns = self._closes_ns(row, outcome.has_ended)
            if outcome.is_stale:
                row.due_ns = min(row.due_ns, now_ns + _STALE_RETRY_NS)

    def _store(self, connection: sa.Connection, rows: Sequence[RunRow], outcomes: Sequence[Outcome]) -> list[RunChange]:
        for row, outcome in zip(rows, outcomes, strict=True):
            if outcome.steps:
                store_steps(connection, row.run_id, outcome.first_step, outcome.steps)
        if not are_unchanged(connection, rows):  # after the steps: a deletion too locks messages before runs
            raise ConflictError
        for row, outcome in zip(rows, outcomes, strict=True):
            if outcome.checkpoint:
                store_checkpoint(self._database, connection, row.run_id, outcome.checkpoint)
            elif row.result and row.result.status == "finished" and row.result.steps >= LONG_RUN_STEPS:
                delete_checkpoint(connection, row.run_id)
        add_words(connection, [(row.run_id, outcome.words) for row, outcome in zip(rows, outcomes, strict=True)])
        changes = [_change(row, row.result) for row in rows if row.result]
        results = [change.result for change in changes]
        for listener in self._listeners:
            with _contained(listener):
                listener.amend(connection, results)
        log_findings(self._database, connection, changes, time.time_ns())
        write_rows(connection, rows)
        write_summaries(self._database, connection, rows)
        note_regressions(self._database, connection, changes)
        for listener in self._listeners:
            with _contained(listener):
                listener.record(connection, changes)
        return changes


@contextmanager
def _contained(listener: Listener) -> Iterator[None]:
    """A listener's bug would come back at each retry, and stop the analysis of every run for good."""
    try:
        yield
    except sa.exc.DBAPIError:
        raise
    except Exception:
        log.exception("%s failed on some results", type(listener).__name__)


def _change(row: RunRow, result: RunResult) -> RunChange:
    before = row.stored.closed_as
    closed = _PROGRESS[result.status] > _PROGRESS[before]
    row.closed_as = result.status if closed else before
    return RunChange(result, row.last_seen_ns, closed=closed, was_closed=before is not None)


def _traffic(rows: Iterable[RunRow], by_run: Mapping[str, Sequence[StoredSpan]]) -> Iterable[Traffic]:
    traffic: dict[str, Traffic] = {}
    for row in rows:
        for span in by_run[row.run_id]:
            one = traffic.get(span.service) or traffic.setdefault(span.service, Traffic(span.service))
            one.last_seen_ns = max(one.last_seen_ns, span.received_ns)
            one.spans += 1
            one.spans_in_runs += row.result is not None or row.is_behind
    return traffic.values()
