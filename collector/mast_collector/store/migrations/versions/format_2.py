"""Messages are stored once, apart from their spans. The rows of format 1 stay valid, and `repacking` converts them."""

import hashlib
import json
import zlib
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

# In format 1, each of these gave all its findings one signature.
_WITH_ONE_SIGNATURE = (
    "asked-again",
    "idle-turns",
    "ignored-correction",
    "repeated-message",
    "stalled-instruction",
    "unchanged-work",
)


def upgrade() -> None:
    _create_messages()
    _create_ended_logins()
    _name_wide_mutes()
    _create_opinions()
    _create_problems()
    _create_turns()
    _summarise_runs()
    _create_word_index()


def _create_messages() -> None:
    op.create_table(
        "messages",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "message_uses",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("run_id", sa.Text(), primary_key=True),
    )
    op.create_index("message_uses_by_run", "message_uses", ["run_id"])
    op.create_table("released_messages", sa.Column("digest", sa.LargeBinary(), primary_key=True))
    op.create_table(
        "steps",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
    )
    op.add_column("spans", sa.Column("added_bytes", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_index("runs_by_size", "runs", ["size"])
    op.execute("INSERT INTO cursors SELECT 'repack below', seq + 1 FROM spans ORDER BY seq DESC LIMIT 1")


def _create_turns() -> None:
    op.create_table(
        "turns",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("session", sa.LargeBinary(), nullable=False),
        sa.Column("started_ns", sa.BigInteger(), nullable=False),
        sa.Column("has_earlier", sa.Boolean(), nullable=False),
        sa.Column("summary", sa.LargeBinary()),
    )
    op.create_index("turns_by_session", "turns", ["session", "started_ns", "run_id"])
    op.create_table(
        "continuations",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("finding_id", sa.Text(), primary_key=True),
        sa.Column("raised_in", sa.Text(), nullable=False),
        sa.Column("later_turns", sa.BigInteger(), nullable=False),
    )
    op.create_index("continuations_by_finding", "continuations", ["raised_in", "finding_id", "later_turns"])


def _create_ended_logins() -> None:
    op.create_table(
        "ended_logins",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("until_ns", sa.BigInteger(), nullable=False),
    )


def _create_opinions() -> None:
    op.create_table(
        "judge_opinions",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("finding_id", sa.Text(), primary_key=True),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("due_ns", sa.BigInteger()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("answered_ns", sa.BigInteger()),
        sa.Column("confirmed", sa.Boolean()),
        sa.Column("reason", sa.Text()),
        sa.Column("model", sa.Text()),
    )
    op.create_index("judge_opinions_by_due", "judge_opinions", ["due_ns"])
    op.create_index("judge_opinions_by_signature", "judge_opinions", ["signature", "service", "answered_ns"])
    op.create_index("judge_opinions_by_time", "judge_opinions", ["answered_ns"])
    op.add_column("judge_days", sa.Column("opinion_share", sa.Double(), nullable=False, server_default="0"))


def _name_wide_mutes() -> None:
    op.add_column("mutes", sa.Column("detector", sa.Text()))
    update = sa.text("UPDATE mutes SET detector = :detector WHERE signature = :signature")
    for detector in _WITH_ONE_SIGNATURE:
        signature = hashlib.blake2b(f"{detector}\0".encode(), digest_size=8).hexdigest()
        op.execute(update.bindparams(detector=detector, signature=signature))


def _create_problems() -> None:
    op.create_table(
        "resolutions",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("signature", sa.Text(), primary_key=True),
        sa.Column("resolved_ns", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Text()),
        sa.Column("earlier_versions", sa.JSON(), nullable=False),
    )
    op.create_table(
        "regressions",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("signature", sa.Text(), primary_key=True),
        sa.Column("service", sa.Text(), nullable=False),
    )
    op.create_index("regressions_by_problem", "regressions", ["service", "signature"])
    op.add_column("findings", sa.Column("event_rank", sa.SmallInteger()))
    op.add_column("findings", sa.Column("has_first_alarm", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_index("findings_by_problem", if_exists=True)  # format 1 had it on SQLite alone
    wide = ["signature", "service", "run_id", "withdrawn", "event_rank", "has_first_alarm", "raised_ns", "id"]
    op.create_index("findings_by_problem", "findings", wide)


def _create_word_index() -> None:
    def serial(**options: Any) -> sa.Column[int]:
        return sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, **options)

    op.create_table(
        "fresh_words",
        serial(),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("digests", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
    op.create_index("fresh_words_by_run", "fresh_words", ["run_id"])
    op.execute("INSERT INTO fresh_words (run_id) SELECT run_id FROM run_summaries ORDER BY first_seen_ns")
    op.create_table(
        "word_segments", serial(), sa.Column("slots", sa.Integer(), nullable=False), sqlite_autoincrement=True
    )
    op.create_table("word_slots", serial(autoincrement=False), sa.Column("run_id", sa.Text(), nullable=False))
    op.create_index("word_slots_by_run", "word_slots", ["run_id", "id"])
    op.create_table(
        "word_postings",
        sa.Column("bucket", sa.SmallInteger(), primary_key=True),
        sa.Column("segment", sa.BigInteger(), primary_key=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )


def _summarise_runs() -> None:
    """Format 1 knew no user, tag or cost."""
    summaries = op.create_table(
        "run_summaries",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("first_seen_ns", sa.BigInteger(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("version", sa.Text()),
        sa.Column("user_id", sa.Text()),
        sa.Column("tags", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("profile", sa.BigInteger(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("tool_calls", sa.BigInteger(), nullable=False),
        sa.Column("is_unpriced", sa.Boolean(), nullable=False),
        sa.Column("cost", sa.Double()),
        sa.Column("waste", sa.Double()),
    )
    connection, last = op.get_bind(), ""
    if connection.dialect.name == "sqlite":
        for name, columns in {
            "problems": "run_id first_seen_ns cost waste version user_id",
            "services": "service profile first_seen_ns version status steps tool_calls is_unpriced cost waste run_id",
        }.items():
            op.create_index(f"run_summaries_for_{name}", "run_summaries", columns.split())
    some_runs = sa.text(
        "SELECT run_id, first_seen_ns, coalesce(service, '') AS service, version, status, result FROM runs"
        " WHERE run_id > :last AND status IS NOT NULL ORDER BY run_id LIMIT 500"
    )
    rank_event = sa.text("UPDATE findings SET event_rank = :rank WHERE run_id = :run_id AND id = :id")
    while rows := [dict(row) for row in connection.execute(some_runs, {"last": last}).mappings()]:
        last, heads = rows[-1]["run_id"], []
        for row in rows:
            result = json.loads(bytes(row.pop("result")))
            gaps = [word for spot in result["unchecked"] for word in (spot["missing"], spot["fix"])]
            profile = "\0".join([result["framework"] or "", *result["dialects"], *gaps]).encode(errors="replace")
            row |= {"profile": zlib.crc32(profile), "steps": result["steps"], "tool_calls": result["tool_calls"]}
            row["is_unpriced"] = result["tokens"] > 0
            heads += [{"run_id": row["run_id"], "id": id_, "rank": rank} for id_, rank in _event_ranks(result).items()]
        connection.execute(summaries.insert(), rows)
        if heads:
            connection.execute(rank_event, heads)


def _event_ranks(result: dict[str, Any]) -> dict[str, int]:
    """Of the worst chain for each signature: its first alarm or else its first finding, and its worst severity."""
    roots: dict[str, str] = {}
    chains: dict[str, list[tuple[str, int]]] = {}
    for finding in result["findings"]:  # a cause is listed before what follows from it
        root = roots[finding["id"]] = roots.get(finding["follows"], finding["id"])
        chains.setdefault(root, []).append((finding["id"], ("info", "warning", "critical").index(finding["severity"])))
    heads = {
        next((id_ for id_, rank in chain if rank), root): max(rank for _, rank in chain)
        for root, chain in chains.items()
    }
    signatures = {finding["id"]: finding["signature"] for finding in result["findings"]}
    worst = {signatures[id_]: id_ for id_ in sorted(heads, key=heads.__getitem__)}
    return {id_: heads[id_] for id_ in worst.values()}
