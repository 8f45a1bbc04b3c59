"""Keeps the full-text index quick to search, and adds the runs that were stored before there was one."""

import asyncio
import logging

import sqlalchemy as sa

from mast_collector.feature import Feature
from mast_collector.store.packing.steps import LONG_RUN_STEPS, pack_step
from mast_collector.store.spans import spans_of
from mast_collector.store.steps import add_missing_steps
from mast_collector.store.word_index.terms import packed_digests, text_of
from mast_collector.store.word_index.upkeep import fill_in, gather_segment, unread_runs
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.steps import Step

log = logging.getLogger(__name__)

_IDLE_SECONDS = 1
_PAUSE_SECONDS = 0.02  # so that spans get their turn
_RUNS_AT_ONCE = 10


class Indexing(Feature):
    async def work(self) -> None:
        has_old_runs = True
        while True:
            is_busy = False
            try:
                has_old_runs = has_old_runs and await asyncio.to_thread(self._add_old_runs)
                is_busy = await asyncio.to_thread(gather_segment, self.core.database) or has_old_runs
            except (sa.exc.OperationalError, sa.exc.TimeoutError) as error:
                log.error("The search index waits for the store: %s", getattr(error, "orig", error))
            await asyncio.sleep(_PAUSE_SECONDS if is_busy else _IDLE_SECONDS)

    def _add_old_runs(self) -> bool:
        """Returns whether there were any. A long one also gets the stored steps that make its page quick."""
        database, digests = self.core.database, {}
        for run_id in database.ask(unread_runs, _RUNS_AT_ONCE):
            steps = database.ask(self._steps, run_id)
            digests[run_id] = b"".join([packed_digests([text]) for text in set(map(text_of, steps))])
            if len(steps) >= LONG_RUN_STEPS:
                add_missing_steps(database, run_id, list(map(pack_step, steps)))
        if digests:
            with database.write() as connection:
                for run_id, some in digests.items():
                    fill_in(connection, run_id, some)
        return bool(digests)

    def _steps(self, connection: sa.Connection, run_id: str) -> list[Step]:
        run = TracedRun(run_id, Engine(self.core.engine.settings, detectors=()))
        try:
            run.add(spans_of(connection, run_id))
            if run.is_run:
                run.result("finished")
        except sa.exc.SQLAlchemyError:
            raise
        except Exception:
            log.exception("The steps of run %r can't be read, so a search will not find them", run_id)
            return []
        return run.steps
