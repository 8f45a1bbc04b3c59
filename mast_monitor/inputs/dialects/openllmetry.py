"""OpenLLMetry, Traceloop's instrumentations: the GenAI conventions, earlier as numbered attributes, and their own."""

from dataclasses import replace
from typing import Any

from mast_monitor.inputs.chat_formats import finish_reason_of, parse_message
from mast_monitor.inputs.dialects import genai, langgraph
from mast_monitor.inputs.dialects.attributes import fields, first, string, unflatten
from mast_monitor.inputs.dialects.content import read_tool
from mast_monitor.inputs.dialects.numbered import numbered_history
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import loads, unquoted
from mast_monitor.inputs.spans import Attributes, Span
from mast_monitor.steps import Message, Role

NAME = "openllmetry"

_KINDS = {"tool": Kind.TOOL, "agent": Kind.AGENT, "chat": Kind.MODEL, "completion": Kind.MODEL}
_PROPERTIES = "traceloop.association.properties."
_MARKS = frozenset(
    (
        "traceloop.span.kind",
        "traceloop.workflow.name",
        "llm.request.type",
        "gen_ai.prompt.0.role",
        "gen_ai.prompt.0.content",
        "gen_ai.completion.0.role",
        "gen_ai.completion.0.content",
    )
)


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    if _MARKS.isdisjoint(attributes):
        return None
    stated = string(attributes, "llm.request.type", "traceloop.span.kind")
    kind = _KINDS.get(stated or "")
    if kind is None:
        kind = genai.kind_of(span) if genai.OPERATION in attributes or not stated else Kind.OTHER
    observation = observation_of(span, Kind.OTHER if kind is None else kind, NAME)
    genai.read_content(observation, span)
    properties = {key[len(_PROPERTIES) :]: value for key, value in attributes.items() if key.startswith(_PROPERTIES)}
    observation.session = string(properties, "session_id", "thread_id")
    entity = string(attributes, "traceloop.entity.name")
    observation.agent = langgraph.agent(properties) or observation.agent
    if observation.kind is Kind.MODEL:
        observation.inputs = observation.inputs or numbered_history(attributes, "gen_ai.prompt.", _message)
        observation.outputs = _with_calls(observation.outputs, attributes) or _replies(attributes)
        observation.finish_reason = observation.finish_reason or finish_reason_of(
            first(attributes, "llm.response.finish_reason", "gen_ai.response.finish_reason")
        )
    elif observation.kind is Kind.TOOL:
        _read_tool(observation, attributes, string(attributes, "gen_ai.tool.name") or entity or span.name)
    elif entity and not observation.agent and (observation.kind is Kind.AGENT or stated == "workflow"):
        observation.agent = langgraph.graph_name(entity, properties)
    if observation.kind is Kind.AGENT and not observation.outputs and (answer := _returned_text(attributes)):
        observation.outputs, observation.end_reason = (Message("assistant", answer),), "answer"
    return observation


def _returned_text(attributes: Attributes) -> str | None:
    """A decorated function's return value is recorded as JSON, so text comes in quotes."""
    output = string(attributes, "traceloop.entity.output") or ""
    return text if (text := unquoted(output)) is not output else None


def _read_tool(observation: Observation, attributes: Attributes, name: str) -> None:
    """Arguments and result come wrapped with metadata that differs on every call."""
    arguments = first(attributes, "gen_ai.tool.call.arguments", "traceloop.entity.input")
    result = _returned_text(attributes) or first(attributes, "gen_ai.tool.call.result", "traceloop.entity.output")
    if "input_str" in (wrapper := fields(arguments)):
        arguments = wrapper.get("inputs") or wrapper["input_str"]
    if (wrapper := fields(result)).keys() == {"output", "kwargs"}:
        result = wrapper["output"]
    read_tool(observation, name, string(attributes, "gen_ai.tool.call.id"), arguments, result)


def _with_calls(outputs: tuple[Message, ...], attributes: Attributes) -> tuple[Message, ...]:
    """LiteLLM leaves a reply's calls out of its output messages, and numbers each as a reply."""
    if len(outputs) != 1 or outputs[0].calls or "gen_ai.completion.0.function_call.name" not in attributes:
        return outputs
    calls = tuple(call for reply in _replies(attributes) for call in reply.calls)
    return (replace(outputs[0], text=outputs[0].text or "", calls=calls),)


def _replies(attributes: Attributes) -> tuple[Message, ...]:
    return tuple(one for item in unflatten(attributes, "gen_ai.completion.") for one in _message(item, "assistant"))


def _message(item: Attributes, role: Role) -> list[Message]:
    calls = [
        {key.removeprefix("function."): value for key, value in call.items()} for call in unflatten(item, "tool_calls.")
    ]
    if name := item.get("function_call.name"):
        calls.append({"name": name, "arguments": item.get("function_call.arguments")})
    if not calls and "content" not in item:
        return []
    return parse_message(item | {"content": _content(item.get("content")), "tool_calls": calls}, role)


def _content(value: Any) -> Any:
    parsed = loads(value)
    is_parts = isinstance(parsed, list) and parsed and all(isinstance(part, dict) and "type" in part for part in parsed)
    return parsed if is_parts else None if value in ("null", "None") else value
