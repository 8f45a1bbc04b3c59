"""Joins the judge to the collector."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing

import sqlalchemy as sa

from mast_collector.feature import Core, Feature
from mast_collector.judging.endpoint import Endpoint
from mast_collector.judging.judgements import merge_stored
from mast_collector.judging.sampler import Sampler
from mast_collector.judging.second_opinions import SecondOpinions
from mast_collector.judging.worker import Worker
from mast_collector.metrics import Readings
from mast_collector.store import reviews
from mast_collector.store.changes import RunChange
from mast_collector.store.judge_budget import Budget, spent_today
from mast_collector.triage.judged import JudgeOverview, judge_overview
from mast_monitor.findings import RunResult
from mast_monitor.judge.client import Client
from mast_monitor.judge.sampling import DAY_NS
from mast_monitor.judge.settings import JudgeSettings

log = logging.getLogger(__name__)

_FORGET_SECONDS = 3600


class Judging(Feature):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._settings = settings = JudgeSettings()
        self._sampler = Sampler(core.database, settings)
        self._worker: Worker | None = None
        self._opinions: SecondOpinions | None = None
        if settings.judge_url:
            endpoint = Endpoint(core, settings)
            self._worker = Worker(core, settings, endpoint)
            self._opinions = SecondOpinions(core, settings, endpoint)
            log.info(
                "Judging with %s, within %s tokens a day", settings.judge_model, f"{settings.judge_daily_tokens:,}"
            )
            self._add_gauges()
        elif settings.judge_model or settings.judge_checks:
            log.info("The judge is off, as MAST_JUDGE_URL is not set")

    def amend(self, connection: sa.Connection, results: Sequence[RunResult]) -> None:
        merge_stored(connection, results, self._settings.judge_severity)

    def record(self, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
        if self._worker:
            self._sampler.sample(connection, changes, time.time_ns())
        if self._opinions:
            self._opinions.enqueue(connection, changes)

    async def work(self) -> None:
        async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
            if self._worker and self._opinions:
                client = await stack.enter_async_context(aclosing(Client(self._settings)))
                tasks.create_task(self._worker.work(client))
                tasks.create_task(self._opinions.work(client))
            while True:
                await asyncio.sleep(_FORGET_SECONDS)
                await asyncio.to_thread(self.forget_old_sums, time.time_ns())

    def forget_old_sums(self, now_ns: int) -> None:
        """Those of runs that retention has deleted. The pace needs yesterday's."""
        settings = self.core.settings
        oldest_ns = now_ns - int(max(settings.retention_days, settings.flagged_retention_days, 1) * DAY_NS)
        with self.core.database.write() as connection:
            reviews.forget_sums(connection, oldest_ns)

    def _overview(self) -> JudgeOverview:
        with self.core.database.read() as connection:
            return judge_overview(connection, time.time_ns() - DAY_NS) or JudgeOverview()

    def _add_gauges(self) -> None:
        gauge = self.core.metrics.from_store
        gauge("mast_judge_queue_runs", "Runs that wait for the judge.", [], lambda: [((), self._queue()[0])])
        gauge("mast_judge_queue_oldest_seconds", "The longest wait.", [], lambda: [((), self._queue()[1])])
        gauge("mast_judge_budget_used_ratio", "Of today's budget, by the nearer limit.", [], self._budget_used)
        gauge("mast_judge_estimated_share", "Of the last day's runs.", ["mode", "bound"], self._shares)
        gauge("mast_judge_uncovered_ratio", "Of the last day's failures, those with no code.", [], self._uncovered)

    def _queue(self) -> tuple[int, float]:
        return self.core.database.ask(reviews.queue_length_and_wait)

    def _budget_used(self) -> Readings:
        with self.core.database.read() as connection:
            return [((), Budget(self.core.database, self._settings).share(*spent_today(connection, time.time_ns())))]

    def _shares(self) -> Readings:
        for one in self._overview().shares:
            for bound, value in (("estimate", one.share), ("low", one.low), ("high", one.high)):
                yield (one.mode, bound), value

    def _uncovered(self) -> Readings:
        overview = self._overview()
        return [((), overview.uncovered / overview.coded)] if overview.coded else []
