"""For each service: what arrives, and what the detectors lack."""

from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.runs import RunFilter, page_of_runs, result_of
from mast_collector.store.services import Traffic, recent_traffic
from mast_collector.store.tables.core import runs
from mast_collector.store.tables.triage import run_summaries as summaries
from mast_monitor.common.times import rfc3339
from mast_monitor.findings import BlindSpot, RunResult

MAX_SERVICES = 200
_MOST_PROFILES = 50
_LATEST_RUNS = 20


class Gap(Struct):
    missing: str
    detectors: list[str]
    fix: str
    runs: int


class ServiceReport(Struct, kw_only=True):
    """From `recent_runs` on, the fields describe those runs."""

    service: str
    last_seen: str | None
    spans: int
    recent_runs: int
    abandoned: int
    steps: int
    tool_calls: int
    dialects: list[str]
    frameworks: list[str]
    agents: list[str]
    unchecked: list[Gap]


def service_reports(connection: sa.Connection, since_ns: int | None = None) -> list[ServiceReport]:
    """Of the runs since then, or else of each service's latest few."""
    traffic = recent_traffic(connection, MAX_SERVICES)
    latest = {one.service: _latest(connection, one.service, since_ns or 0) for one in traffic}
    if since_ns is None:
        profiles = _profiles(
            connection, summaries.c.run_id.in_([run.run_id for some in latest.values() for run in some])
        )
    else:
        profiles = _profiles(connection, summaries.c.first_seen_ns >= since_ns)
    return [_report(connection, one, profiles[one.service], latest[one.service]) for one in traffic]


def _latest(connection: sa.Connection, service: str, since_ns: int) -> list[RunResult]:
    wanted = [*RunFilter(service=service).conditions(), runs.c.first_seen_ns >= since_ns]
    return page_of_runs(connection, wanted, _LATEST_RUNS).results


def _profiles(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> defaultdict[str, list[Any]]:
    """By service. Runs with one profile have the same dialects and gaps, so one of them is read for all."""
    sums = {
        "runs": sa.func.count(),
        "abandoned": sa.func.count().filter(summaries.c.status == "abandoned"),
        "steps": sa.func.sum(summaries.c.steps),
        "tool_calls": sa.func.sum(summaries.c.tool_calls),
        "run_id": sa.func.max(summaries.c.run_id),
    }
    query = sa.select(summaries.c.service, *(value.label(name) for name, value in sums.items()))
    query = query.where(wanted).group_by(summaries.c.service, summaries.c.profile)
    profiles: defaultdict[str, list[Any]] = defaultdict(list)
    for row in connection.execute(query.order_by(sums["runs"].desc())):
        profiles[row.service].append(row)
    return profiles


def _report(connection: sa.Connection, traffic: Traffic, profiles: list[Any], latest: list[RunResult]) -> ServiceReport:
    counts = {profile.run_id: profile.runs for profile in profiles[:_MOST_PROFILES]}
    examples = [result for run_id in counts if (result := result_of(connection, run_id))]
    gaps = _gaps(examples, counts)
    if not traffic.spans_in_runs and not profiles:
        fix = "If this service runs agents, add mast_tracer.init() or a GenAI instrumentation to it."
        gaps.append(Gap("agent, model and tool spans", ["all"], fix, 0))
    return ServiceReport(
        service=traffic.service,
        last_seen=rfc3339(traffic.last_seen_ns),
        spans=traffic.spans,
        recent_runs=sum(profile.runs for profile in profiles),
        abandoned=sum(profile.abandoned for profile in profiles),
        steps=sum(int(profile.steps) for profile in profiles),
        tool_calls=sum(int(profile.tool_calls) for profile in profiles),
        dialects=sorted({dialect for result in examples for dialect in result.dialects}),
        frameworks=sorted({result.framework for result in examples if result.framework}),
        agents=sorted({agent for result in examples + latest for agent in result.agents}),
        unchecked=gaps,
    )


def _gaps(examples: list[RunResult], counts: dict[str, int]) -> list[Gap]:
    spots: Counter[BlindSpot] = Counter()
    for result in examples:
        spots.update(dict.fromkeys(result.unchecked, counts[result.run_id]))
    return [Gap(spot.missing, list(spot.detectors), spot.fix, count) for spot, count in spots.most_common()]
