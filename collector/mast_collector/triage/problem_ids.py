"""A problem is one signature in one service. Its id follows from the two, so it needs no table and never changes."""

import hashlib
from typing import NamedTuple

import sqlalchemy as sa

from mast_collector.store.tables.core import findings


class ProblemKey(NamedTuple):
    service: str
    signature: str

    @property
    def id(self) -> str:
        digest = hashlib.blake2b(self.service.encode(errors="replace"), digest_size=6).hexdigest()
        return f"{self.signature}-{digest}"


def key_of(connection: sa.Connection, problem_id: str) -> ProblemKey | None:
    signature = problem_id.rpartition("-")[0]
    services = connection.scalars(sa.select(findings.c.service).where(findings.c.signature == signature).distinct())
    return next((key for service in services.all() if (key := ProblemKey(service, signature)).id == problem_id), None)


def is_of(table: sa.FromClause, key: ProblemKey) -> sa.ColumnElement[bool]:
    return (table.c.signature == key.signature) & (table.c.service == key.service)


def heads_an_event(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """A problem counts only these findings: one in each run. The others are its consequences, or its like."""
    return table.c.event_rank.is_not(None) & ~table.c.withdrawn
