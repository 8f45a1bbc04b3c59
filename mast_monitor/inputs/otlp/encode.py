"""Spans to OTLP/JSON requests, which decode to the same spans."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from mast_monitor.inputs.otlp.batch import REMOTE_PARENT_FLAG, STATUS_ERROR
from mast_monitor.inputs.spans import Attributes, Span

Json = dict[str, Any]


def traces_request(spans: Iterable[Span]) -> Json:
    """The body for `/v1/traces`. Log records among `spans` are left to `logs_request`."""
    return {"resourceSpans": _resources((s for s in spans if not s.about), "scopeSpans", "spans", _span)}


def logs_request(spans: Iterable[Span]) -> Json:
    """The body for `/v1/logs`, from the log records among `spans`."""
    return {"resourceLogs": _resources((s for s in spans if s.about), "scopeLogs", "logRecords", _log_record)}


def _resources(spans: Iterable[Span], scopes: str, items: str, convert: Callable[[Span], Json]) -> list[Json]:
    return [
        {
            "resource": {
                "attributes": _attributes({"service.name": service} | ({"service.version": version} if version else {}))
            },
            scopes: [{"scope": {"name": scope}, items: [convert(span) for span in group]}],
        }
        for (service, version, scope), group in groupby(spans, lambda span: (span.service, span.version, span.scope))
    ]


def _span(span: Span) -> Json:
    optional = {
        "parentSpanId": span.parent_id,
        "flags": span.parent_is_remote and REMOTE_PARENT_FLAG | REMOTE_PARENT_FLAG >> 1,  # "remote" and "known"
        "status": span.error is not None and {"code": STATUS_ERROR, "message": span.error},
        "links": [{"traceId": trace_id, "spanId": span_id} for trace_id, span_id in span.links],
        "events": [
            {"name": event.name, "timeUnixNano": str(event.time_ns), "attributes": _attributes(event.attributes)}
            for event in span.events
        ],
    }
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "name": span.name,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "attributes": _attributes(span.attributes),
    } | {key: value for key, value in optional.items() if value}


def _log_record(span: Span) -> Json:
    record = span.events[0]
    return {
        "traceId": span.trace_id,
        "spanId": span.about,
        "eventName": record.name,
        "timeUnixNano": str(record.time_ns),
        "attributes": _attributes(record.attributes),
        "body": _value(record.body),
    }


def _attributes(attributes: Attributes) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: object) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            spelled = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
            return {"doubleValue": value if math.isfinite(value) else spelled}
        case list() | tuple():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": _attributes(value)}}
    return {}
