"""Reading stored runs."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from mast_collector.store.bulk import batches
from mast_collector.store.tables.core import findings, runs, spans
from mast_monitor.common.errors import UserError
from mast_monitor.findings import RunResult, Status

decode_result = msgspec.json.Decoder(RunResult).decode


@dataclass(frozen=True, slots=True)
class RunFilter:
    run_ids: Collection[str] | None = None
    service: str | None = None
    version: str | None = None
    session_id: str | None = None
    status: Status | None = None
    mode: str | None = None
    flagged: bool | None = None
    since_ns: int | None = None  # by the run's start
    until_ns: int | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        equal = ("service", "version", "session_id", "status", "flagged")
        conditions = [runs.c[name] == value for name in equal if (value := getattr(self, name)) is not None]
        if self.run_ids is not None:
            conditions.append(runs.c.run_id.in_(self.run_ids))
        if self.mode:
            of_run = findings.c.run_id == runs.c.run_id
            conditions.append(sa.exists().where(of_run, findings.c.mode == self.mode, ~findings.c.withdrawn))
        if self.since_ns is not None:
            conditions.append(runs.c.started_ns >= self.since_ns)
        if self.until_ns is not None:
            conditions.append(runs.c.started_ns < self.until_ns)
        return [*conditions, runs.c.status.is_not(None)]


class Share(NamedTuple):
    partitions: Sequence[int]
    of: int


class Page(NamedTuple):
    results: list[RunResult]
    next: str | None


def page_of_runs(
    connection: sa.Connection, conditions: list[sa.ColumnElement[bool]], limit: int, cursor: str | None = None
) -> Page:
    """Newest first, by arrival: that order never changes, so paging neither skips nor repeats a run."""
    order = (runs.c.first_seen_ns, runs.c.run_id)
    query = sa.select(*order, runs.c.result).where(*conditions).order_by(*(column.desc() for column in order))
    if cursor:
        query = query.where(sa.tuple_(*order) < _position(cursor))
    rows = connection.execute(query.limit(limit + 1)).all()
    last = rows[limit - 1] if len(rows) > limit else None
    following = f"{last.first_seen_ns:016x}{last.run_id.encode().hex()}" if last else None
    return Page([decode_result(row.result) for row in rows[:limit]], following)


def _position(cursor: str) -> tuple[int, str]:
    try:
        raw = bytes.fromhex(cursor)
        return int.from_bytes(raw[:8], signed=True), raw[8:].decode()
    except ValueError:
        raise UserError("cursor: pass the `next` of an earlier answer") from None


def all_runs(connection: sa.Connection, wanted: RunFilter) -> Iterator[RunResult]:
    """Every match, newest first, a page in memory at a time."""
    cursor = None
    while True:
        results, cursor = page_of_runs(connection, wanted.conditions(), 200, cursor)
        yield from results
        if not cursor:
            return


def result_of(connection: sa.Connection, run_id: str) -> RunResult | None:
    stored = connection.scalar(sa.select(runs.c.result).where(runs.c.run_id == run_id))
    return decode_result(stored) if stored else None


def active_runs(connection: sa.Connection) -> dict[str, int]:
    query = sa.select(runs.c.service, sa.func.count()).where(runs.c.status == "running").group_by(runs.c.service)
    return dict(connection.execute(query).all())


def mark_due(connection: sa.Connection, run_ids: Collection[str]) -> None:
    """Have these runs analysed again from their spans, by whichever collector serves this store."""
    update = runs.update().values(due_ns=0, revision=runs.c.revision + 1)
    for some in batches(run_ids):
        connection.execute(update.where(runs.c.run_id.in_(some)))


def due_runs(connection: sa.Connection, now_ns: int, most: int, share: Share | None = None) -> Sequence[str]:
    query = sa.select(runs.c.run_id).where(runs.c.due_ns <= now_ns).order_by(runs.c.due_ns).limit(most)
    return connection.scalars(query.where((runs.c.shard % share.of).in_(share.partitions)) if share else query).all()


def long_runs(connection: sa.Connection, most_spans: int) -> dict[str, int]:
    return dict(connection.execute(sa.select(runs.c.run_id, runs.c.spans).where(runs.c.spans > most_spans)).all())


def large_runs(connection: sa.Connection, most_bytes: int) -> dict[str, int]:
    return dict(connection.execute(sa.select(runs.c.run_id, runs.c.size).where(runs.c.size > most_bytes)).all())


def catch_up(connection: sa.Connection, after_seq: int, up_to_seq: int = 2**63 - 1) -> None:
    """Has the runs of these spans analysed again if their rows, or the notice of some spans, were lost."""
    named = sa.select(spans.c.run_id).where(spans.c.seq > after_seq, spans.c.seq <= up_to_seq)
    counts = sa.select(spans.c.run_id, sa.func.count().label("spans"), sa.func.max(spans.c.seq).label("seq"))
    stored = counts.where(spans.c.run_id.in_(named), spans.c.seq <= up_to_seq).group_by(spans.c.run_id).subquery()
    query = sa.select(stored.c.run_id, stored.c.spans, spans.c.received_ns, runs.c.revision)
    query = query.join(spans, spans.c.seq == stored.c.seq).outerjoin(runs, runs.c.run_id == stored.c.run_id)
    behind = connection.execute(query.where(sa.func.coalesce(runs.c.spans, 0) < stored.c.spans)).all()
    for run_id, count, received_ns, revision in behind:
        if revision is None:
            times = dict.fromkeys(("first_seen_ns", "last_seen_ns", "started_ns"), received_ns)
            row = {"run_id": run_id, "revision": 1, "shard": shard_of(run_id), "flagged": False, "spans": count}
            connection.execute(runs.insert(), row | times | {"size": 0})
    mark_due(connection, [row.run_id for row in behind])


def ended_runs(connection: sa.Connection) -> Iterable[tuple[str, Status]]:
    return connection.execute(sa.select(runs.c.run_id, runs.c.status).where(runs.c.status != "running"))


def shard_of(run_id: str) -> int:
    """A run's place among a fleet's partitions. It is stored, so it must never change."""
    return zlib.crc32(run_id.encode()) & 0x7FFF
