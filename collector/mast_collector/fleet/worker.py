"""A worker: fetches its partitions' spans, stores and analyses them, and only then acknowledges."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from mast_collector.analysis.analyser import DUE_AT_ONCE, SPANS_AT_ONCE, Analyser, ConflictError
from mast_collector.fleet.membership import Membership, partitions_of
from mast_collector.fleet.messages import open_envelope
from mast_collector.fleet.stream import NATS_ERRORS, Stream
from mast_collector.metrics import Metrics
from mast_collector.store.database import Database
from mast_collector.store.packing.format import PackedSpan
from mast_collector.store.packing.packer import Packer
from mast_collector.store.runs import Share, catch_up
from mast_collector.store.spans import StoredSpan, last_seq, named_spans, store_spans
from mast_monitor.common.times import nanoseconds
from mast_monitor.inputs.spans import Span

log = logging.getLogger(__name__)

_MESSAGES_AT_ONCE = 32
_POLL_SECONDS = 1.0
_PAUSE_SECONDS = 0.05
_SPANS_LOOKED_BACK = 1_000_000
_decode_span = msgspec.msgpack.Decoder(Span).decode


class _Opened(NamedTuple):
    spans: list[PackedSpan]
    stored: list[tuple[str, str]]
    received_ns: int


@dataclass(slots=True)
class _Partition:
    """What a partition's fetcher and the analysis tell each other."""

    fetched: list[Msg] = field(default_factory=list)
    analysed: asyncio.Event = field(default_factory=asyncio.Event)
    complete_until_ns: int = 0  # no span received before this is still on its way


class Worker:
    def __init__(
        self, stream: Stream, membership: Membership, database: Database, analyser: Analyser, metrics: Metrics
    ) -> None:
        self.is_stopping = False
        self._stream = stream
        self._membership = membership
        self._database = database
        self._analyser = analyser
        self._metrics = metrics
        self._packer = Packer()
        self._workers: frozenset[str] = frozenset()
        self._share: set[int] = set()
        self._held: dict[int, _Partition] = {}

    async def work(self) -> None:
        async with asyncio.TaskGroup() as fetchers:
            while self._held or not self.is_stopping:
                for number in self._current_share() - self._held.keys():
                    self._held[number] = _Partition()
                    fetchers.create_task(self._follow(number, self._held[number]))
                try:
                    await self._round()
                except (ConflictError, sa.exc.IntegrityError):
                    continue  # another worker wrote one of these runs first
                except Exception as error:
                    await self._hand_back(error)

    def _current_share(self) -> set[int]:
        workers = frozenset() if self.is_stopping else self._membership.workers
        if workers != self._workers:
            self._workers, self._share = workers, partitions_of(self._membership.name, workers, self._stream.partitions)
            log.info("Analysing %d of %d partitions", len(self._share), self._stream.partitions)
        return self._share

    async def _round(self) -> None:
        ready = [partition for partition in self._held.values() if partition.fetched]
        complete_until_ns = min((partition.complete_until_ns for partition in self._held.values()), default=0)
        messages = [message for partition in ready for message in partition.fetched]
        has_more = await asyncio.to_thread(self._analyse, messages, list(self._held), complete_until_ns)
        for message in messages:
            await message.ack()
        _release(ready)
        await asyncio.sleep(0 if has_more else _PAUSE_SECONDS)

    async def _hand_back(self, error: Exception) -> None:
        """What is not acknowledged comes again, to this worker or to another."""
        is_outage = isinstance(error, (sa.exc.OperationalError, *NATS_ERRORS))
        log.error("Can't analyse now: %r", getattr(error, "orig", error), exc_info=not is_outage)
        ready = [partition for partition in self._held.values() if partition.fetched]
        with suppress(*NATS_ERRORS):
            for message in (message for partition in ready for message in partition.fetched):
                await message.nak()
        _release(ready)
        await asyncio.sleep(_POLL_SECONDS)

    def _analyse(self, messages: Sequence[Msg], partitions: Sequence[int], complete_until_ns: int) -> bool:
        if self._stream.may_have_lost and self._stream.copies == 1 and 0 in partitions:
            with self._database.write() as connection:  # such a stream only gives notice of spans that are stored
                catch_up(connection, last_seq(connection) - _SPANS_LOOKED_BACK)
            self._stream.may_have_lost = False
        # Unpacked a part at a time, as a round after an outage can hold hundreds of megabytes.
        total = 0
        for some in _parts(self._opened(messages)):
            spans = self._spans_in(some)
            total += len(spans)
            self._analyser.take(spans, complete_until_ns)
        if messages:
            self._stream.note_sizes(total, len(messages))
        mine = Share(partitions, self._stream.partitions)
        return bool(partitions) and (
            self._analyser.sweep(complete_until_ns, mine) == DUE_AT_ONCE or self._analyser.is_busy
        )

    def _opened(self, messages: Sequence[Msg]) -> Iterator[_Opened]:
        for message in messages:
            try:
                envelope = open_envelope(message.data)
                spans = [self._packer.span(_decode_span(raw)) for raw in envelope.spans]
            except msgspec.DecodeError as error:
                log.error("Dropping a message on %s that no receiver wrote: %s", message.subject, error)
                self._metrics.refused_spans.labels("malformed").inc()
            else:
                yield _Opened(spans, envelope.stored, nanoseconds(message.metadata.timestamp))

    def _spans_in(self, opened: Sequence[_Opened]) -> list[StoredSpan]:
        """Stores those that came whole, and reads those that the receiver stored."""
        if carried := [span for one in opened for span in one.spans]:
            for service, count in store_spans(self._database, carried).new.items():
                self._metrics.count_spans(service, count)
        spans = [StoredSpan.of(span, one.received_ns) for one in opened for span in one.spans]
        if named := [ids for one in opened for ids in one.stored]:
            spans += self._database.ask(named_spans, named)
        return spans

    async def _follow(self, number: int, partition: _Partition) -> None:
        while number in self._share:
            try:
                subscription = await self._stream.subscribe(number)
                try:
                    await self._fetch(number, partition, subscription)
                finally:
                    await subscription.unsubscribe()
            except NATS_ERRORS as error:
                log.debug("Can't fetch partition %d: %r", number, error)
                await asyncio.sleep(_POLL_SECONDS)
        del self._held[number]

    async def _fetch(self, number: int, partition: _Partition, subscription: JetStreamContext.PullSubscription) -> None:
        checked_ns = 0
        handled: deque[Msg.Metadata] = deque(maxlen=1000)
        while number in self._share:
            if messages := await _next_messages(subscription):
                partition.analysed.clear()
                partition.fetched = messages
                await partition.analysed.wait()
                handled.append(messages[-1].metadata)
            if (now_ns := time.time_ns()) - checked_ns > _POLL_SECONDS * 1e9 / 2:
                # Spans that a dead worker still holds must come back before their runs may be called finished.
                checked_ns, consumer = now_ns, await subscription.consumer_info()
                floor = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
                while handled and handled[0].sequence.stream <= floor:
                    partition.complete_until_ns = nanoseconds(handled.popleft().timestamp)
                if not consumer.num_ack_pending and not consumer.num_pending:
                    partition.complete_until_ns = now_ns


def _parts(opened: Iterable[_Opened]) -> Iterator[list[_Opened]]:
    part, count = [], 0
    for one in opened:
        part.append(one)
        if (count := count + len(one.spans) + len(one.stored)) >= SPANS_AT_ONCE:
            yield part
            part, count = [], 0
    if part:
        yield part


async def _next_messages(subscription: JetStreamContext.PullSubscription) -> list[Msg]:
    """Waits for one message only, since a larger fetch would wait to be filled."""
    messages: list[Msg] = []
    with suppress(TimeoutError):
        messages += await subscription.fetch(1, _POLL_SECONDS)
        if waiting := messages[0].metadata.num_pending:
            messages += await subscription.fetch(min(waiting, _MESSAGES_AT_ONCE), _POLL_SECONDS)
    return messages


def _release(partitions: Sequence[_Partition]) -> None:
    for partition in partitions:
        partition.fetched = []
        partition.analysed.set()
