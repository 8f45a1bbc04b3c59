"""Runs as OTLP protobuf. A run is written once, and is cheap to send again under any number of trace ids."""

import json
import os
import random
import string
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices(string.ascii_lowercase, k=CHANCE.randint(2, 9))) for _ in range(20_000)]
Run = list[bytes]  # its spans, without their trace id; the root is last

_ROOT_ID = b"root-id!"


def agent_run(turns: int, *, loops: bool = False, history: bool = False) -> Run:
    """Each turn is a model span and a tool span, with about 1 KB of text each. A looping run sticks halfway."""
    messages = [{"role": "user", "parts": [{"type": "text", "content": _prose(40)}]}]
    spans: list[dict[str, str]] = []
    for turn in range(turns):
        is_stuck = loops and turn >= turns // 2
        arguments = {"query": "the missing invoice" if is_stuck else _prose(4)}
        result = "Error: the archive is locked" if is_stuck else _prose(150)
        call = {
            "type": "tool_call",
            "id": f"call_{CHANCE.randbytes(12).hex()}",
            "name": "search",
            "arguments": arguments,
        }
        said = {"role": "assistant", "parts": [{"type": "text", "content": _prose(120)}, call]}
        sent = {"input.messages": json.dumps(messages)} if history else {}
        spans.append({"operation.name": "chat", "output.messages": json.dumps([said])} | sent)
        tool = {"name": "search", "call.id": call["id"], "call.arguments": json.dumps(arguments), "call.result": result}
        spans.append({"operation.name": "execute_tool"} | {f"tool.{key}": str(value) for key, value in tool.items()})
        answer = {"type": "tool_call_response", "id": call["id"], "response": result}
        messages += [said, {"role": "tool", "parts": [answer]}]
    last = {"role": "assistant", "parts": [{"type": "text", "content": _prose(120)}]}
    spans += [{"operation.name": "chat", "output.messages": json.dumps([last])}, {"operation.name": "invoke_agent"}]
    started_ns = time.time_ns()
    return [_span(one, started_ns, place, is_root=one is spans[-1]) for place, one in enumerate(spans)]


def mixed_runs(turns: int, *, history: bool = False, count: int = 300) -> list[Run]:
    """One in five loops. There are enough that no cache of texts holds them all."""
    return [agent_run(turns, loops=number % 5 == 0, history=history) for number in range(count)]


def request(spans: Iterable[tuple[bytes, bytes]], service: str = "load", version: str = "") -> bytes:
    """From pairs of a trace id and a span."""
    about = {"service.name": service, "service.version": version}
    resource = Resource(attributes=[KeyValue(key=k, value=AnyValue(string_value=v)) for k, v in about.items() if v])
    scope = b"".join([_field(2, _field(1, trace_id) + span) for trace_id, span in spans])
    return _field(1, _field(1, resource.SerializeToString()) + _field(2, scope))


def interleaved(
    runs: Sequence[Run], count: int, open_runs: int = 100, per_request: int = 200, version: str = ""
) -> Iterator[bytes]:
    """Requests for `count` runs, of which `open_runs` go on side by side. The groups take turns among ten services."""
    for first in range(0, count, open_runs):
        group = [(os.urandom(16), runs[number % len(runs)]) for number in range(first, min(count, first + open_runs))]
        spans = ((trace_id, run[place]) for place in range(len(runs[0])) for trace_id, run in group)
        while some := list(islice(spans, per_request)):
            yield request(some, f"service-{first // open_runs % 10}", version)


def _prose(words: int) -> str:
    return " ".join(CHANCE.choices(WORDS, k=words))


def _span(attributes: dict[str, str], started_ns: int, place: int, is_root: bool) -> bytes:
    span = Span(
        span_id=_ROOT_ID if is_root else CHANCE.randbytes(8),
        parent_span_id=b"" if is_root else _ROOT_ID,
        name=attributes["operation.name"],
        start_time_unix_nano=started_ns + (0 if is_root else place * 10**6 + 1),
        end_time_unix_nano=started_ns + (place + 1) * 10**6,
    )
    for key, value in (attributes | {"agent.name": "researcher"}).items():
        span.attributes.add(key=f"gen_ai.{key}").value.string_value = value
    return span.SerializeToString()


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = bytearray([number << 3 | 2]), len(content)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return b"".join((head, bytes([length]), content))
