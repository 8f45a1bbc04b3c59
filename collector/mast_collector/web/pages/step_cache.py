"""The steps of the runs that people are looking at, so that a long run is assembled once."""

import threading
import time
from dataclasses import dataclass, field

import sqlalchemy as sa

from mast_collector.store.run_rows import read_rows
from mast_collector.store.spans import stored_spans, unpacker
from mast_collector.store.steps import stored_steps
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.findings import RunResult
from mast_monitor.steps import Step

_MOST_RUNS = 16
_MOST_BYTES = 16 * 2**20  # of stored spans; the newest run stays whatever its size


@dataclass(slots=True)
class _Entry:
    first_seen_ns: int  # tells a deleted run from a new one with its id
    live: TracedRun | None  # kept while more spans are expected
    revision: int | None = None
    steps: list[Step] = field(default_factory=list)
    size: int = 0


class StepCache:
    def __init__(self, engine: Engine) -> None:
        self._engine = Engine(engine.settings, detectors=())
        self._entries: dict[str, _Entry] = {}  # the least recently used first
        self._lock = threading.Lock()

    def of(self, connection: sa.Connection, run: RunResult) -> list[Step]:
        if steps := stored_steps(connection, run):
            return steps
        row = read_rows(connection, [run.run_id]).get(run.run_id)
        first_seen_ns, revision = (row.first_seen_ns, row.revision) if row else (0, 0)
        with self._lock:
            entry = self._entries.pop(run.run_id, None)  # out while in use, so no two threads add to one run
        if not entry or entry.first_seen_ns != first_seen_ns:
            entry = _Entry(first_seen_ns, None)
        if entry.revision != revision:
            stored = stored_spans(connection, run.run_id)
            traced = entry.live or TracedRun(run.run_id, self._engine)
            traced.add(unpacker(connection).spans(one.payload for one in stored))
            if traced.is_run:
                traced.result(run.status, time.monotonic())
            entry.live = traced if run.status == "running" else None
            entry.revision = None if traced.stale else revision
            entry.steps, entry.size = list(traced.steps), sum(one.size for one in stored)
        self._keep(run.run_id, entry)
        return entry.steps

    def _keep(self, run_id: str, entry: _Entry) -> None:
        with self._lock:
            self._entries[run_id] = entry
            while len(self._entries) > 1 and (
                len(self._entries) > _MOST_RUNS or sum(one.size for one in self._entries.values()) > _MOST_BYTES
            ):
                del self._entries[next(iter(self._entries))]
