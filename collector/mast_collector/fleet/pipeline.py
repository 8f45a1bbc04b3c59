"""The pipeline of a fleet's replica. NATS has a thread and an event loop of its own."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from mast_collector.analysis.analyser import Analyser
from mast_collector.fleet.membership import Membership
from mast_collector.fleet.messages import envelopes, fits, made_whole
from mast_collector.fleet.stream import NATS_ERRORS, Stream
from mast_collector.fleet.worker import Worker
from mast_collector.ingest.pipeline import BusyError
from mast_collector.metrics import Metrics
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.packing.format import PackedSpan
from mast_collector.store.pseudonym_key import forget_stored_key, key_in_use
from mast_collector.store.spans import store_spans

log = logging.getLogger(__name__)

_STORE_PAUSE_SECONDS = 2

T = TypeVar("T")


class FleetPipeline:
    def __init__(self, database: Database, analyser: Analyser, metrics: Metrics, settings: CollectorSettings) -> None:
        self._database = database
        self._metrics = metrics
        self._settings = settings
        self._stream = Stream(settings, key_in_use(database, settings.data_dir) if settings.needs_key else None)
        self._store_is_out_until = 0.0
        is_worker = settings.role != "receiver"
        # A worker that can't reach NATS must leave its partitions to those that can.
        self._membership = Membership(
            database, metrics.leads, settings.lease_seconds, lambda: is_worker and self._stream.is_ready
        )
        self._worker = Worker(self._stream, self._membership, database, analyser, metrics) if is_worker else None
        self._loop = asyncio.new_event_loop()
        self._serving: Future[None] = Future()
        self._waiting_spans = 0

    @property
    def backlog(self) -> int:
        """The whole fleet's, from the leader alone. JetStream counts messages, so it is an estimate unless it is 0."""
        if not self._metrics.leads.is_set():
            return 0
        with suppress(*NATS_ERRORS):
            if self._stream.is_ready:
                messages = self._submit(self._stream.waiting_messages()).result()
                self._waiting_spans = round(messages * self._stream.spans_per_message)
        return self._waiting_spans

    @property
    def pseudonym_key(self) -> bytes | None:
        if not self._stream.partitions:
            raise BusyError("NATS is unavailable")
        return self._stream.pseudonym_key

    def accept(self, spans: Sequence[PackedSpan]) -> None:
        if self._settings.role == "worker":
            raise BusyError("this replica is a worker; send spans to a receiver")
        if not self._stream.is_ready:
            raise BusyError("NATS is unavailable")
        messages = envelopes(self._stored_or_carried(spans), self._stream.partitions, self._stream.client.max_payload)
        try:
            self._submit(self._stream.publish(messages)).result()
        except NATS_ERRORS as error:
            log.warning("Can't publish spans: %r", error)
            raise BusyError("NATS is unavailable or full") from error
        self._stream.note_sizes(len(spans), len(messages))

    def _stored_or_carried(self, spans: Sequence[PackedSpan]) -> list[tuple[PackedSpan, bool]]:
        """A span with messages goes to PostgreSQL, which takes only the new ones. While that is out, it travels whole.

        A stream with one copy is not trusted with any span, since JetStream acknowledges before it syncs.
        """
        max_bytes, is_trusted = self._stream.client.max_payload, self._stream.copies > 1
        placed = [(span, not (is_trusted and fits(span, max_bytes))) for span in spans]
        if not (direct := [span for span, is_stored in placed if is_stored]):
            return placed
        if time.monotonic() >= self._store_is_out_until:
            try:
                for service, count in store_spans(self._database, direct).new.items():
                    self._metrics.count_spans(service, count)
                return placed
            except sa.exc.SQLAlchemyError as error:
                log.warning("Can't store spans: %s", getattr(error, "orig", error))
                self._store_is_out_until = time.monotonic() + _STORE_PAUSE_SECONDS
        whole = list(map(made_whole, spans))
        if is_trusted and all(fits(span, max_bytes) for span in whole):
            return [(span, False) for span in whole]
        raise BusyError("PostgreSQL is unavailable, and NATS can't keep these spans safe")

    def is_ready(self) -> bool:
        return self._stream.is_ready and not (self._worker and self._serving.done())

    def start(self) -> None:
        threading.Thread(target=self._loop.run_forever, name="nats", daemon=True).start()
        self._membership.join()
        self._serving = self._submit(self._serve())

    def stop(self) -> None:
        if self._worker and self._stream.partitions:
            self._worker.is_stopping = True
        else:
            self._serving.cancel()
        with suppress(CancelledError, *NATS_ERRORS):
            self._serving.result(self._settings.lease_seconds)
        with suppress(*NATS_ERRORS):
            self._submit(self._stream.client.close()).result(self._settings.lease_seconds)
        self._membership.leave()

    async def _serve(self) -> None:
        try:
            await self._stream.open()
            with suppress(sa.exc.SQLAlchemyError):
                await asyncio.to_thread(forget_stored_key, self._database)
            async with asyncio.TaskGroup() as tasks:
                keeping = tasks.create_task(self._stream.keep_declared())
                if self._worker:
                    await self._worker.work()
                    keeping.cancel()
        except Exception:
            log.exception("This replica has left the fleet")
            await asyncio.to_thread(self._membership.leave)

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)
