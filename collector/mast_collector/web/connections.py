"""Limits on HTTP connections that uvicorn lacks: their number, their headers' size, and how slow they may be."""

import asyncio
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from mast_collector.ingest.refusals import RETRY_AFTER_SECONDS
from mast_collector.settings import CollectorSettings

MAX_HEADER_BYTES = 64 * 2**10


class LimitedProtocol(HttpToolsProtocol):
    def __init__(self, settings: CollectorSettings, count: Callable[[str], None], **for_uvicorn: Any) -> None:
        super().__init__(**for_uvicorn)
        self._settings = settings
        self._count = count
        self._deadlines: dict[str, asyncio.TimerHandle] = {}
        self._header_bytes: int | None = 0  # None while a body is coming

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait_for("request")
        if len(self.connections) > self._settings.max_connections:
            self._refuse(503, "too many connections")

    def connection_lost(self, exc: Exception | None) -> None:
        self._got("request")
        self._got("reading")
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > MAX_HEADER_BYTES:
            self._refuse(431, "headers too large")

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._got("request")
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._wait_for("request")
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._wait_for("reading")
        super().pause_writing()

    def resume_writing(self) -> None:
        self._got("reading")
        super().resume_writing()

    def _wait_for(self, what: str) -> None:
        self._got(what)
        self._deadlines[what] = self.loop.call_later(self._settings.slow_client_seconds, self._give_up)

    def _got(self, what: str) -> None:
        if deadline := self._deadlines.pop(what, None):
            deadline.cancel()

    def _give_up(self) -> None:
        if self._header_bytes != 0 or self.flow.write_paused:  # else it is merely idle
            self._count("slow client")
        self.transport.abort()

    def _refuse(self, status: int, reason: str) -> None:
        self._count(reason)
        headers = f"retry-after: {RETRY_AFTER_SECONDS}\r\ncontent-length: {len(reason)}\r\nconnection: close"
        self.transport.write(STATUS_LINE[status] + f"{headers}\r\n\r\n{reason}".encode())
        self.transport.close()
