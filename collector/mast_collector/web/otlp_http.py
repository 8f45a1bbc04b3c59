"""OTLP/HTTP."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from fastapi import Request, Response
from google.protobuf.message import Message
from starlette.routing import Route

from mast_collector.ingest.receiver import SIGNALS, THREADS, OtlpSignal, Receiver
from mast_collector.ingest.refusals import RefusalError, too_large
from mast_collector.settings import CollectorSettings
from mast_collector.web.replies import ENCODINGS, encoding_of, otlp_reply
from mast_monitor.inputs.otlp.decode import Encoding

ANY_RATIO_BYTES = 8 * 2**20  # a looping run zips very well, so up to this size the ratio is not held against it


def otlp_routes(receiver: Receiver, settings: CollectorSettings) -> list[Route]:
    threads = ThreadPoolExecutor(THREADS, "ingest")  # not the API's, which must answer while senders queue
    return [Route(one.path, _endpoint(receiver, one, settings, threads), methods=["POST"]) for one in SIGNALS]


def _endpoint(
    receiver: Receiver, signal: OtlpSignal, settings: CollectorSettings, threads: Executor
) -> Callable[[Request], Awaitable[Response]]:
    def receive(request: Request, body: bytes, encoding: Encoding) -> Message:
        unzip = partial(_unzipped, body, request.headers.get("content-encoding", "").strip().lower(), settings)
        return receiver.receive(signal, unzip, encoding, request.headers.get("x-mast-dropped", ""))

    async def export(request: Request) -> Response:
        if not (encoding := encoding_of(request)):
            raise RefusalError(415, "unsupported", f"Content-Type must be {' or '.join(ENCODINGS)}")
        reply = await asyncio.wrap_future(threads.submit(receive, request, await request.body(), encoding))
        return otlp_reply(reply, encoding)

    return export


def _unzipped(body: bytes, compression: str, settings: CollectorSettings) -> bytes:
    limit = min(settings.max_body_bytes, max(ANY_RATIO_BYTES, settings.max_zip_ratio * len(body)))
    try:
        match compression:
            case "gzip":
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
            case "deflate":
                body = zlib.decompressobj().decompress(body, limit + 1)
            case other if other not in ("", "identity"):
                raise RefusalError(415, "unsupported", "Content-Encoding must be gzip or deflate")
    except (OSError, EOFError, zlib.error) as error:
        raise RefusalError(400, "undecodable", f"not {compression}: {error}") from error
    if len(body) <= limit:
        return body
    if limit == settings.max_body_bytes:
        raise too_large(limit)
    raise RefusalError(413, "zip ratio", f"the body unzips to more than {settings.max_zip_ratio} times its size")
