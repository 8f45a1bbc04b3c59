"""OTLP/protobuf to spans."""

import base64
from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from mast_monitor.inputs.otlp.batch import (
    MAX_NESTING,
    REMOTE_PARENT_FLAG,
    STATUS_ERROR,
    BadSpanError,
    Batch,
    Origin,
    UndecodableError,
    checked,
    log_span,
)
from mast_monitor.inputs.spans import Attributes, Event, Span


def _tolerant_schema() -> descriptor_pool.DescriptorPool:
    """OTLP's own schema, with strings and whole spans left as bytes.

    The strict one fails a whole request for half an emoji, or for one damaged span.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        schema = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        messages = [*schema.message_type, *(inner for outer in schema.message_type for inner in outer.nested_type)]
        for field in (field for message in messages for field in message.field):
            if field.type == field.TYPE_STRING or field.name in ("spans", "log_records"):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        pool.Add(schema)
    return pool


_SCHEMA = _tolerant_schema()
_TracesData, _Span, _LogsData, _LogRecord = (
    message_factory.GetMessageClass(_SCHEMA.FindMessageTypeByName(strict.DESCRIPTOR.full_name))
    for strict in (trace_pb2.TracesData, trace_pb2.Span, logs_pb2.LogsData, logs_pb2.LogRecord)
)


def traces(body: bytes, max_items: int | None = None) -> Batch:
    return _request(Batch(max_items=max_items), _TracesData, body, "resource_spans", "scope_spans", "spans", _span)


def logs(body: bytes, max_items: int | None = None) -> Batch:
    return _request(
        Batch(max_items=max_items), _LogsData, body, "resource_logs", "scope_logs", "log_records", _log_record
    )


def _request(
    batch: Batch,
    kind: Any,
    body: bytes,
    resources: str,
    scopes: str,
    items: str,
    convert: Callable[[bytes, Origin], Span | None],
) -> Batch:
    def listed(holder: Any, name: str) -> Any:
        batch.expect(len(found := getattr(holder, name)))
        return found

    try:
        for resource in listed(kind.FromString(body), resources):
            sender = Origin.of(_attributes(resource.resource.attributes), "")
            for scope in listed(resource, scopes):
                origin = sender.with_scope(_text(scope.scope.name))
                for item in listed(scope, items):
                    try:
                        if span := convert(item, origin):
                            batch.spans.append(span)
                    except BadSpanError as reason:
                        batch.refused[str(reason)] += 1
                    except DecodeError:
                        batch.refused["malformed"] += 1
    except (DecodeError, BadSpanError) as error:
        raise UndecodableError(f"not OTLP protobuf: {error}") from error
    return batch


def _span(data: bytes, origin: Origin) -> Span:
    raw: Any = _Span.FromString(data)
    events, links = raw.events, raw.links
    return checked(
        Span(
            raw.trace_id.hex(),
            raw.span_id.hex(),
            raw.parent_span_id.hex(),
            _text(raw.name),
            raw.start_time_unix_nano,
            raw.end_time_unix_nano,
            _attributes(raw.attributes),
            origin.service,
            origin.version,
            origin.scope,
            tuple(Event(_text(e.name), e.time_unix_nano, _attributes(e.attributes)) for e in events) if events else (),
            _text(raw.status.message) if raw.HasField("status") and raw.status.code == STATUS_ERROR else None,
            tuple((link.trace_id.hex(), link.span_id.hex()) for link in links) if links else (),
            bool(raw.flags & REMOTE_PARENT_FLAG),
        )
    )


def _log_record(data: bytes, origin: Origin) -> Span | None:
    raw: Any = _LogRecord.FromString(data)
    time_ns = raw.time_unix_nano or raw.observed_time_unix_nano
    record = Event(_text(raw.event_name), time_ns, _attributes(raw.attributes), _value(raw.body, 0))
    return log_span(raw.trace_id.hex(), raw.span_id.hex(), record, origin)


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    # Nearly every value is a string, and this loop is the decoder's hot spot.
    return {
        pair.key.decode(errors="replace"): (value := pair.value).string_value.decode(errors="replace")
        or _value(value, depth)
        for pair in pairs
    }


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise BadSpanError("nested too deeply")
    match kind := value.WhichOneof("value"):
        case "string_value":
            return _text(value.string_value)
        case "array_value":
            return [_value(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, depth + 1)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case _:
            return getattr(value, kind) if kind else None
