"""Takes the messages out of the spans that format 1 stored whole.

Each transaction converts a few spans and notes how far it came. The store is valid before and after each, so this can
be broken off at any point, and each frees more room than the next one needs.
"""

import logging
import time
from collections import Counter

import sqlalchemy as sa

from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.packing.format import PackedSpan
from mast_collector.store.packing.packer import Packer
from mast_collector.store.room import room_on_disk
from mast_collector.store.spans import store_messages_of, unpacker
from mast_collector.store.tables.core import cursors, runs, spans

log = logging.getLogger(__name__)

_SMALLEST_BYTES = 512
_SPANS_AT_ONCE = 2000
_BYTES_AT_ONCE = 8 * 2**20
_REPORT_SECONDS = 2
_NEXT, _END = "repack from", "repack below"


def repack(database: Database, settings: CollectorSettings) -> None:
    if not (bounds := database.ask(_bounds)):
        return
    first, end = bounds
    packer, reported = Packer(), 0.0
    try:
        while bounds:
            if time.monotonic() - reported >= _REPORT_SECONDS:
                log.info("Converting the store to format 2: %d%%", 100 * (bounds[0] - first) // max(1, end - first))
                reported = time.monotonic()
            if room_on_disk(database, settings).disk_is_full:
                database.release_space()  # what was converted so far makes the room for the rest
            with database.write() as connection:
                bounds = _convert_some(database, connection, packer)
        database.release_space()
        log.info("Converting the store to format 2: done")
    except sa.exc.OperationalError as error:
        log.error("The conversion stopped (%s). Nothing is lost, and the next start goes on with it", error.orig)


def _bounds(connection: sa.Connection) -> tuple[int, int] | None:
    positions: dict[str, int] = dict(
        connection.execute(sa.select(cursors).where(cursors.c.name.in_([_NEXT, _END]))).all()
    )
    if _END not in positions:
        return None
    return positions.get(_NEXT) or connection.scalar(sa.select(sa.func.min(spans.c.seq))) or 0, positions[_END]


def _convert_some(database: Database, connection: sa.Connection, packer: Packer) -> tuple[int, int] | None:
    connection.execute(sa.select(cursors).where(cursors.c.name == _END).with_for_update())  # replicas take turns
    if not (bounds := _bounds(connection)):
        return None
    position, end = bounds
    sizes = sa.select(spans.c.seq, sa.func.length(spans.c.payload)).where(spans.c.seq >= position, spans.c.seq < end)
    found = connection.execute(sizes.order_by(spans.c.seq).limit(_SPANS_AT_ONCE)).all()
    if not found:
        connection.execute(cursors.delete().where(cursors.c.name.in_([_NEXT, _END])))
        return None
    chosen, room = [], _BYTES_AT_ONCE
    for seq, size in found:
        if room > 0:
            chosen += [seq] if size > _SMALLEST_BYTES else []
            position, room = seq + 1, room - size
    _convert(connection, packer, chosen)
    connection.execute(database.upsert(cursors), {"name": _NEXT, "position": position})
    return position, end


def _convert(connection: sa.Connection, packer: Packer, numbers: list[int]) -> None:
    query = sa.select(spans.c.seq, spans.c.payload).where(spans.c.seq.in_(numbers), ~spans.c.set_aside)
    converted: list[tuple[int, int, PackedSpan]] = []
    reader = unpacker(connection)
    for seq, payload in connection.execute(query.order_by(spans.c.seq)).all():
        try:
            (span,) = map(packer.span, reader.spans([payload]))
        except ValueError:
            continue  # damaged, so it stays as it is
        if span.messages:
            converted.append((seq, len(payload), span))
    if not converted:
        return
    store_messages_of(connection, [span for _, _, span in converted])
    rows = [{"key": seq, "payload": span.payload, "added_bytes": span.added_bytes} for seq, _, span in converted]
    connection.execute(spans.update().where(spans.c.seq == sa.bindparam("key")), rows)
    saved = Counter[str]()
    for _, size, span in converted:
        saved[span.run_id] += size - len(span.payload) - span.added_bytes
    smaller = sa.case((runs.c.size > sa.bindparam("saved"), runs.c.size - sa.bindparam("saved")), else_=0)
    update = runs.update().where(runs.c.run_id == sa.bindparam("key")).values(size=smaller)
    connection.execute(update, [{"key": run_id, "saved": size} for run_id, size in sorted(saved.items())])
