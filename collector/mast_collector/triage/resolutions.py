"""Problems that people have declared fixed, and the alarms that prove them wrong."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from packaging.version import Version

from mast_collector.store.alert_state import covers
from mast_collector.store.changes import RunChange
from mast_collector.store.database import Database
from mast_collector.store.tables.core import findings
from mast_collector.store.tables.triage import regressions, resolutions
from mast_collector.store.tables.triage import run_summaries as summaries
from mast_collector.triage.problem_ids import ProblemKey, heads_an_event, is_of
from mast_monitor.engine.events import events_of
from mast_monitor.findings import Finding

_MOST_EARLIER_VERSIONS = 1000
_LARGEST_MAJOR = 9999  # beyond it, digits are more likely the hash of a commit


def resolve(database: Database, key: ProblemKey, version: str | None) -> None:
    """As of now, or as of the version that has the fix."""
    earlier = database.ask(_versions_before, key.service, version) if version else []
    row = key._asdict() | {"resolved_ns": time.time_ns(), "version": version, "earlier_versions": earlier}
    with database.write() as connection:
        connection.execute(regressions.delete().where(is_of(regressions, key)))
        connection.execute(database.upsert(resolutions), row)


def reopen(database: Database, key: ProblemKey) -> None:
    with database.write() as connection:
        for table in (regressions, resolutions):
            connection.execute(table.delete().where(is_of(table, key)))


def standing_regressions() -> sa.Select[Any]:
    """Each regressed problem, and since when. An alarm that late spans disprove takes its regression with it."""
    its_finding = sa.and_(*(findings.c[name] == regressions.c[name] for name in ("signature", "service", "run_id")))
    is_standing = (heads_an_event(findings), findings.c.event_rank > 0)
    problem = regressions.c["service", "signature"]
    query = sa.select(*problem, sa.func.min(findings.c.raised_ns).label("since_ns"))
    return query.join_from(regressions, findings, its_finding).where(*is_standing).group_by(*problem)


def regressed_by_service(connection: sa.Connection) -> dict[str, int]:
    """Without the muted ones."""
    regressed = standing_regressions().where(~sa.exists().where(covers(findings.c))).subquery()
    return dict(connection.execute(sa.select(regressed.c.service, sa.func.count()).group_by(regressed.c.service)).all())


def note_regressions(database: Database, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
    """Records the new alarms of resolved problems, and puts the one that reopens each in its change's `regressed`."""
    alarms = [(change, head) for change in changes if change.raised for head in _new_heads(change)]
    if not alarms:
        return
    query = sa.select(resolutions).where(resolutions.c.signature.in_({head.signature for _, head in alarms}))
    resolved = {(row.service, row.signature): row for row in connection.execute(query)}
    for change, head in alarms:
        run = change.result
        key = ProblemKey(run.service or "", head.signature)
        if (resolution := resolved.get(key)) and _should_have_the_fix(connection, change, resolution):
            standing = standing_regressions().where(is_of(regressions, key)).with_only_columns(regressions.c.run_id)
            if not connection.execute(standing.group_by(None).limit(1)).first():
                change.regressed.append(head)
            row = key._asdict() | {"run_id": run.run_id}
            connection.execute(database.insert(regressions).on_conflict_do_nothing(), row)


def _new_heads(change: RunChange) -> list[Finding]:
    raised = {finding.id for finding in change.raised if finding.is_alarm}
    return [event.head for event in events_of(change.result.findings) if event.head.id in raised]


def _should_have_the_fix(connection: sa.Connection, change: RunChange, resolution: Any) -> bool:
    run = change.result
    first_seen_ns = connection.scalar(sa.select(summaries.c.first_seen_ns).where(summaries.c.run_id == run.run_id))
    if (first_seen_ns or 0) <= resolution.resolved_ns:
        return False
    if not (resolution.version and run.version):
        return True
    if (fixed := _numbered(resolution.version)) and (own := _numbered(run.version)):
        return own >= fixed
    return run.version not in resolution.earlier_versions


def _numbered(version: str) -> Version | None:
    try:
        parsed = Version(version)
    except ValueError:
        return None
    is_plain = "." in version or version.lstrip("vV").isdecimal()  # and not a hash such as 12a3456
    return parsed if is_plain and parsed.major <= _LARGEST_MAJOR else None


def _versions_before(connection: sa.Connection, service: str, version: str) -> list[str]:
    """Those that the service sent before this one, or all if it has yet to come."""
    first_ns = sa.func.min(summaries.c.first_seen_ns)
    query = sa.select(summaries.c.version).where(summaries.c.service == service, summaries.c.version.is_not(None))
    seen = list(connection.scalars(query.group_by(summaries.c.version).order_by(first_ns)))
    return (seen[: seen.index(version)] if version in seen else seen)[-_MOST_EARLIER_VERSIONS:]
