"""Copies a SQLite store into an empty PostgreSQL database."""

from collections.abc import Callable
from contextlib import closing

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.tables.core import metadata
from mast_collector.store.tables.fleet import leases
from mast_monitor.common.errors import UserError

_ROWS_AT_ONCE = 200


def count_rows(database: Database) -> dict[str, int]:
    with database.read() as connection:
        count = sa.select(sa.func.count())
        return {table.name: connection.scalar(count.select_from(table)) or 0 for table in metadata.sorted_tables}


def copy_store(source: Database, target: Database, advance: Callable[[int], None]) -> None:
    """In one transaction: a failure leaves the target as it was."""
    if count_rows(target)["spans"]:
        raise UserError("the PostgreSQL database already holds spans; move into an empty one")
    with source.read() as reading, target.write() as writing:
        for table in (table for table in metadata.sorted_tables if table is not leases):
            writing.execute(table.delete())  # what a collector that only started there has left
            with closing(reading.execute(sa.select(table))) as rows:
                for some in rows.mappings().partitions(_ROWS_AT_ONCE):
                    writing.execute(table.insert(), [dict(row) for row in some])
                    advance(len(some))
            if (numbered := table.autoincrement_column) is not None:
                _continue_numbering(reading, writing, numbered)


def _continue_numbering(reading: sa.Connection, writing: sa.Connection, column: sa.Column[int]) -> None:
    # SQLite remembers the highest number given out, also where that row has been deleted since.
    given_out = reading.scalar(
        sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": column.table.name}
    )
    if highest := given_out or reading.scalar(sa.select(sa.func.max(column))):
        writing.execute(
            sa.select(sa.func.setval(sa.func.pg_get_serial_sequence(column.table.name, column.name), highest))
        )
