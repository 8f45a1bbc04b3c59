"""Stored messages, and which runs use them."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from mast_collector.store.bulk import as_values, batches, insert_new
from mast_collector.store.packing.format import StoredMessage
from mast_collector.store.tables.core import message_uses, messages, released_messages

_LOCK = 0x6D617374_03
_DELETED_AT_ONCE = 500
_NAMED: sa.BindParameter[Any] = sa.bindparam("digests", expanding=True)
_BODIES = sa.select(messages).where(messages.c.digest.in_(_NAMED))
_NOT_IN_USE = (
    "SELECT column1, column2 FROM ({}) AS named"
    " WHERE NOT EXISTS (SELECT 1 FROM message_uses WHERE digest = column1 AND run_id = column2)"
)


def store_messages(connection: sa.Connection, wanted: Sequence[tuple[str, Sequence[StoredMessage]]]) -> list[int]:
    """Takes run ids, each with some messages. Returns for each the size of those that its run did not use yet."""
    _lock(connection, sa.func.pg_advisory_xact_lock_shared)
    added, bodies, uses = [0] * len(wanted), {}, []
    level = [(place, run_id, message) for place, (run_id, some) in enumerate(wanted) for message in some]
    seen: set[tuple[bytes, str]] = set()
    while level:
        named = {(message.digest, run_id) for _, run_id, message in level} - seen
        seen |= named
        new, below = _not_in_use(connection, list(named)), []
        for place, run_id, message in level:
            if (use := (message.digest, run_id)) in new:
                new.remove(use)
                uses.append(use)
                bodies[message.digest] = message.body
                added[place] += message.size
                below += [(place, run_id, part) for part in message.parts]
        level = below
    # Sorted, so that two writers take the rows' locks in one order.
    insert_new(connection, "messages (digest, body)", sorted(bodies.items()))
    insert_new(connection, "message_uses (digest, run_id)", sorted(uses))
    return added


def _not_in_use(connection: sa.Connection, uses: Sequence[tuple[bytes, str]]) -> set[tuple[bytes, str]]:
    found = (connection.exec_driver_sql(_NOT_IN_USE.format(one), given) for one, given in as_values(connection, uses))
    return {(digest, run_id) for rows in found for digest, run_id in rows.all()}


def bodies_of(connection: sa.Connection, digests: Collection[bytes]) -> dict[bytes, bytes]:
    return {row[0]: row[1] for some in batches(digests) for row in connection.execute(_BODIES, {"digests": some}).all()}


def release_messages(connection: sa.Connection, run_ids: Collection[str]) -> None:
    """Before the runs' uses are deleted, in the same transaction."""
    _lock(connection, sa.func.pg_advisory_xact_lock)
    is_listed = sa.exists().where(released_messages.c.digest == message_uses.c.digest)
    theirs = sa.select(message_uses.c.digest).where(message_uses.c.run_id.in_(run_ids), ~is_listed).distinct()
    connection.execute(released_messages.insert().from_select(["digest"], theirs))


def has_released(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(released_messages).limit(1)) is not None


def delete_unused(connection: sa.Connection) -> None:
    """One short transaction's worth of the released messages."""
    _lock(connection, sa.func.pg_advisory_xact_lock)
    digests = connection.scalars(sa.select(released_messages).limit(_DELETED_AT_ONCE)).all()
    is_used = sa.exists().where(message_uses.c.digest == messages.c.digest)
    connection.execute(messages.delete().where(messages.c.digest.in_(digests), ~is_used))
    connection.execute(released_messages.delete().where(released_messages.c.digest.in_(digests)))


def _lock(connection: sa.Connection, lock: Any) -> None:
    """Nothing may be deleted between a writer's look at what is there and its commit. SQLite has one writer anyway."""
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(lock(_LOCK)))
