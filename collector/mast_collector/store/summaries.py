"""Keeps each run's summary in step with its result."""

import zlib
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.run_rows import RunRow
from mast_collector.store.tables.triage import run_summaries
from mast_monitor.findings import RunResult


def write_summaries(database: Database, connection: sa.Connection, rows: Iterable[RunRow]) -> None:
    if summaries := [_summary(row.result, row.first_seen_ns) for row in rows if row.result]:
        connection.execute(database.upsert(run_summaries), summaries)


def stored_tags(*tags: str) -> str:
    return "\n".join(("", *tags, ""))


def _summary(result: RunResult, first_seen_ns: int) -> dict[str, Any]:
    gaps = [word for spot in result.unchecked for word in (spot.missing, spot.fix)]
    profile = "\0".join([result.framework or "", *result.dialects, *gaps])
    return {
        "run_id": result.run_id,
        "first_seen_ns": first_seen_ns,
        "service": result.service or "",
        "version": result.version,
        "user_id": result.user_id,
        "tags": stored_tags(*result.tags) if result.tags else None,
        "status": result.status,
        "profile": zlib.crc32(profile.encode(errors="replace")),
        "steps": result.steps,
        "tool_calls": result.tool_calls,
        "is_unpriced": result.cost is None and result.tokens > 0,
        "cost": result.cost,
        "waste": result.cost_after_alarm,
    }
