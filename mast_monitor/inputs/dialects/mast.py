"""What our own tracer and `replay --to` write: the GenAI conventions, with each step stated outright."""

from typing import get_args

from mast_monitor.inputs.dialects import genai
from mast_monitor.inputs.dialects.attributes import count, string
from mast_monitor.inputs.dialects.content import read_outputs
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import as_text, loads
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import EndReason, Message, Past, ToolCall

NAME = "mast"
NUDGER = "mast-monitor"  # the agent of the step in which the guard gives advice

KIND = "mast.span.kind"
TASK = "mast.run.task"
END_REASON = "mast.run.end_reason"
RESUMED = "mast.run.resumed"
EARLIER_TOOLS = "mast.run.earlier_tools"
EARLIER_CALLS_SHOWN = "mast.run.earlier_calls_shown"
SERVICE = "mast.run.service"
FRAMEWORK = "mast.framework"
RECIPIENT = "mast.message.to"
BRANCH = "mast.branch"
CONTENT = "mast.content"
TRUNCATED = "mast.content.truncated"
MISSING = "mast.content.missing"

_KINDS = {"start": Kind.START, "run": Kind.END, "message": Kind.MESSAGES, "tool": Kind.TOOL, "model": Kind.MODEL}
_END_REASONS: dict[str | None, EndReason] = {reason: reason for reason in get_args(EndReason)}


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    kind = _KINDS.get(string(attributes, KIND) or "")
    if kind is None:
        return None
    observation = observation_of(span, kind, NAME)
    observation.tokens = genai.tokens(attributes) if kind is not Kind.END else 0
    if kind in (Kind.START, Kind.END):
        observation.task = string(attributes, TASK)
        observation.end_reason = _END_REASONS.get(string(attributes, END_REASON))
        observation.is_resumed = attributes.get(RESUMED) is True
        if isinstance(is_certain := attributes.get(EARLIER_CALLS_SHOWN), bool):
            tools = loads(string(attributes, EARLIER_TOOLS) or "[]")
            observation.past = Past(tuple(map(str, tools)) if isinstance(tools, list) else (), is_certain)
    elif kind is not Kind.MODEL:
        observation.agent = string(attributes, "gen_ai.agent.name")
        message = _tool_result(observation, span) if kind is Kind.TOOL else _message(observation, span)
        message.name = observation.agent
        message.to = string(attributes, RECIPIENT)
        message.failed = span.error is not None
        message.opaque = attributes.get(CONTENT) == "fingerprint"
        message.truncated = message.truncated or attributes.get(TRUNCATED) is True
        observation.branch = count(attributes, BRANCH)
        observation.outputs = (message,)
    return observation


def _message(observation: Observation, span: Span) -> Message:
    read_outputs(observation, span.attributes.get("gen_ai.output.messages"))
    message = observation.outputs[0] if observation.outputs else Message("assistant", None)
    if span.attributes.get(MISSING) is True:
        message.text = None
    return message


def _tool_result(observation: Observation, span: Span) -> Message:
    attributes = span.attributes
    name, call_id = string(attributes, "gen_ai.tool.name"), string(attributes, "gen_ai.tool.call.id")
    observation.call = ToolCall(name or "tool", as_text(attributes.get("gen_ai.tool.call.arguments")), call_id)
    text = as_text(attributes.get("gen_ai.tool.call.result"))
    if text is None:
        text = span.error or None
    return Message("tool", text, call_id=call_id, tool=name)
