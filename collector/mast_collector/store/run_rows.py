"""Reads and writes the rows of the runs that are being analysed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from mast_collector.store.runs import shard_of
from mast_collector.store.tables.core import runs
from mast_monitor.common.times import nanoseconds
from mast_monitor.findings import RunResult, Status

_MAX_TASK = 500


class Listing(NamedTuple):
    """What lists of runs go by. It seldom changes, and most of the table's indexes need no rewriting until it does."""

    status: Status | None
    closed_as: Status | None
    service: str | None
    version: str | None = None
    session_id: str | None = None
    flagged: bool = False
    task: str | None = None


@dataclass(slots=True)
class RunRow:
    run_id: str
    first_seen_ns: int
    stored: Listing
    last_seen_ns: int = 0
    revision: int = 0  # as it was read; 0 for a run with no row yet
    spans: int = 0
    size: int = 0
    # The analysis fills these in.
    closed_as: Status | None = None
    result: RunResult | None = None
    due_ns: int | None = None
    is_behind: bool = False  # then, without a result, the stored one stands


_NAMED = runs.c.run_id.in_(sa.bindparam("run_ids", expanding=True))
_COUNTS = ("last_seen_ns", "revision", "spans", "size")
_ROWS = sa.select(*runs.c["run_id", "first_seen_ns", *_COUNTS, *Listing._fields]).where(_NAMED)
_REVISIONS = sa.select(runs.c.run_id, runs.c.revision).where(_NAMED).order_by(runs.c.run_id).with_for_update()
_UPDATE = runs.update().where(runs.c.run_id == sa.bindparam("key"))


def read_rows(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, RunRow]:
    found = connection.execute(_ROWS, {"run_ids": list(run_ids)}).all()
    return {row[0]: RunRow(row[0], row[1], Listing(*row[6:]), *row[2:6]) for row in found}


def are_unchanged(connection: sa.Connection, rows: Sequence[RunRow]) -> bool:
    """Whether nobody has written them since they were read. They stay locked until the transaction ends."""
    present: dict[str, int] = dict(connection.execute(_REVISIONS, {"run_ids": [row.run_id for row in rows]}).all())
    return all(present.get(row.run_id, 0) == row.revision for row in rows)


def write_rows(connection: sa.Connection, rows: Sequence[RunRow]) -> None:
    new, relisted, others, behind = [], [], [], []
    for row in rows:
        values, listing = _values(row), _listing(row)
        if not row.revision:
            fixed = {"run_id": row.run_id, "shard": shard_of(row.run_id), "first_seen_ns": row.first_seen_ns}
            new.append(values | listing._asdict() | fixed)
        elif row.is_behind and not row.result:
            del values["result"], values["started_ns"]
            behind.append(values | {"key": row.run_id})
        elif listing != row.stored:
            relisted.append(values | listing._asdict() | {"key": row.run_id})
        else:
            others.append(values | {"key": row.run_id})
    # A plain INSERT, so that of two writers who both found no row, one fails.
    for statement, some in ((runs.insert(), new), (_UPDATE, relisted), (_UPDATE, others), (_UPDATE, behind)):
        if some:
            connection.execute(statement, some)


def _values(row: RunRow) -> dict[str, Any]:
    result = row.result
    return {
        "revision": row.revision + 1,
        "last_seen_ns": row.last_seen_ns,
        "due_ns": row.due_ns,
        "started_ns": nanoseconds(result.started) if result and result.started else row.first_seen_ns,
        "spans": row.spans,
        "size": row.size,
        "result": result and msgspec.json.encode(result),
    }


def _listing(row: RunRow) -> Listing:
    if not (result := row.result):
        return Listing(None, row.stored.closed_as, row.stored.service)
    task = result.task and result.task[:_MAX_TASK]
    return Listing(
        result.status, row.closed_as, result.service, result.version, result.session_id, bool(result.alarms), task
    )
