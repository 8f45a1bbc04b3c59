"""The judge's work in sum, and what its sample says about all runs."""

import time
from collections import defaultdict

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.judge_budget import spent_today
from mast_collector.store.tables.judge import days, hours, opinions, reviews
from mast_monitor.judge.sampling import HOUR_NS, Weights, estimate
from mast_monitor.taxonomy import MODES


class Share(Struct, kw_only=True):
    """The estimated share of all runs that the judge would flag for a mode, with its 95% interval."""

    mode: str
    name: str
    flagged: int  # among the sampled runs
    share: float
    low: float
    high: float


class JudgeOverview(Struct, kw_only=True):
    runs: int = 0  # that could have been picked
    judged: int = 0
    waiting: int = 0
    failed: int = 0
    voided: int = 0
    coded: int = 0
    uncovered: int = 0
    confirmed: int = 0  # second opinions
    dismissed: int = 0
    tokens_today: int = 0
    cost_today: float = 0.0
    last_error: str | None = None  # since the last verdict
    shares: list[Share] = []


def judge_overview(connection: sa.Connection, since_ns: int, service: str | None = None) -> JudgeOverview | None:
    """From the start of the hour that holds `since_ns`. None if this store has never had a judge."""
    if not any(
        connection.scalar(sa.select(sa.literal(1)).select_from(table).limit(1)) for table in (hours, reviews, opinions)
    ):
        return None
    hour = max(since_ns, 0) // HOUR_NS
    offered = sa.select(sa.func.sum(hours.c.runs), sa.func.min(hours.c.least_chance)).where(hours.c.hour >= hour)
    runs, least_chance = connection.execute(offered.where(*_of(hours, service))).one()
    overview = JudgeOverview(runs=int(runs or 0))
    overview.tokens_today, overview.cost_today = spent_today(connection, time.time_ns())
    overview.last_error = connection.scalar(sa.select(days.c.last_error).order_by(days.c.day.desc()).limit(1))
    decided = sa.select(opinions.c.confirmed, sa.func.count()).where(opinions.c.answered_ns >= hour * HOUR_NS)
    counts: dict[bool, int] = dict(
        connection.execute(decided.where(*_of(opinions, service)).group_by(opinions.c.confirmed)).all()
    )
    overview.confirmed, overview.dismissed = counts.get(True, 0), counts.get(False, 0)

    is_waiting, weight = reviews.c.due_ns.is_not(None), sa.case((reviews.c.hour >= hour, 1.0 / reviews.c.chance))
    summed = (weight, weight * weight, reviews.c.voided, reviews.c.coded, reviews.c.uncovered)
    sums = [sa.func.coalesce(sa.func.sum(column), 0) for column in summed]
    query = sa.select(is_waiting, reviews.c.modes, sa.func.count(), sa.func.count(weight), *sums)
    query = query.where(reviews.c.queued_ns >= hour * HOUR_NS, *_of(reviews, service))
    picked = judged = 0.0
    flagged: defaultdict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for row in connection.execute(query.group_by(is_waiting, reviews.c.modes)):
        waits, modes, count, sampled, weights, squares, voided, coded, uncovered = row
        picked += weights
        if waits:
            overview.waiting += count
        elif modes is None:
            overview.failed += count
        else:
            overview.judged += count
            overview.voided += voided
            overview.coded += coded
            overview.uncovered += uncovered
            judged += weights
            for mode in modes.split():
                flagged[mode].append((sampled, weights, squares))
    for code, mode in MODES.items() if judged and runs else ():
        count, weights, squares = map(sum, zip((0, 0.0, 0.0), *flagged[code], strict=True))
        share, low, high = estimate(Weights(weights, squares), judged, picked, overview.runs, least_chance)
        overview.shares.append(Share(mode=code, name=mode.name, flagged=count, share=share, low=low, high=high))
    return overview


def _of(table: sa.Table, service: str | None) -> list[sa.ColumnElement[bool]]:
    return [table.c.service == service] if service else []
