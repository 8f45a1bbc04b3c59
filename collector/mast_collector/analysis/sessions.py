"""Keeps each turn of a session analysed on the summaries of the turns before it, in whatever order they arrive.

A turn is first analysed with its past unknown, which raises less. When a summary changes, the next turn is analysed
again, and so on until one's summary stays the same.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from mast_collector.analysis.jobs import Job, Outcome
from mast_collector.store import turns
from mast_collector.store.database import Database
from mast_collector.store.turns import StoredTurn
from mast_monitor.engine.turns import grow

_PATIENCE_NS = 5 * 10**9  # the turn before wakes a waiting one; this is for when it is deleted instead


def pasts_of(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, list[bytes] | None]:
    """For those runs that are known to be turns."""
    stored = turns.stored_turns(connection, run_ids)
    return {run_id: turns.summaries_before(connection, turn) for run_id, turn in stored.items()}


def grow_findings(connection: sa.Connection, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.place and outcome.result:
            grow(outcome.result, turns.later_turns(connection, outcome.result))


def pass_on(
    database: Database, connection: sa.Connection, jobs: Sequence[Job], outcomes: Sequence[Outcome], now_ns: int
) -> None:
    """Stores the turns' summaries, and has those turns looked at again that rest on other ones. After `write_rows`."""
    done = {job.run_id: (job, outcome) for job, outcome in zip(jobs, outcomes, strict=True) if outcome.place}
    if not done:
        return
    stored, fresh, moved = turns.stored_turns(connection, done), {}, []
    for run_id, (job, outcome) in done.items():
        assert outcome.place
        old = stored.get(run_id)
        has_earlier = (
            (bool(job.earlier) or old.has_earlier) if old else turns.has_earlier_runs(connection, outcome.place)
        )
        new = StoredTurn(
            run_id, turns.session_key(outcome.place), outcome.place.started_ns, has_earlier, outcome.summary
        )
        fresh[run_id] = new
        if old != new:
            moved += [old, new] if old and (old.session, old.started_ns) != (new.session, new.started_ns) else [new]
    turns.write_turns(database, connection, [turn for run_id, turn in fresh.items() if turn != stored.get(run_id)])
    due = {turns.next_turn(connection, turn) for turn in moved if turn.summary} - done.keys()
    waiting = []
    for run_id, (job, outcome) in done.items():
        if outcome.result:
            due |= turns.write_continuations(connection, outcome.result)
        if (earlier := turns.summaries_before(connection, fresh[run_id])) is None:
            waiting += [] if outcome.is_behind else [run_id]
        elif earlier != job.earlier:
            due.add(run_id)
    turns.wake(connection, waiting, now_ns + _PATIENCE_NS)
    turns.wake(connection, [run_id for run_id in due if run_id])
