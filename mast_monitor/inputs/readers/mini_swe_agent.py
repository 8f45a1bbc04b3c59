"""mini-swe-agent's `.traj.json`: chat messages, with the way the run ended beside them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mast_monitor.inputs.dialects.attributes import fields, string
from mast_monitor.inputs.readers.source import Recording, Source
from mast_monitor.inputs.readers.transcript import messages_of
from mast_monitor.steps import EndReason, Run, Transcript

SIGNATURE = re.compile(r'"(?:trajectory_format"\s*:\s*"mini-swe|mini_version")')

_ENDINGS: dict[str, EndReason] = {
    "Submitted": "answer",
    "LimitsExceeded": "limit",
    "TimeExceeded": "limit",
    "KeyboardInterrupt": "cancelled",
}


class _Trajectory(msgspec.Struct):
    messages: list[dict[str, Any]]
    info: dict[str, Any] = {}
    instance_id: str | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and str(document.get("trajectory_format")).startswith("mini-swe-agent")


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    trajectory = msgspec.convert(document, _Trajectory)
    messages = messages_of([item for listed in trajectory.messages for item in _items(listed)])
    status = string(trajectory.info, "exit_status")
    if status == "Submitted" and messages and messages[-1].role in ("tool", "user"):
        # The command that submits is logged as not executed, or answered with the patch in the user's role.
        last = messages[-1]
        last.role, last.text, last.failed = "tool", string(trajectory.info, "submission") or status, False
    task = next((message.text for message in messages if message.role == "user"), None)
    run = Run(trajectory.instance_id or source.run_id(), task=task, framework="mini-swe-agent")
    yield Transcript(run, messages, _ENDINGS.get(status, "error") if status else None)


def _items(item: dict[str, Any]) -> list[Any]:
    if item.get("object") == "response" and isinstance(output := item.get("output"), list):
        return output
    return (
        [] if item.get("role") == "exit" else [item | {"is_error": bool(fields(item.get("extra")).get("returncode"))}]
    )
