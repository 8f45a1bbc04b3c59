"""OpenInference, the conventions of Arize Phoenix's instrumentations."""

import re

from mast_monitor.inputs.chat_formats import parse_message
from mast_monitor.inputs.dialects import genai, langgraph, llama_index
from mast_monitor.inputs.dialects.attributes import HIDDEN, count, fields, first, string, unflatten
from mast_monitor.inputs.dialects.content import read_finish_reason, read_inputs, read_outputs, read_tool
from mast_monitor.inputs.dialects.numbered import numbered_history
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.spans import Attributes, Span
from mast_monitor.steps import Message, Role

NAME = "openinference"

_KINDS = {"LLM": Kind.MODEL, "TOOL": Kind.TOOL, "AGENT": Kind.AGENT}
_CUT_OFF = re.compile(r'"(?:finish_|stop_)?reason": ?"(?:length|max_tokens|max_output_tokens|MAX_TOKENS)"')
_ASIDES = ("GUARDRAIL", "EVALUATOR", "RERANKER")


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    stated = string(attributes, "openinference.span.kind")
    if stated is None:
        return None
    if genai.OPERATION in attributes and not _has_content(attributes) and (observation := genai.read(span)):
        return observation
    stated = stated.upper()
    is_preparation = stated == "LLM" and llama_index.is_preparation(span)
    observation = observation_of(span, Kind.OTHER if is_preparation else _KINDS.get(stated, Kind.OTHER), NAME)
    observation.is_aside = stated in _ASIDES
    metadata = fields(attributes.get("metadata"))
    observation.session = string(metadata, "thread_id")
    observation.agent = (
        string(attributes, "agent.name", "gen_ai.agent.name") or langgraph.agent(metadata) or llama_index.agent(span)
    )
    if observation.kind is Kind.MODEL:
        _read_model(observation, attributes)
    elif observation.kind is Kind.TOOL:
        name = string(attributes, "tool.name", "gen_ai.tool.name") or span.name
        call_id = string(attributes, "tool.id", "tool_call.id", "gen_ai.tool.call.id") or string(
            metadata, "lc_tool_call_id"
        )
        result = llama_index.tool_result(first(attributes, "output.value"))
        read_tool(observation, name, call_id, first(attributes, "input.value"), result)
    elif span.scope.endswith("langchain"):
        # Any chain with "agent" in its name is called an agent, and its content is the graph's state.
        observation.kind = Kind.OTHER
        observation.agent = observation.agent or langgraph.graph_name(span.name, metadata)
    elif observation.kind is Kind.AGENT:
        observation.agent = observation.agent or string(attributes, "graph.node.id") or _agent_in(span.name)
        read_inputs(observation, first(attributes, "input.value"))
        read_outputs(observation, first(attributes, "output.value"))
        observation.end_reason = "answer" if genai.ends_in_words(observation) else None
    return observation


def _has_content(attributes: Attributes) -> bool:
    return (
        "input.value" in attributes
        or "output.value" in attributes
        or "llm.output_messages.0.message.role" in attributes
    )


def _agent_in(span_name: str) -> str | None:
    return span_name.partition(".")[0] or None


def _read_model(observation: Observation, attributes: Attributes) -> None:
    parts = count(attributes, "llm.token_count.prompt") + count(attributes, "llm.token_count.completion")
    observation.tokens = parts or count(attributes, "llm.token_count.total")
    observation.inputs = numbered_history(attributes, "llm.input_messages.", _message)
    observation.outputs = _replies(attributes)
    if not observation.inputs:
        read_inputs(observation, first(attributes, "input.value"))
    if not observation.outputs:
        read_outputs(observation, first(attributes, "output.value"))
    read_finish_reason(observation, attributes.get("llm.finish_reason"))
    # Most of these instrumentations leave the reason in the raw response.
    if not observation.finish_reason and _CUT_OFF.search(string(attributes, "output.value") or ""):
        observation.finish_reason = "length"


def _replies(attributes: Attributes) -> tuple[Message, ...]:
    return tuple(one for item in unflatten(attributes, "llm.output_messages.") for one in _message(item, "assistant"))


def _message(item: Attributes, default_role: Role) -> list[Message]:
    parts = unflatten(item, "message.contents.")
    texts = [part.get("message_content.text") for part in parts if part.get("message_content.type") != "reasoning"]
    calls = [_call(call) for call in unflatten(item, "message.tool_calls.")]
    if name := item.get("message.function_call_name"):
        calls.append({"name": name, "arguments": item.get("message.function_call_arguments_json")})
    content = item.get("message.content") or texts
    call_id = item.get("message.tool_call_id")
    role = "tool" if call_id and not calls else item.get("message.role") or default_role
    shaped = {"role": role, "name": item.get("message.name"), "content": content}
    messages = parse_message(shaped | {"tool_calls": calls, "tool_call_id": call_id})
    for message in messages:
        if message.text in HIDDEN:
            message.text = None
    return messages


def _call(call: Attributes) -> Attributes:
    name, arguments = call.get("tool_call.function.name"), first(call, "tool_call.function.arguments")
    return {"id": call.get("tool_call.id"), "name": name, "arguments": arguments}
