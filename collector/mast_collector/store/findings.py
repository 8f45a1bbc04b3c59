"""Compares results with the findings stored so far, so that each is raised or withdrawn once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from mast_collector.store.changes import RunChange, Withdrawal
from mast_collector.store.database import Database
from mast_collector.store.tables.core import findings
from mast_monitor.engine.events import events_of, rank

_MAX_TEXT = 500
_COLUMNS = findings.c.keys()
_OF_RUNS = sa.select(findings).where(findings.c.run_id.in_(sa.bindparam("run_ids", expanding=True)))


def log_findings(database: Database, connection: sa.Connection, changes: Sequence[RunChange], now_ns: int) -> None:
    """Stores the findings of `changes`, and fills in what each raises and withdraws."""
    stored: defaultdict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for values in connection.execute(_OF_RUNS, {"run_ids": [change.result.run_id for change in changes]}).all():
        row = dict(zip(_COLUMNS, values, strict=True))
        stored[row["run_id"]][row["id"]] = row
    if rows := [row for change in changes for row in _changed_rows(change, stored[change.result.run_id], now_ns)]:
        connection.execute(database.upsert(findings), rows)


def _changed_rows(change: RunChange, stored: dict[str, dict[str, Any]], now_ns: int) -> list[dict[str, Any]]:
    rows = []
    events = events_of(change.result.findings)
    # A run counts once for each problem, by its worst event. Settling that here spares every page a sort.
    worst = {event.head.signature: event for event in reversed(events)}
    ranks = {event.head.id: rank(event.worst) for event in worst.values()}
    alarms = [(one.raised_at, worst[e.head.signature].head.id) for e in events for one in e.chain if one.is_alarm]
    _, first_alarmed = min(alarms, default=(0, None))
    for finding in change.result.findings:
        earlier = stored.pop(finding.id, None)
        if not earlier or (finding.is_alarm and earlier["severity"] == "info"):
            change.raised.append(finding)
        row = {
            "run_id": change.result.run_id,
            "id": finding.id,
            "raised_ns": earlier["raised_ns"] if earlier else now_ns,
            "withdrawn": False,
            "service": change.result.service,
            "mode": finding.mode,
            "severity": finding.severity,
            "source": finding.source,
            "detector": finding.detector,
            "agent": finding.agent[:_MAX_TEXT],
            "signature": finding.signature[:_MAX_TEXT],
            "summary": finding.summary[:_MAX_TEXT],
            "event_rank": ranks.get(finding.id),
            "has_first_alarm": finding.id == first_alarmed,
        }
        if row != earlier:
            rows.append(row)
    # What was found at a run's end is missing while a late span holds it open, but is not yet disproved.
    is_reopened = change.result.status == "running" and change.was_closed
    for gone in stored.values():
        if is_reopened:
            if gone["event_rank"] is not None and gone["signature"] in worst:
                rows.append(gone | {"event_rank": None})
        elif not gone["withdrawn"]:
            change.withdrawn.append(Withdrawal(gone["id"], gone["mode"], gone["source"]))
            rows.append(gone | {"withdrawn": True})
    return rows
