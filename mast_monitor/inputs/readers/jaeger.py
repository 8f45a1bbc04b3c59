"""Jaeger's JSON, as its page downloads it and its query API serves it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from mast_monitor.common.times import MAX_TIME_NS
from mast_monitor.inputs.otlp.batch import Origin, checked
from mast_monitor.inputs.readers.source import Recording, Source
from mast_monitor.inputs.spans import Attributes, Event, Span

SIGNATURE = re.compile(r'"traceID"\s*:')

_Scalar = str | bool | float | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Tag(msgspec.Struct):
    key: str
    value: _Scalar | list[_Scalar] | None = None


class _Log(msgspec.Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Reference(msgspec.Struct):
    refType: str
    traceID: str
    spanID: str


class _Process(msgspec.Struct):
    serviceName: str = ""
    tags: list[_Tag] | None = None


class _Span(msgspec.Struct):
    traceID: str
    spanID: str
    startTime: int
    duration: int = 0
    operationName: str = ""
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    processID: str = ""
    process: _Process | None = None


class _Trace(msgspec.Struct):
    spans: list[Any]
    processes: dict[str, _Process] | None = None


def recognises(document: Any) -> bool:
    first = next(iter(_traces(document)), None)
    return isinstance(first, dict) and "traceID" in first and "spans" in first and "messages" not in first


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    for trace in msgspec.convert(_traces(document), list[_Trace]):
        spans = []
        for index, raw in enumerate(trace.spans):
            try:
                spans.append(_span(msgspec.convert(raw, _Span, strict=False), trace.processes or {}))
            except ValueError as error:
                source.problem(line, f"span {index} of a trace is left out: {error}")
        yield spans


def _traces(document: Any) -> list[Any]:
    traces = document.get("data", [document]) if isinstance(document, dict) else document
    return traces if isinstance(traces, list) else [traces]


def _span(raw: _Span, processes: dict[str, _Process]) -> Span:
    attributes = _attributes(raw.tags)
    process = raw.process or processes.get(raw.processID) or _Process()
    scope = str(attributes.get("otel.scope.name") or attributes.get("otel.library.name") or "")
    origin = Origin.of(_attributes(process.tags) | {"service.name": process.serviceName}, scope)
    references = raw.references or []
    parent = next((r for r in references if r.refType == "CHILD_OF" and r.traceID == raw.traceID), None)
    failed = attributes.get("otel.status_code") == "ERROR" or attributes.get("error") in (True, "true")
    return checked(
        Span(
            _id(raw.traceID, 32),
            _id(raw.spanID, 16),
            _id(parent.spanID, 16) if parent else None,
            raw.operationName,
            _nanoseconds(raw.startTime),
            _nanoseconds(raw.startTime + raw.duration),
            attributes,
            origin.service,
            origin.version,
            origin.scope,
            tuple(_event(log) for log in raw.logs or ()),
            str(attributes.get("otel.status_description") or "") if failed else None,
            tuple((_id(r.traceID, 32), _id(r.spanID, 16)) for r in references if r is not parent),
        )
    )


def _event(log: _Log) -> Event:
    fields = _attributes(log.fields)
    return Event(str(fields.pop("event", "")), _nanoseconds(log.timestamp), fields)


def _attributes(tags: list[_Tag] | None) -> Attributes:
    return {tag.key: tag.value for tag in tags or ()}


def _id(text: str, digits: int) -> str:
    """Jaeger may leave out an id's leading zeros."""
    return bytes.fromhex(text.zfill(digits)).hex()


def _nanoseconds(microseconds: int) -> int:
    return max(0, min(microseconds * 1000, MAX_TIME_NS))
