"""A service's versions, and two of them side by side."""

from dataclasses import dataclass

import sqlalchemy as sa

from mast_collector.store.tables.core import findings
from mast_collector.store.tables.triage import run_summaries as summaries
from mast_monitor.evaluation.comparison import ANY_MODE, Tally

_MOST_VERSIONS = 100


@dataclass(frozen=True, slots=True)
class SeenVersion:
    name: str
    runs: int
    first_seen_ns: int


def versions_of(connection: sa.Connection, service: str, since_ns: int) -> list[SeenVersion]:
    """Those with runs in the period, the newest first."""
    runs, first_ns = (
        sa.func.count().filter(summaries.c.first_seen_ns >= since_ns),
        sa.func.min(summaries.c.first_seen_ns),
    )
    query = sa.select(summaries.c.version, runs, first_ns).group_by(summaries.c.version).having(runs > 0)
    query = query.where(summaries.c.service == service, summaries.c.version.is_not(None))
    return [SeenVersion(*row) for row in connection.execute(query.order_by(first_ns.desc()).limit(_MOST_VERSIONS))]


def tally(connection: sa.Connection, service: str, version: str, since_ns: int) -> Tally:
    """The closed runs by the modes of their alarms. The judge's are left out, as it reads only a sample."""
    of_version = (summaries.c.service == service, summaries.c.version == version, summaries.c.first_seen_ns >= since_ns)
    closed = (*of_version, summaries.c.status != "running")
    counted = Tally((), "warning")
    counted.runs = connection.scalar(sa.select(sa.func.count()).where(*closed)) or 0
    is_alarm = (~findings.c.withdrawn, findings.c.severity != "info", findings.c.source == "detector")
    alarms = sa.select(findings.c.run_id, findings.c.mode).distinct().where(*closed, *is_alarm)
    rows = connection.execute(alarms.join(summaries, summaries.c.run_id == findings.c.run_id)).all()
    counted.flagged.update(mode for _, mode in rows)
    counted.flagged[ANY_MODE] = len({run_id for run_id, _ in rows})
    return counted
