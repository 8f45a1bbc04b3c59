"""The GenAI conventions' older way to carry content: an event for each message, on the span or as a log record."""

from typing import Any

from mast_monitor.inputs.chat_formats import parse_message, result_text, with_finish_reason
from mast_monitor.inputs.dialects.attributes import HIDDEN, fields, first, string
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Attributes, Event, Span
from mast_monitor.steps import Role

_CHOICE = "gen_ai.choice"
_ROLES: dict[str, Role] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
    _CHOICE: "assistant",
}


def events_of(span: Span) -> tuple[Event, ...]:
    """Pydantic AI before 1.0 lists the events in an attribute."""
    listed = loads(span.attributes.get("events"))
    if not isinstance(listed, list):
        return span.events
    return tuple(Event("", 0, item) for item in listed if isinstance(item, dict))


def read(observation: Observation, event: Event) -> None:
    name = _name(event)
    if (role := _ROLES.get(name)) is None:
        return
    payload = _payload(event)
    finish_reason = payload.get("finish_reason")
    if name == _CHOICE:
        inner = loads(payload.get("message"))
        payload = inner if isinstance(inner, dict) else payload | {"content": inner}
    content = _content(payload.get("content"))
    payload = content if isinstance(content, dict) and "parts" in content else payload | {"content": content}
    messages = with_finish_reason(parse_message(payload | {"role": role}), finish_reason)
    for message in messages:
        # With content switched off the events still come, holding roles, ids and tool names alone.
        if content is None and not any(call.arguments for call in message.calls):
            message.text = None
    if name == _CHOICE:
        observation.outputs += tuple(messages)
    else:
        observation.inputs += tuple(messages)


def tool_content(span: Span, arguments: Any) -> tuple[Any, Any]:
    """A tool's arguments and result, where it reports them as if it were a model: a message in, a choice out."""
    result = None
    for event in span.events:
        payload = _payload(event)
        if _name(event) == "gen_ai.tool.message":
            arguments = arguments or first(payload, "content")
        elif _name(event) == _CHOICE:
            result = result_text(loads(first(payload, "message")))
    return arguments, result


def _name(event: Event) -> str:
    return string(event.attributes, "event.name") or event.name


def _payload(event: Event) -> Attributes:
    body = first(event.attributes, "gen_ai.event.content") or event.body
    return fields(body) or event.attributes


def _content(value: Any) -> Any:
    """Span events can't hold structure, so a list of parts comes as JSON."""
    if value in HIDDEN:
        return None
    parsed = loads(value)
    is_parts = isinstance(parsed, list) and parsed and all(isinstance(part, dict) for part in parsed)
    return parsed if is_parts else value
