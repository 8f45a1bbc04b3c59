"""OTLP/JSON to spans. Protobuf's own JSON parser won't do: OTLP writes ids in hex, not base64."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import Any

from mast_monitor.common.times import MAX_TIME_NS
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

_WRONG_SHAPE = (AttributeError, KeyError, OverflowError, TypeError, ValueError)


def traces(request: object, max_items: int | None = None) -> Batch:
    return _request(Batch(max_items=max_items), request, "resourceSpans", "scopeSpans", "spans", _span)


def logs(request: object, max_items: int | None = None) -> Batch:
    return _request(Batch(max_items=max_items), request, "resourceLogs", "scopeLogs", "logRecords", _log_record)


def _request(
    batch: Batch,
    request: object,
    resources: str,
    scopes: str,
    items: str,
    convert: Callable[[Any, Origin], Span | None],
) -> Batch:
    for origin, scope in _scopes(batch, request, resources, scopes):
        for item in _list(batch, scope, items):
            try:
                if span := convert(item, origin):
                    batch.spans.append(span)
            except BadSpanError as reason:
                batch.refused[str(reason)] += 1
            except _WRONG_SHAPE:
                batch.refused["malformed"] += 1
    return batch


def _scopes(batch: Batch, request: object, resources: str, scopes: str) -> Iterator[tuple[Origin, Any]]:
    for resource in _list(batch, request, resources):
        listed = _list(batch, resource, scopes)
        try:
            sender = Origin.of(_attributes((resource.get("resource") or {}).get("attributes")), "")
            origins = [sender.with_scope(_text((scope.get("scope") or {}).get("name"))) for scope in listed]
        except _WRONG_SHAPE as error:
            raise UndecodableError(f"not OTLP JSON: a resource or scope in {resources} is malformed") from error
        yield from zip(origins, listed, strict=True)


def _list(batch: Batch, holder: object, key: str) -> list[Any]:
    if not isinstance(holder, dict):
        raise UndecodableError(f"not OTLP JSON: expected an object that holds {key}")
    items = holder.get(key)
    if not isinstance(items, list | None):
        raise UndecodableError(f"not OTLP JSON: {key} must be a list")
    batch.expect(len(items or ()))
    return items or []


def _span(raw: Any, origin: Origin) -> Span:
    status = raw.get("status") or {}
    return checked(
        Span(
            _id(raw.get("traceId")),
            _id(raw.get("spanId")),
            _id(raw.get("parentSpanId")),
            _text(raw.get("name")),
            _time(raw.get("startTimeUnixNano")),
            _time(raw.get("endTimeUnixNano")),
            _attributes(raw.get("attributes")),
            origin.service,
            origin.version,
            origin.scope,
            tuple(
                Event(_text(event.get("name")), _time(event.get("timeUnixNano")), _attributes(event.get("attributes")))
                for event in raw.get("events") or ()
            ),
            _text(status.get("message")) if status.get("code") in (STATUS_ERROR, "STATUS_CODE_ERROR") else None,
            tuple((_id(link.get("traceId")), _id(link.get("spanId"))) for link in raw.get("links") or ()),
            bool(int(raw.get("flags") or 0) & REMOTE_PARENT_FLAG),
        )
    )


def _log_record(raw: Any, origin: Origin) -> Span | None:
    time_ns = _time(raw.get("timeUnixNano")) or _time(raw.get("observedTimeUnixNano"))
    record = Event(_text(raw.get("eventName")), time_ns, _attributes(raw.get("attributes")), _value(raw.get("body"), 0))
    return log_span(_id(raw.get("traceId")), _id(raw.get("spanId")), record, origin)


def _id(value: Any) -> str:
    try:
        # Protobuf's own mapping writes base64, which is always padded at an id's lengths.
        is_base64 = isinstance(value, str) and value.endswith("=")
        return (b64decode(value, validate=True) if is_base64 else bytes.fromhex(value or "")).hex()
    except (TypeError, ValueError):
        raise BadSpanError("id is not hex") from None


def _time(value: Any) -> int:
    return max(0, min(int(value or 0), MAX_TIME_NS))


def _text(value: Any) -> str:
    """JSON can spell half an emoji, which UTF-8 can't."""
    text: str = "" if value is None else value
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    return {_text(pair.get("key")): _value(pair.get("value"), depth) for pair in pairs or ()}


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise BadSpanError("nested too deeply")
    for kind, content in (value or {}).items():
        match None if content is None else kind:
            case "stringValue" | "bytesValue":
                return _text(content)
            case "intValue":
                return number if -(2**63) <= (number := int(content)) < 2**63 else float(number)
            case "doubleValue":
                return float(content)
            case "boolValue":
                return content is True
            case "arrayValue":
                return [_value(item, depth + 1) for item in content.get("values") or ()]
            case "kvlistValue":
                return _attributes(content.get("values"), depth + 1)
    return None
