"""The analysis process. It holds the open runs and runs the detectors, and knows no database and no socket."""

import gc
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from mast_collector.analysis import jobs
from mast_collector.analysis.checkpoints import fingerprint_of, resume
from mast_collector.analysis.jobs import Job, Outcome, Request, encode, read_frame, write_frame
from mast_collector.analysis.new_words import NewWords
from mast_collector.analysis.open_runs import OpenRun, OpenRuns
from mast_collector.store.packing.steps import LONG_RUN_STEPS
from mast_collector.store.packing.turns import pack_turn, unpack_turns
from mast_collector.store.packing.unpacker import Fetch, Unpacker
from mast_monitor.common.forgetting import Forgotten
from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.engine.turns import UNKNOWN
from mast_monitor.findings import Status

log = logging.getLogger(__name__)

_BYTES_A_SECOND = 1_000_000  # a long run's extra time, for work that can't be spread over turns
_WALL_PER_CPU_SECOND = 6
_LONG_TRACE_BYTES = 50_000  # past this, a trace that is no run is kept too, and not read anew for each batch
_ROUND_SECONDS = 0.06  # shared by the runs of one request
_SURE_UNITS = 120
_SPANS_AT_ONCE = 32
_SPANS_AHEAD = 200
_SPANS_A_SNAPSHOT = 256


class _Turn:
    """A run's share of the time. However many runs share it, each gets enough for a short run."""

    def __init__(self, seconds: float) -> None:
        self._ends = time.monotonic() + seconds
        self._sure = _SURE_UNITS

    def has_time(self, units: int = 1) -> bool:
        """A unit is reading one span, placing it, or analysing or saving one step."""
        self._sure -= units
        return self._sure > 0 or time.monotonic() < self._ends


class Worker:
    def __init__(self, detectors: DetectorSettings, max_seconds: float, fetch: Fetch) -> None:
        self._faults: list[str] = []
        self._engine = Engine(detectors, self._faults.append)
        self._fingerprint = fingerprint_of(self._engine)
        self._unpacker = Unpacker(fetch)
        self._open = OpenRuns()
        self._max_seconds = max_seconds

    def answers(self, request: Request) -> Iterator[bytes]:
        """One for each job, as soon as it is done: if this process dies, the next job is the one at fault."""
        self._open.max_bytes = request.max_cached_bytes
        for run_id in request.forget:
            self._open.drop(run_id)
        for some, payloads in self._groups(request.jobs):
            self._unpacker.fetch_ahead(payloads)
            for job in some:
                answer = self._attempt(job, _Turn(_ROUND_SECONDS / len(request.jobs)))
                _die_after(0)
                yield answer

    def _groups(self, all_jobs: list[Job]) -> Iterator[tuple[list[Job], list[bytes]]]:
        """Each with the spans that its jobs will read first. Every request for messages is a wait for the collector."""
        some: list[Job] = []
        payloads: list[bytes] = []
        for job in all_jobs:
            some.append(job)
            if not job.revision or job.run_id in self._open:
                payloads += job.payloads[:_SPANS_AT_ONCE]
            if len(payloads) >= _SPANS_AHEAD:
                yield some, payloads
                some, payloads = [], []
        yield some, payloads

    def _attempt(self, job: Job, turn: _Turn) -> bytes:
        run = self._open.drop(job.run_id)
        if job.checkpoint:
            _die_after(self._max_seconds)
            if not (resumed := resume(job.checkpoint, self._fingerprint, self._engine, self._unpacker)):
                return encode(jobs.NotInMemory(needs_all=True))
            run = OpenRun.resumed(*resumed)
        elif job.is_whole:
            run = OpenRun(TracedRun(job.run_id, self._engine, _SPANS_A_SNAPSHOT))
        elif not run or run.revision != job.revision:
            return encode(jobs.NotInMemory())
        if isinstance(traced := run.traced, Outcome):
            return encode(traced if job.finish and not job.payloads else jobs.NotInMemory())
        run.size += job.size
        run.revision = job.revision + 1
        run.waiting += job.payloads
        _die_after(self._max_seconds + run.size / _BYTES_A_SECOND)
        try:
            outcome = self._advance(run, traced, job, turn)
            encoded = encode(outcome)
        except (EOFError, BrokenPipeError):
            raise  # the collector has gone
        except Forgotten:
            return encode(jobs.NotInMemory(needs_all=True))
        except Exception:
            log.exception("The analysis of run %r failed", job.run_id)
            return encode(jobs.Broke())
        if outcome.is_behind or (
            outcome.result.status == "running" if outcome.result else run.size > _LONG_TRACE_BYTES
        ):
            self._open.keep(job.run_id, run, outcome.is_behind)
        return encoded

    def _advance(self, run: OpenRun, traced: TracedRun, job: Job, turn: _Turn) -> Outcome:
        was_rebuilt, had_ended = job.is_whole and job.revision > 0, traced.has_ended
        while run.waiting and not run.is_preparing:
            if not turn.has_time(count := min(len(run.waiting), _SPANS_AT_ONCE)):
                return Outcome(is_behind=True)
            traced.add(self._unpacker.spans([run.waiting.popleft() for _ in range(count)]))
        if not traced.is_run:
            return Outcome()
        status: Status = "running"
        awaits_past = job.earlier is None and traced.place is not None
        traced.earlier = UNKNOWN if job.earlier is None else unpack_turns(job.earlier)
        if not (run.waiting or (awaits_past and not job.was_closed)) and (
            job.finish if traced.has_ended else job.abandon
        ):
            status = "finished" if traced.has_ended else "abandoned"
        outcome, now = Outcome(is_behind=True), time.monotonic()
        run.is_preparing = not (
            traced.prepare(status, now, turn.has_time) and run.save_steps(traced.steps, outcome, turn.has_time)
        )
        if not run.is_preparing:
            outcome.words = run.words.take(traced.steps, turn.has_time)
            run.is_preparing = run.words.is_behind
        if run.is_preparing:
            return self._with_faults(outcome)
        self._conclude(outcome, run.words, traced, status, now).is_behind = bool(run.waiting)
        if traced.place:
            outcome.place, is_over = traced.place, traced.has_ended or status != "running"
            outcome.summary = None if awaits_past else pack_turn(traced.summary(is_over))
        may_change = traced.stale or run.waiting or traced.place
        if len(traced.steps) >= LONG_RUN_STEPS:
            if status == "finished":
                run.save_ending(traced.steps, outcome)
            else:
                outcome.checkpoint = run.checkpoints.next_of(traced, self._fingerprint)
        # Only once: a run whose spans keep coming after its root would else be rebuilt for each of them.
        elif status == "running" and traced.has_ended and not (had_ended or was_rebuilt or may_change):
            final = self._conclude(Outcome(), run.words, traced, "finished", now)
            if len(traced.steps) < LONG_RUN_STEPS:
                run.traced, run.words = final, NewWords()
        return outcome

    def _conclude(self, outcome: Outcome, words: NewWords, traced: TracedRun, status: Status, now: float) -> Outcome:
        outcome.result = traced.result(status, now)
        outcome.words += words.take(traced.steps)
        outcome.has_ended, outcome.is_stale = traced.has_ended, traced.stale
        return self._with_faults(outcome)

    def _with_faults(self, outcome: Outcome) -> Outcome:
        outcome.faults, self._faults[:] = self._faults.copy(), []
        return outcome


def _die_after(cpu_seconds: float) -> None:
    """The kernel ends the process, so this stops a loop in C too. CPU time, so that a busy machine is not blamed."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.setitimer(signal.ITIMER_REAL, cpu_seconds * _WALL_PER_CPU_SECOND)


def main() -> None:
    # The collector still needs this process while it drains, and ends it by closing the pipe.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a detector prints must not get among the replies

    def fetch(digests: Collection[bytes]) -> dict[bytes, bytes]:
        write_frame(replies, encode(jobs.Wanted(list(digests))))
        return jobs.decode_bodies(read_frame(requests))

    with suppress(EOFError, BrokenPipeError), replies:
        worker = Worker(**pickle.loads(read_frame(requests)), fetch=fetch)
        gc.freeze()
        gc.set_threshold(100_000)  # runs hold no reference cycles, so a collection seldom finds anything
        write_frame(replies, b"ready")
        while True:
            for answer in worker.answers(jobs.decode_request(read_frame(requests))):
                write_frame(replies, answer)


if __name__ == "__main__":
    main()
