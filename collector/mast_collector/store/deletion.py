"""Deletes runs and services from every table that names them."""

import operator
import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from mast_collector.store.checkpoints import delete_checkpoints_beside
from mast_collector.store.database import Database
from mast_collector.store.messages import delete_unused, has_released, release_messages
from mast_collector.store.tables.core import Words, metadata, runs, spans
from mast_collector.store.word_index.upkeep import drop_deleted_runs, segments_with_deleted_runs

_RUNS_AT_ONCE = 200
_BYTES_AT_ONCE = 8 * 2**20
_PAUSE_SECONDS = 0.01  # between two transactions, so that spans get their turn
_TABLES = sorted(
    metadata.tables.values(), key=lambda table: table is not runs
)  # runs first, as the analysis locks them


class Deleter:
    def __init__(self, database: Database) -> None:
        self._database = database

    def delete_run(self, run_id: str) -> bool:
        """Returns whether there was one. A trace id may be in either case."""
        with self._database.write() as connection:
            for spelling in (run_id, run_id.lower()):
                if any(
                    connection.scalar(sa.exists().where(_equal(one.c.run_id, spelling)).select())
                    for one in (runs, spans)
                ):
                    self._delete_rows(connection, [spelling])
                    return True
        return False

    def delete_service(self, service: str) -> int | None:
        """Returns the number of its runs and other traces, or None if no table names the service."""
        deleted = 0
        for kind in (runs.c.status.is_not(None), runs.c.status.is_(None)):  # each has its own index
            its_own = (runs.c.service == service, kind)
            with self._database.read() as connection:  # or a service that goes on sending would keep this going
                newest_ns = connection.scalar(sa.select(sa.func.max(runs.c.first_seen_ns)).where(*its_own)) or 0
            while count := self.delete_oldest(*its_own, runs.c.first_seen_ns <= newest_ns)[0]:
                deleted += count
        with self._database.write() as connection:
            # A row with a run id has gone with its run, or belongs to one that has arrived since.
            tables = [table for table in _TABLES if "service" in table.c and "run_id" not in table.c]
            rows = [connection.execute(one.delete().where(_equal(one.c.service, service))).rowcount for one in tables]
        return deleted if deleted or any(rows) else None

    def delete_oldest(self, *conditions: sa.ColumnElement[bool], most_bytes: int = _BYTES_AT_ONCE) -> tuple[int, int]:
        """Deletes one short transaction's worth of the runs that match. Returns their number and their size."""
        query = sa.select(runs.c.run_id, runs.c.size).where(*conditions)
        with self._database.read() as connection:  # the search, which can be long, holds up no writer
            found = connection.execute(query.order_by(runs.c.first_seen_ns).limit(_RUNS_AT_ONCE)).all()
        chosen, size = [], 0
        for run_id, run_size in found:
            if size < min(most_bytes, _BYTES_AT_ONCE):
                chosen.append(run_id)
                size += run_size
        if not chosen:
            return 0, 0
        with self._database.write() as connection:
            again = sa.select(runs.c.run_id, sa.and_(*conditions)).where(runs.c.run_id.in_(chosen))
            rows = connection.execute(again.order_by(runs.c.run_id).with_for_update()).all()
            doomed = [run_id for run_id, still_matches in rows if still_matches]  # a late span may have reopened one
            self._delete_rows(connection, doomed)
        time.sleep(_PAUSE_SECONDS)
        return len(doomed), size

    def delete_leftovers(self) -> Iterator[None]:
        """The messages and the indexed words that only deleted runs had. Yields after each transaction."""
        for segment in self._database.ask(segments_with_deleted_runs):
            with self._database.write() as connection:
                drop_deleted_runs(connection, segment)
            time.sleep(_PAUSE_SECONDS)
            yield
        while self._database.ask(has_released):
            with self._database.write() as connection:
                delete_unused(connection)
            time.sleep(_PAUSE_SECONDS)
            yield

    def erase(self, patience_seconds: float = 0) -> bool:
        """After a deletion, removes what is left of it from the files. False if a reader still holds some of it."""
        for _ in self.delete_leftovers():
            pass
        retrying = Retrying(
            retry=retry_if_result(operator.not_),
            wait=wait_fixed(0.2),
            stop=stop_after_delay(patience_seconds),
            retry_error_callback=lambda _: False,
        )
        return retrying(self._database.release_space)

    def _delete_rows(self, connection: sa.Connection, run_ids: Sequence[str]) -> None:
        release_messages(connection, run_ids)
        delete_checkpoints_beside(connection, run_ids)
        for table in _TABLES:
            if "run_id" in table.c:
                connection.execute(table.delete().where(sa.type_coerce(table.c.run_id, Words).in_(run_ids)))


def _equal(column: sa.ColumnElement[str], text: str) -> sa.ColumnElement[bool]:
    return sa.type_coerce(column, Words) == text
