"""The stored steps of long runs."""

from collections.abc import Sequence

import sqlalchemy as sa

from mast_collector.store.bulk import batches, insert_new
from mast_collector.store.database import Database
from mast_collector.store.messages import store_messages
from mast_collector.store.packing.format import Packed
from mast_collector.store.packing.steps import LONG_RUN_STEPS, step_from
from mast_collector.store.spans import unpacker
from mast_collector.store.tables.core import runs, steps
from mast_monitor.findings import RunResult
from mast_monitor.steps import Step

_STEPS_AT_ONCE = 500
_DELETE = steps.delete().where(
    steps.c.run_id == sa.bindparam("run"), steps.c.position.between(sa.bindparam("first"), sa.bindparam("last"))
)


def store_steps(connection: sa.Connection, run_id: str, first: int, packed: Sequence[Packed]) -> None:
    if messages := [message for step in packed for message in step.messages]:
        store_messages(connection, [(run_id, messages)])
    connection.execute(_DELETE, {"run": run_id, "first": first, "last": first + len(packed) - 1})
    rows = [(run_id, position, step.payload) for position, step in enumerate(packed, first)]
    insert_new(connection, "steps (run_id, position, payload)", rows)


def add_missing_steps(database: Database, run_id: str, packed: Sequence[Packed]) -> None:
    """For a run that closed in format 1, in short transactions. It stops if the run is deleted or analysed again."""
    with database.read() as connection:
        revision = connection.scalar(sa.select(runs.c.revision).where(runs.c.run_id == run_id, runs.c.due_ns.is_(None)))
        first = connection.scalar(sa.select(sa.func.count()).where(steps.c.run_id == run_id)) or 0
    unchanged = sa.select(runs.c.run_id).where(runs.c.run_id == run_id, runs.c.revision == revision).with_for_update()
    for some in batches(packed[first:], _STEPS_AT_ONCE):
        with database.write() as connection:
            store_steps(connection, run_id, first, some)
            if not connection.scalar(unchanged):  # after the steps: a deletion too locks messages before runs
                connection.rollback()
                return
        first += len(some)


def stored_steps(connection: sa.Connection, run: RunResult) -> list[Step] | None:
    """None for a short run, and for one of format 1 until its steps are added."""
    if run.steps < LONG_RUN_STEPS:
        return None
    query = sa.select(steps.c.payload).where(steps.c.run_id == run.run_id, steps.c.position < run.steps)
    payloads = connection.scalars(query.order_by(steps.c.position)).all()
    return list(map(step_from, unpacker(connection).records(payloads))) if len(payloads) == run.steps else None
