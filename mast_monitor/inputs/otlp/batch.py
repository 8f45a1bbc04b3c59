"""What both OTLP encodings decode to, and the rules that they share."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from mast_monitor.common.errors import UserError
from mast_monitor.common.times import MAX_TIME_NS
from mast_monitor.inputs.spans import NO_SPAN, RUN_ID, UNKNOWN_SERVICE, Attributes, Event, Span

MAX_NESTING = 64
MAX_NAME_LENGTH = 256
EVALUATION_SCOPE = "mast_monitor.evaluations"
STATUS_ERROR = 2
REMOTE_PARENT_FLAG = 0x200
# Coding agents are often set to send log records and no spans. By scope, the attribute that ties those of one task.
_TASK_KEYS = {"com.anthropic.claude_code": "prompt.id", "codex": "conversation.id"}
_STEP_EVENTS = ("user_prompt", "tool_result", "assistant_response")


class UndecodableError(UserError):
    """The body as a whole is not OTLP."""


class TooManyItemsError(UndecodableError):
    """A body of a fair size can still hold millions of empty spans."""


class BadSpanError(ValueError):
    """One span or log record is unusable. The message is one of a few fixed reasons, fit for a metric label."""


@dataclass(slots=True)
class Batch:
    spans: list[Span] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)  # by reason
    max_items: int | None = None
    items: int = 0

    def expect(self, count: int) -> None:
        """Called before each list of resources, scopes, spans or log records is read."""
        self.items += count
        if self.max_items and self.items > self.max_items:
            raise TooManyItemsError(f"the request holds over {self.max_items:,} items; send smaller batches")


@dataclass(frozen=True, slots=True)
class Origin:
    """The resource and the scope that a span came with."""

    service: str
    version: str | None
    scope: str

    @classmethod
    def of(cls, resource: Attributes, scope: str) -> "Origin":
        return cls(
            _name(resource.get("service.name")) or UNKNOWN_SERVICE, _name(resource.get("service.version")), scope
        )

    def with_scope(self, scope: str) -> "Origin":
        return Origin(
            self.service, self.version, _name(scope) or ""
        )  # it is copied into each span, so it is kept short


def _name(value: object) -> str | None:
    """A string that a database can hold and index. Long names that differ stay different."""
    if value is None or value == "":
        return None
    name = str(value).replace("\0", "\ufffd")
    if len(name) > MAX_NAME_LENGTH:
        return name[: MAX_NAME_LENGTH - 16] + hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
    return name


def checked(span: Span) -> Span:
    if len(span.trace_id) != 32 or not span.trace_id.strip("0"):
        raise BadSpanError("invalid trace id")
    if len(span.span_id) != 16 or not span.span_id.strip("0"):
        raise BadSpanError("invalid span id")
    if not (span.parent_id or "").strip("0"):
        span.parent_id = None
    elif len(span.parent_id or "") != 16:
        raise BadSpanError("invalid parent span id")
    if RUN_ID in span.attributes:
        span.attributes[RUN_ID] = _name(span.attributes[RUN_ID])
    elif span.run_id != span.trace_id:
        span.attributes[RUN_ID] = _name(span.run_id)
    span.start_ns, span.end_ns = min(span.start_ns, MAX_TIME_NS), min(span.end_ns, MAX_TIME_NS)
    return span


def log_span(trace_id: str, span_id: str, record: Event, origin: Origin) -> Span | None:
    """A log record in the shape of a span, or None for one that was written outside any span."""
    if not trace_id.strip("0") and (task := _task_of(record, origin)):
        trace_id, span_id = hashlib.blake2b(task.encode(), digest_size=16).hexdigest(), NO_SPAN
    # Our own evaluation events, copied back to us, must not reopen their run.
    if not trace_id.strip("0") or not span_id.strip("0") or origin.scope == EVALUATION_SCOPE:
        return None
    record.name = record.name or str(record.attributes.get("event.name") or "")
    digest = hashlib.blake2b(msgspec.msgpack.encode((span_id, record), order="sorted"), digest_size=8).hexdigest()
    attributes = {RUN_ID: record.attributes[RUN_ID]} if RUN_ID in record.attributes else {}
    return checked(
        Span(
            trace_id,
            digest,
            span_id,
            record.name,
            record.time_ns,
            record.time_ns,
            attributes,
            origin.service,
            origin.version,
            origin.scope,
            (record,),
            about=span_id,
        )
    )


def _task_of(record: Event, origin: Origin) -> str | None:
    key = next((key for scope, key in _TASK_KEYS.items() if origin.scope.startswith(scope)), None)
    is_step = key is not None and str(record.attributes.get("event.name")).endswith(_STEP_EVENTS)
    return _name(record.attributes.get(key or "")) if is_step else None
