"""The summaries that a session's turns pass on, and the findings that go on from one turn to the next."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from mast_collector.store.bulk import batches
from mast_collector.store.database import Database
from mast_collector.store.packing.turns import pack_turn, unpack_turns
from mast_collector.store.tables.core import runs
from mast_collector.store.tables.sessions import continuations, turns
from mast_monitor.engine.turns import TURNS_REMEMBERED, UNKNOWN, Earlier, Place
from mast_monitor.findings import RunResult


class StoredTurn(NamedTuple):
    run_id: str
    session: bytes
    started_ns: int
    has_earlier: bool
    summary: bytes | None


_OF_SESSION = turns.c.session == sa.bindparam("session")
_ORDER = sa.tuple_(turns.c.started_ns, turns.c.run_id)
_HERE = sa.tuple_(sa.bindparam("started_ns", type_=sa.BigInteger), sa.bindparam("run_id", type_=turns.c.run_id.type))
_BEFORE = sa.select(turns.c.summary).where(_OF_SESSION, _ORDER < _HERE)
_BEFORE = _BEFORE.order_by(turns.c.started_ns.desc(), turns.c.run_id.desc()).limit(TURNS_REMEMBERED)
_NEXT = sa.select(turns.c.run_id).where(_OF_SESSION, _ORDER > _HERE).order_by(*_ORDER.clauses).limit(1)
_NAMED = sa.select(turns).where(turns.c.run_id.in_(sa.bindparam("run_ids", expanding=True)))


def session_key(place: Place) -> bytes:
    return hashlib.blake2b(f"{place.service}\0{place.session_id}".encode(errors="replace"), digest_size=16).digest()


def stored_turns(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, StoredTurn]:
    rows = (row for some in batches(run_ids) for row in connection.execute(_NAMED, {"run_ids": list(some)}))
    return {row.run_id: StoredTurn(*row) for row in rows}


def summaries_before(connection: sa.Connection, turn: StoredTurn) -> list[bytes] | None:
    """The oldest first. None while the one just before has none yet."""
    found = connection.scalars(_BEFORE, turn._asdict()).all()
    if not found:
        return [*map(pack_turn, UNKNOWN)] if turn.has_earlier else []
    return None if found[0] is None else [summary for summary in reversed(found) if summary]


def earlier_turns(connection: sa.Connection, run_id: str) -> Earlier:
    turn = stored_turns(connection, [run_id]).get(run_id)
    summaries = summaries_before(connection, turn) if turn else None
    return UNKNOWN if summaries is None else unpack_turns(summaries)


def has_earlier_runs(connection: sa.Connection, place: Place) -> bool:
    """Those of format 1 left no summary."""
    earlier = (runs.c.session_id == place.session_id, runs.c.service == place.service)
    began_before = runs.c.started_ns < place.started_ns - 10**6  # a stored start is rounded
    return bool(connection.scalar(sa.exists().where(*earlier, began_before).select()))


def next_turn(connection: sa.Connection, turn: StoredTurn) -> str | None:
    return connection.scalars(_NEXT, turn._asdict()).first()


def write_turns(database: Database, connection: sa.Connection, changed: Sequence[StoredTurn]) -> None:
    if changed:
        connection.execute(database.upsert(turns), [turn._asdict() for turn in changed])


def write_continuations(connection: sa.Connection, result: RunResult) -> set[str]:
    """Returns the runs whose findings have grown or shrunk."""
    own = continuations.c.run_id == result.run_id
    columns = continuations.c["raised_in", "finding_id", "later_turns"]
    stored = {tuple(row) for row in connection.execute(sa.select(*columns).where(own))}
    fresh = {(each.run_id, each.finding_id, each.later_turns) for each in result.continues}
    if fresh != stored:
        connection.execute(continuations.delete().where(own))
        for row in {row[1]: row for row in sorted(fresh)}.values():
            connection.execute(
                continuations.insert(), dict(zip(columns.keys(), row, strict=True), run_id=result.run_id)
            )
    return {raised_in for raised_in, _, _ in fresh ^ stored}


def later_turns(connection: sa.Connection, result: RunResult) -> dict[str, int]:
    """By finding."""
    most = sa.select(sa.func.max(continuations.c.later_turns)).where(continuations.c.raised_in == result.run_id)
    return {
        finding.id: connection.scalar(most.where(continuations.c.finding_id == finding.id)) or 0
        for finding in result.findings
    }


def wake(connection: sa.Connection, run_ids: Collection[str], due_ns: int = 0) -> None:
    """Unlike `mark_due`, it lets an analysis that is under way store its result. That one then looks again itself."""
    for some in batches(sorted(run_ids)):
        connection.execute(runs.update().where(runs.c.run_id.in_(some)).values(due_ns=due_ns))
