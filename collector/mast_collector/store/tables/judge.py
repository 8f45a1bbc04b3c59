"""The judge's tables."""

import sqlalchemy as sa

from mast_collector.store.tables.core import Words, metadata

# A row for each run that was picked or imported. Those with a `due_ns` are the queue.
reviews = sa.Table(
    "judge_reviews",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("service", Words),
    sa.Column("queued_ns", sa.BigInteger, nullable=False),  # a worker that read another value is out of date
    sa.Column("due_ns", sa.BigInteger),
    sa.Column("steps", sa.Integer, nullable=False),  # the run's length when it was queued
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("replies", sa.LargeBinary),  # the parts that are paid for so far, by request
    sa.Column("hour", sa.Integer),  # in which it was sampled, counted from the epoch
    sa.Column("chance", sa.Double),  # null unless it was sampled when it closed
    sa.Column("judgement", sa.LargeBinary),  # a `Judgement` in JSON; the columns below repeat it for sums
    sa.Column("modes", sa.Text),  # separated by spaces; null without a verdict
    sa.Column("voided", sa.Integer),
    sa.Column("coded", sa.Integer),
    sa.Column("uncovered", sa.Integer),
    sa.Index("judge_reviews_by_due", "due_ns"),
    sa.Index("judge_reviews_by_time", "queued_ns"),
)

# A row for each suspicion that was considered for a second opinion. Those with a `due_ns` are the queue.
opinions = sa.Table(
    "judge_opinions",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("finding_id", Words, primary_key=True),
    sa.Column("service", Words, nullable=False),
    sa.Column("signature", Words, nullable=False),
    sa.Column("due_ns", sa.BigInteger),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("answered_ns", sa.BigInteger),  # null, as are the next three, without an opinion
    sa.Column("confirmed", sa.Boolean),
    sa.Column("reason", Words),
    sa.Column("model", Words),
    sa.Index("judge_opinions_by_due", "due_ns"),
    sa.Index("judge_opinions_by_signature", "signature", "service", "answered_ns"),
    sa.Index("judge_opinions_by_time", "answered_ns"),
)

# All the runs that could have been picked.
hours = sa.Table(
    "judge_hours",
    metadata,
    sa.Column("hour", sa.Integer, primary_key=True),
    sa.Column("service", Words, primary_key=True),
    sa.Column("runs", sa.BigInteger, nullable=False),
    sa.Column("demand", sa.Double, nullable=False),  # the sum of their rates
    sa.Column("least_chance", sa.Double, nullable=False),
)

days = sa.Table(
    "judge_days",
    metadata,
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),  # counted from the epoch
    sa.Column("tokens", sa.BigInteger, nullable=False),  # spent, or set aside for a request under way
    sa.Column("cost", sa.Double, nullable=False),
    sa.Column("reviews", sa.Integer, nullable=False),  # that gave a verdict; the next two are their usage
    sa.Column("review_input", sa.BigInteger, nullable=False),
    sa.Column("review_output", sa.BigInteger, nullable=False),
    sa.Column("paused_until_ns", sa.BigInteger, nullable=False),
    sa.Column("last_error", Words),
    sa.Column("opinion_share", sa.Double, nullable=False, server_default="0"),  # of the budget, within the above
)
