"""What AutoGen's AgentChat saves: a `TaskResult`, its messages, and the state of a team or of one agent."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mast_monitor.inputs.chat_formats import parse_message, text_of
from mast_monitor.inputs.dialects.attributes import count
from mast_monitor.inputs.dialects.autogen import CHUNK, UNSPOKEN
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.readers.records import logged_time
from mast_monitor.inputs.readers.source import Recording, ShapeError, Source
from mast_monitor.inputs.recognition import PLAN
from mast_monitor.steps import EndReason, Message, Run, Transcript

SIGNATURE = re.compile(r'"(?:agent_states|llm_context|models_usage)"\s*:|"type"\s*:\s*"(?:TextMessage|\w+Event)"')
ORCHESTRATOR = "MagenticOneOrchestrator"

_RESULTS = {"ToolCallExecutionEvent", "FunctionExecutionResultMessage"}
_LIMITS = ("Maximum number of", "Max rounds reached", "Token usage limit", "Timeout of")


class Item(msgspec.Struct):
    """A message or an event."""

    type: str = "TextMessage"
    source: str | None = None
    content: Any = None
    target: str | None = None
    models_usage: dict[str, Any] | None = None
    created_at: str | None = None
    result: dict[str, Any] | None = None  # of running code


def is_message(document: Any) -> bool:
    if not isinstance(document, dict) or "role" in document or "messages" in document:
        return False
    return ("source" in document and "content" in document) or str(document.get("type")).endswith(("Message", "Event"))


def recognises(document: Any) -> bool:
    items = _items(document)
    return isinstance(items, list) and bool(items) and is_message(items[0])


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    if (items := _items(document)) is None:
        raise ShapeError("not an AutoGen history: expected messages, a TaskResult or a saved state")
    about = document if isinstance(document, dict) else {}
    run_id, stop_reason = as_text(about.get("id")), as_text(about.get("stop_reason"))
    # The whole message follows its chunks here. The console prints the chunks in its place.
    whole = [item for item in msgspec.convert(items, list[Item]) if item.type != CHUNK]
    yield transcript_of(run_id or source.run_id(), whole, stop_reason)


def transcript_of(run_id: str, items: list[Item], stop_reason: str | None) -> Transcript:
    messages: list[Message] = []
    for item in items:
        restates_results = item.type == "ToolCallSummaryMessage" and messages and messages[-1].role == "tool"
        if item.type not in UNSPOKEN and (not restates_results or item is items[-1]):  # as the last, it is the answer
            messages += _messages(item)
    task = next((message.text for message in messages if message.role == "user"), None)
    end_reason = _end_reason(stop_reason) if stop_reason else None
    if not any(message.name == ORCHESTRATOR for message in messages):
        return Transcript(Run(run_id, task=task, framework="autogen"), messages, end_reason)
    _address_orders(messages)
    if messages[-1].name == ORCHESTRATOR and not messages[-1].to:
        end_reason = end_reason or "answer"
    return Transcript(Run(run_id, task=task, framework="magentic-one"), messages, end_reason)


def _items(document: Any) -> Any:
    match document:
        case {"agent_states": dict(states)}:
            threads = (state.get("message_thread") for state in states.values() if isinstance(state, dict))
            return next(filter(None, threads), None)
        case {"llm_context": {"messages": items}} | {"message_thread": items} | {"messages": items} | list(items):
            return items
    return None


def _messages(item: Item) -> list[Message]:
    if item.type in _RESULTS:
        messages = parse_message({"role": "tool", "tool_responses": item.content})
    elif item.type in ("ToolCallRequestEvent", "AssistantMessage") and isinstance(item.content, list):
        messages = parse_message({"role": "assistant", "name": item.source, "tool_calls": item.content})
    elif item.result:
        output, failed = text_of(item.result.get("output")), bool(item.result.get("exit_code"))
        messages = [Message("tool", output, item.source, failed=failed)]
    elif item.type == "SystemMessage":
        messages = [Message("system", text_of(item.content))]
    else:
        messages = [Message("user" if item.source == "user" else "assistant", text_of(item.content), item.source)]
    for message in messages:
        message.to, message.time_ns = item.target, logged_time(item.created_at)
    if messages and item.models_usage:
        messages[0].tokens = count(item.models_usage, "prompt_tokens") + count(item.models_usage, "completion_tokens")
    return messages


def _address_orders(messages: list[Message]) -> None:
    """The orchestrator writes a plan for itself, and an instruction for whoever speaks next."""
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.name == ORCHESTRATOR and (message.text or "").lstrip().startswith(PLAN):
            message.to = ORCHESTRATOR
        elif message.name == ORCHESTRATOR and following:
            message.to = following.name


def _end_reason(stop_reason: str) -> EndReason:
    if stop_reason.startswith(_LIMITS):
        return "limit"
    return "cancelled" if stop_reason.startswith("External termination") else "answer"
