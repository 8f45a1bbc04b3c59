"""Which runs have a term."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import numpy as np
import sqlalchemy as sa

from mast_collector.store.tables.core import runs
from mast_collector.store.tables.indexes import scanned
from mast_collector.store.tables.words import fresh_words, word_postings, word_slots
from mast_collector.store.word_index.postings import SLOT_BITS, Numbers, bucket_of, slots_with, unpacked_digests
from mast_collector.store.word_index.terms import digests_of

_MOST_LISTED_RUNS = 12_000  # in one search
_MOST_TERMS = 12  # of one word, which may be a whole path


class WordLookup:
    """For one search."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._room = _MOST_LISTED_RUNS
        # Before any segment is read, so that words which move into one meanwhile are not missed.
        query = sa.select(fresh_words.c.run_id, fresh_words.c.digests).where(fresh_words.c.digests.is_not(None))
        fresh = connection.execute(query).all()
        self._fresh_runs = [run_id for run_id, _ in fresh]
        self._fresh_digests = unpacked_digests(b"".join([digests for _, digests in fresh]))
        self._fresh_ends = np.cumsum([len(digests) // self._fresh_digests.itemsize for _, digests in fresh])

    def run_has(self, terms: Collection[bytes]) -> sa.ColumnElement[bool]:
        """All of them. A pair implies its two words, so those need no look-up."""
        implied = {word for term in terms if b"_" in term for word in term.split(b"_")}
        telling = sorted(set(terms) - implied, key=lambda term: (-len(term), term))[:_MOST_TERMS]
        return sa.and_(*map(self._run_has, digests_of(telling))) if telling else sa.false()

    def _run_has(self, digest: int) -> sa.ColumnElement[bool]:
        run_id = scanned(self._connection, runs.c.run_id)
        places = np.searchsorted(self._fresh_ends, np.flatnonzero(self._fresh_digests == digest), "right")
        fresh, slots = list({self._fresh_runs[place] for place in places}), self._slots(digest)
        in_segment: sa.ColumnElement[bool]
        if len(slots) <= self._room:
            self._room -= len(slots)
            is_listed = self._among(word_slots.c.id, slots.tolist())
            in_segment = run_id.in_(sa.select(word_slots.c.run_id).where(is_listed))
        else:  # only the runs that pass the other filters are looked up, and only until the page is full
            in_segment = sa.exists().where(word_slots.c.run_id == runs.c.run_id, _is_ticked(slots))
        return self._among(run_id, fresh) | in_segment

    def _slots(self, digest: int) -> Numbers:
        query = sa.select(word_postings.c.segment, word_postings.c.body)
        rows = self._connection.execute(query.where(word_postings.c.bucket == bucket_of(digest))).all()
        by_segment = [slots_with(digest, body) + (segment << SLOT_BITS) for segment, body in rows]
        return np.concatenate([np.empty(0, np.int64), *by_segment])

    def _among(self, column: sa.ColumnElement[Any], values: Sequence[int] | Sequence[str]) -> sa.ColumnElement[bool]:
        """With one parameter, however many values there are."""
        if not values:
            return sa.false()
        if self._connection.dialect.name == "sqlite":
            listed = sa.func.json_each(msgspec.json.encode(values).decode()).table_valued("value")
            return column.in_(sa.select(listed.c.value))
        return column == sa.any_(sa.literal(values, sa.ARRAY(column.type)))


def _is_ticked(ids: Numbers) -> sa.ColumnElement[bool]:
    """By a table of bytes with a row for each segment, which the database need not parse as it would a long list."""
    segments, slots = np.divmod(ids, 2**SLOT_BITS)
    first, width = int(segments.min()), int(slots.max()) + 1
    ticks = np.zeros((segments.max() - first + 1, width), np.uint8)
    ticks[segments - first, slots] = 1
    row, column = word_slots.c.id // 2**SLOT_BITS - first, word_slots.c.id % 2**SLOT_BITS
    tick = sa.func.substr(ticks.tobytes(), sa.cast(row * width + column + 1, sa.Integer), 1)
    return sa.and_(row >= 0, column < width, tick == b"\x01")
