"""Damaged requests decode to spans that can be redacted, stored and analysed, or are refused. Nothing else happens."""

import base64
import json
import os
import random
from contextlib import suppress

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from mast_collector.store.packing.format import encode
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.otlp.batch import UndecodableError
from mast_monitor.inputs.otlp.decode import decode_logs, decode_traces
from mast_monitor.inputs.otlp.encode import logs_request, traces_request
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.inputs.spans import Event
from tests.support.analysis import packed, unpacked
from tests.support.runs import healthy

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 400))
ODD_VALUES = [
    None,
    True,
    -1,
    2**64,
    10**400,
    1e308,
    float("nan"),
    "",
    "\ud83d",
    "\0",
    "-1",
    "1e3",
    [],
    {},
    [[]],
    [None],
    {"": {}},
]


def sample(signal):
    spans = healthy("fuzz")
    for span in spans:
        values = {"list": [1, 2.5, True], "map": {"to": "ada@example.com"}, "mast.run.id": "run"}
        span.attributes |= values
        span.events, span.links, span.error = (Event("gen_ai.choice", 5, values, values),), (("1" * 32, "2" * 16),), "x"
        span.about = span.span_id if signal == "logs" else None
    return logs_request(spans) if signal == "logs" else traces_request(spans)


def as_protobuf(request, signal):
    def with_base64_ids(fields):
        ids = {key: fields[key] for key in ("traceId", "spanId", "parentSpanId") if key in fields}
        return fields | {key: base64.b64encode(bytes.fromhex(value)).decode() for key, value in ids.items()}

    empty = ExportLogsServiceRequest() if signal == "logs" else ExportTraceServiceRequest()
    return json_format.ParseDict(
        json.loads(json.dumps(request), object_hook=with_base64_ids), empty
    ).SerializeToString()


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def with_odd_values(body, chance):
    request = json.loads(body)
    for holder, key in chance.sample(list(places(request)), 3):
        holder[key] = chance.choice(ODD_VALUES)
    return json.dumps(request).encode()


def with_odd_bytes(body, chance):
    damaged = bytearray(body)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(damaged))
        damaged[at : at + chance.choice([0, 1, 1, 1, 1, 9])] = chance.randbytes(1)
    return bytes(damaged)


@pytest.mark.parametrize("signal", ["traces", "logs"])
@pytest.mark.parametrize(
    ("encoding", "damage"), [("protobuf", with_odd_bytes), ("json", with_odd_bytes), ("json", with_odd_values)]
)
def test_damage_is_refused_or_harmless(signal, encoding, damage):
    chance, redactor, engine, decoded = random.Random(0), Redactor(), Engine(on_fault=pytest.fail), 0
    body = as_protobuf(sample(signal), signal) if encoding == "protobuf" else json.dumps(sample(signal)).encode()
    for _ in range(ROUNDS):
        with suppress(UndecodableError):
            spans = (decode_logs if signal == "logs" else decode_traces)(damage(body, chance), encoding).spans
            for span in spans:
                redactor.span(span)
            run = TracedRun("run", engine)
            run.add(unpacked(packed(spans)))
            encode(run.result("finished"))
            decoded += len(spans)
    assert decoded > ROUNDS / 10
