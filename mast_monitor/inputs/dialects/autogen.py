"""Microsoft AutoGen's runtime, which records each message that it delivers, once for every recipient."""

from collections.abc import Iterator
from typing import Any

from mast_monitor.inputs.chat_formats import parse_message, text_of
from mast_monitor.inputs.dialects.attributes import count, fields, string
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.spans import Attributes, Span
from mast_monitor.steps import Message

NAME = "autogen"
CHUNK = "ModelClientStreamingChunkEvent"
# These never reach another agent.
UNSPOKEN = {"SelectSpeakerEvent", "SelectorEvent", "MemoryQueryEvent", "UserInputRequestedEvent", "ThoughtEvent"}

_TEAM_CLASSES = ("ChatAgentContainer", "GroupChatManager", "MagenticOneOrchestrator", "GraphFlowManager")
_NO_STEPS = UNSPOKEN | {CHUNK, "ToolCallSummaryMessage"}  # these two only restate other messages


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    if not span.name.startswith("autogen ") or "messaging.operation" not in attributes:
        return None
    observation = observation_of(span, Kind.OTHER, NAME)
    payload = fields(attributes.get("message"))
    recipient_class = string(attributes, "recipient_agent_class") or ""
    if not payload or not span.name.startswith("autogen process"):
        return observation
    if recipient_class.endswith(_TEAM_CLASSES):
        observation.framework = "magentic-one" if recipient_class == "MagenticOneOrchestrator" else NAME
        stated = list(_team_messages(payload))
    else:
        stated = [_core_message(span, payload)]
    if stated:
        observation.kind = Kind.MESSAGES
        observation.event_ids, observation.outputs = zip(*stated, strict=True)
        # A handler may run for long; the message was there when it began.
        observation.end_ns = observation.start_ns
    return observation


def _team_messages(payload: Attributes) -> Iterator[tuple[str, Message]]:
    response = fields(payload.get("response") or payload.get("agent_response"))
    items = [*_list(payload.get("messages")), payload.get("message"), *_list(response.get("inner_messages"))]
    for item in (*items, response.get("chat_message")):
        if isinstance(item, dict) and "content" in item and string(item, "type") not in _NO_STEPS:
            identity = string(item, "id", "created_at") or as_text(item)
            for position, message in enumerate(_chat_messages(item)):
                yield f"{identity}/{position}", message


def _chat_messages(item: Attributes) -> list[Message]:
    source, content = string(item, "source"), item["content"]
    if item.get("type") == "ToolCallExecutionEvent":
        return parse_message({"role": "tool", "tool_responses": content})
    if item.get("type") == "ToolCallRequestEvent":
        [message] = parse_message({"role": "assistant", "name": source, "tool_calls": content})
    else:
        message = Message("user" if source == "user" else "assistant", text_of(content), source, string(item, "target"))
    usage = fields(item.get("models_usage"))
    message.tokens = count(usage, "prompt_tokens") + count(usage, "completion_tokens")
    return [message]


def _core_message(span: Span, payload: Attributes) -> tuple[str, Message]:
    """A message of the team's own type. Its deliveries share their parent, the span that published it."""
    sender = string(span.attributes, "sender_agent_type")
    text = string(payload, "content") or string(fields(payload.get("body")), "content") or as_text(payload)
    return span.parent_id or span.span_id, Message("assistant" if sender else "user", text, sender)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
