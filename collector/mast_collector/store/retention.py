"""Deletes closed runs by age and by the store's size. Flagged runs stay longest, and marked ones for good."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.deletion import Deleter
from mast_collector.store.room import room_on_disk, size_of_runs
from mast_collector.store.tables.core import runs, services
from mast_collector.store.tables.triage import marks

log = logging.getLogger(__name__)

_DAY_NS = 86_400 * 10**9
_SHARE_OF_CAPACITY = 0.9
_MARKED = runs.c.run_id.in_(sa.select(marks.c.run_id))
_OPEN = runs.c.status == "running"
_CLOSED = sa.and_(runs.c.status.is_not(None), ~_OPEN, ~_MARKED)
# In the order in which they give way when the store is too large.
_KINDS = (
    runs.c.status.is_(None),
    sa.and_(runs.c.flagged == sa.false(), _CLOSED),
    _FLAGGED := sa.and_(runs.c.flagged == sa.true(), _CLOSED),
)


class Retention:
    def __init__(self, database: Database, settings: CollectorSettings, count: Callable[[str, int], None]) -> None:
        self.size = 0  # as last measured
        self._database = database
        self._settings = settings
        self._count = count
        self._deleter = Deleter(database)

    async def work(self) -> None:
        while True:
            try:
                # A step at a time, so that a long clearance does not hold up a shutdown.
                steps = self.apply(time.time_ns())
                while await asyncio.to_thread(next, steps, False):
                    pass
            except sa.exc.OperationalError as error:
                log.error("Retention waits for the store: %s", error.orig)
            await asyncio.sleep(self._settings.retention_check_seconds)

    def apply(self, now_ns: int) -> Iterator[bool]:
        """Yields after each transaction."""
        for reason, steps in (("age", self._by_age(now_ns)), ("size", self._by_size())):
            for count in steps:
                self._count(reason, count)
                yield True
        self._database.release_space()  # also after another process's deletion that a reader held up

    def _by_age(self, now_ns: int) -> Iterator[int]:
        settings = self._settings
        longest = max(settings.flagged_retention_days, settings.retention_days)
        for kind, days in zip(_KINDS, (settings.other_retention_days, settings.retention_days, longest), strict=True):
            cutoff_ns = now_ns - int(days * _DAY_NS)
            # The first test follows from the second, and lets an index do the work.
            expired = (runs.c.first_seen_ns < cutoff_ns, runs.c.last_seen_ns < cutoff_ns)
            while count := self._deleter.delete_oldest(kind, *expired)[0]:
                yield count
        with self._database.write() as connection:
            connection.execute(services.delete().where(services.c.last_seen_ns < now_ns - int(longest * _DAY_NS)))
        yield from (0 for _ in self._deleter.delete_leftovers())

    def _by_size(self) -> Iterator[int]:
        for kind in _KINDS:
            while (excess := self._excess(is_flagged=kind is _FLAGGED)) > 0:
                goal, count = excess // 4 + 1, 1  # a run's size only hints at its room, so measure again early
                while goal > 0 and count:
                    count, size = self._deleter.delete_oldest(kind, most_bytes=goal)
                    goal -= size
                    yield count
                yield from (0 for _ in self._deleter.delete_leftovers())
                if not count:
                    break
        if self._excess(is_flagged=False) > 0:
            log.warning("The store is over its limit until some open runs close")

    def _excess(self, is_flagged: bool) -> int:
        """Marked runs come on top of the limit, and no flagged run gives way to an open one, while the disk has room.

        Nothing is deleted for room that can't be had.
        """
        room = room_on_disk(self._database, self._settings)
        with self._database.read() as connection:
            # PostgreSQL's files do not shrink as rows go, so there the runs themselves are counted.
            self.size = room.used if self._database.is_sqlite else size_of_runs(connection)
            if self.size <= room.limit:
                return 0
            scale = self.size / max(1, size_of_runs(connection))
            marked, still_open = (scale * size_of_runs(connection, *one) for one in ((_MARKED,), (_OPEN, ~_MARKED)))
        kept = marked + still_open
        if kept >= room.capacity:
            return 0
        allowed = room.limit + (kept if is_flagged else marked)
        return self.size - int(min(allowed, kept + (room.capacity - kept) * _SHARE_OF_CAPACITY))
