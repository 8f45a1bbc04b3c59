"""A step as it is stored for its run's page: what was said and done, without what the detectors made of it."""

from typing import Any

from mast_collector.store.packing.format import Packed
from mast_collector.store.packing.packer import pack_value
from mast_monitor.steps import Fact, Step, ToolCall

LONG_RUN_STEPS = 200  # a shorter run's steps are assembled when someone asks

_PLAIN_FIELDS = (
    *("index", "role", "kind", "agent", "name", "to", "text", "asked_at", "branch"),
    *("truncated", "opaque", "finish_reason", "span_id", "time_ns", "tokens"),
)


def pack_step(step: Step) -> Packed:
    record = {
        name: value for name in _PLAIN_FIELDS if (value := getattr(step, name)) is not None and value is not False
    }
    if step.facts:
        record["facts"] = [fact.name for fact in step.facts]
    if step.calls:
        record["calls"] = [[call.name, call.arguments, call.id] for call in step.calls]
    if step.answers:
        record["answers"] = [step.answers.name, step.answers.arguments, step.answers.id]
    return pack_value(record)


def step_from(record: dict[str, Any]) -> Step:
    facts, calls, answers = record.pop("facts", ()), record.pop("calls", ()), record.pop("answers", None)
    step = Step(text=record.pop("text", None), **record)
    step.calls, step.answers = tuple(ToolCall(*call) for call in calls), answers and ToolCall(*answers)
    for name in facts:
        step.facts |= Fact.__members__.get(name, Fact.NONE)
    return step
