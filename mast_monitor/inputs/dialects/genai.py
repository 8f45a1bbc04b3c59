"""OpenTelemetry's GenAI semantic conventions, with the names that earlier versions used."""

import re

from mast_monitor.inputs.dialects import genai_events
from mast_monitor.inputs.dialects.attributes import count, first, string
from mast_monitor.inputs.dialects.content import (
    read_finish_reason,
    read_inputs,
    read_instructions,
    read_outputs,
    read_tool,
)
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.spans import Attributes, Span
from mast_monitor.steps import Message, ToolCall

NAME = "genai"
OPERATION = "gen_ai.operation.name"

_KINDS = {
    "chat": Kind.MODEL,
    "chat.completions": Kind.MODEL,
    "chat.streaming_completions": Kind.MODEL,
    "text_completion": Kind.MODEL,
    "generate_content": Kind.MODEL,
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
    "invoke_workflow": Kind.WORKFLOW,
    "conversation": Kind.WORKFLOW,
}
# AG2 asks an agent of its own, in a chat of its own, who speaks next.
_ASIDE_AGENTS = ("speaker_selection_agent", "checking_agent")
# OpenTelemetry's instrumentation of the OpenAI Agents SDK gives this name to all spans but an agent's own, and prints
# Python objects where a reply is not text.
_PLACEHOLDER_AGENT = "OpenAI Agent"
_PRINTED_OBJECTS = ("ResponseFunctionToolCall(", "ResponseReasoningItem(")
_PRINTED_CALL = re.compile(r"arguments=.(.*?)., call_id='([^']*)', name='([^']*)'")


def read(span: Span) -> Observation | None:
    kind = kind_of(span)
    if kind is None:
        return None
    observation = observation_of(span, kind, NAME)
    read_content(observation, span)
    return observation


def kind_of(span: Span) -> Kind | None:
    attributes = span.attributes
    if operation := string(attributes, OPERATION):
        # The conventions let a provider name an operation itself.
        is_model_call = "gen_ai.request.model" in attributes and "gen_ai.output.messages" in attributes
        return _KINDS.get(operation, Kind.MODEL if is_model_call else Kind.OTHER)
    if "gen_ai.tool.name" in attributes:
        return Kind.TOOL
    if "gen_ai.request.model" in attributes and "embed" not in span.name.lower():
        return Kind.MODEL
    return Kind.AGENT if "agent_name" in attributes and span.scope == "pydantic-ai" else None


def read_content(observation: Observation, span: Span) -> None:
    attributes = span.attributes
    name = string(attributes, "gen_ai.agent.name", "agent_name")
    observation.agent = None if name == _PLACEHOLDER_AGENT else name
    observation.is_aside = observation.agent in _ASIDE_AGENTS or attributes.get("ag2.span.type") == "speaker_selection"
    if observation.kind is Kind.OTHER:
        return
    if observation.kind is Kind.TOOL:
        _read_tool(observation, span)
        return
    if observation.kind is Kind.AGENT and not observation.agent:
        observation.agent = span.name.partition("invoke_agent ")[2] or None
    observation.tokens = tokens(attributes)
    read_messages(observation, attributes)
    if not observation.outputs and (span.events or "events" in attributes):
        for event in genai_events.events_of(span):
            read_messages(observation, event.attributes)
            genai_events.read(observation, event)
    if count(attributes, "gen_ai.request.choice.count") > 1:
        observation.outputs = observation.outputs[:1]
    if reasons := attributes.get("gen_ai.response.finish_reasons"):
        read_finish_reason(observation, reasons)
    if observation.kind is Kind.AGENT and ("final_result" in attributes or ends_in_words(observation)):
        observation.end_reason = "answer"


def ends_in_words(observation: Observation) -> bool:
    last = observation.outputs[-1] if observation.outputs else None
    return last is not None and last.role == "assistant" and bool(last.text) and not last.calls


def read_messages(observation: Observation, attributes: Attributes) -> None:
    if history := first(attributes, "gen_ai.input.messages", "gen_ai.prompt"):
        read_inputs(observation, history)
    if reply := first(attributes, "gen_ai.output.messages", "gen_ai.completion"):
        read_outputs(observation, reply)
        if observation.outputs and (observation.outputs[0].text or "").startswith(_PRINTED_OBJECTS):
            observation.outputs = _printed_calls(observation.outputs)
    read_instructions(observation, attributes.get("gen_ai.system_instructions"))


def tokens(attributes: Attributes) -> int:
    sent = count(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    return sent + count(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")


def _printed_calls(outputs: tuple[Message, ...]) -> tuple[Message, ...]:
    printed = (each for output in outputs for each in (output.text or "").split(_PRINTED_OBJECTS[0]))
    calls = tuple(ToolCall(found[3], found[1], found[2]) for found in map(_PRINTED_CALL.match, printed) if found)
    return (Message("assistant", "", calls=calls),) if calls else ()


def _read_tool(observation: Observation, span: Span) -> None:
    attributes = span.attributes
    arguments = first(attributes, "gen_ai.tool.call.arguments", "tool_arguments")
    result = first(attributes, "gen_ai.tool.call.result", "tool_response")
    if span.events and result is None:
        arguments, result = genai_events.tool_content(span, arguments)
    name = string(attributes, "gen_ai.tool.name") or span.name.removeprefix("execute_tool ")
    read_tool(observation, name, string(attributes, "gen_ai.tool.call.id"), arguments, result)
