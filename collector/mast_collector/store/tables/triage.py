"""What people said about findings and problems, and what their questions read."""

import sqlalchemy as sa

from mast_collector.store.tables.core import Words, metadata

mutes = sa.Table(
    "mutes",
    metadata,
    sa.Column("service", Words, primary_key=True),  # empty for runs that name none
    sa.Column("signature", Words, primary_key=True),
    sa.Column("muted_ns", sa.BigInteger, nullable=False),
    sa.Column("summary", Words, nullable=False),  # of one such finding, which may be deleted before the mute is
    sa.Column("detector", Words),  # set if the mute is wide: it covers all that this detector finds
)

marks = sa.Table(
    "marks",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("finding_id", Words, primary_key=True),  # empty for the mark that the run itself failed
    sa.Column("is_right", sa.Boolean, nullable=False),
    sa.Column("service", Words),
    # Copied from the finding, so that a mark still counts when newer detectors withdraw it.
    sa.Column("mode", Words),
    sa.Column("detector", Words),
    sa.Column("step", sa.Integer),
)

# What the sums over many runs need. A row of `runs` is mostly its result, and slow to read.
run_summaries = sa.Table(
    "run_summaries",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("first_seen_ns", sa.BigInteger, nullable=False),
    sa.Column("service", Words, nullable=False),
    sa.Column("version", Words),
    sa.Column("user_id", Words),
    sa.Column("tags", Words),  # each between two line breaks
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("profile", sa.BigInteger, nullable=False),  # equal for runs that were traced alike, with the same gaps
    sa.Column("steps", sa.BigInteger, nullable=False),
    sa.Column("tool_calls", sa.BigInteger, nullable=False),
    sa.Column("is_unpriced", sa.Boolean, nullable=False),
    sa.Column("cost", sa.Double),
    sa.Column("waste", sa.Double),  # the cost after the first alarm
)

resolutions = sa.Table(
    "resolutions",
    metadata,
    sa.Column("service", Words, primary_key=True),
    sa.Column("signature", Words, primary_key=True),
    sa.Column("resolved_ns", sa.BigInteger, nullable=False),
    sa.Column("version", Words),  # the first that has the fix
    sa.Column("earlier_versions", sa.JSON, nullable=False),  # listed here, as the runs that show their order expire
)

# The runs in which a resolved problem has raised an alarm since.
regressions = sa.Table(
    "regressions",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("signature", Words, primary_key=True),
    sa.Column("service", Words, nullable=False),
    sa.Index("regressions_by_problem", "service", "signature"),
)
