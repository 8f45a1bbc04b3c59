"""Adds words to the index, gathers them into segments, and takes those of deleted runs out again."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from mast_collector.store.bulk import batches, insert_new
from mast_collector.store.database import Database
from mast_collector.store.tables.words import fresh_words, word_postings, word_segments, word_slots
from mast_collector.store.word_index.postings import BUCKETS, SLOT_BITS, bucket_bodies, only_of_slots

# Fresh words are gathered at either limit, since every search reads all of them.
SEGMENT_BYTES = 2 * 2**20
SEGMENT_LISTS = 4000
_AT_ONCE = 16
_IS_READ = fresh_words.c.digests.is_not(None)


def add_words(connection: sa.Connection, digests_by_run: Sequence[tuple[str, bytes]]) -> None:
    insert_new(connection, "fresh_words (run_id, digests)", [row for row in digests_by_run if row[1]], _AT_ONCE)


def unread_runs(connection: sa.Connection, most: int) -> Sequence[str]:
    query = sa.select(fresh_words.c.run_id).where(~_IS_READ).order_by(fresh_words.c.id.desc())
    return connection.scalars(query.limit(most)).all()


def fill_in(connection: sa.Connection, run_id: str, digests: bytes) -> None:
    connection.execute(fresh_words.update().where(fresh_words.c.run_id == run_id, ~_IS_READ).values(digests=digests))


def gather_segment(database: Database) -> bool:
    """Returns whether there were enough fresh words for one. The sorting holds up no writer."""
    with database.read() as connection:
        if not (ids := _enough_for_a_segment(connection)):
            return False
        by_run: defaultdict[str, bytearray] = defaultdict(bytearray)
        for some in batches(ids):
            query = sa.select(fresh_words.c.run_id, fresh_words.c.digests).where(fresh_words.c.id.in_(some))
            for run_id, digests in connection.execute(query).all():
                by_run[run_id] += digests
    bodies = bucket_bodies(by_run.values()) if by_run else {}
    with database.write() as connection:
        theirs = sa.select(fresh_words.c.id).where(fresh_words.c.id.in_(ids)).with_for_update(skip_locked=True)
        if len(connection.execute(theirs).all()) < len(ids):  # a run was deleted meanwhile
            return False
        connection.execute(fresh_words.delete().where(fresh_words.c.id.in_(ids)))
        new = word_segments.insert().values(slots=len(by_run)).returning(word_segments.c.id)
        segment = connection.execute(new).scalar_one()
        insert_new(connection, "word_slots (id, run_id)", list(enumerate(by_run, segment << SLOT_BITS)))
        _add_postings(connection, segment, bodies)
    return True


def _add_postings(connection: sa.Connection, segment: int, bodies: dict[int, bytes]) -> None:
    rows = [(segment, bucket, body) for bucket, body in bodies.items()]
    insert_new(connection, "word_postings (segment, bucket, body)", rows, _AT_ONCE)


def _enough_for_a_segment(connection: sa.Connection) -> list[int]:
    sizes = sa.select(fresh_words.c.id, sa.func.length(fresh_words.c.digests)).where(_IS_READ)
    ids, room = [], SEGMENT_BYTES
    for id_, size in connection.execute(sizes.order_by(fresh_words.c.id).limit(SEGMENT_LISTS)).all():
        ids.append(id_)
        if (room := room - size) <= 0 or len(ids) == SEGMENT_LISTS:
            return ids
    return []


def segments_with_deleted_runs(connection: sa.Connection) -> Sequence[int]:
    left = sa.select(sa.func.count()).where(_slots_of(word_segments.c.id)).scalar_subquery()
    return connection.scalars(sa.select(word_segments.c.id).where(word_segments.c.slots != left)).all()


def drop_deleted_runs(connection: sa.Connection, segment: int) -> None:
    is_it = word_segments.c.id == segment
    connection.execute(sa.select(word_segments).where(is_it).with_for_update())
    ids = connection.scalars(sa.select(word_slots.c.id).where(_slots_of(sa.literal(segment, sa.BigInteger)))).all()
    its_own = (word_postings.c.bucket.in_(range(BUCKETS)), word_postings.c.segment == segment)
    bodies = connection.execute(sa.select(word_postings.c.bucket, word_postings.c.body).where(*its_own)).all()
    connection.execute(word_postings.delete().where(*its_own))
    if not ids:
        connection.execute(word_segments.delete().where(is_it))
        return
    slots = np.array(ids) - (segment << SLOT_BITS)
    _add_postings(connection, segment, {bucket: only_of_slots(slots, body) for bucket, body in bodies})
    connection.execute(word_segments.update().where(is_it).values(slots=len(ids)))


def _slots_of(segment: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return word_slots.c.id.between(segment * 2**SLOT_BITS, (segment + 1) * 2**SLOT_BITS - 1)
