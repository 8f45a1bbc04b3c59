"""Leases in PostgreSQL say which replicas are alive. From those follow the leader and each worker's partitions.

Two workers may briefly hold one partition. That only costs time, since every write checks the run's revision.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Collection

import sqlalchemy as sa

from mast_collector.store import leases
from mast_collector.store.database import Database

log = logging.getLogger(__name__)

_LEADER = "leader"
_RENEWALS_PER_LEASE = 5


def partitions_of(worker: str, workers: Collection[str], partitions: int) -> set[int]:
    """Rendezvous hashing with a cap: shares are even, and few partitions move when a worker comes or goes."""
    load = dict.fromkeys(workers, 0)
    share, spare = divmod(partitions, len(load) or 1)
    mine = set()
    for partition in range(partitions if load else 0):
        with_room = [name for name, held in load.items() if held < share + (spare > 0)]
        owner = max(with_room, key=lambda name: hashlib.sha256(f"{name}/{partition}".encode()).digest())
        load[owner] += 1
        spare -= load[owner] > share
        if owner == worker:
            mine.add(partition)
    return mine


class Membership:
    def __init__(
        self, database: Database, leads: threading.Event, lease_seconds: float, can_work: Callable[[], bool]
    ) -> None:
        self.name = database.client_name
        self.workers: frozenset[str] = frozenset()
        self._database = database
        self._leads = leads
        self._lease_seconds = lease_seconds
        self._can_work = can_work
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._stay, name="membership", daemon=True)
        leads.clear()

    def join(self) -> None:
        self._thread.start()

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join()

    def _stay(self) -> None:
        while not self._leaving.is_set():
            try:
                # The connection is kept, or slow requests could take the whole pool and let the lease run out.
                # Each statement commits alone, so a replica that freezes here holds no lock.
                with self._database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                    self._renew(connection)
                    while not self._leaving.wait(self._lease_seconds / _RENEWALS_PER_LEASE):
                        self._renew(connection)
                    self._leads.clear()
                    leases.give_up(connection, self.name)
            except sa.exc.SQLAlchemyError as error:
                log.warning("Can't renew this replica's lease: %s", getattr(error, "orig", error))
                self._leads.clear()
                self._leaving.wait(self._lease_seconds / _RENEWALS_PER_LEASE)

    def _renew(self, connection: sa.Connection) -> None:
        asked = time.monotonic()
        leases.hold(connection, self.name, self.name, self._lease_seconds, self._can_work())
        for holder in leases.cut_off_expired(connection, self.name):
            log.warning("Replica %s fell silent; its work moves to the others", holder)
        is_held = leases.hold(connection, _LEADER, self.name, self._lease_seconds)
        if is_held and time.monotonic() - asked < self._lease_seconds:
            self._leads.set()
        else:
            self._leads.clear()
        self.workers = leases.workers(connection)
