"""Finds the spans that break a run's analysis, in a thread and a process of its own, so that no other run waits."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from mast_collector.analysis.jobs import Job, Outcome
from mast_collector.analysis.process import AnalysisProcess
from mast_collector.store.checkpoints import delete_checkpoint
from mast_collector.store.database import Database
from mast_collector.store.packing.format import head_of
from mast_collector.store.spans import StoredSpan, set_aside, stored_spans

log = logging.getLogger(__name__)

_MAX_TRIALS = 200  # past this, the spans that are still under suspicion are all set aside


class Quarantine:
    def __init__(self, process: AnalysisProcess, database: Database, on_set_aside: Callable[[int], None]) -> None:
        self._process = process
        self._database = database
        self._on_set_aside = on_set_aside
        self._thread = ThreadPoolExecutor(1, "quarantine")
        self._searches: dict[str, Future[None]] = {}
        self._is_closing = False

    def admit(self, run_id: str) -> None:
        self._searches[run_id] = search = self._thread.submit(self._search, run_id)
        search.add_done_callback(lambda _: self._searches.pop(run_id, None))

    def __contains__(self, run_id: str) -> bool:
        return (search := self._searches.get(run_id)) is not None and not search.done()

    def wait(self) -> None:
        wait(list(self._searches.values()))

    def close(self) -> None:
        self._is_closing = True
        self._process.kill()
        self._thread.shutdown(cancel_futures=True)

    def _search(self, run_id: str) -> None:
        """If this fails or finds nothing, the run is simply tried again."""
        try:
            with self._database.write() as connection:
                delete_checkpoint(connection, run_id)  # which may be what broke it
            spans = sorted(self._database.ask(stored_spans, run_id), key=lambda span: head_of(span.payload).end_ns)
            sound = {span.payload for span in self._sound_spans(run_id, spans)}
            if harmful := {span.payload for span in spans} - sound:
                with self._database.write() as connection:
                    span_ids = sorted(set_aside(connection, run_id, harmful))
                log.error("Set aside spans of run %r that break the analysis: %s", run_id, ", ".join(span_ids[:20]))
                self._on_set_aside(len(span_ids))
        except Exception:
            if not self._is_closing:
                log.exception("The search for what breaks the analysis of run %r failed", run_id)
        finally:
            self._process.close()

    def _sound_spans(self, run_id: str, spans: list[StoredSpan]) -> list[StoredSpan]:
        """Finds by halving the spans that the analysis can take together."""
        sound: list[StoredSpan] = []
        suspects = [spans]
        for _ in range(_MAX_TRIALS):
            if not suspects:
                break
            some = suspects.pop()
            if all(self._survives(run_id, sound + some, closes) for closes in (False, True)):
                sound += some
            elif len(some) > 1:
                suspects += some[len(some) // 2 :], some[: len(some) // 2]  # the earlier half is taken first
        return sound

    def _survives(self, run_id: str, spans: list[StoredSpan], closes: bool) -> bool:
        job = Job(run_id, [span.payload for span in spans], sum(span.size for span in spans), 0, True, closes, closes)
        while not self._is_closing:
            (answer,) = self._process.run([job])
            if not self._is_closing and not (isinstance(answer, Outcome) and answer.is_behind):
                return isinstance(answer, Outcome)
            job = Job(run_id, [], 0, job.revision + 1, False, closes, closes)
        raise CancelledError
