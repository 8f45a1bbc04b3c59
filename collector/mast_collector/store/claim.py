"""Keeps a second collector away from a store, unless both belong to a fleet."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import sqlalchemy as sa

from mast_collector.settings import CollectorSettings
from mast_collector.store import leases
from mast_collector.store.database import Database
from mast_collector.store.tables.fleet import leases as table
from mast_monitor.common.errors import UserError

_CLAIMING_LOCK = 0x6D617374_04
_RENEWALS_PER_LEASE = 10


class StoreInUseError(UserError):
    pass


@dataclass(slots=True)
class Claim:
    holder: str | None = None  # of the lease on PostgreSQL
    is_lost: bool = False


def claim_store(settings: CollectorSettings) -> AbstractContextManager[Claim]:
    return _claim_database(settings) if settings.database_url else _claim_folder(settings.data_dir)


@contextmanager
def _claim_folder(folder: Path) -> Iterator[Claim]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / "collector.lock", mode=0o600).acquire(blocking=False)
    except filelock.Timeout:
        raise StoreInUseError(f"another collector is using {folder}; stop it, or pick another --data-dir") from None
    except OSError as error:
        raise UserError(f"can't use {folder} as the data folder: {error.strerror}") from error
    with lock:
        yield Claim()


@contextmanager
def _claim_database(settings: CollectorSettings) -> Iterator[Claim]:
    """By a lease, which is a row. A session's lock would end with a restart, and a pooler shares out the sessions."""
    with closing(Database(settings)) as database:
        claim = Claim(None if settings.nats_url else database.client_name)
        _take_over(database, claim, settings.lease_seconds)
        if not claim.holder:
            yield claim
            return
        leaving = threading.Event()
        renewing = threading.Thread(target=_renew, args=(database, claim, settings.lease_seconds, leaving), daemon=True)
        renewing.start()
        try:
            yield claim
        finally:
            leaving.set()
            renewing.join()
            with suppress(sa.exc.SQLAlchemyError), database.write() as connection:
                leases.give_up(connection, claim.holder)


def _take_over(database: Database, claim: Claim, lease_seconds: float) -> None:
    """A rival is dead if its lease is not renewed while we watch. That it has run out may only mean an outage."""
    rivals = sa.select(table.c.name, table.c.expires).order_by(table.c.name)
    if not claim.holder:
        rivals = rivals.where(table.c.name == leases.SOLE_COLLECTOR)
    first_seen, deadline = None, time.monotonic() + lease_seconds / 2
    while True:
        with database.write() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CLAIMING_LOCK)))
            seen = connection.execute(rivals).all()
            if seen and seen != (first_seen := first_seen or seen):
                raise StoreInUseError("another collector is using this database; to share one, give each MAST_NATS_URL")
            if not seen or time.monotonic() > deadline:
                connection.execute(table.delete().where(table.c.name.in_([row.name for row in seen])))
                if claim.holder:
                    leases.hold(connection, leases.SOLE_COLLECTOR, claim.holder, lease_seconds)
                return
        time.sleep(lease_seconds / _RENEWALS_PER_LEASE / 2)


def _renew(database: Database, claim: Claim, lease_seconds: float, leaving: threading.Event) -> None:
    assert claim.holder
    while not (claim.is_lost or leaving.wait(lease_seconds / _RENEWALS_PER_LEASE)):
        with suppress(sa.exc.SQLAlchemyError), database.write() as connection:
            is_ours = leases.pin(connection, leases.SOLE_COLLECTOR, claim.holder)
            claim.is_lost = not is_ours or bool(
                connection.scalar(sa.exists().where(table.c.holder != claim.holder).select())
            )
            if is_ours:
                leases.hold(connection, leases.SOLE_COLLECTOR, claim.holder, lease_seconds)
