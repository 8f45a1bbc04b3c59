"""The middleware that reads each request's body, within limits of size, time and memory."""

import asyncio
from collections.abc import Callable

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mast_collector.ingest.refusals import RefusalError, too_large
from mast_collector.settings import CollectorSettings
from mast_collector.web.replies import OTLP_PATHS, refusal_reply

MAX_API_BODY_BYTES = 2**20
_LARGEST_BODIES_AT_ONCE = 4


class Bodies:
    def __init__(self, app: ASGIApp, settings: CollectorSettings, count: Callable[[str], None]) -> None:
        self._app = app
        self._settings = settings
        self._count = count
        self._room = _LARGEST_BODIES_AT_ONCE * max(settings.max_body_bytes, MAX_API_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            await self._app(scope, receive, send)
            return
        request, body = Request(scope, receive), bytearray()
        held = 0

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        try:
            try:
                await self._read(request, body)
            finally:
                held = len(body)
            unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
            body.clear()
            await self._app(scope, receive_again, send)
        except RefusalError as refusal:
            self._count(refusal.reason)
            await refusal_reply(request, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self._room += held

    async def _read(self, request: Request, body: bytearray) -> None:
        limit = self._settings.max_body_bytes if request.scope["path"] in OTLP_PATHS else MAX_API_BODY_BYTES
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large(limit)
        try:
            async with asyncio.timeout(seconds := self._settings.slow_client_seconds):
                async for chunk in request.stream():
                    if len(body) + len(chunk) > limit:
                        raise too_large(limit)
                    if len(chunk) > self._room:
                        raise RefusalError(503, "busy", "too many large requests at once")
                    body += chunk
                    self._room -= len(chunk)
        except TimeoutError:
            raise RefusalError(408, "slow client", f"the body did not arrive within {seconds:g} s") from None
