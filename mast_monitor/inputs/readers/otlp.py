"""OTLP in files: saved requests, and the output of the OpenTelemetry Collector's file exporter."""

import io
import re
from collections.abc import Iterator
from typing import Any

import zstandard

from mast_monitor.inputs.otlp import from_json
from mast_monitor.inputs.otlp.batch import Batch, UndecodableError
from mast_monitor.inputs.otlp.decode import decode_logs, decode_traces
from mast_monitor.inputs.readers.json_documents import parse
from mast_monitor.inputs.readers.source import (
    MAX_RECORD_BYTES,
    TOO_LARGE,
    ZSTD_MAGIC,
    Found,
    Recording,
    ShapeError,
    Source,
)
from mast_monitor.inputs.spans import Span

SIGNATURE = re.compile(r'"(?:resource(?:Spans|Logs)|scopeSpans|instrumentationLibrarySpans)"\s*:')
_KEYS = {"resourceSpans", "resourceLogs", "resourceMetrics"}

# Protobuf names no types. A span's ids are its fields 1 and 2, a log record's are 9 and 10.
_SPAN_IDS = re.compile(rb"\n\x10.{16}\x12\x08", re.DOTALL)
_LOG_IDS = re.compile(rb"J\x10.{16}R\x08", re.DOTALL)
_LENGTH_FIRST = re.compile(rb"[\0-\x08]...(?:\n|%b)" % re.escape(ZSTD_MAGIC), re.DOTALL)


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and not _KEYS.isdisjoint(_as_request(document))


def _as_request(document: dict[str, Any]) -> dict[str, Any]:
    """Grafana Tempo wraps the request, or writes it with OTLP's first names."""
    if isinstance(wrapped := document.get("trace"), dict):
        document = wrapped
    if not isinstance(batches := document.get("batches"), list) or "messages" in document:
        return document
    return {"resourceSpans": [_renamed(batch) for batch in batches]}


def _renamed(batch: Any) -> Any:
    scopes = batch.get("instrumentationLibrarySpans") if isinstance(batch, dict) else None
    if not isinstance(scopes, list) or not all(isinstance(scope, dict) for scope in scopes):
        return batch
    return batch | {"scopeSpans": [{"scope": scope.get("instrumentationLibrary")} | scope for scope in scopes]}


def convert(document: Any, source: Source, line: int | None) -> Iterator[Recording]:
    if not recognises(document):
        raise ShapeError("not OTLP: expected an object that holds resourceSpans")
    document = _as_request(document)
    yield _accepted(from_json.traces(document), source, line) + _accepted(from_json.logs(document), source, line)


def is_binary(head: bytes) -> bool:
    if head.startswith(b"\n"):
        return bool(_SPAN_IDS.search(head) or _LOG_IDS.search(head))
    return bool(_LENGTH_FIRST.match(head))


def read_binary(source: Source) -> Iterator[Found]:
    count = 0
    while source.bytes.peek(1):
        count += 1
        try:
            record = _next_record(source.bytes)
        except ShapeError as error:
            source.problem(None, f"record {count} is {error}")
            return
        try:
            yield from ((None, spans) for spans in _decoded(record, source))
        except (ShapeError, UndecodableError, zstandard.ZstdError) as error:
            source.problem(None, f"record {count}: {error}")


def _next_record(stream: "io.BufferedReader[Any]") -> bytes:
    """The file exporter puts four bytes of length before each request. A bare request is read resource by resource."""
    if stream.peek(1).startswith(b"\n"):
        prefix = stream.read(2)
        while prefix[-1] & 0x80 and len(prefix) < 6 and (more := stream.read(1)):
            prefix += more
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(prefix[1:]))
    else:
        prefix, size = b"", int.from_bytes(stream.read(4).ljust(4, b"\1"))
    if size > MAX_RECORD_BYTES:
        raise ShapeError(f"damaged, or {TOO_LARGE}")
    if len(body := stream.read(size)) < size:
        raise ShapeError("cut off")
    return prefix + body


def _decoded(record: bytes, source: Source) -> Iterator[Recording]:
    if record.startswith(ZSTD_MAGIC):
        record = zstandard.ZstdDecompressor().stream_reader(record).read(MAX_RECORD_BYTES)
    if record.startswith(b"{"):
        yield from convert(parse(record.decode(errors="replace")), source, None)
    elif _SPAN_IDS.search(record):
        yield _accepted(decode_traces(record, "protobuf"), source, None)
    elif _LOG_IDS.search(record):
        yield _accepted(decode_logs(record, "protobuf"), source, None)


def _accepted(batch: Batch, source: Source, line: int | None) -> list[Span]:
    for reason, count in batch.refused.items():
        source.problem(line, f"{count} of its spans left out: {reason}")
    return batch.spans
