"""Leases in PostgreSQL, timed by its own clock."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from mast_collector.store.tables.fleet import leases

SOLE_COLLECTOR = "collector"  # held by a collector that is no part of a fleet
_CUT_OFF = sa.text("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :holder")


def hold(connection: sa.Connection, name: str, holder: str, seconds: float, is_worker: bool = False) -> bool:
    terms = {"expires": sa.func.now() + timedelta(seconds=seconds), "is_worker": is_worker}
    claim = insert(leases).values(name=name, holder=holder, **terms)
    renewal = claim.on_conflict_do_update(index_elements=["name"], set_=terms, where=leases.c.holder == holder)
    return connection.scalar(renewal.returning(leases.c.name)) is not None


def cut_off_expired(connection: sa.Connection, but: str) -> set[str]:
    """A frozen replica may be halfway through a transaction, with locks on its runs."""
    expired = leases.delete().where(leases.c.expires < sa.func.now()).returning(leases.c.holder)
    for holder in (holders := set(connection.scalars(expired)) - {but}):
        connection.execute(_CUT_OFF, {"holder": holder})
    return holders


def workers(connection: sa.Connection) -> frozenset[str]:
    return frozenset(connection.scalars(sa.select(leases.c.holder).where(leases.c.is_worker)))


def give_up(connection: sa.Connection, holder: str) -> None:
    connection.execute(leases.delete().where(leases.c.holder == holder))


def pin(connection: sa.Connection, name: str, holder: str) -> bool:
    """Whether the lease is still held. If so, nobody can take it until the transaction ends."""
    held = sa.select(leases.c.name).where(leases.c.name == name, leases.c.holder == holder)
    return connection.scalar(held.with_for_update(read=True, key_share=True)) is not None
