"""Spans as plain JSON objects, listed or nested, as Google ADK's web server and its page give them."""

import hashlib
import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from mast_monitor.common.times import MAX_TIME_NS
from mast_monitor.inputs.dialects import adk
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.readers.records import logged_time
from mast_monitor.inputs.readers.source import Recording, Source
from mast_monitor.inputs.spans import Span

SIGNATURE = re.compile(r'"parent_span_id"\s*:|"gcp\.vertex\.agent\.\w+"\s*:')

_Time = str | Annotated[float, msgspec.Meta(ge=0)] | Annotated[int, msgspec.Meta(ge=0)]


class _Span(msgspec.Struct):
    span_id: int | str
    start_time: _Time
    end_time: _Time | None = None
    trace_id: int | str | None = None
    parent_span_id: int | str | None = None
    name: str = ""
    attributes: dict[str, Any] | None = None
    children: list["_Span"] | None = None
    child_spans: list["_Span"] | None = None


def recognises(document: Any) -> bool:
    first = next(iter(_listed(document)), None)
    return isinstance(first, dict) and "span_id" in first and "start_time" in first


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    trace_id = isinstance(document, dict) and document.get("trace_id")
    waiting = [(raw, str(trace_id or source.label), "") for raw in msgspec.convert(_listed(document), list[_Span])]
    spans = []
    while waiting:
        raw, outer_trace, holder = waiting.pop()
        trace, parent = str(raw.trace_id or outer_trace), raw.parent_span_id or holder
        attributes = {
            key: value if isinstance(value, str) else as_text(value) for key, value in (raw.attributes or {}).items()
        }
        is_adk = raw.name.startswith("agent_run [") or any(key.startswith(adk.SCOPE) for key in attributes)
        ids = hex_id(trace, 32), hex_id(raw.span_id, 16), hex_id(parent, 16) if parent else None
        times = _nanoseconds(raw.start_time), _nanoseconds(raw.end_time or raw.start_time)
        spans.append(Span(*ids, raw.name, *times, attributes, scope=adk.SCOPE if is_adk else ""))
        waiting += ((child, trace, str(raw.span_id)) for child in raw.children or raw.child_spans or ())
    yield spans


def hex_id(given: int | str, digits: int) -> str:
    """An id of any form as one of OTLP's."""
    text = str(given).lower().removeprefix("0x")
    if re.fullmatch(f"[0-9a-f]{{{digits}}}", text):
        return text
    if text.isascii() and text.isdecimal() and len(text) < 40 and 0 < int(text) < 16**digits:
        return f"{int(text):0{digits}x}"
    return hashlib.blake2b(text.encode(), digest_size=digits // 2).hexdigest()


def _listed(document: Any) -> list[Any]:
    spans = document.get("spans", [document]) if isinstance(document, dict) else document
    return spans if isinstance(spans, list) else []


def _nanoseconds(time: float | str) -> int:
    if isinstance(time, str):
        return logged_time(time) or 0
    return int(min(time, MAX_TIME_NS))
