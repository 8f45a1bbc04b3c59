"""Google's Agent Development Kit: the GenAI conventions, with content under names of its own."""

from mast_monitor.inputs.chat_formats import finish_reason_of
from mast_monitor.inputs.dialects import genai
from mast_monitor.inputs.dialects.attributes import fields, string
from mast_monitor.inputs.dialects.content import read_inputs, read_instructions, read_outputs, read_tool
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.spans import Span

NAME = "adk"

SCOPE = "gcp.vertex.agent"
_HIDDEN = "{}"


def read(span: Span) -> Observation | None:
    if span.scope != SCOPE:
        return None
    attributes = span.attributes
    kind = genai.kind_of(span)
    if span.name.startswith("agent_run ["):
        observation = observation_of(span, Kind.AGENT, NAME)
        observation.agent = span.name.removeprefix("agent_run [").removesuffix("]")
        return observation
    # Parallel calls have a span each, and one more for all of them.
    is_summary = span.name.startswith("execute_tool (merged")
    observation = observation_of(span, Kind.OTHER if kind is None or is_summary else kind, NAME)
    genai.read_content(observation, span)
    observation.session = string(attributes, f"{SCOPE}.session_id")
    if observation.call and (result := attributes.get(f"{SCOPE}.tool_response", _HIDDEN)) != _HIDDEN:
        read_tool(
            observation, observation.call.name, observation.call.id, attributes.get(f"{SCOPE}.tool_call_args"), result
        )
    elif observation.kind is Kind.MODEL and not observation.outputs:
        request = attributes.get(f"{SCOPE}.llm_request")
        read_inputs(observation, request)
        read_instructions(observation, fields(fields(request).get("config")).get("system_instruction"))
        response = fields(attributes.get(f"{SCOPE}.llm_response"))
        read_outputs(observation, response.get("content"))
        observation.finish_reason = observation.finish_reason or finish_reason_of(response.get("finish_reason"))
    return observation
