"""The core tables. Spans are the record; the other tables here can be derived from them."""

from typing import Any

import sqlalchemy as sa


class Words(sa.TypeDecorator[str]):
    """Text from spans or requests. PostgreSQL refuses a NUL, and neither database takes half an emoji."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


metadata = sa.MetaData()

spans = sa.Table(
    "spans",
    metadata,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("span_id", sa.Text, nullable=False),
    sa.Column("received_ns", sa.BigInteger, nullable=False),
    sa.Column("set_aside", sa.Boolean, nullable=False, server_default=sa.false()),  # it crashed the analysis
    sa.Column("payload", sa.LargeBinary, nullable=False),  # a packed `Span`
    sa.Column("added_bytes", sa.BigInteger, nullable=False, server_default="0"),  # of messages new to its run
    sa.Index("spans_by_run", "run_id", "span_id", unique=True),
    sqlite_autoincrement=True,  # a number that came free must not fall behind the analysis cursor
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# A run that uses a message also uses those that the message refers to.
message_uses = sa.Table(
    "message_uses",
    metadata,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    sa.Column("run_id", Words, primary_key=True),
    sa.Index("message_uses_by_run", "run_id"),
)

# Those of deleted runs, until each is deleted too or found to be in use.
released_messages = sa.Table("released_messages", metadata, sa.Column("digest", sa.LargeBinary, primary_key=True))

# Of long runs only, whose pages would be slow to assemble from spans.
steps = sa.Table(
    "steps",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("payload", sa.LargeBinary, nullable=False),  # a packed `Step`
)

# Of long runs that may go on. One that is missing or out of date costs only time.
checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("payload", sa.LargeBinary, nullable=False),  # a packed `Checkpoint`
)

# Lists of runs must not wade through the traces of services that have no agents.
_OF_RUNS: dict[str, Any] = dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text("status IS NOT NULL"))

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # a writer that read an older one must start over
    sa.Column("shard", sa.SmallInteger, nullable=False),
    sa.Column("status", sa.Text),  # null while the trace has no agent, model or tool span
    sa.Column("closed_as", sa.Text),  # the furthest status that metrics have counted; it outlasts a reopening
    sa.Column("first_seen_ns", sa.BigInteger, nullable=False),
    sa.Column("last_seen_ns", sa.BigInteger, nullable=False),
    sa.Column("due_ns", sa.BigInteger),  # when to look at the run again, even if no span comes
    sa.Column("started_ns", sa.BigInteger, nullable=False),
    sa.Column("service", Words),
    sa.Column("version", Words),
    sa.Column("session_id", Words),
    sa.Column("flagged", sa.Boolean, nullable=False),
    sa.Column("task", Words),
    sa.Column("spans", sa.BigInteger, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),  # of its spans and their messages, before compression
    sa.Column("result", sa.LargeBinary),  # a `RunResult` in JSON
    sa.Index("runs_by_arrival", "first_seen_ns", "run_id", **_OF_RUNS),
    sa.Index("runs_by_service", "service", "first_seen_ns", "run_id", **_OF_RUNS),
    sa.Index("runs_by_flag", "flagged", "first_seen_ns", "run_id", **_OF_RUNS),
    sa.Index("runs_by_length", "spans"),
    sa.Index("runs_by_size", "size"),
    # With all that the gauges of open runs read, since a row is mostly its result and slow to fetch.
    sa.Index("runs_by_status", "status", "first_seen_ns", "run_id", "service", "last_seen_ns", "flagged"),
    sa.Index("runs_by_due", "due_ns"),
)

findings = sa.Table(
    "findings",
    metadata,
    sa.Column("run_id", Words, primary_key=True),
    sa.Column("id", Words, primary_key=True),
    sa.Column("raised_ns", sa.BigInteger, nullable=False),
    sa.Column("withdrawn", sa.Boolean, nullable=False),  # the row stays, so that a finding is announced only once
    sa.Column("service", Words),
    sa.Column("mode", Words, nullable=False),
    sa.Column("severity", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("detector", Words, nullable=False),
    sa.Column("agent", Words, nullable=False),
    sa.Column("signature", Words, nullable=False),
    sa.Column("summary", Words, nullable=False),
    # Set for one finding of each problem in a run: the place of the worst severity of its chain in `SEVERITIES`.
    sa.Column("event_rank", sa.SmallInteger),
    sa.Column("has_first_alarm", sa.Boolean, nullable=False, server_default=sa.false()),  # its problem has
    sa.Index("findings_by_time", "raised_ns"),
    sa.Index("findings_by_mode", "mode", "run_id"),
)

services = sa.Table(
    "services",
    metadata,
    sa.Column("service", Words, primary_key=True),
    sa.Column("last_seen_ns", sa.BigInteger, nullable=False),
    sa.Column("spans", sa.BigInteger, nullable=False),
    sa.Column("spans_in_runs", sa.BigInteger, nullable=False),
)

cursors = sa.Table(
    "cursors",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False),
)

ended_logins = sa.Table(
    "ended_logins",
    metadata,
    sa.Column("digest", sa.LargeBinary, primary_key=True),  # of the cookie
    sa.Column("until_ns", sa.BigInteger, nullable=False),  # when it would have run out
)

# Format 1 kept the pseudonyms' key here. A collector moves it out when it starts.
secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.LargeBinary, nullable=False),
)
