"""The indexes that keep the pages quick in a large store.

A run's row is mostly its result, so a query that reads many rows is slow. The wide indexes hold all that the
overview and the search look at. Some are for SQLite alone: PostgreSQL limits the size of an index entry.
"""

from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.sql.operators import custom_op

from mast_collector.store.tables.core import findings, runs
from mast_collector.store.tables.triage import run_summaries

T = TypeVar("T")

sa.Index(
    "runs_for_pages",
    *runs.c["first_seen_ns", "run_id", "status", "flagged", "service", "version", "session_id", "task"],
    sqlite_where=runs.c.status.is_not(None),
).ddl_if(dialect="sqlite")
sa.Index(
    "run_summaries_for_problems", *run_summaries.c["run_id", "first_seen_ns", "cost", "waste", "version", "user_id"]
).ddl_if(dialect="sqlite")
sa.Index(
    "run_summaries_for_services",
    *run_summaries.c["service", "profile", "first_seen_ns", "version", "status", "steps", "tool_calls"],
    *run_summaries.c["is_unpriced", "cost", "waste", "run_id"],
).ddl_if(dialect="sqlite")
sa.Index(
    "findings_by_problem",
    *findings.c["signature", "service", "run_id", "withdrawn", "event_rank", "has_first_alarm", "raised_ns", "id"],
)
sa.Index("findings_for_rates", *findings.c["run_id", "mode", "severity", "withdrawn"])
sa.Index(
    "runs_by_session",
    runs.c.session_id,
    sqlite_where=runs.c.session_id.is_not(None),
    postgresql_where=runs.c.session_id.is_not(None),
    postgresql_using="hash",  # takes ids of any length
)


def scanned(connection: sa.Connection, column: sa.ColumnElement[T]) -> sa.ColumnElement[T]:
    """The column behind a plus sign, which keeps SQLite from picking its own index over a wide one."""
    if connection.dialect.name != "sqlite":
        return column
    return sa.UnaryExpression(column, operator=custom_op("+"), type_=column.type)
