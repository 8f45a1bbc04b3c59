"""The Vercel AI SDK's own `ai.*` attributes."""

from mast_monitor.inputs.chat_formats import parse_message
from mast_monitor.inputs.dialects import genai
from mast_monitor.inputs.dialects.attributes import count, first, string
from mast_monitor.inputs.dialects.content import read_finish_reason, read_inputs, read_tool
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Span

NAME = "vercel"


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    operation = string(attributes, "ai.operationId")
    if operation is None:
        return None
    observation = observation_of(span, _kind(operation), NAME)
    observation.agent = string(attributes, "ai.telemetry.functionId")
    observation.session = string(attributes, "ai.telemetry.metadata.sessionId")
    if observation.kind is Kind.TOOL:
        arguments = first(attributes, "ai.toolCall.args", "ai.toolCall.input")
        result = first(attributes, "ai.toolCall.result", "ai.toolCall.output")
        name = string(attributes, "ai.toolCall.name") or span.name
        read_tool(observation, name, string(attributes, "ai.toolCall.id"), arguments, result)
    elif observation.kind is Kind.MODEL:
        own_count = count(attributes, "ai.usage.inputTokens") + count(attributes, "ai.usage.outputTokens")
        observation.tokens = genai.tokens(attributes) or own_count
        read_inputs(observation, attributes.get("ai.prompt.messages"))
        text = first(attributes, "ai.response.text", "ai.response.object")
        calls = loads(attributes.get("ai.response.toolCalls"))
        if text is not None or calls:
            observation.outputs = tuple(parse_message({"role": "assistant", "content": text, "tool_calls": calls}))
        read_finish_reason(observation, attributes.get("ai.response.finishReason"))
    return observation


def _kind(operation: str) -> Kind:
    if operation == "ai.toolCall":
        return Kind.TOOL
    if operation.endswith((".doGenerate", ".doStream")):
        return Kind.MODEL
    return Kind.AGENT if operation.startswith(("ai.generate", "ai.stream")) else Kind.OTHER
