"""The checkpoints of long runs."""

from collections.abc import Collection

import sqlalchemy as sa

from mast_collector.store.bulk import batches
from mast_collector.store.database import Database
from mast_collector.store.packing.checkpoints import unpack_checkpoint
from mast_collector.store.spans import StoredSpan, span_ids, spans_of_run
from mast_collector.store.tables.core import checkpoints
from mast_collector.store.tables.sessions import turns


def store_checkpoint(database: Database, connection: sa.Connection, run_id: str, payload: bytes) -> None:
    connection.execute(database.upsert(checkpoints), {"run_id": run_id, "payload": payload})


def delete_checkpoint(connection: sa.Connection, run_id: str) -> None:
    connection.execute(checkpoints.delete().where(checkpoints.c.run_id == run_id))


def delete_checkpoints_beside(connection: sa.Connection, run_ids: Collection[str]) -> None:
    """Those of the other turns in these runs' sessions, which hold some of their text."""
    own, theirs = turns.alias(), turns.alias()
    is_beside = (own.c.run_id == checkpoints.c.run_id, own.c.session == theirs.c.session, theirs.c.run_id.in_(run_ids))
    connection.execute(checkpoints.delete().where(sa.exists().where(*is_beside)))


def with_checkpoints(connection: sa.Connection, run_ids: Collection[str]) -> set[str]:
    column = checkpoints.c.run_id
    return {one for some in batches(run_ids) for one in connection.scalars(sa.select(column).where(column.in_(some)))}


def checkpoint_and_rest(connection: sa.Connection, run_id: str) -> tuple[bytes, list[StoredSpan]] | None:
    """With the spans that it does not stand for. None if it rests on a span that the store no longer has."""
    payload = connection.scalar(sa.select(checkpoints.c.payload).where(checkpoints.c.run_id == run_id))
    if not payload or not (checkpoint := unpack_checkpoint(payload)):
        return None
    stored, covered = span_ids(connection, run_id), checkpoint.span_ids | checkpoint.record_ids
    return (payload, spans_of_run(connection, run_id, stored - covered)) if covered <= stored else None
