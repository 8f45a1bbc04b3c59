"""The problems that recur, ranked by the harm that they do."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.alert_state import covers
from mast_collector.store.tables.core import findings
from mast_collector.store.tables.indexes import scanned
from mast_collector.store.tables.triage import marks, mutes, resolutions
from mast_collector.store.tables.triage import run_summaries as summaries
from mast_collector.triage.problem_ids import ProblemKey, heads_an_event, is_of
from mast_collector.triage.resolutions import standing_regressions
from mast_monitor.common.times import rfc3339
from mast_monitor.findings import SEVERITIES, Severity
from mast_monitor.taxonomy import MODES

State = Literal["open", "resolved", "regressed"]

TREND_BUCKETS = 24
_LEAST_TREND_NS = 3600 * 10**9
_MOST_VERSIONS = 20
_MOST_EXAMPLES = 5
_MOST_USERS = 10
_EXTRA_HARM_IF_CRITICAL = 2
_WITH_RUNS = findings.join(summaries, summaries.c.run_id == findings.c.run_id)


class Example(Struct, kw_only=True):
    run_id: str
    finding_id: str
    agent: str
    summary: str


class Problem(Struct, kw_only=True):
    """From `runs` on, the fields are of the period."""

    id: str
    service: str
    signature: str
    mode: str
    name: str
    source: str
    detector: str
    state: State
    resolved_at: str | None
    resolved_in: str | None  # a version
    regressed_at: str | None
    muted_by: str | None  # the signature of its mute
    first_seen: str | None
    last_seen: str | None
    runs: int
    users: int
    severity: Severity
    cost: float | None
    cost_after_alarm: float | None
    harm: float
    versions: dict[str, int] = {}  # the runs of each
    trend: list[int] = []  # the runs in equal parts of the time from `trend_start` until now
    trend_start: str | None = None
    examples: list[Example] = []


def ranked_problems(
    connection: sa.Connection,
    since_ns: int,
    most: int,
    service: str = "",
    state: State | None = None,
    signature: str = "",
) -> list[Problem]:
    """Regressed problems, then open ones, each by their harm. Muted and resolved ones come last."""
    wanted = _in_period(since_ns)
    if service:
        wanted.append(scanned(connection, findings.c.service) == service)
    if signature:
        wanted.append(findings.c.signature == signature)
    ranking = _ranking(_sums(wanted), state).limit(most)
    problems = [_problem(row) for row in connection.execute(ranking)]
    if problems:
        _add_trends(connection, problems, wanted, since_ns)
    return problems


def problem_with_examples(connection: sa.Connection, key: ProblemKey, since_ns: int) -> Problem | None:
    """None if it has no run in the period. Examples are those marked right, then the gravest and most wasteful."""
    found = ranked_problems(connection, since_ns, 1, key.service, signature=key.signature)
    if not found:
        return None
    its_mark = (marks.c.run_id == findings.c.run_id) & (marks.c.finding_id == findings.c.id)
    approval = sa.case((marks.c.is_right, 1), (~marks.c.is_right, -1), else_=0)
    best = (approval, findings.c.event_rank, sa.func.coalesce(summaries.c.waste, 0), findings.c.raised_ns)
    query = sa.select(findings.c.run_id, findings.c.id.label("finding_id"), findings.c.agent, findings.c.summary)
    query = query.select_from(_WITH_RUNS.outerjoin(marks, its_mark)).where(is_of(findings, key), *_in_period(since_ns))
    rows = connection.execute(query.order_by(*(one.desc() for one in best)).limit(_MOST_EXAMPLES))
    found[0].examples = [Example(**row) for row in rows.mappings()]
    return found[0]


def worst_hit_users(connection: sa.Connection, key: ProblemKey, since_ns: int) -> dict[str, int]:
    count = sa.func.count()
    query = sa.select(summaries.c.user_id, count).select_from(_WITH_RUNS).group_by(summaries.c.user_id)
    query = query.where(is_of(findings, key), *_in_period(since_ns), summaries.c.user_id.is_not(None))
    return dict(connection.execute(query.order_by(count.desc(), summaries.c.user_id).limit(_MOST_USERS)).all())


def costliest_problems(connection: sa.Connection, since_ns: int, most: int) -> list[tuple[ProblemKey, str, float]]:
    """Each with its mode and its waste."""
    waste, problem = sa.func.sum(summaries.c.waste), findings.c["signature", "service"]
    other = findings.alias()  # the index lacks the mode, so one row is read for it, and not each
    mode = sa.select(other.c.mode).where(other.c.signature == findings.c.signature).limit(1).scalar_subquery()
    query = sa.select(*problem, mode.label("mode"), waste.label("waste")).select_from(_WITH_RUNS).group_by(*problem)
    query = query.where(*_in_period(since_ns), findings.c.has_first_alarm, summaries.c.waste > 0)
    rows = connection.execute(query.order_by(waste.desc()).limit(most))
    return [(ProblemKey(row.service, row.signature), row.mode, row.waste) for row in rows]


def _in_period(since_ns: int) -> list[sa.ColumnElement[bool]]:
    return [heads_an_event(findings), summaries.c.first_seen_ns >= since_ns]


def _sums(wanted: Sequence[sa.ColumnElement[bool]]) -> sa.Subquery:
    # A run's waste goes to the problem that raised its first alarm, so the problems' waste adds up to the runs'.
    waste = sa.case((findings.c.has_first_alarm, summaries.c.waste), else_=summaries.c.waste * 0)
    rank, problem = findings.c.event_rank, findings.c["signature", "service"]
    sums = {
        "runs": sa.func.count(),
        "alarms": sa.func.count().filter(rank > 0),
        "critical": sa.func.count().filter(rank == SEVERITIES.index("critical")),
        "users": sa.func.count(summaries.c.user_id.distinct()),
        "rank": sa.func.max(rank),
        "last_ns": sa.func.max(findings.c.raised_ns),
        "cost": sa.func.sum(summaries.c.cost),
        "waste": sa.func.sum(waste),
        "run_id": sa.func.max(findings.c.run_id),  # any one of its runs
    }
    summed = sa.select(*problem, *(value.label(name) for name, value in sums.items())).select_from(_WITH_RUNS)
    return summed.where(*wanted).group_by(*problem).subquery()


def _ranking(sums: sa.Subquery, wanted_state: State | None) -> sa.Select[Any]:
    group, other = sums.c, findings.alias()
    is_alike = (other.c.signature == group.signature, other.c.service == group.service, heads_an_event(other))
    example = findings.alias()
    regressed = standing_regressions().subquery()
    muted_by = sa.select(sa.func.max(mutes.c.signature)).where(covers(example.c)).correlate(example).scalar_subquery()
    first_ns = sa.select(sa.func.min(other.c.raised_ns)).where(*is_alike).correlate(sums).scalar_subquery()
    state = sa.case(
        (regressed.c.since_ns.is_not(None), "regressed"),
        (resolutions.c.resolved_ns.is_not(None), "resolved"),
        else_="open",
    )
    harm = group.alarms + _EXTRA_HARM_IF_CRITICAL * group.critical + group.users + sa.func.coalesce(group.waste, 0)
    harm = sa.case((group.rank > 0, harm), else_=0)
    is_example = (example.c.run_id == group.run_id) & (example.c.signature == group.signature)
    joined = sums.join(example, is_example & heads_an_event(example))
    for table in (resolutions, regressed):
        joined = joined.outerjoin(table, (table.c.service == group.service) & (table.c.signature == group.signature))
    named = {"muted_by": muted_by, "first_ns": first_ns, "state": state, "harm": harm}
    query = sa.select(
        *group,
        *example.c["id", "mode", "source", "detector", "agent", "summary"],
        *resolutions.c["resolved_ns", "version"],
        regressed.c.since_ns,
        *(value.label(name) for name, value in named.items()),
    ).select_from(joined)
    order = (state == "resolved", muted_by.is_not(None), state != "regressed", harm.desc(), group.runs.desc())
    query = query.order_by(*order, group.last_ns.desc(), group.signature, group.service)
    return query.where(state == wanted_state) if wanted_state else query


def _problem(row: Any) -> Problem:
    return Problem(
        id=ProblemKey(row.service, row.signature).id,
        service=row.service,
        signature=row.signature,
        mode=row.mode,
        name=MODES[row.mode].name if row.mode in MODES else row.mode,
        source=row.source,
        detector=row.detector,
        state=row.state,
        resolved_at=rfc3339(row.resolved_ns),
        resolved_in=row.version,
        regressed_at=rfc3339(row.since_ns),
        muted_by=row.muted_by,
        first_seen=rfc3339(row.first_ns),
        last_seen=rfc3339(row.last_ns),
        runs=row.runs,
        users=row.users,
        severity=SEVERITIES[row.rank],
        cost=row.cost and round(row.cost, 8),
        cost_after_alarm=row.waste and round(row.waste, 8),
        harm=round(row.harm, 2),
        examples=[Example(run_id=row.run_id, finding_id=row.id, agent=row.agent, summary=row.summary)],
    )


def _add_trends(
    connection: sa.Connection, problems: list[Problem], wanted: Sequence[sa.ColumnElement[bool]], since_ns: int
) -> None:
    now_ns = time.time_ns()
    listed = (*wanted, findings.c.signature.in_({problem.signature for problem in problems}))
    if not since_ns:
        oldest = sa.select(sa.func.min(summaries.c.first_seen_ns)).select_from(_WITH_RUNS).where(*listed)
        since_ns = min(connection.scalar(oldest) or now_ns, now_ns - _LEAST_TREND_NS)
    start, size = (
        sa.literal(ns, sa.BigInteger, literal_execute=True) for ns in (since_ns, (now_ns - since_ns) // TREND_BUCKETS)
    )
    parts = (findings.c.service, findings.c.signature, summaries.c.version, (summaries.c.first_seen_ns - start) // size)
    query = sa.select(*parts, sa.func.count()).select_from(_WITH_RUNS).where(*listed)
    trends: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * TREND_BUCKETS)
    versions: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for service, signature, version, bucket, count in connection.execute(query.group_by(*parts)):
        trends[service, signature][min(bucket, TREND_BUCKETS - 1)] += count
        if version:
            versions[service, signature][version] += count
    for problem in problems:
        key = problem.service, problem.signature
        problem.trend, problem.trend_start = trends[key], rfc3339(since_ns)
        problem.versions = dict(versions[key].most_common(_MOST_VERSIONS))
