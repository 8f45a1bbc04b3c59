"""Small runs as GenAI spans."""

import hashlib
import json
from pathlib import Path

from mast_monitor.inputs.spans import Span

START_NS = 1_790_000_000 * 10**9
ROOT_ID = "f" * 16
POISON = Path(__file__).with_name("poison")


def trace_id(name):
    return hashlib.sha256(str(name).encode()).hexdigest()[:32]


def _span(name, span_id, first, last, attributes, service):
    parent = None if span_id == ROOT_ID else ROOT_ID
    start, end = START_NS + first * 10**6, START_NS + last * 10**6
    attributes = {"gen_ai.agent.name": "support"} | attributes
    return Span(trace_id(name), span_id, parent, attributes["gen_ai.operation.name"], start, end, attributes, service)


def _said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def run_of(name, calls, service="shop", answer="It is in Lyon."):
    """A tool span for each (arguments, result), a model's answer, and the root."""
    parts = [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "find_order",
            "gen_ai.tool.call.id": f"call-{number}",
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": result,
        }
        for number, (arguments, result) in enumerate(calls)
    ]
    parts.append({"gen_ai.operation.name": "chat", "gen_ai.output.messages": _said("assistant", answer)})
    spans = [_span(name, f"{n:016x}", 2 * n, 2 * n + 1, part, service) for n, part in enumerate(parts, 1)]
    return [*spans, _span(name, ROOT_ID, 0, 2 * len(parts) + 2, {"gen_ai.operation.name": "invoke_agent"}, service)]


def healthy(name, service="shop"):
    return run_of(name, [({"order": 7}, "shipped as parcel 12"), ({"parcel": 12}, "at the Lyon depot")], service)


def looping(name, service="shop", times=6):
    return run_of(name, [({"order": 7}, "Error: no such order")] * times, service, "I could not find it.")
