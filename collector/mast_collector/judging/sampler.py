"""Picks runs for the judge, in the transaction that stores their results, so that each is offered once."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from mast_collector.store import reviews
from mast_collector.store.changes import RunChange
from mast_collector.store.database import Database
from mast_collector.store.judge_budget import Budget
from mast_monitor.findings import RunResult
from mast_monitor.judge.sampling import HOUR_NS, Pacer, draw, rate
from mast_monitor.judge.settings import JudgeSettings


class Sampler:
    def __init__(self, database: Database, settings: JudgeSettings) -> None:
        self._database = database
        self._settings = settings
        self._budget = Budget(database, settings)

    def sample(self, connection: sa.Connection, changes: Sequence[RunChange], now_ns: int) -> None:
        pacer = cache(lambda: self._budget.pacer(connection, now_ns))
        if closing := [change.result for change in changes if change.closed and not change.was_closed]:
            self._sample_closed(connection, closing, pacer(), now_ns)
        candidates = [change for change in changes if self._may_need_a_look(change)]
        if not candidates:
            return
        steps_queued = reviews.steps_queued(connection, [change.result.run_id for change in candidates])
        for change in candidates:
            result, known = change.result, steps_queued.get(change.result.run_id)
            if change.was_closed:
                is_due = known is not None and (change.closed or known != result.steps)
            else:
                # Reading it again only at twice the length keeps the cost linear in the length.
                has_doubled = result.steps >= 2 * (known or 0)
                is_due = has_doubled and pacer().offer_open(result.run_id, rate(result, self._settings))
            if is_due:
                reviews.enqueue(self._database, connection, [reviews.queued(result, now_ns)])

    def _may_need_a_look(self, change: RunChange) -> bool:
        """A run that late spans have changed, or a long open one."""
        result = change.result
        if change.was_closed or result.status != "running":
            return change.was_closed and result.status != "running"
        is_long = 0 < self._settings.judge_open_steps <= result.steps
        return is_long and draw(result.run_id, is_open=True) < rate(result, self._settings)

    def _sample_closed(self, connection: sa.Connection, results: list[RunResult], pacer: Pacer, now_ns: int) -> None:
        hour, picked = now_ns // HOUR_NS, []
        offered: dict[str, dict[str, Any]] = {}
        for result in results:
            wanted = rate(result, self._settings)
            chance, is_picked = pacer.offer(result.run_id, wanted)
            if is_picked:
                picked.append(reviews.queued(result, now_ns) | {"hour": hour, "chance": chance})
            row = offered.setdefault(result.service or "", {"runs": 0, "demand": 0.0, "least_chance": 1.0})
            row.update(
                runs=row["runs"] + 1, demand=row["demand"] + wanted, least_chance=min(row["least_chance"], chance)
            )
        if picked:
            reviews.enqueue(self._database, connection, picked)
        reviews.count_offered(self._database, connection, hour, offered)
