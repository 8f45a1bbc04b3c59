"""Reads OpenAI's message formats, which most frameworks borrow."""

from collections.abc import Iterable
from typing import Any

from mast_tracer.content import field_of, message_text
from mast_tracer.history import ChatMessage
from mast_tracer.recorder import ToolRequest

_CACHED_TOKENS = (
    ("prompt_tokens_details", "cached_tokens"),
    ("input_tokens_details", "cached_tokens"),
    ("input_token_details", "cache_read"),
)


def tool_requests(message: object) -> tuple[ToolRequest, ...]:
    if legacy := field_of(message, "function_call"):
        return (ToolRequest(None, field_of(legacy, "name"), field_of(legacy, "arguments")),)
    return tuple(_tool_request(call) for call in field_of(message, "tool_calls") or ())


def _tool_request(call: object) -> ToolRequest:
    function = field_of(call, "function") or field_of(call, "custom")
    arguments = field_of(function, "arguments") or field_of(function, "input")
    return ToolRequest(field_of(call, "id"), field_of(function, "name"), arguments)


def tokens(usage: object) -> tuple[Any, Any, Any]:
    """Input, output and cached input tokens, under the names of either API or of LangChain."""
    details = (field_of(field_of(usage, group), name) for group, name in _CACHED_TOKENS)
    cached = next(filter(None, details), None)
    if field_of(usage, "prompt_tokens") is not None:
        return field_of(usage, "prompt_tokens"), field_of(usage, "completion_tokens"), cached
    sent = field_of(usage, "input_tokens")
    if not cached and isinstance(sent, int):  # Anthropic counts the cache apart
        cached = field_of(usage, "cache_read_input_tokens")
        sent += (cached or 0) + (field_of(usage, "cache_creation_input_tokens") or 0)
    return sent, field_of(usage, "output_tokens"), cached


def chat_message(message: object) -> ChatMessage:
    role = field_of(message, "role") or "assistant"
    return ChatMessage(
        role={"developer": "system", "function": "tool"}.get(role, role),
        text=message_text(field_of(message, "content") or field_of(message, "refusal")),
        requests=tool_requests(message),
        call_id=field_of(message, "tool_call_id"),
        name=field_of(message, "name"),
    )


def chat_messages(messages: list[Any]) -> list[ChatMessage]:
    return [chat_message(message) for message in opening_and_end(messages)]


def opening_and_end(messages: list[Any]) -> list[Any]:
    """What lies between is history, which must cost no time."""
    first = next((n for n, message in enumerate(messages) if field_of(message, "role") == "user"), 0)
    replies = (n for n in reversed(range(len(messages))) if field_of(messages[n], "role") in ("assistant", "model"))
    return [*messages[: first + 1], *messages[max(first + 1, next(replies, 0) - 1) :]]


def response_messages(items: str | Iterable[object] | None) -> list[ChatMessage]:
    """The Responses API's items, with the pieces of one reply joined."""
    if isinstance(items, str):
        return [ChatMessage("user", items)]
    messages: list[ChatMessage] = []
    for message in filter(None, map(_item_message, items or ())):
        if messages and messages[-1].role == message.role == "assistant":
            earlier = messages.pop()
            text = "\n".join(filter(None, (earlier.text, message.text)))
            message = ChatMessage("assistant", text, earlier.requests + message.requests)
        messages.append(message)
    return messages


def _item_message(item: object) -> ChatMessage | None:
    kind = field_of(item, "type") or "message"
    if kind == "message":
        return chat_message(item)
    if kind in ("function_call", "custom_tool_call"):
        arguments = field_of(item, "arguments") or field_of(item, "input")
        request = ToolRequest(field_of(item, "call_id"), field_of(item, "name"), arguments)
        return ChatMessage("assistant", "", (request,))
    if kind in ("function_call_output", "custom_tool_call_output"):
        return ChatMessage("tool", message_text(field_of(item, "output")), call_id=field_of(item, "call_id"))
    return None
