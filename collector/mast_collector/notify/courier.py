"""Makes the calls that an outbox has due."""

import asyncio
import logging
import time

import httpx
from prometheus_client import Counter

from mast_collector.store.outbox import Call, Outbox
from mast_monitor.common.retries import pause_after

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.5
_EXPIRY_SECONDS = 60
# The body is at fault, so it would block the queue for ever. Other refusals pass, or end with a change of settings.
_BODY_REJECTED = (400, 413, 422)


class Courier:
    def __init__(self, outbox: Outbox, notices: Counter, failures: Counter) -> None:
        self._outbox = outbox
        self._channel = outbox.channel
        self._sent = notices.labels(self._channel.name, "sent")
        self._rejected = notices.labels(self._channel.name, "rejected")
        self._expired = notices.labels(self._channel.name, "expired")
        self._failures = failures.labels(self._channel.name)
        self._failures_in_a_row = 0

    async def work(self) -> None:
        log.info("Sending findings to the %s endpoint", self._channel.name)
        async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
            while True:
                self._expired.inc(await asyncio.to_thread(self._outbox.expire, time.time_ns()))
                next_expiry = time.monotonic() + _EXPIRY_SECONDS
                while time.monotonic() < next_expiry:
                    if not await self._uninterrupted_turn(client):
                        await asyncio.sleep(_POLL_SECONDS)

    async def _uninterrupted_turn(self, client: httpx.AsyncClient) -> bool:
        """A shutdown waits for the call under way, which would otherwise be made a second time."""
        turn = asyncio.create_task(self._turn(client))
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            await asyncio.gather(turn, return_exceptions=True)
            raise

    async def _turn(self, client: httpx.AsyncClient) -> bool:
        """Returns whether a call was due."""
        if not (call := await asyncio.to_thread(self._outbox.claim, time.time_ns())):
            return False
        try:
            reply = await self._post(client, call)
        except (httpx.HTTPError, TimeoutError) as error:
            await self._retry_later(type(error).__name__, "")  # its text may hold the URL, which is a secret
            return True
        if reply.is_success:
            self._sent.inc(len(call.covered))
        elif reply.status_code in _BODY_REJECTED:
            log.error(
                "The %s endpoint answered %d, so %d findings are not sent. Does it take this format?",
                *(self._channel.name, reply.status_code, len(call.covered)),
            )
            self._rejected.inc(len(call.covered))
        else:
            await self._retry_later(f"HTTP {reply.status_code}", reply.headers.get("retry-after", ""))
            return True
        self._failures_in_a_row = 0
        await asyncio.to_thread(self._outbox.settle, call, time.time_ns())
        return True

    async def _post(self, client: httpx.AsyncClient, call: Call) -> httpx.Response:
        request = client.stream("POST", self._channel.url, headers=self._channel.headers, content=call.body)
        async with asyncio.timeout(_TIMEOUT_SECONDS), request as reply:
            return reply  # with its body unread, as that may be of any size

    async def _retry_later(self, cause: str, retry_after: str) -> None:
        self._failures.inc()
        self._failures_in_a_row += 1
        pause = pause_after(self._failures_in_a_row, float(retry_after) if retry_after.isdecimal() else None)
        log.warning("The call to the %s endpoint failed (%s), and will be made again", self._channel.name, cause)
        await asyncio.to_thread(self._outbox.postpone, time.time_ns(), pause)
