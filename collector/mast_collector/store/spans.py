"""Stored spans."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.bulk import batches, insert_new
from mast_collector.store.database import Database
from mast_collector.store.messages import bodies_of, store_messages
from mast_collector.store.packing.format import PackedSpan, head_of
from mast_collector.store.packing.unpacker import Unpacker
from mast_collector.store.tables.core import cursors, spans
from mast_monitor.inputs.spans import Span

_SOUND = sa.select(*spans.c["seq", "run_id", "payload", "added_bytes", "received_ns"]).where(~spans.c.set_aside)
_LAST_SEQ = sa.select(sa.func.max(spans.c.seq))
_ROWS_AT_ONCE = 200


class StoredSpan(Struct, gc=False):
    """Still packed."""

    run_id: str
    service: str
    payload: bytes
    size: int  # with the messages that it added to its run
    received_ns: int

    @classmethod
    def of(cls, span: PackedSpan, received_ns: int) -> "StoredSpan":
        return cls(span.run_id, span.service, span.payload, len(span.payload) + span.added_bytes, received_ns)


class Receipt(NamedTuple):
    new: Counter[str]  # spans, by service
    received_ns: int
    last_seq: int


def store_spans(database: Database, batch: Sequence[PackedSpan]) -> Receipt:
    """Commits the spans. Of two with one id, the first stays."""
    with database.write() as connection:
        store_messages_of(connection, batch)
        now_ns = time.time_ns()
        by_service: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
        for span in batch:
            by_service[span.service].append((span.run_id, span.span_id, span.payload, span.added_bytes, now_ns))
        into = "spans (run_id, span_id, payload, added_bytes, received_ns)"
        new = Counter({service: insert_new(connection, into, rows) for service, rows in by_service.items()})
        return Receipt(new, now_ns, last_seq(connection))


def store_messages_of(connection: sa.Connection, batch: Sequence[PackedSpan]) -> None:
    if referring := [span for span in batch if span.messages]:
        sizes = store_messages(connection, [(span.run_id, span.messages) for span in referring])
        for span, size in zip(referring, sizes, strict=True):
            span.added_bytes = size


def spans_after(connection: sa.Connection, seq: int, most: int, most_bytes: int) -> tuple[list[StoredSpan], int]:
    """The next spans in order of arrival, and the `seq` of the last."""
    found: list[StoredSpan] = []
    with connection.execute(_SOUND.where(spans.c.seq > seq).order_by(spans.c.seq).limit(most)) as rows:
        for some in rows.partitions(_ROWS_AT_ONCE):
            found += (new := _stored(some))
            seq, most_bytes = some[-1][0], most_bytes - sum([one.size for one in new])
            if most_bytes <= 0:
                break
    return found, seq


def count_after(connection: sa.Connection, seq: int, up_to: int = 2**63 - 1) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(spans.c.seq > seq, spans.c.seq <= up_to)) or 0


def stored_spans(connection: sa.Connection, run_id: str) -> list[StoredSpan]:
    """In order of arrival, less those set aside."""
    return _in_order_of_arrival(connection, [_SOUND.where(spans.c.run_id == run_id)])


def span_ids(connection: sa.Connection, run_id: str) -> set[str]:
    """Less those set aside."""
    return set(connection.scalars(sa.select(spans.c.span_id).where(spans.c.run_id == run_id, ~spans.c.set_aside)))


def spans_of_run(connection: sa.Connection, run_id: str, ids: Collection[str]) -> list[StoredSpan]:
    queries = (_SOUND.where(spans.c.run_id == run_id, spans.c.span_id.in_(some)) for some in batches(ids))
    return _in_order_of_arrival(connection, queries)


def named_spans(connection: sa.Connection, ids: Collection[tuple[str, str]]) -> list[StoredSpan]:
    """By run id and span id."""
    queries = (_SOUND.where(sa.tuple_(spans.c.run_id, spans.c.span_id).in_(some)) for some in batches(ids))
    return _in_order_of_arrival(connection, queries)


def _in_order_of_arrival(connection: sa.Connection, queries: Iterable[sa.Executable]) -> list[StoredSpan]:
    return _stored(sorted((row for query in queries for row in connection.execute(query).all()), key=itemgetter(0)))


def _stored(rows: Sequence[Any]) -> list[StoredSpan]:
    return [
        StoredSpan(run_id, head_of(payload).service, payload, len(payload) + added_bytes, received_ns)
        for _, run_id, payload, added_bytes, received_ns in rows
    ]


def unpacker(connection: sa.Connection) -> Unpacker:
    return Unpacker(partial(bodies_of, connection))


def spans_of(connection: sa.Connection, run_id: str) -> Iterator[Span]:
    """A run's spans in the order in which they ended, less those set aside. Each holds its whole history again."""
    payloads = [stored.payload for stored in stored_spans(connection, run_id)]
    return unpacker(connection).spans(sorted(payloads, key=lambda payload: head_of(payload).end_ns))


def span_of(connection: sa.Connection, run_id: str, span_id: str | None) -> Span | None:
    """With no id, any span of the run."""
    query = sa.select(spans.c.payload).where(spans.c.run_id == run_id, ~spans.c.set_aside).limit(1)
    payloads = connection.scalars(query.where(spans.c.span_id == span_id) if span_id else query).all()
    return next(unpacker(connection).spans(payloads), None)


def set_aside(connection: sa.Connection, run_id: str, payloads: Collection[bytes]) -> list[str]:
    """Returns their span ids. They are named by payload, since that of a damaged one can't be read."""
    update = spans.update().where(spans.c.run_id == run_id).values(set_aside=True).returning(spans.c.span_id)
    return [one for some in batches(payloads) for one in connection.scalars(update.where(spans.c.payload.in_(some)))]


def with_spans(connection: sa.Connection, run_ids: Collection[str]) -> set[str]:
    query = sa.select(spans.c.run_id).distinct()
    return {one for some in batches(run_ids) for one in connection.scalars(query.where(spans.c.run_id.in_(some)))}


def analysed_up_to(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(cursors.c.position).where(cursors.c.name == "analysed")) or 0


def note_analysed(database: Database, connection: sa.Connection, seq: int) -> None:
    connection.execute(database.upsert(cursors), {"name": "analysed", "position": seq})


def last_seq(connection: sa.Connection) -> int:
    return connection.scalar(_LAST_SEQ) or 0
