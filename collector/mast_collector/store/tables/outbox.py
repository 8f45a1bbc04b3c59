"""What waits to be sent."""

import sqlalchemy as sa

from mast_collector.store.tables.core import Words, metadata

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("topic", sa.Text, nullable=False),  # notices of one topic share a call
    sa.Column("queued_ns", sa.BigInteger, nullable=False),
    sa.Column("run_id", Words, nullable=False),
    sa.Column("finding_id", Words, nullable=False),
    sa.Column("service", Words, nullable=False),  # empty for a run that names none
    sa.Column("signature", Words, nullable=False),
    sa.Column("notice", sa.LargeBinary, nullable=False),  # a `Notice` in JSON
    sa.Index("outbox_by_topic", "channel", "topic", "queued_ns"),
    sa.Index("outbox_by_run", "run_id"),
    sqlite_autoincrement=True,  # a number must not be reused while a call about it is under way
)

outbox_holds = sa.Table(
    "outbox_holds",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),  # empty for a hold on the whole channel
    sa.Column("until_ns", sa.BigInteger, nullable=False),
)
