"""OTLP/gRPC. Requests stay bytes, so that they take the same decoder as HTTP's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from mast_collector.ingest.receiver import SIGNALS, THREADS, OtlpSignal, Receiver
from mast_collector.ingest.refusals import RETRY_AFTER_SECONDS, RefusalError, too_large
from mast_collector.settings import CollectorSettings
from mast_collector.web.access.tokens import Right, Tokens, needs

_MAX_CALLS = 32
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


class GrpcIngest:
    def __init__(
        self, receiver: Receiver, tokens: Tokens, settings: CollectorSettings, count: Callable[[str], None]
    ) -> None:
        self._receiver = receiver
        self._tokens = tokens
        self._settings = settings
        self._count = count
        self._threads = ThreadPoolExecutor(THREADS, "grpc")
        self._calls = 0

    def server(self, address: str) -> grpc.aio.Server:
        """Raises `RuntimeError` if the address is taken."""
        # Declared as a stream, which is the same on the wire, so that the token is checked before the body is read.
        handlers = [
            grpc.method_handlers_generic_handler(
                signal.grpc_service, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal in SIGNALS
        ]
        options = {
            # The library's own refusals can't be counted, so they start well past ours.
            "grpc.max_receive_message_length": min(2 * self._settings.max_body_bytes, 2**31 - 1),
            "grpc.max_allowed_incoming_connections": self._settings.max_connections,
            "grpc.so_reuseport": 0,  # or a second collector would silently take half of the traffic
        }
        server = grpc.aio.server(handlers=handlers, options=list(options.items()))
        if certificate := self._settings.tls_cert:
            pair = ((self._settings.tls_key or certificate).read_bytes(), certificate.read_bytes())
            server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(address)
        return server

    async def _export(self, signal: OtlpSignal, messages: AsyncIterator[bytes], context: Any) -> bytes:
        self._calls += 1
        try:
            self._admit(dict(context.invocation_metadata()).get("authorization", ""))
            body = await self._body(messages)
            receiving = self._threads.submit(self._receiver.receive, signal, lambda: body, "protobuf")
            return (await asyncio.wrap_future(receiving)).SerializeToString()
        except RefusalError as refusal:
            self._count(refusal.reason)
            code = _CODES[refusal.status]
            status = Status(code=code.value[0], message=str(refusal))
            if code is grpc.StatusCode.UNAVAILABLE:
                status.details.add().Pack(RetryInfo(retry_delay=Duration(seconds=RETRY_AFTER_SECONDS)))
            await context.abort(code, str(refusal), (("grpc-status-details-bin", status.SerializeToString()),))
            raise
        finally:
            self._calls -= 1

    def _admit(self, authorization: str) -> None:
        rights = self._tokens.of_header(authorization)
        if Right.INGEST not in rights:
            status, reason = (403, "forbidden") if rights else (401, "unauthenticated")
            raise RefusalError(status, reason, needs(Right.INGEST))
        if self._calls > _MAX_CALLS:
            raise RefusalError(503, "busy", "too many calls at once")

    async def _body(self, messages: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(seconds := self._settings.slow_client_seconds):
                body = await anext(aiter(messages), b"")
        except TimeoutError:
            raise RefusalError(408, "slow client", f"the body did not arrive within {seconds:g} s") from None
        if len(body) > self._settings.max_body_bytes:
            raise too_large(self._settings.max_body_bytes)
        return body
