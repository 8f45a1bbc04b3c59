"""The JetStream stream: one subject and one durable consumer for each partition."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

import nats
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from mast_collector.settings.fleet import FleetSettings, server_urls

log = logging.getLogger(__name__)

NATS_ERRORS = (nats.errors.Error, TimeoutError, OSError)
_REQUEST_SECONDS = 4
_COPIES = 3
_KEY_NAME = "redaction-key"


class Stream:
    def __init__(self, settings: FleetSettings, pseudonym_key: bytes | None) -> None:
        self.pseudonym_key = pseudonym_key  # this replica's proposal, until the stream is known
        self.copies = 1
        self.may_have_lost = True  # NATS may have restarted since someone last reset this
        self.partitions = 0  # until the stream is known
        self.spans_per_message = 1.0
        self.client = Client()
        self._settings = settings
        self._name = settings.nats_stream
        self._jetstream = self.client.jetstream(timeout=_REQUEST_SECONDS)

    @property
    def is_ready(self) -> bool:
        return self.client.is_connected and self.partitions > 0

    async def open(self) -> None:
        """Waits for as long as NATS is away. Whichever replica comes first creates the stream."""
        servers = server_urls(self._settings.nats_url)
        await self.client.connect(
            servers,
            error_cb=_log_error,
            reconnected_cb=self._note_reconnection,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=5,
        )
        while not self.partitions:
            try:
                await self._declare()
            except NATS_ERRORS as error:
                log.warning("Can't set up the stream %s, and will try again: %r", self._name, error)
                await asyncio.sleep(1)

    async def _note_reconnection(self) -> None:
        self.may_have_lost = True

    async def keep_declared(self) -> None:
        """A NATS server that restarts without its disk has forgotten the stream."""
        while True:
            await asyncio.sleep(self._settings.lease_seconds)
            with suppress(*NATS_ERRORS):
                await self._declare()

    async def _declare(self) -> None:
        try:
            stream = await self._jetstream.stream_info(self._name)
        except NotFoundError:
            if self.partitions:
                log.error("NATS has lost the stream %s with the spans that waited in it; making it anew", self._name)
            stream = await self._create()
        partitions = len(stream.config.subjects or ())
        if not self.partitions and partitions != self._settings.nats_partitions:
            log.warning("The stream %s was created with %d partitions, and keeps them", self._name, partitions)
        self.copies = await self._raise_copies(stream)
        if self.pseudonym_key:
            self.pseudonym_key = await self._shared_key(self.pseudonym_key)
        present = {consumer.name for consumer in await self._jetstream.consumers_info(self._name)}
        for partition in range(partitions):
            if _consumer(partition) not in present:
                await self._jetstream.add_consumer(
                    self._name,
                    durable_name=_consumer(partition),
                    filter_subject=self._subject(partition),
                    ack_wait=self._settings.lease_seconds,
                )
        self.partitions = partitions

    async def _create(self) -> api.StreamInfo:
        self.may_have_lost = True
        partitions = range(self.partitions or self._settings.nats_partitions)
        return await self._jetstream.add_stream(
            name=self._name,
            subjects=[self._subject(partition) for partition in partitions],
            retention=api.RetentionPolicy.WORK_QUEUE,
            storage=api.StorageType.FILE,
            discard=api.DiscardPolicy.NEW,  # a full stream refuses new spans; it never drops acknowledged ones
            max_bytes=self._settings.nats_max_bytes,
            num_replicas=self._settings.nats_replicas or 1,
        )

    async def _raise_copies(self, stream: api.StreamInfo) -> int:
        """As far as the server agrees. One address may stand for a whole cluster, and a cluster may grow."""
        config, is_cluster = stream.config, bool(stream.cluster and stream.cluster.name)
        if is_cluster and not self._settings.nats_replicas:
            for wanted in range(_COPIES, config.num_replicas or 1, -1):
                with suppress(APIError):  # too few nodes
                    await self._jetstream.update_stream(config.evolve(num_replicas=wanted))
                    return wanted
        return config.num_replicas or 1

    async def _shared_key(self, own: bytes) -> bytes:
        """The first replica's. It is kept in NATS, so that no copy of the database holds it."""
        try:
            bucket = await self._jetstream.key_value(self._name)
        except NotFoundError:
            bucket = await self._jetstream.create_key_value(bucket=self._name, replicas=self.copies)
        try:
            return (await bucket.get(_KEY_NAME)).value or own
        except NotFoundError:
            await bucket.create(_KEY_NAME, own)  # if another replica was quicker, the next try finds its key
            return own

    async def publish(self, messages: Iterable[tuple[int, bytes]]) -> None:
        """Returns once JetStream has acknowledged them all."""
        await asyncio.gather(*(self._jetstream.publish(self._subject(part), body) for part, body in messages))

    def note_sizes(self, spans: int, messages: int) -> None:
        self.spans_per_message += (max(1, spans / messages) - self.spans_per_message) / 4

    async def subscribe(self, partition: int) -> JetStreamContext.PullSubscription:
        return await self._jetstream.pull_subscribe_bind(_consumer(partition), self._name)

    async def waiting_messages(self) -> int:
        consumers = await self._jetstream.consumers_info(self._name)
        return sum((consumer.num_pending or 0) + (consumer.num_ack_pending or 0) for consumer in consumers)

    def _subject(self, partition: int) -> str:
        return f"{self._name}.spans.{partition}"


def _consumer(partition: int) -> str:
    return f"partition-{partition}"


async def _log_error(error: Exception) -> None:
    log.warning("NATS: %r", error)
