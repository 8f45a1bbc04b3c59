"""The Agent Trajectory Interchange Format, which Harbor writes for any agent that it runs."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from mast_monitor.inputs.chat_formats import described, text_of, tool_descriptions
from mast_monitor.inputs.dialects.attributes import count, string
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.readers.records import logged_time
from mast_monitor.inputs.readers.source import Recording, Source
from mast_monitor.steps import Message, Run, ToolCall, Transcript

SIGNATURE = re.compile(r'"schema_version"\s*:\s*"ATIF')


class _Call(msgspec.Struct):
    function_name: str
    tool_call_id: str | None = None
    arguments: Any = None


class _Result(msgspec.Struct):
    source_call_id: str | None = None
    content: Any = None


class _Observation(msgspec.Struct):
    results: list[_Result] = []


class _Step(msgspec.Struct):
    source: Literal["system", "user", "agent"]
    message: Any = None
    timestamp: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: dict[str, Any] | None = None
    is_copied_context: bool | None = None


class _Trajectory(msgspec.Struct):
    steps: list[_Step]
    agent: dict[str, Any] = {}
    trajectory_id: str | None = None
    session_id: str | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and str(document.get("schema_version")).startswith("ATIF")


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    trajectory = msgspec.convert(document, _Trajectory)
    name, descriptions = string(trajectory.agent, "name"), tool_descriptions(trajectory.agent.get("tool_definitions"))
    own = [step for step in trajectory.steps if not step.is_copied_context]
    messages = []
    for step in own:
        for message in _messages(step, name):
            message.calls, message.time_ns = described(message.calls, descriptions), logged_time(step.timestamp)
            messages.append(message)
    task = next((text_of(step.message) for step in trajectory.steps if step.source == "user"), None)
    run_id = trajectory.trajectory_id or trajectory.session_id or source.run_id()
    yield Transcript(Run(run_id, task=task, resumed=len(own) < len(trajectory.steps)), messages)


def _messages(step: _Step, agent: str | None) -> Iterator[Message]:
    if step.source != "agent":
        yield Message(step.source, text_of(step.message))
        return
    calls = tuple(
        ToolCall(call.function_name, as_text(call.arguments), call.tool_call_id) for call in step.tool_calls or ()
    )
    tokens = count(step.metrics or {}, "prompt_tokens") + count(step.metrics or {}, "completion_tokens")
    yield Message("assistant", text_of(step.message), agent, calls=calls, tokens=tokens)
    results = step.observation.results if step.observation else []
    if results and not any(result.source_call_id for result in results):
        # A terminal agent sends several commands, and looks at the screen once.
        yield from (Message("tool", None, call_id=call.id) for call in calls[: -len(results)])
    for result in results:
        yield Message(
            "tool", None if result.content is None else text_of(result.content), call_id=result.source_call_id
        )
