"""Queues each suspicion as it is stored, and asks the judge about it while the run is still open."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from functools import cache, partial

import sqlalchemy as sa

from mast_collector.feature import Core
from mast_collector.judging.endpoint import POLL_SECONDS, Endpoint, may_retry, next_try_ns, work_through, write
from mast_collector.judging.judgements import analysed
from mast_collector.store import opinions
from mast_collector.store.alert_state import Muted
from mast_collector.store.changes import RunChange
from mast_collector.store.runs import result_of
from mast_monitor.judge.client import Client
from mast_monitor.judge.opinions import HISTORY, Question, chance_to_ask, questions, suspicions_of
from mast_monitor.judge.requests import Fault, Reply
from mast_monitor.judge.sampling import draw
from mast_monitor.judge.settings import JudgeSettings

log = logging.getLogger(__name__)

_OUTCOMES = ("confirmed", "dismissed", "skipped", "over_budget", "failed")


class _UnaskedError(Exception):
    """The question can't be asked today, or its run has been deleted."""


class SecondOpinions:
    def __init__(self, core: Core, settings: JudgeSettings, endpoint: Endpoint) -> None:
        self._database = core.database
        self._settings = settings
        self._endpoint = endpoint
        self._write = partial(write, core.database)
        self._outcomes = core.metrics.counter("mast_judge_opinions", "Suspicions, by what became of them.", "outcome")
        for outcome in _OUTCOMES:
            self._outcomes.labels(outcome)

    def enqueue(self, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
        undecided = [(change.result, one) for change in changes for one in suspicions_of(change.result)]
        if not undecided or not self._settings.judge_opinion_share:
            return
        known = opinions.considered(connection, {result.run_id for result, _ in undecided})
        if not (new := [(result, one) for result, one in undecided if (result.run_id, one.id) not in known]):
            return

        @cache
        def chance(service: str, signature: str) -> float:
            return chance_to_ask(opinions.confirmed_lately(connection, service, signature, HISTORY))

        muted, now_ns, rows = Muted(connection), time.time_ns(), []
        for result, one in new:
            is_asked = not muted.by(result.service, one) and draw(one.id) < chance(result.service or "", one.signature)
            rows.append(opinions.row(result, one, now_ns if is_asked else None))
            self._outcomes.labels("skipped").inc(not is_asked)
        opinions.add(self._database, connection, rows)

    async def work(self, client: Client) -> None:
        decide = partial(self._decide, client=client)
        await work_through(self._database, opinions.due_jobs, decide, self._settings.judge_concurrency)

    async def _decide(self, job: opinions.Job, client: Client) -> None:
        ids = await asyncio.to_thread(self._database.ask, opinions.waiting, job.run_id)
        try:
            if question := await asyncio.to_thread(self._first_question, job.run_id, ids):
                ids = {suspicion.id for suspicion in question.suspicions}
                await self._ask(job.run_id, question, client)
            else:
                await self._write(opinions.forget, job.run_id, ids)  # withdrawn, or an alarm by now
        except _UnaskedError:
            await self._give_up(job, ids, "over_budget")
        except Fault as fault:
            if may_retry(fault, job.attempts):
                await self._write(opinions.postpone, job.run_id, ids, next_try_ns(job.attempts))
            else:
                await self._give_up(job, ids, "failed")
        except sa.exc.SQLAlchemyError:
            raise
        except Exception:
            # Or this one run would stop the queue for ever.
            log.exception("The second opinion on run %r failed", job.run_id)
            await self._give_up(job, ids, "failed")

    def _first_question(self, run_id: str, ids: Collection[str]) -> Question | None:
        with self._database.read() as connection:
            result = result_of(connection, run_id)
            if not result or not (suspicions := [one for one in suspicions_of(result) if one.id in ids]):
                return None
            _, steps = analysed(connection, run_id, result.status)
        if not (asked := questions(result, steps, suspicions, self._settings)):
            raise Fault("rejected", "the run has no content to read", None)
        return asked[0]

    async def _ask(self, run_id: str, question: Question, client: Client) -> None:
        """Waits out an outage. It does not wait for tomorrow's budget, when the run would be long over."""
        budget, request = self._endpoint.budget, question.request

        def insist_on_room(connection: sa.Connection) -> None:
            has_room = budget.has_room_for_opinions(connection, request.most_usage, time.time_ns())
            if not has_room or not opinions.waiting(connection, run_id):
                raise _UnaskedError

        def count(connection: sa.Connection, reply: Reply) -> None:
            budget.count_opinions(connection, reply.usage, time.time_ns())
            budget.clear_error(connection, time.time_ns())

        while not (reply := await self._endpoint.ask(client, request, insist_on_room, count)):
            await asyncio.sleep(2 * POLL_SECONDS)
        found = question.opinions(reply, self._settings.judge_model or "")
        await self._write(opinions.save, run_id, found, time.time_ns())
        for opinion in found.values():
            self._outcomes.labels(opinion.outcome).inc()

    async def _give_up(self, job: opinions.Job, ids: Collection[str], outcome: str) -> None:
        await self._write(opinions.postpone, job.run_id, ids, None)
        self._outcomes.labels(outcome).inc(len(ids))
