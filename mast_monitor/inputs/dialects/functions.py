"""What the SDKs share that record a decorated function, or a model client's method, by its arguments and result."""

from typing import Any

from mast_monitor.inputs.chat_formats import tool_descriptions
from mast_monitor.inputs.dialects.attributes import count, fields
from mast_monitor.inputs.dialects.content import read_inputs, read_instructions, read_outputs, read_tool
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Message


def read(span: Span, kind: Kind, dialect: str, given: Any, returned: Any, usage: Any) -> Observation:
    observation = observation_of(span, kind, dialect)
    if kind is Kind.TOOL:
        read_tool(observation, span.name, None, given, returned)
    elif kind is Kind.MODEL:
        request, used = fields(given), fields(usage)
        prompt = request.get("input")
        read_inputs(observation, prompt if isinstance(prompt, str) else request or given)
        read_instructions(observation, request.get("system") or request.get("instructions"))
        read_outputs(observation, returned)
        observation.tool_descriptions = tool_descriptions(request.get("tools")) or None
        sent = count(used, "input", "input_tokens", "prompt_tokens")
        observation.tokens = sent + count(used, "output", "output_tokens", "completion_tokens")
    elif kind is Kind.AGENT:
        observation.agent = span.name
        if returned and isinstance(loads(returned), str):
            observation.outputs, observation.end_reason = (Message("assistant", returned),), "answer"
    return observation
