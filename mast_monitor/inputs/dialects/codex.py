"""Codex CLI, which writes its prompts and tool calls as log records, among spans about its own workings."""

import re

from mast_monitor.inputs.dialects.attributes import first, string
from mast_monitor.inputs.dialects.content import read_tool
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Message

NAME = AGENT = "codex"

_BOOKKEEPING = re.compile(r"^(?:Chunk ID|Wall time|Original token count): .*\n", re.MULTILINE)
_EXIT_CODE = re.compile(r'^(?:Process exited with code|Exit code:) (-?\d+)$|"exit_code": ?(-?\d+)', re.MULTILINE)


def read(span: Span) -> Observation:
    if span.name == "session_task.turn":
        observation = observation_of(span, Kind.WORKFLOW, NAME)
        observation.parent_id = None  # the request that starts a turn ends long before it
        return observation
    record = span.events[0].attributes if span.about else {}
    observation = observation_of(span, Kind.OTHER, NAME)
    if span.name == "turn/start":
        observation.parent_id = ""
    if record.get("event.name") == "codex.user_prompt":
        prompt = first(record, "prompt")
        observation.kind, observation.agent = Kind.AGENT, AGENT
        observation.inputs = (Message("user", prompt),) if isinstance(prompt, str) else ()
    elif record.get("event.name") == "codex.tool_result":
        observation.kind, observation.agent = Kind.TOOL, AGENT
        name, output = string(record, "tool_name") or "tool", string(record, "output")
        read_tool(observation, name, string(record, "call_id"), record.get("arguments"), output)
        observation.outputs[0].failed = str(record.get("success")).lower() == "false"
        tidy(observation.outputs[0])
    observation.session = string(record, "conversation.id")
    return observation


def tidy(result: Message) -> None:
    """Codex reports a failed command as a success, under a heading that differs every time."""
    if result.text and (found := _EXIT_CODE.search(result.text)):
        result.failed = result.failed or (found[1] or found[2]) != "0"
    result.text = result.text and _BOOKKEEPING.sub("", result.text, count=3)
