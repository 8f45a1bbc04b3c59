"""Works through the stored queue of full reviews, where no sender waits for the model."""

import asyncio
import logging
import time
from functools import partial, reduce
from typing import Any

import msgspec
import sqlalchemy as sa

from mast_collector.feature import Core
from mast_collector.judging.endpoint import POLL_SECONDS, Endpoint, may_retry, next_try_ns, work_through, write
from mast_collector.judging.judgements import analysed
from mast_collector.store import reviews
from mast_collector.store.run_rows import read_rows
from mast_monitor.findings import RunResult
from mast_monitor.judge.answers import Judgement, failed
from mast_monitor.judge.client import Client
from mast_monitor.judge.requests import Fault, Reply, Request, Usage
from mast_monitor.judge.reviewer import Reviewer
from mast_monitor.judge.settings import JudgeSettings
from mast_monitor.steps import Step

log = logging.getLogger(__name__)


class _OutdatedError(Exception):
    """The run has been deleted, or queued anew, since the job was read."""


def _insist_on_current(job: reviews.Job, connection: sa.Connection) -> None:
    if not reviews.update(connection, job, attempts=job.attempts):
        raise _OutdatedError


class Worker:
    def __init__(self, core: Core, settings: JudgeSettings, endpoint: Endpoint) -> None:
        self._core = core
        self._settings = settings
        self._reviewer = Reviewer(settings)
        self._endpoint = endpoint
        self._budget = endpoint.budget
        self._write = partial(write, core.database)
        counter = core.metrics.counter
        self._reviews = counter("mast_judge_reviews", "Reviews ended, with a verdict or without.", "outcome")
        self._voided = counter("mast_judge_voided", "Verdicts dropped because the quote is not in the cited step.")
        for outcome in ("judged", "failed"):
            self._reviews.labels(outcome)

    async def work(self, client: Client) -> None:
        judge = partial(self._judge, client=client)
        await work_through(self._core.database, reviews.due_jobs, judge, self._settings.judge_concurrency)

    async def _judge(self, job: reviews.Job, client: Client) -> None:
        try:
            result, steps = await asyncio.to_thread(self._load, job.run_id)
            judgement = await self._reviewer.review(result, steps, partial(self._ask, job, client))
        except _OutdatedError:
            return
        except Fault as fault:
            if may_retry(fault, job.attempts):
                await self._write(self._postpone, job)
                return
            judgement = failed(self._reviewer.model, str(fault))
        except sa.exc.SQLAlchemyError:
            raise
        except Exception:
            # Or this one run would stop the queue for ever.
            log.exception("The review of run %r failed", job.run_id)
            judgement = failed(self._reviewer.model, "the review failed; the collector's log has the cause")
        await self._write(self._finish, job, judgement)
        self._reviews.labels("failed" if judgement.review.error else "judged").inc()
        self._voided.inc(judgement.review.voided)

    def _load(self, run_id: str) -> tuple[RunResult, list[Step]]:
        with self._core.database.read() as connection:
            # A run that a late span holds open for a moment is read as the closed run that it is.
            row = read_rows(connection, [run_id]).get(run_id)
            return analysed(connection, run_id, (row and (row.stored.closed_as or row.stored.status)) or "abandoned")

    async def _ask(self, job: reviews.Job, client: Client, request: Request[Any]) -> Reply:
        """Waits out an outage, or a spent budget, for as long as it lasts."""
        if self._budget.share_of(request.most_usage) > 1:
            advice = "raise it, or lower MAST_JUDGE_WINDOW or MAST_JUDGE_OUTPUT_TOKENS"
            raise Fault("rejected", f"one request may take more than a day's budget; {advice}", Usage())

        def keep(connection: sa.Connection, reply: Reply) -> None:
            job.replies[request.key] = reply
            reviews.update(connection, job, replies=msgspec.json.encode(job.replies))

        while request.key not in job.replies:
            if not await self._endpoint.ask(client, request, partial(_insist_on_current, job), keep):
                await asyncio.sleep(2 * POLL_SECONDS)
        return job.replies[request.key]

    def _postpone(self, connection: sa.Connection, job: reviews.Job) -> None:
        reviews.update(connection, job, attempts=job.attempts + 1, due_ns=next_try_ns(job.attempts))

    def _finish(self, connection: sa.Connection, job: reviews.Job, judgement: Judgement) -> None:
        reviews.save(connection, job.run_id, judgement, job.is_current)
        if judgement.review.error:
            self._budget.note_fault(connection, judgement.review.error, time.time_ns(), 0)
        else:
            usage = reduce(Usage.plus, (reply.usage for reply in job.replies.values()))
            self._budget.count_review(connection, usage, time.time_ns())
