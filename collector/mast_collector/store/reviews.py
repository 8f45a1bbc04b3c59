"""The judge's queue, and its judgements."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from mast_collector.store.database import Database
from mast_collector.store.runs import mark_due
from mast_collector.store.tables.judge import days, hours, reviews
from mast_monitor.findings import RunResult
from mast_monitor.judge.answers import Judgement
from mast_monitor.judge.requests import Reply
from mast_monitor.judge.sampling import DAY_NS, HOUR_NS

_decode = msgspec.json.Decoder(Judgement).decode
_decode_replies = msgspec.json.Decoder(dict[str, Reply]).decode
_ANY_REVIEW = sa.select(reviews.c.run_id).limit(1)


@dataclass(slots=True)
class Job:
    run_id: str
    queued_ns: int
    attempts: int
    replies: dict[str, Reply]

    @property
    def is_current(self) -> sa.ColumnElement[bool]:
        return (reviews.c.run_id == self.run_id) & (reviews.c.queued_ns == self.queued_ns) & (reviews.c.due_ns >= 0)


def queued(result: RunResult, now_ns: int) -> dict[str, Any]:
    run = {"run_id": result.run_id, "service": result.service, "steps": result.steps}
    return run | {"queued_ns": now_ns, "due_ns": now_ns, "attempts": 0}


def enqueue(database: Database, connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    """An earlier judgement stands until the new one replaces it."""
    insert = database.insert(reviews)
    changed = {name: insert.excluded[name] for name in rows[0] if name != "run_id"}
    connection.execute(insert.on_conflict_do_update(index_elements=["run_id"], set_=changed), rows)


def count_offered(database: Database, connection: sa.Connection, hour: int, offered: Mapping[str, Any]) -> None:
    insert = database.insert(hours)
    old, new = hours.c, insert.excluded
    least = sa.case((new.least_chance < old.least_chance, new.least_chance), else_=old.least_chance)
    sums = {"runs": old.runs + new.runs, "demand": old.demand + new.demand, "least_chance": least}
    # In one order, so that two replicas can't each hold a row that the other waits for.
    rows = [{"hour": hour, "service": service} | offered[service] for service in sorted(offered)]
    connection.execute(insert.on_conflict_do_update(index_elements=list(hours.primary_key), set_=sums), rows)


def steps_queued(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, int]:
    query = sa.select(reviews.c.run_id, reviews.c.steps).where(reviews.c.run_id.in_(run_ids))
    return dict(connection.execute(query).all())


def due_jobs(connection: sa.Connection, busy: Collection[str], most: int) -> list[Job]:
    query = sa.select(*reviews.c["run_id", "queued_ns", "attempts", "replies"]).order_by(reviews.c.due_ns).limit(most)
    rows = connection.execute(query.where(reviews.c.due_ns <= time.time_ns(), reviews.c.run_id.not_in(busy)))
    return [Job(row.run_id, row.queued_ns, row.attempts, _decode_replies(row.replies or b"{}")) for row in rows]


def update(connection: sa.Connection, job: Job, **values: object) -> bool:
    """False if the run has been deleted, or queued anew, since the job was read."""
    return connection.execute(reviews.update().where(job.is_current).values(values)).rowcount == 1


def queue_length_and_wait(connection: sa.Connection) -> tuple[int, float]:
    query = sa.select(sa.func.count(), sa.func.min(reviews.c.queued_ns)).where(reviews.c.due_ns >= 0)
    count, oldest_ns = connection.execute(query).one()
    return count, (time.time_ns() - oldest_ns) / 1e9 if count else 0.0


def judgements(connection: sa.Connection, run_ids: Collection[str]) -> Iterator[tuple[str, Judgement]]:
    if connection.scalar(_ANY_REVIEW) is not None:
        query = sa.select(*reviews.c["run_id", "judgement", "chance"]).where(reviews.c.judgement.is_not(None))
        for run_id, stored, chance in connection.execute(query.where(reviews.c.run_id.in_(run_ids))).all():
            judgement = _decode(stored)
            judgement.review.chance = chance
            yield run_id, judgement


def save(connection: sa.Connection, run_id: str, judgement: Judgement, *only: sa.ColumnElement[bool]) -> None:
    """Takes the run off the queue, and has its result made again. A failure withdraws no earlier finding."""
    mark_due(connection, [run_id])  # first, as the analysis too locks the run before its review
    this_run = (reviews.c.run_id == run_id, *only)
    review = judgement.review
    sums = {
        "modes": None if review.error else " ".join(review.modes),
        "voided": review.voided,
        "coded": judgement.coded,
        "uncovered": judgement.uncovered,
    }
    if review.error and (stored := connection.scalar(sa.select(reviews.c.judgement).where(*this_run))):
        earlier = _decode(stored)
        judgement = replace(earlier, review=replace(earlier.review, error=review.error, succeeded=None))
    done = {"judgement": msgspec.json.encode(judgement), "due_ns": None, "replies": None}
    connection.execute(reviews.update().where(*this_run).values(done | sums))


def save_imported(database: Database, now_ns: int, result: RunResult, judgement: Judgement) -> None:
    with database.write() as connection:
        connection.execute(database.insert(reviews).on_conflict_do_nothing(), queued(result, now_ns))
        save(connection, result.run_id, judgement)


def is_waiting(connection: sa.Connection, run_id: str) -> bool:
    return connection.scalar(sa.select(reviews.c.due_ns).where(reviews.c.run_id == run_id)) is not None


def forget_sums(connection: sa.Connection, before_ns: int) -> None:
    connection.execute(hours.delete().where(hours.c.hour < before_ns // HOUR_NS))
    connection.execute(days.delete().where(days.c.day < before_ns // DAY_NS))
