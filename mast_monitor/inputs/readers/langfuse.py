"""Langfuse's trace download, its exports of observations, and the answers of its API, as its SDK's spans."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mast_monitor.inputs.dialects import langfuse
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.readers.records import logged_time
from mast_monitor.inputs.readers.source import Recording, ShapeError, Source
from mast_monitor.inputs.readers.span_dump import hex_id
from mast_monitor.inputs.spans import Span

SIGNATURE = re.compile(r'"(?:parentObservationId|observations)"\s*:')


class _Observation(msgspec.Struct, rename="camel"):
    id: str
    trace_id: str
    type: str
    start_time: str
    end_time: str | None = None
    parent_observation_id: str | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    level: str | None = None
    status_message: str | None = None
    usage_details: Any = None
    usage: Any = None
    session_id: str | None = None


def recognises(document: Any) -> bool:
    first = next(iter(_observations(document)), None)
    return isinstance(first, dict) and "startTime" in first and "type" in first and "id" in first


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    if not recognises(document):
        raise ShapeError("not a Langfuse trace: expected observations")
    trace = _trace(document)
    listed = [
        {"traceId": trace.get("id")} | item if isinstance(item, dict) else item for item in _observations(document)
    ]
    spans = [_span(observation) for observation in msgspec.convert(listed, list[_Observation])]
    if sum(span.parent_id is None for span in spans) > 1 and len({span.trace_id for span in spans}) == 1:
        # In older traces the observations hang on the trace itself.
        root_id = hex_id(f"{spans[0].trace_id}/root", 16)
        for span in spans:
            span.parent_id = span.parent_id or root_id
        start, end = min(span.start_ns for span in spans), max(span.end_ns for span in spans)
        spans.append(Span(spans[0].trace_id, root_id, None, "trace", start, end, {}))
    yield spans


def _trace(document: Any) -> dict[str, Any]:
    trace = document.get("trace", document) if isinstance(document, dict) else None
    return trace if isinstance(trace, dict) else {}


def _observations(document: Any) -> list[Any]:
    if isinstance(document, dict):
        document = (
            document.get("observations") or _trace(document).get("observations") or document.get("data", [document])
        )
    return document if isinstance(document, list) else []


def _span(raw: _Observation) -> Span:
    attributes = {
        langfuse.TYPE: raw.type,
        langfuse.INPUT: as_text(raw.input),
        langfuse.OUTPUT: as_text(raw.output),
        langfuse.USAGE: as_text(raw.usage_details or raw.usage),
        "session.id": raw.session_id,
    }
    start_ns = logged_time(raw.start_time) or 0
    return Span(
        hex_id(raw.trace_id, 32),
        hex_id(raw.id, 16),
        hex_id(raw.parent_observation_id, 16) if raw.parent_observation_id else None,
        raw.name or "",
        start_ns,
        logged_time(raw.end_time) or start_ns,
        {key: value for key, value in attributes.items() if value is not None},
        error=raw.status_message or "" if raw.level == "ERROR" else None,
    )
