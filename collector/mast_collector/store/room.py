"""How much the store holds, and how much it may."""

import shutil
from dataclasses import dataclass

import sqlalchemy as sa

from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.tables.core import runs

_DISK_RESERVE_BYTES = 64 * 2**20  # results and deletions need room too
_SHARE_OF_DISK = 0.8  # the rest is for open runs, and for what arrives before retention looks again
_SHARE_OF_ONE_RUN = 0.25
_PAGES = sa.text(
    "SELECT page_count, freelist_count, page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


@dataclass(frozen=True, slots=True)
class Room:
    used: int
    limit: int  # where retention starts
    capacity: float  # where the disk is full, and spans are refused
    log_has_room: bool = True  # free pages inside the store's file are no use to the write-ahead log

    @property
    def disk_is_full(self) -> bool:
        return self.used > self.capacity or not self.log_has_room

    @property
    def for_one_run(self) -> int:
        return int(self.limit * _SHARE_OF_ONE_RUN)


def room_on_disk(database: Database, settings: CollectorSettings) -> Room:
    """Quick. Of PostgreSQL it knows only the limit."""
    if not database.is_sqlite:
        return Room(0, settings.max_store_bytes, float("inf"))
    with database.read() as connection:
        pages, free_pages, page_size = connection.execute(_PAGES).one()
    disk = shutil.disk_usage(settings.data_dir)
    reserve = min(_DISK_RESERVE_BYTES, disk.total // 20)
    capacity = pages * page_size + disk.free - reserve
    limit = min(settings.max_store_bytes, max(0, int(capacity * _SHARE_OF_DISK)))
    return Room((pages - free_pages) * page_size, limit, capacity, disk.free >= reserve // 4)


def size_of_runs(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> int:
    """Their spans and messages before compression, without the tables' own overhead."""
    return int(connection.scalar(sa.select(sa.func.sum(runs.c.size)).where(*conditions)) or 0)
