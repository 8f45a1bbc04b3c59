"""The present state of runs and alarms."""

from typing import Any

import sqlalchemy as sa

from mast_collector.store.tables.core import findings, runs, services
from mast_collector.store.tables.triage import mutes
from mast_monitor.findings import Finding


def covers(finding: Any) -> sa.ColumnElement[bool]:
    """Whether a mute covers the finding that has these columns."""
    is_alike = sa.or_(mutes.c.signature == finding.signature, mutes.c.detector == finding.detector)
    return (mutes.c.service == sa.func.coalesce(finding.service, "")) & is_alike


_stands = sa.and_(findings.c.severity != "info", ~findings.c.withdrawn, ~sa.exists().where(covers(findings.c)))


class Muted:
    """The mutes, as they were when this was made."""

    def __init__(self, connection: sa.Connection | None = None) -> None:
        rows = connection.execute(sa.select(mutes)).all() if connection else ()
        self._narrow = {(row.service, row.signature): row.signature for row in rows}
        self._wide = {(row.service, row.detector): row.signature for row in rows if row.detector}

    def by(self, service: str | None, finding: Finding) -> str | None:
        """The signature of the mute that covers a finding."""
        service = service or ""
        return self._wide.get((service, finding.detector)) or self._narrow.get((service, finding.signature))


def open_with_alarm(connection: sa.Connection, mode: str) -> dict[str, int]:
    # The mode is an expression so that SQLite looks findings up by run, and not every one that it ever saw.
    has_one = sa.exists().where(findings.c.run_id == runs.c.run_id, findings.c.mode + "" == mode, _stands)
    query = sa.select(runs.c.service, sa.func.count()).where(runs.c.status == "running", runs.c.flagged, has_one)
    return dict(connection.execute(query.group_by(runs.c.service)).all())


def last_alarms(connection: sa.Connection, raised_after_ns: int, seen_after_ns: int) -> list[tuple[str, str, int]]:
    group = (findings.c.service, findings.c.mode)
    query = sa.select(*group, sa.func.max(findings.c.raised_ns)).group_by(*group)
    is_news = sa.exists().where(runs.c.run_id == findings.c.run_id, runs.c.last_seen_ns > seen_after_ns)
    return list(connection.execute(query.where(findings.c.raised_ns > raised_after_ns, _stands, is_news)))


def last_spans(connection: sa.Connection, after_ns: int) -> dict[str, int]:
    """The busiest service first."""
    query = sa.select(services.c.service, services.c.last_seen_ns).order_by(services.c.spans_in_runs.desc())
    return dict(connection.execute(query.where(services.c.last_seen_ns > after_ns, services.c.spans_in_runs > 0)).all())


def silent_since(connection: sa.Connection) -> dict[str, int]:
    query = sa.select(runs.c.service, sa.func.min(runs.c.last_seen_ns)).where(runs.c.status == "running")
    return dict(connection.execute(query.group_by(runs.c.service)).all())
