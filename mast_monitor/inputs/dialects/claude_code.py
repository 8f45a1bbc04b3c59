"""Claude Code, which also runs inside the Claude Agent SDK. Spans give the outline, and log records the content."""

import zlib

from mast_monitor.inputs.dialects import genai
from mast_monitor.inputs.dialects.attributes import count, first, string
from mast_monitor.inputs.dialects.content import read_tool
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.spans import Attributes, Span
from mast_monitor.steps import Message

NAME = AGENT = "claude-code"
SCOPE = "com.anthropic.claude_code"

_CONVERSATIONS = ("repl_main_thread", "sdk", "agent")  # other requests write titles and summaries
_MS = 10**6
_RECORD_LAG_NS = 20 * _MS  # a record is written about when its span ends, be it before or after


def read(span: Span) -> Observation:
    attributes = span.events[0].attributes if span.about else span.attributes
    observation = observation_of(span, Kind.OTHER, NAME)
    observation.session = string(attributes, "session.id")
    observation.is_aside = not (string(attributes, "query_source", "query_source_safe") or "sdk").startswith(
        _CONVERSATIONS
    )
    if sub_agent := string(attributes, "agent_id"):
        observation.branch = 1 + zlib.crc32(sub_agent.encode()) % 2**30
    match span.name.removeprefix("claude_code."):
        case "interaction" | "user_prompt":
            observation.kind = Kind.AGENT if span.about else Kind.WORKFLOW
            if isinstance(prompt := first(attributes, "user_prompt", "prompt"), str):
                observation.inputs = (Message("user", prompt),)
        case "llm_request":
            observation.kind, observation.tokens = Kind.MODEL, genai.tokens(attributes)
            observation.is_aside = observation.is_aside or attributes.get("stop_reason") == "tool_use"
        case "assistant_response" if isinstance(reply := first(attributes, "response"), str):
            observation.kind, observation.outputs = Kind.AGENT, (Message("assistant", reply),)
            observation.start_ns -= _RECORD_LAG_NS
            observation.end_ns += _RECORD_LAG_NS
        case "tool" | "tool_result":
            _read_tool(observation, span, attributes)
    observation.agent = None if observation.kind is Kind.OTHER else AGENT
    return observation


def _read_tool(observation: Observation, span: Span, attributes: Attributes) -> None:
    """The span has the output, and the record the arguments and the error."""
    observation.kind = Kind.TOOL
    command = string(attributes, "full_command")
    arguments = attributes.get("tool_input") or (command and as_text({"command": command}))
    outputs = (
        first(event.attributes, "output", "content", "diff") for event in span.events if event.name == "tool.output"
    )
    if span.about:
        observation.start_ns -= count(attributes, "duration_ms") * _MS + _RECORD_LAG_NS
        if str(attributes.get("success")).lower() == "false":
            observation.error = string(attributes, "error", "error_type") or ""
    name = string(attributes, "tool_name") or "tool"
    read_tool(observation, name, string(attributes, "tool_use_id"), arguments, next(outputs, None))
