"""A span as it is stored and analysed, free of OTLP's nesting and of its two encodings."""

from typing import Any

from msgspec import Struct

NO_SPAN = "f" * 16  # the parent of a log record that was written with tracing off
RUN_ID = "mast.run.id"
GEMINI_CLI = "gemini-cli"
UNKNOWN_SERVICE = "unknown_service"

Attributes = dict[str, Any]  # values are str, bool, int, float, None, and lists and dicts of these


class Event(Struct, array_like=True, gc=False):
    name: str
    time_ns: int
    attributes: Attributes
    body: Any = None  # log records only


class Span(Struct, array_like=True, gc=False):
    """Stored by position, so a new field goes last and has a default.

    A log record is a `Span` too: `about` names the span that it belongs to, `events` holds the record, and
    `span_id` is a hash of its content, so that a record sent twice is stored once.
    """

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    service: str = UNKNOWN_SERVICE
    version: str | None = None
    scope: str = ""  # the instrumentation's name
    events: tuple[Event, ...] = ()
    error: str | None = None  # the status message, if the status is ERROR
    links: tuple[tuple[str, str], ...] = ()  # trace id and span id
    parent_is_remote: bool = False
    about: str | None = None
    joins: str | None = None  # the run of several traces that it is part of

    @property
    def run_id(self) -> str:
        given = self.attributes.get(RUN_ID) or (self.scope == GEMINI_CLI and self.attributes.get("gen_ai.prompt.name"))
        return given if given and isinstance(given, str) else self.joins or self.trace_id
