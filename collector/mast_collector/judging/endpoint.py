"""What full reviews and second opinions share: the model's endpoint, its budget, and the way through a queue."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Coroutine, Sequence
from typing import Any, Protocol, TypeVar, get_args

import sqlalchemy as sa

from mast_collector.feature import Core
from mast_collector.store.database import Database
from mast_collector.store.judge_budget import Budget
from mast_monitor.common.retries import pause_after
from mast_monitor.judge.client import Client
from mast_monitor.judge.requests import OUTAGES, Fault, Reason, Reply, Request, Usage
from mast_monitor.judge.settings import JudgeSettings

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_ATTEMPTS: dict[Reason, int] = {"server_error": 8, "timeout": 4, "invalid": 3, "cut_off": 2}
_CALLS_FOR_A_PAUSE = OUTAGES | {"server_error", "timeout"}


class _Job(Protocol):
    @property
    def run_id(self) -> str: ...


T = TypeVar("T")
JobT = TypeVar("JobT", bound=_Job)


class Endpoint:
    def __init__(self, core: Core, settings: JudgeSettings) -> None:
        self.budget = Budget(core.database, settings)
        self._database = core.database
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.judge_concurrency)
        self._faults_in_a_row = 0
        counter = core.metrics.counter
        self._faults = counter("mast_judge_faults", "Requests to the judge that gave no usable answer.", "reason")
        self._tokens = counter("mast_judge_tokens", "Tokens charged to the judge's budget.", "direction")
        self._cost = counter("mast_judge_cost", "Money charged to the judge's budget.")
        for reason in get_args(Reason):
            self._faults.labels(reason)

    async def ask(
        self,
        client: Client,
        request: Request[Any],
        before: Callable[[sa.Connection], None],
        after: Callable[[sa.Connection, Reply], None],
    ) -> Reply | None:
        """None during an outage, or while the budget lacks room. Other faults are raised.

        `before` writes in the transaction that sets the budget aside, and `after` in the one that charges it.
        """
        most = request.most_usage

        def reserve(connection: sa.Connection) -> bool:
            before(connection)
            return self.budget.reserve(connection, most, sent_ns)

        def record(connection: sa.Connection, reply: Reply) -> None:
            self._faults_in_a_row = 0
            after(connection, reply)
            self._charge(connection, most, reply.usage, sent_ns)

        async with self._slots:
            sent_ns = time.time_ns()
            if not await write(self._database, reserve):
                return None
            try:
                reply = await client.ask(request)
            except Fault as fault:
                await write(self._database, self._record_fault, fault, most, sent_ns)
                if fault.reason in OUTAGES:
                    return None
                raise
            await write(self._database, record, reply)
            return reply

    def _record_fault(self, connection: sa.Connection, fault: Fault, most: Usage, sent_ns: int) -> None:
        log.warning("The judge gave no answer: %s", fault)
        self._faults.labels(fault.reason).inc()
        self._charge(connection, most, most if fault.usage is None else fault.usage, sent_ns)
        pause = 0.0
        if fault.reason in _CALLS_FOR_A_PAUSE:
            pause = pause_after(self._faults_in_a_row // self._settings.judge_concurrency, fault.retry_after)
            self._faults_in_a_row += 1
        self.budget.note_fault(connection, str(fault), time.time_ns(), pause)

    def _charge(self, connection: sa.Connection, reserved: Usage, used: Usage, sent_ns: int) -> None:
        self.budget.settle(connection, reserved, used, sent_ns)
        self._tokens.labels("input").inc(used.input)
        self._tokens.labels("output").inc(used.output)
        self._cost.inc(self._settings.cost(*used))


def may_retry(fault: Fault, attempts: int) -> bool:
    return attempts + 1 < _ATTEMPTS.get(fault.reason, 1)


def next_try_ns(attempts: int) -> int:
    return time.time_ns() + int(pause_after(attempts + 1) * 1e9)


async def write(database: Database, change: Callable[..., T], *arguments: object) -> T:
    def in_a_transaction() -> T:
        with database.write() as connection:
            return change(connection, *arguments)

    return await asyncio.to_thread(in_a_transaction)


async def work_through(
    database: Database,
    due_jobs: Callable[[sa.Connection, Collection[str], int], Sequence[JobT]],
    do: Callable[[JobT], Coroutine[Any, Any, None]],
    at_once: int,
) -> None:
    """Until cancelled, with one job at a time for each run."""
    busy: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            busy = {run_id: task for run_id, task in busy.items() if not task.done()}
            for job in await asyncio.to_thread(database.ask, due_jobs, list(busy), at_once - len(busy)):
                busy[job.run_id] = tasks.create_task(do(job))
            if busy:
                await asyncio.wait(busy.values(), timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(POLL_SECONDS)
