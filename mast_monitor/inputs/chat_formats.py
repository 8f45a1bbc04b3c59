"""Chat messages in the shapes that model APIs and frameworks give them, as `Message`s.

Known: OpenAI (chat and Responses), Anthropic, Gemini, Bedrock, the GenAI conventions, LangChain and the Vercel AI SDK.
Nothing here raises on a wrong shape: what is no message gives none.
"""

import zlib
from dataclasses import replace
from typing import Any

from mast_monitor.inputs.json_text import as_text, loads
from mast_monitor.steps import Message, Role, ToolCall

Fields = dict[str, Any]

UNNAMED_TOOL = "tool"

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool": "tool",
    "function": "tool",
    "tool-response": "tool",
    "ipython": "tool",
}
_CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call", "server_tool_use", "mcp_tool_use"}
_RESULTS = {"tool_call_response", "tool-result", "function_result", "function_call_output", "custom_tool_call_output"}
_THOUGHTS = {"reasoning", "thinking", "redacted_thinking"}
# Gemini and Bedrock name a part's kind by its key.
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_FINISH_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_FINISH_REASONS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_call", "tool_use", "function_call"), "tool_calls"),
}
_LONGEST_DESCRIPTION = 500
_MESSAGE_LISTS = ("messages", "contents", "choices", "output", "input")
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "file", "input_file", "document", "blob", "uri"}


def parse_conversation(value: Any, role: Role) -> list[Message]:
    """The messages in a request, a response or a list. Plain text is one message in this role."""
    if isinstance(value, list):
        items = value[0] if len(value) == 1 and isinstance(value[0], list) else value
        return [message for item in items for message in parse_message(loads(item))]
    if not isinstance(value, dict):
        return [Message(role, value)] if isinstance(value, str) else []
    for key in _MESSAGE_LISTS:
        if isinstance(inner := value.get(key), list):
            return with_finish_reason(parse_conversation(inner, role), _stated_finish(value))
    return parse_message(value, role if "content" in value or "parts" in value else None)


def parse_messages(items: Any) -> list[Message]:
    """A list of messages, or a single one."""
    if not isinstance(items, list):
        return parse_message(items)
    return [message for item in items for message in parse_message(item)]


def parse_message(item: Any, default_role: Role | None = None) -> list[Message]:
    """One message as a rule; several where it bundles tool results, each of which is a message of its own."""
    if not isinstance(item, dict):
        return []
    fields = item if "role" in item else _unwrapped(item)
    role = role_of(fields.get("role") or fields.get("type")) or default_role
    if role is None and isinstance(fields.get("role"), str):
        role = "assistant"
    if role is None:
        return _bare_item(fields)
    content = fields.get("parts") or fields.get("content")
    if isinstance(bundled := fields.get("tool_responses"), list) and bundled:
        return [_result(response) for response in bundled if isinstance(response, dict)]
    text, calls, results = _split(content)
    if role == "tool":
        return results or [_result(fields, None if content is None and "content" not in fields else text)]
    if listed := _listed_calls(fields):  # LangChain lists again the calls that Anthropic puts among the parts
        ids = {call.id for call in listed if call.id}
        calls = [call for call in calls if call.id not in ids] + listed
    if results and not text and not calls:
        return results
    text = text or _string(fields, "refusal") or ""
    message = Message(role, text, _string(fields, "name"), _string(fields, "to"), tuple(calls))
    if role == "assistant":
        message.finish_reason = finish_reason_of(
            _stated_finish(fields) or (fields is not item and _stated_finish(item))
        )
    if text and calls and len(results) >= len(calls):  # the provider ran the tools, and the text is what came of it
        return [replace(message, text="", finish_reason=None), *results, replace(message, calls=())]
    return [message, *results] if calls else [*results, message]


def role_of(name: Any) -> Role | None:
    return _ROLES.get(name.lower().removeprefix("messagerole.")) if isinstance(name, str) else None


def finish_reason_of(stated: Any) -> str | None:
    """Any API's reason under OpenAI's name for it. "length" is the limit on a reply's tokens."""
    reason = stated[0] if isinstance(stated, list | tuple) and stated else stated
    if not reason or not isinstance(reason, str):
        return None
    name = reason[:60].strip().lower().replace("-", "_").rpartition(".")[2]  # an enum prints with its class
    return _FINISH_REASONS.get(name, name) or None


def with_finish_reason(messages: list[Message], stated: Any) -> list[Message]:
    """Gives the last reply a reason that is stated beside the messages."""
    if stated and messages and messages[-1].role == "assistant":
        messages[-1].finish_reason = messages[-1].finish_reason or finish_reason_of(stated)
    return messages


def _stated_finish(fields: Fields) -> Any:
    """LangChain keeps it among the metadata, and the Responses API among the details of an incomplete response."""
    details = fields.get("response_metadata") or fields.get("incomplete_details")
    if isinstance(details, dict):
        return _first(details, "reason") or _stated_finish(details)
    return _first(fields, *_FINISH_KEYS)


def tool_descriptions(definitions: Any) -> dict[str, str]:
    """By name, from the list of tools that a model is offered."""
    found = {}
    for item in map(loads, definitions) if isinstance(definitions, list) else ():
        if isinstance(item, dict):
            inner = _first(item, "function", "toolSpec", "function_declarations", "functionDeclarations") or item
            for tool in inner if isinstance(inner, list) else [inner]:
                if isinstance(tool, dict) and (name := _string(tool, "name")) and (text := _description(tool)):
                    found[name] = text
    return found


def described(calls: tuple[ToolCall, ...], descriptions: dict[str, str]) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(c.name, c.arguments, c.id, c.description or descriptions.get(c.name, "")) for c in calls)


def _description(fields: Fields) -> str:
    return (_string(fields, "description") or "")[:_LONGEST_DESCRIPTION]


def text_of(content: Any) -> str:
    """The text of a message's content, be that a string, a list of parts or any other value."""
    return _split(content)[0]


def _unwrapped(item: Fields) -> Fields:
    """LangChain's two serialisations, and a choice of a completion, keep the message one level down."""
    for key in ("kwargs", "data", "message"):
        if isinstance(inner := item.get(key), dict):
            return _unwrapped(inner) if key == "message" and "role" not in inner else inner
    return item


def _bare_item(fields: Fields) -> list[Message]:
    """The Responses API lists calls and results beside the messages."""
    _, calls, results = _split([fields])
    return [Message("assistant", "", calls=tuple(calls))] if calls else results


def _split(content: Any) -> tuple[str, list[ToolCall], list[Message]]:
    if not isinstance(content, list):
        return as_text(content) or "", [], []
    texts, calls, results = [], [], []
    for part in content:
        read = _part(part) if isinstance(part, dict) else as_text(part)
        if isinstance(read, ToolCall):
            calls.append(read)
        elif isinstance(read, Message):
            results.append(read)
        elif read:
            texts.append(read)
    return "\n".join(texts), calls, results


def _part(part: Fields) -> str | ToolCall | Message | None:
    kind = _string(part, "type")
    if kind is None:
        return _keyed_part(part)
    if kind in ("text", "input_text", "output_text", "refusal"):
        return as_text(_first(part, "content", "text", "refusal"))
    if kind.startswith("server_tool_call"):  # the GenAI conventions keep its details under the part's own type
        details = part | {"arguments": part.get(kind), "response": part.get(kind)}
        return _result(details) if kind.endswith("response") else _call(details)
    if kind in _CALLS:
        return _call(part)
    if kind in _RESULTS or kind.endswith("tool_result"):
        return _result(part)
    if kind in _MEDIA:
        return _placeholder(kind, part)
    return None if kind in _THOUGHTS else as_text(part)


def _keyed_part(part: Fields) -> str | ToolCall | Message | None:
    if isinstance(call := _first(part, *_CALL_KEYS), dict):
        return _call(call)
    if isinstance(result := _first(part, *_RESULT_KEYS), dict):
        return _result(result)
    if part.get("thought") or "reasoningContent" in part:
        return None
    if _first(part, "inline_data", "inlineData", "image") is not None:
        return _placeholder("image", part)
    if isinstance(text := part.get("text"), str):
        return text
    return as_text(part.get("json", part))


def _placeholder(kind: str, part: Fields) -> str:
    """With a checksum, so that two screenshots don't look like the same result."""
    return f"[{kind} {zlib.crc32((as_text(part) or '').encode()):08x}]"


def _listed_calls(fields: Fields) -> list[ToolCall]:
    listed = loads(
        fields.get("tool_calls") or fields.get("toolCalls") or fields.get("function_call") or fields.get("tool_call")
    )
    if not listed:
        return []
    return [_call(call) for call in (listed if isinstance(listed, list) else [listed]) if isinstance(call, dict)]


def _call(fields: Fields) -> ToolCall:
    inner = _first(fields, "function", "custom")
    function = inner if isinstance(inner, dict) else fields
    arguments = as_text(_first(function, "arguments", "args", "input", "parameters"))
    name = _string(function, "name", "toolName", "function", "function_name", "tool_name", "tool") or UNNAMED_TOOL
    return ToolCall(name, arguments, _string(fields, *_CALL_ID_KEYS), _description(function))


def _result(fields: Fields, text: str | None = None) -> Message:
    failed = fields.get("is_error") is True or fields.get("isError") is True or fields.get("status") == "error"
    if text is None:
        value = _first(fields, "response", "result", "output", "content")
        if isinstance(value, dict) and value.keys() == {"type", "value"}:
            failed, value = failed or str(value["type"]).startswith("error"), value["value"]
        text = result_text(value)
    if error := fields.get("error"):
        failed, text = True, text or (None if error is True else as_text(error))
    call_id, tool = _string(fields, *_CALL_ID_KEYS), _string(fields, "name", "toolName")
    return Message("tool", text, to=_string(fields, "to"), call_id=call_id, tool=tool, failed=failed)


def result_text(value: Any) -> str | None:
    """A tool's result is either content parts or the tool's own data, which may be a list too."""
    if isinstance(value, list) and value and all(_is_content_part(part) for part in value):
        return text_of(value)
    return as_text(value)


def _is_content_part(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    kind = _string(part, "type")
    return kind in _MEDIA or kind in ("text", "input_text", "output_text") or part.keys() in ({"text"}, {"json"})


def _first(fields: Fields, *keys: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def _string(fields: Fields, *keys: str) -> str | None:
    for key in keys:
        if (value := fields.get(key)) and isinstance(value, str):
            return value
    return None
