"""A finished span, and its encodings.

Spans are plain records, not the SDK's: the program's sampler, attribute limits and provider must not apply to them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

SCOPE = "mast_tracer"
ResourceAttributes = tuple[tuple[str, str], ...]


@dataclass(slots=True)
class Span:
    resource: ResourceAttributes
    trace_id: int
    span_id: int
    parent_id: int | None
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    error: str | None = None

    def size(self) -> int:
        """About the bytes that the span holds in memory."""
        return 600 + len(self.error or "") + sum(value.__sizeof__() for value in self.attributes.values())


def _valid(text: str) -> str:
    """Protobuf refuses half an emoji, and with it the whole batch."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _add_attributes(target: Any, attributes: Iterable[tuple[str, Any]]) -> None:
    for key, value in attributes:
        slot = target.add(key=_valid(key)).value
        if isinstance(value, bool):
            slot.bool_value = value
        elif isinstance(value, int) and abs(value) < 2**63:
            slot.int_value = value
        else:
            slot.string_value = _valid(str(value))


def encode(spans: Iterable[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    scopes: dict[ResourceAttributes, trace_pb2.ScopeSpans] = {}
    for span in spans:
        if span.resource not in scopes:
            group = request.resource_spans.add()
            _add_attributes(group.resource.attributes, span.resource)
            scopes[span.resource] = group.scope_spans.add()
            scopes[span.resource].scope.name = SCOPE
        encoded = scopes[span.resource].spans.add(
            trace_id=span.trace_id.to_bytes(16, "big"),
            span_id=span.span_id.to_bytes(8, "big"),
            parent_span_id=span.parent_id.to_bytes(8, "big") if span.parent_id else b"",
            name=_valid(span.name),
            kind=trace_pb2.Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
        )
        _add_attributes(encoded.attributes, span.attributes.items())
        if span.error is not None:
            encoded.status.code = trace_pb2.Status.STATUS_CODE_ERROR
            encoded.status.message = _valid(span.error)
    return request.SerializeToString()


def rejected_in(answer: bytes) -> tuple[int, str]:
    """How many spans a server refused although it answered 200, and why."""
    try:
        partial = ExportTraceServiceResponse.FromString(answer).partial_success
    except DecodeError:  # a proxy's own page
        return 0, ""
    return partial.rejected_spans, partial.error_message


def span_context(trace_id: int, span_id: int) -> SpanContext:
    return SpanContext(trace_id, span_id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


def to_sdk(span: Span) -> ReadableSpan:
    """The span as a `SpanProcessor` of the program takes it."""
    return ReadableSpan(
        name=_valid(span.name),
        context=span_context(span.trace_id, span.span_id),
        parent=span_context(span.trace_id, span.parent_id) if span.parent_id else None,
        resource=Resource(dict(span.resource)),
        attributes={key: _valid(value) if isinstance(value, str) else value for key, value in span.attributes.items()},
        status=Status() if span.error is None else Status(StatusCode.ERROR, _valid(span.error)),
        start_time=span.start_ns,
        end_time=span.end_ns,
        instrumentation_scope=InstrumentationScope(SCOPE),
    )
