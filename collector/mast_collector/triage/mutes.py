"""Signatures that a service's operators no longer want to be told about."""

import hashlib
import time
from collections.abc import Collection

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.database import Database
from mast_collector.store.tables.core import findings
from mast_collector.store.tables.triage import mutes
from mast_monitor.common.times import rfc3339


class Mute(Struct):
    service: str
    signature: str
    since: str | None
    summary: str
    detector: str | None  # set if the mute covers all that this detector finds in the service


def all_mutes(connection: sa.Connection) -> list[Mute]:
    rows = connection.execute(sa.select(mutes).order_by(mutes.c.muted_ns.desc()))
    return [Mute(row.service, row.signature, rfc3339(row.muted_ns), row.summary, row.detector) for row in rows]


def mute(database: Database, service: str, signature: str, finding_id: str | None = None) -> bool:
    """False if the service has no finding with this signature, since a mistyped mute would silence nothing.

    The mute shows the summary of the finding that is named, or else of the latest.
    """
    alike = sa.select(findings.c.summary, findings.c.detector).where(
        sa.func.coalesce(findings.c.service, "") == service, findings.c.signature == signature
    )
    best = (findings.c.id != (finding_id or ""), findings.c.withdrawn, findings.c.raised_ns.desc())
    with database.read() as connection:
        found = connection.execute(alike.order_by(*best).limit(1)).first()
    if found is None:
        return False
    row = {"service": service, "signature": signature, "muted_ns": time.time_ns(), "summary": found.summary}
    # A finding that format 1 stored may have the signature of a whole detector.
    if signature == hashlib.blake2b(f"{found.detector}\0".encode(), digest_size=8).hexdigest():
        row["detector"] = found.detector
    with database.write() as connection:
        connection.execute(database.insert(mutes).on_conflict_do_nothing(), row)
    return True


def runs_alike(connection: sa.Connection, service: str, signatures: Collection[str]) -> dict[str, int]:
    """For each signature, the number of stored runs that a mute of it would cover."""
    query = sa.select(findings.c.signature, sa.func.count(findings.c.run_id.distinct())).group_by(findings.c.signature)
    alike = (findings.c.signature.in_(signatures), findings.c.service == service, ~findings.c.withdrawn)
    return dict(connection.execute(query.where(*alike)).all())


def unmute(database: Database, service: str, signature: str) -> None:
    with database.write() as connection:
        connection.execute(mutes.delete().where(mutes.c.service == service, mutes.c.signature == signature))
