"""What the turns of a session know of each other. It is derived from their spans."""

import sqlalchemy as sa

from mast_collector.store.tables.core import Words, metadata

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("session", sa.LargeBinary, nullable=False),  # a digest of the service and the session's id
    sa.Column("started_ns", sa.BigInteger, nullable=False),
    sa.Column("has_earlier", sa.Boolean, nullable=False),  # it stays so when they are deleted
    sa.Column("summary", sa.LargeBinary),  # a compressed `Turn`; null until the turn before it has one
    sa.Index("turns_by_session", "session", "started_ns", "run_id"),
)

continuations = sa.Table(
    "continuations",
    metadata,
    sa.Column("run_id", Words, primary_key=True),  # in which the failure goes on
    sa.Column("finding_id", Words, primary_key=True),
    sa.Column("raised_in", Words, nullable=False),
    sa.Column("later_turns", sa.BigInteger, nullable=False),
    sa.Index("continuations_by_finding", "raised_in", "finding_id", "later_turns"),
)
