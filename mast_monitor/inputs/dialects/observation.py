"""What a span says, in words that no longer depend on its dialect."""

from enum import IntEnum

from msgspec import Struct

from mast_monitor.inputs.spans import Span
from mast_monitor.steps import EndReason, Message, Past, ToolCall, Usage


class Kind(IntEnum):
    MODEL = 0  # a model call: a history in, one reply out
    MESSAGES = 1  # messages that a tracer or a runtime states outright
    TOOL = 2
    AGENT = 3
    WORKFLOW = 4  # holds agents; its own content only repeats theirs
    START = 5  # our tracer's marks
    END = 6
    RECORD = 7  # a log record with content for the span `parent_id`
    OTHER = 8


class Observation(Struct, gc=False):
    kind: Kind
    dialect: str
    span_id: str
    parent_id: str | None  # None for the span that ends a run, and "" for another without a parent
    start_ns: int
    end_ns: int
    service: str
    scope: str
    error: str | None = None
    agent: str | None = None
    inputs: tuple[Message, ...] = ()
    unparsed_history: str | None = None  # JSON with the rest of `inputs`, most of which earlier calls have sent too
    outputs: tuple[Message, ...] = ()  # a tool's result is its one output
    call: ToolCall | None = None
    event_ids: tuple[str, ...] = ()  # of each of `outputs`, where several spans state the same messages
    tokens: int = 0
    usage: Usage | None = None
    is_aside: bool = False  # it and all below it serve the conversation without being part of it, as a guardrail does
    history_is_cut: bool = False
    finish_reason: str | None = None  # of the reply, which may come in a log record
    tool_descriptions: dict[str, str] | None = None
    is_resumed: bool = False
    past: Past | None = None
    branch: int = 0
    task: str | None = None
    session: str | None = None
    user_id: str | None = None
    tags: tuple[str, ...] = ()
    framework: str | None = None
    end_reason: EndReason | None = None


def observation_of(span: Span, kind: Kind, dialect: str) -> Observation:
    """What every dialect reads alike. A missing time is replaced by the span's other one."""
    end_ns = max(span.start_ns, span.end_ns)
    start_ns = span.start_ns or end_ns
    return Observation(
        kind, dialect, span.span_id, span.parent_id, start_ns, end_ns, span.service, span.scope, span.error
    )
