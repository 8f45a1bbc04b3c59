"""Shares the runs out among the analysis processes, and gets each job an outcome. A run stays in its process."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

from cachetools import LRUCache
from msgspec.structs import replace

from mast_collector.analysis.jobs import Broke, Job, NotInMemory, Outcome
from mast_collector.analysis.process import AnalysisProcess
from mast_collector.analysis.quarantine import Quarantine
from mast_collector.settings import CollectorSettings
from mast_collector.store.checkpoints import checkpoint_and_rest, with_checkpoints
from mast_collector.store.database import Database
from mast_collector.store.spans import stored_spans

_BYTES_AT_ONCE = 8 * 2**20
_MOST_BY_DEFAULT = 4  # the process that receives the spans can't feed more


class Lane:
    def __init__(self, process: AnalysisProcess, database: Database, quarantine: Quarantine) -> None:
        self.process = process
        self._database = database
        self._quarantine = quarantine
        self._thread = ThreadPoolExecutor(1, "analysis-process")

    def start(self) -> Future[object]:
        return self._thread.submit(self.process.start)

    def submit(self, jobs: list[Job]) -> Future[list[Outcome]]:
        return self._thread.submit(self._outcomes, jobs)

    def close(self) -> None:
        self._thread.shutdown()
        self.process.close()

    def _outcomes(self, jobs: list[Job]) -> list[Outcome]:
        done: dict[str, Outcome] = {}
        absent = self._collect([job for job in jobs if job.run_id not in self._quarantine], done)
        while absent:
            absent = [each for some in self._made_whole(absent) for each in self._collect(some, done)]
        return [done.get(job.run_id) or Outcome(is_behind=True) for job in jobs]

    def _collect(self, jobs: list[Job], done: dict[str, Outcome]) -> list[tuple[Job, NotInMemory]]:
        """Returns those whose runs are not in memory."""
        absent = []
        for job, answer in zip(jobs, self.process.run(jobs), strict=True):
            if isinstance(answer, NotInMemory):
                absent.append((job, answer))
            elif isinstance(answer, Broke):
                self._quarantine.admit(job.run_id)
            else:
                done[job.run_id] = answer
        return absent

    def _made_whole(self, absent: list[tuple[Job, NotInMemory]]) -> Iterator[list[Job]]:
        resumable = self._database.ask(with_checkpoints, [job.run_id for job, answer in absent if not answer.needs_all])
        some, total = [], 0
        for job, _ in absent:
            resumed = self._database.ask(checkpoint_and_rest, job.run_id) if job.run_id in resumable else None
            checkpoint, stored = resumed or (None, self._database.ask(stored_spans, job.run_id))
            payloads, size = [span.payload for span in stored], sum([span.size for span in stored])
            some.append(replace(job, payloads=payloads, size=size, is_whole=True, checkpoint=checkpoint))
            if (total := total + size) >= _BYTES_AT_ONCE:
                yield some
                some, total = [], 0
        yield some


class Lanes:
    def __init__(self, new_lane: Callable[[], Lane], settings: CollectorSettings) -> None:
        self.all: list[Lane] = [new_lane()]
        self._new_lane = new_lane
        self._most = settings.analysis_processes or min(_MOST_BY_DEFAULT, _cores() - 1)
        self._max_cached_bytes = settings.max_cached_bytes
        self._starting: Future[object] | None = None
        self._homes = LRUCache[str, Lane](settings.max_open_runs)
        self._turns = count()

    def add_one(self) -> None:
        """If a core is free. Runs go to it only when it has started."""
        if len(self.all) < self._most and len(self._ready()) == len(self.all):
            self.all.append(self._new_lane())
            self._starting = self.all[-1].start()
            for lane in self.all:
                lane.process.max_cached_bytes = self._max_cached_bytes // len(self.all)

    def home_of(self, run_id: str, is_new: bool) -> Lane:
        """Those that have no other home are in the first."""
        if len(self.all) == 1:
            return self.all[0]
        if is_new:
            ready = self._ready()
            self._homes[run_id] = ready[next(self._turns) % len(ready)]
        return self._homes.get(run_id, self.all[0])

    def release(self, run_id: str) -> None:
        self._homes.pop(run_id, None)

    def _ready(self) -> Sequence[Lane]:
        return self.all[:-1] if self._starting and not self._starting.done() else self.all


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
