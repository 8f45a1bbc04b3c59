"""Our own transcripts, and bare message lists in OpenAI's or Anthropic's shape. Also the way back to JSON."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, get_args

import msgspec

from mast_monitor.inputs.chat_formats import UNNAMED_TOOL, described, parse_message, role_of, tool_descriptions
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.readers.source import Recording, ShapeError, Source
from mast_monitor.inputs.recognition import framework_of
from mast_monitor.steps import (
    EndReason,
    Message,
    Past,
    Run,
    ToolCall,
    Transcript,
    Usage,
    session_id_of,
    tags_of,
    user_id_of,
)

SIGNATURE = re.compile(r'"messages"\s*:\s*\[|"role"\s*:\s*"(?i:system|developer|user|assistant|tool)"')

_CALL_LIKE_KEYS = ("tool_calls", "function_calls", "functionCalls", "calls", "tool_use", "tool_uses", "toolInvocations")
_TEXT_LIKE_KEYS = ("text", "value", "body", "message", "msg", "output", "response", "action", "actions")

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _RunExtras(msgspec.Struct, omit_defaults=True):
    """Under the key `mast`: what spans can say of a run, and a chat log can't."""

    service: str | None = None
    resumed: bool = False
    unfinished: bool = False
    past: Past | None = None


class _MessageExtras(msgspec.Struct, omit_defaults=True):
    agent: str | None = None  # of a tool result, whose `name` is the tool's
    uncaptured: bool = False
    failed: bool = False
    truncated: bool = False
    opaque: bool = False
    span_id: str | None = None
    time_ns: _Count | None = None
    tokens: _Count = 0
    branch: _Count = 0
    usage: tuple[Usage, ...] = ()


class UnfinishedTranscript(Transcript):
    """Of a run that never ended, so nothing follows from the way it stops."""


def is_message(document: Any) -> bool:
    if not isinstance(document, dict) or "messages" in document:
        return False
    return "role" in document or ("type" in document and (_is_no_step(document) or bool(parse_message(document))))


def recognises(document: Any) -> bool:
    return isinstance(document, list) or (isinstance(document, dict) and "messages" in document)


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    if not recognises(document):
        raise ShapeError('not a transcript: expected a list of messages, or an object that holds "messages"')
    run = {"messages": document} if isinstance(document, list) else document
    messages = messages_of(run["messages"])
    if descriptions := tool_descriptions(run.get("tools") or run.get("functions")):
        for message in messages:
            message.calls = described(message.calls, descriptions)
    extras = msgspec.convert(run.get("mast") or {}, _RunExtras)
    framework = (_keyword(run.get("framework")) or "").replace("_", "-") or framework_of(messages)
    end_reason: Any = _keyword(run.get("end_reason"))
    if end_reason not in (None, *get_args(EndReason)):
        source.problem(line, f"end_reason {end_reason[:40]!r} is none of {', '.join(get_args(EndReason))}")
        end_reason = None
    run_id = as_text(run.get("id")) or source.run_id()
    kind = UnfinishedTranscript if extras.unfinished else Transcript
    user_id, tags = user_id_of(run.get("user_id")), run.get("tags")
    about = Run(run_id, extras.service, as_text(run.get("task")), framework, extras.resumed)
    about = replace(about, user_id=user_id, tags=tags_of(tags if isinstance(tags, list) else [tags]))
    about = replace(about, session_id=session_id_of(run.get("session") or run.get("session_id")), past=extras.past)
    yield kind(about, messages, end_reason)


def messages_of(items: Any) -> list[Message]:
    if not isinstance(items, list):
        raise ShapeError("the messages must be a list")
    messages = []
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise ShapeError(f"message {index} is not an object")
        if isinstance(role := item.get("role"), str) and not role_of(role):
            item = item | ({"role": role.strip()} if role_of(role.strip()) else {"name": item.get("name") or role})
        parsed = parse_message(item, "assistant" if "name" in item and "content" in item else None)
        if not parsed and not _is_no_step(item):
            raise ShapeError(f'message {index} has no "role"')
        if parsed and "mast" not in item and (lost := _lost_from(item, parsed)):
            raise ShapeError(f"message {index} {lost}")
        if "mast" in item and parsed:
            _extend(parsed[0], msgspec.convert(item["mast"], _MessageExtras))
        messages += parsed
    # Text under another key would read as a run of empty replies.
    if messages and not any(m.text or m.calls for m in messages) and all("content" not in item for item in items):
        raise ShapeError('no message has "content"')
    return messages


def _lost_from(item: dict[str, Any], parsed: list[Message]) -> str | None:
    """A run that is read without its calls or its text would pass as healthy."""
    for call in (call for message in parsed for call in message.calls):
        if call.name == UNNAMED_TOOL and f'"{UNNAMED_TOOL}"' not in (as_text(item) or ""):
            return 'has a tool call without a "name"'
    if any(message.calls for message in parsed):
        return None
    is_blank = not any(message.text for message in parsed)
    for key in _CALL_LIKE_KEYS + (_TEXT_LIKE_KEYS if is_blank else ()):
        if item.get(key) and (parsed[0].role == "assistant" or key in _TEXT_LIKE_KEYS):
            return f'keeps its {"text" if key in _TEXT_LIKE_KEYS else "calls"} under "{key}" in a form that is not read'
    return None


def _is_no_step(item: dict[str, Any]) -> bool:
    """The Responses API lists reasoning, and the work of its built-in tools, beside the messages."""
    kind = str(item.get("type"))
    return kind == "reasoning" or kind.startswith("mcp_") or kind.endswith(("_call", "_call_output"))


def to_json(transcript: Transcript) -> dict[str, Any]:
    run = transcript.run
    extras = _RunExtras(run.service, run.resumed, isinstance(transcript, UnfinishedTranscript), run.past)
    known: dict[str, Any] = {
        "id": run.id,
        "task": run.task,
        "framework": run.framework,
        "end_reason": transcript.end_reason,
    }
    messages = [_message_json(message) for message in transcript.messages]
    known |= {"session": run.session_id, "user_id": run.user_id, "tags": list(run.tags)}
    return _given(known | {"mast": msgspec.to_builtins(extras)}) | {"messages": messages}


def _message_json(message: Message) -> dict[str, Any]:
    is_result = message.role == "tool"
    extras = _MessageExtras(
        message.name if is_result else None,
        message.text is None,
        message.failed,
        message.truncated,
        message.opaque,
        message.span_id,
        message.time_ns,
        message.tokens,
        message.branch,
        message.usage,
    )
    optional = {
        "name": message.tool if is_result else message.name,
        "to": message.to,
        "tool_call_id": message.call_id,
        "tool_calls": [_call_json(call) for call in message.calls],
        "finish_reason": message.finish_reason,
        "mast": msgspec.to_builtins(extras),
    }
    return {"role": message.role, "content": message.text} | _given(optional)


def _call_json(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments} | _given({"description": call.description})
    return {"id": call.id, "type": "function", "function": function}


def _extend(message: Message, extras: _MessageExtras) -> None:
    message.name = extras.agent or message.name
    message.text = None if extras.uncaptured else message.text
    message.failed, message.truncated, message.opaque = extras.failed, extras.truncated, extras.opaque
    message.span_id, message.time_ns, message.tokens = extras.span_id, extras.time_ns, extras.tokens
    message.branch, message.usage = extras.branch, extras.usage
    message.tokens = message.tokens or sum(call.tokens for call in message.usage)


def _keyword(value: Any) -> str | None:
    return (as_text(value) or "").strip().lower() or None


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
