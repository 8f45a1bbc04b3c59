"""The queue of suspicions that wait for a second opinion, and the opinions."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.runs import mark_due
from mast_collector.store.tables.judge import opinions
from mast_monitor.findings import Finding, Opinion, RunResult

_ANY_ROW = sa.select(opinions.c.run_id).limit(1)


@dataclass(frozen=True, slots=True)
class Job:
    run_id: str
    attempts: int


def row(result: RunResult, finding: Finding, due_ns: int | None) -> dict[str, Any]:
    names = {"run_id": result.run_id, "finding_id": finding.id, "service": result.service or ""}
    return names | {"signature": finding.signature, "due_ns": due_ns, "attempts": 0}


def add(database: Database, connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(database.insert(opinions).on_conflict_do_nothing(), rows)


def considered(connection: sa.Connection, run_ids: Collection[str]) -> set[tuple[str, str]]:
    query = sa.select(*opinions.c["run_id", "finding_id"]).where(opinions.c.run_id.in_(run_ids))
    return {(run_id, finding_id) for run_id, finding_id in connection.execute(query)}


def confirmed_lately(connection: sa.Connection, service: str, signature: str, most: int) -> Sequence[bool]:
    """Newest first."""
    alike = (opinions.c.signature == signature, opinions.c.service == service, opinions.c.answered_ns >= 0)
    query = sa.select(opinions.c.confirmed).where(*alike).order_by(opinions.c.answered_ns.desc())
    return connection.scalars(query.limit(most)).all()


def due_jobs(connection: sa.Connection, busy: Collection[str], most: int) -> list[Job]:
    """Newest first: after an outage, the runs that are still open matter most."""
    query = sa.select(*opinions.c["run_id", "attempts"]).order_by(opinions.c.due_ns.desc()).limit(most)
    rows = connection.execute(query.where(opinions.c.due_ns <= time.time_ns(), opinions.c.run_id.not_in(busy)))
    return list({one.run_id: Job(*one) for one in rows}.values())


def waiting(connection: sa.Connection, run_id: str) -> set[str]:
    query = sa.select(opinions.c.finding_id).where(opinions.c.run_id == run_id, opinions.c.due_ns.is_not(None))
    return set(connection.scalars(query))


def postpone(connection: sa.Connection, run_id: str, finding_ids: Collection[str], due_ns: int | None) -> None:
    """With no `due_ns`, for good."""
    update = opinions.update().where(*_named(run_id, finding_ids))
    connection.execute(update.values(due_ns=due_ns, attempts=opinions.c.attempts + 1))


def forget(connection: sa.Connection, run_id: str, finding_ids: Collection[str]) -> None:
    connection.execute(opinions.delete().where(*_named(run_id, finding_ids)))


def save(connection: sa.Connection, run_id: str, found: Mapping[str, Opinion], now_ns: int) -> None:
    """Takes them off the queue, and has the run's result made again."""
    mark_due(connection, [run_id])  # first, as the analysis too locks the run before its opinions
    for finding_id, opinion in found.items():
        update = opinions.update().where(*_named(run_id, [finding_id]))
        connection.execute(update.values(due_ns=None, answered_ns=now_ns, **msgspec.structs.asdict(opinion)))


def save_imported(database: Database, now_ns: int, result: RunResult, found: Mapping[str, Opinion]) -> None:
    if found:
        with database.write() as connection:
            add(database, connection, [row(result, one, None) for one in result.findings if one.id in found])
            save(connection, result.run_id, found, now_ns)


def opinions_of(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, dict[str, Opinion]]:
    """By run, then by finding."""
    found: defaultdict[str, dict[str, Opinion]] = defaultdict(dict)
    if connection.scalar(_ANY_ROW) is not None:
        query = sa.select(opinions).where(opinions.c.run_id.in_(run_ids), opinions.c.confirmed.is_not(None))
        for one in connection.execute(query):
            found[one.run_id][one.finding_id] = Opinion(confirmed=one.confirmed, reason=one.reason, model=one.model)
    return found


def _named(run_id: str, finding_ids: Collection[str]) -> tuple[sa.ColumnElement[bool], ...]:
    return opinions.c.run_id == run_id, opinions.c.finding_id.in_(finding_ids)
