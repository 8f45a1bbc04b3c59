"""A session's turns, in the order in which they began."""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from mast_collector.store.runs import RunFilter, decode_result
from mast_collector.store.tables.core import runs
from mast_monitor.findings import RunResult


class SessionPage(NamedTuple):
    turns: list[RunResult]
    total: int


def turns_of(connection: sa.Connection, session_id: str, service: str | None, first: int, most: int) -> SessionPage:
    """`first` counts from 0."""
    own = RunFilter(session_id=session_id, service=service or None).conditions()
    in_order = connection.scalars(sa.select(runs.c.run_id).where(*own).order_by(runs.c.started_ns, runs.c.run_id)).all()
    shown = in_order[first : first + most]
    results = dict(connection.execute(sa.select(runs.c.run_id, runs.c.result).where(runs.c.run_id.in_(shown))).all())
    return SessionPage([decode_result(results[run_id]) for run_id in shown if run_id in results], len(in_order))


@dataclass(frozen=True, slots=True)
class PlaceInSession:
    number: int
    of: int
    previous: str | None
    next: str | None


def place_in_session(connection: sa.Connection, run: RunResult) -> PlaceInSession | None:
    if not run.session_id:
        return None
    order = (runs.c.started_ns, runs.c.run_id)
    turns = (
        sa.select(
            runs.c.run_id,
            sa.func.row_number().over(order_by=order),
            sa.func.count().over(),
            sa.func.lag(runs.c.run_id).over(order_by=order),
            sa.func.lead(runs.c.run_id).over(order_by=order),
        )
        .where(*RunFilter(session_id=run.session_id, service=run.service).conditions())
        .subquery()
    )
    row = connection.execute(sa.select(turns).where(turns.c.run_id == run.run_id)).first()
    return PlaceInSession(*row[1:]) if row else None
