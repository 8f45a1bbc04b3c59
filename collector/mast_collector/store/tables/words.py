"""The index of the words in the runs' steps. It holds digests, and no text."""

import sqlalchemy as sa

from mast_collector.store.tables.core import Words, metadata

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# What each turn of the analysis added, until there is enough for a segment.
# It is declared before `word_slots`, so that a deletion waits for a segment in the making and then finds its slot.
fresh_words = sa.Table(
    "fresh_words",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("run_id", Words, nullable=False),
    sa.Column("digests", sa.LargeBinary),  # null for a run of format 1 that has yet to be read
    sa.Index("fresh_words_by_run", "run_id"),
    sqlite_autoincrement=True,
)

word_segments = sa.Table(
    "word_segments",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("slots", sa.Integer, nullable=False),  # that its postings name; fewer rows of them mean a deletion
    sqlite_autoincrement=True,
)

# The number by which a segment knows a run. The segment's id is in its upper bits.
word_slots = sa.Table(
    "word_slots",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True, autoincrement=False),
    sa.Column("run_id", Words, nullable=False),
    sa.Index("word_slots_by_run", "run_id", "id"),
)

word_postings = sa.Table(
    "word_postings",
    metadata,
    sa.Column("bucket", sa.SmallInteger, primary_key=True),
    sa.Column("segment", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)
