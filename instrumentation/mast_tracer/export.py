"""A bounded buffer of spans and the thread that delivers it. Adding a span never waits for the network."""

import threading
import time
from collections import deque

from mast_tracer.losses import contained, losses
from mast_tracer.otlp import Span, encode, rejected_in
from mast_tracer.transport import Connection

MAX_BUFFER_BYTES = 64 << 20
_MAX_BATCH_BYTES = 1 << 20
_LINGER_SECONDS = 0.03
_FIRST_RETRY_SECONDS = 0.1
_LAST_RETRY_SECONDS = 2.0
_MAX_RETRY_AFTER_SECONDS = 10.0


class Exporter:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.keeps_up = True  # the latest flush did not time out
        self.is_away = False  # the latest attempt to deliver failed
        self._failed_attempts = 0
        # Reentrant, since a finalizer or a signal handler may end a span on a thread that is adding one.
        self._changed = threading.Condition(threading.RLock())
        self._hurry = threading.Event()
        self._buffer: deque[tuple[Span, int]] = deque()
        self._bytes = 0
        self._added = 0
        self._settled = 0
        self._closed = False
        # Started at once, since Python 3.12 starts no thread at exit.
        threading.Thread(target=self._work, name="mast_tracer.export", daemon=True).start()

    def add(self, span: Span) -> None:
        size = span.size()
        with self._changed:
            if self._bytes + size <= MAX_BUFFER_BYTES:
                self._buffer.append((span, size))
                self._bytes += size
                self._added += 1
                if len(self._buffer) == 1:
                    self._changed.notify_all()
                return
        losses.count("queue_full", 1, f"the buffer for {self.connection.address} is full: new spans are dropped")

    def flush(self, timeout: float, *, retry: bool = True) -> bool:
        """Whether the collector has answered for every span added so far. Without `retry`, a failure ends the wait."""
        with self._changed:
            goal, failed = self._added, self._failed_attempts
            self._hurry.set()
            self._changed.wait_for(
                lambda: self._settled >= goal or (not retry and self._failed_attempts > failed), timeout
            )
            self.keeps_up = self._settled >= goal
            return self.keeps_up

    def close(self, timeout: float, *, retry: bool) -> None:
        self.flush(timeout, retry=retry)
        with self._changed:
            self._closed = True
            unsent = self._added - self._settled
            self._changed.notify_all()
        if unsent:
            losses.count("shutdown", unsent, f"{unsent} spans were not delivered to {self.connection.address}")

    def _work(self) -> None:
        while batch := self._next_batch():
            with contained:
                self._deliver(batch)
            with self._changed:
                self._bytes -= sum(self._buffer.popleft()[1] for _ in batch)
                self._settled += len(batch)
                self._changed.notify_all()
        self.connection.close()

    def _next_batch(self) -> list[Span]:
        with self._changed:
            self._changed.wait_for(lambda: self._buffer or self._closed)
        if self._bytes < _MAX_BATCH_BYTES:
            self._pause(_LINGER_SECONDS)
        batch: list[Span] = []
        room = _MAX_BATCH_BYTES
        while room > 0 and len(batch) < len(self._buffer) and not self._closed:
            span, size = self._buffer[len(batch)]
            batch.append(span)
            room -= size
        return batch

    def _pause(self, seconds: float) -> None:
        self._hurry.wait(seconds)
        self._hurry.clear()

    def _deliver(self, batch: list[Span]) -> None:
        """Returns once the collector has taken or refused the batch."""
        body = encode(batch)
        delay = _FIRST_RETRY_SECONDS
        while not self._closed:
            drops = losses.unreported()
            headers = {"Content-Type": "application/x-protobuf"}
            if drops:
                headers["X-Mast-Dropped"] = ",".join(f"{reason}={count}" for reason, count in drops.items())
            reply = self.connection.post("/v1/traces", body, headers)
            if reply is not None and reply.status < 500 and reply.status not in (408, 429):
                self.is_away = False
                if reply.status < 300:
                    losses.mark_reported(drops)
                    self._partly_refused(reply.body)
                else:
                    self._refused(batch, reply.status)
                return
            with self._changed:
                self.is_away = True
                self._failed_attempts += 1
                self._changed.notify_all()
            losses.warn_once("away", f"no collector takes spans at {self.connection.address}; holding them to retry")
            if reply is not None and reply.retry_after:
                time.sleep(min(reply.retry_after, _MAX_RETRY_AFTER_SECONDS))
            else:
                self._pause(delay)
            delay = min(delay * 2, _LAST_RETRY_SECONDS)

    def _partly_refused(self, answer: bytes) -> None:
        count, reason = rejected_in(answer)
        if count > 0:
            losses.count("rejected", count, f"{self.connection.address} refused {count} spans: {reason[:300]!r}")

    def _refused(self, batch: list[Span], status: int) -> None:
        if status == 413 and len(batch) > 1:
            middle = len(batch) // 2
            self._deliver(batch[:middle])
            self._deliver(batch[middle:])
            return
        advice = "set MAST_INGEST_TOKEN to its token" if status in (401, 403) else "check MAST_ENDPOINT"
        losses.count("rejected", len(batch), f"{self.connection.address} refused spans with HTTP {status}: {advice}")
