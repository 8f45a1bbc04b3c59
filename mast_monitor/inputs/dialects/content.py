"""A span's content goes one way: `json_text` decodes it, `chat_formats` makes messages of it, and this files them."""

from dataclasses import replace
from typing import Any

from mast_monitor.inputs.chat_formats import finish_reason_of, parse_conversation, parse_messages, result_text, text_of
from mast_monitor.inputs.dialects.attributes import fields
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.inputs.json_text import as_text, decode, is_cut, loads
from mast_monitor.steps import Message, Role, ToolCall

_LANGCHAIN_RESULT = '{"type": "tool", "data": {"content"'
_WRAPPER = {"args", "kwargs", "sanitize_inputs_outputs"}


def messages_in(value: Any, role: Role) -> tuple[list[Message], bool]:
    """The messages in a value, and whether it was cut."""
    decoded, was_cut = decode(value)
    try:
        return parse_conversation(decoded, role), was_cut
    except RecursionError:
        return [], True


def read_inputs(observation: Observation, value: Any) -> None:
    if isinstance(value, str) and value.startswith('[{"'):
        observation.unparsed_history = value
        return
    messages, observation.history_is_cut = messages_in(value, "user")
    observation.inputs += tuple(messages[:-1] if observation.history_is_cut else messages)


def read_outputs(observation: Observation, value: Any) -> None:
    messages, cut = messages_in(value, "assistant")
    if cut and messages:
        last = messages[-1]
        calls = (*last.calls[:-1], replace(last.calls[-1], arguments=None)) if last.calls else ()
        messages[-1] = replace(last, text=last.text or ("" if calls else None), calls=calls, truncated=True)
    observation.outputs += tuple(messages)


def read_instructions(observation: Observation, value: Any) -> None:
    if value and (text := text_of(loads(value))):
        observation.inputs = (Message("system", text), *observation.inputs)


def read_finish_reason(observation: Observation, value: Any) -> None:
    observation.finish_reason = finish_reason_of(loads(value))
    if observation.finish_reason == "length":
        observation.end_reason = "limit"


def read_tool(observation: Observation, name: str, call_id: str | None, arguments: Any, result: Any) -> None:
    """Cut arguments count as not captured: calls that differ only past the cut would look the same."""
    written = as_text(_without_wrapper(arguments))
    outcome = _tool_message(result) or Message("tool", result_text(result))
    outcome.truncated = outcome.truncated or (outcome.text is not None and is_cut(outcome.text))
    outcome.failed = outcome.failed or observation.error is not None
    if outcome.text is None:
        outcome.text = observation.error or None
    observation.call = ToolCall(name, None if written and is_cut(written) else written, call_id or outcome.call_id)
    observation.outputs = (outcome,)


def _without_wrapper(arguments: Any) -> Any:
    """An instrumentation that wraps a Python function records `args` and `kwargs`."""
    if isinstance(arguments, str) and '"kwargs"' in arguments and (wrapper := fields(arguments)).keys() <= _WRAPPER:
        return arguments if wrapper.get("args") else wrapper.get("kwargs", arguments)
    return arguments


def _tool_message(result: Any) -> Message | None:
    """Some instrumentations record the whole tool message, whose ids make every result look new."""
    if isinstance(result, str) and result.startswith(_LANGCHAIN_RESULT) and is_cut(result):
        kept = fields(fields(decode(result)[0]).get("data"))
        return Message("tool", result_text(kept.get("content")), truncated=len(kept) < 2)
    if not isinstance(result, dict) and not (isinstance(result, str) and "tool_call_" in result):
        return None
    parsed = loads(result)
    found = parse_messages(parsed)
    return found[0] if len(found) == 1 and found[0].role == "tool" and found[0].call_id else None
