"""Files of spans."""

import json

import pytest
import zstandard
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from mast_monitor.inputs.otlp.decode import decode_traces
from mast_monitor.inputs.otlp.encode import logs_request, traces_request
from mast_monitor.inputs.spans import Event, Span
from tests.support.transcripts import jsonl, read


def request(name):
    span = TracerProvider(resource=Resource({"service.name": "shop"})).get_tracer("app").start_span(name)
    span.set_attribute("text", '\n[2026-14-03 09:00:00 INFO] **[Preprocessing]**\n{"role": "user"}' * 9)
    span.end()
    return encode_spans([span]).SerializeToString()


REQUESTS = [request("first"), request("second")]
SPANS = [decode_traces(body, "protobuf").spans for body in REQUESTS]
AS_JSON = [jsonl(traces_request(spans)) for spans in SPANS]


def framed(bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


@pytest.mark.parametrize(
    "content",
    [
        b"".join(REQUESTS),
        framed(REQUESTS),
        framed(map(zstandard.compress, REQUESTS)),
        framed(map(zstandard.compress, AS_JSON)),
        zstandard.compress(framed(REQUESTS)),
        b"".join(AS_JSON),
        b"".join(json.dumps(json.loads(line), indent=2).encode() + b"\n" for line in AS_JSON),
    ],
    ids=["bare", "framed", "zstd records", "zstd JSON records", "zstd stream", "JSON Lines", "pretty"],
)
def test_otlp(content):
    assert read(content) == (SPANS, [])


@pytest.mark.parametrize("content", [b"".join(REQUESTS), framed(REQUESTS)], ids=["bare", "framed"])
def test_a_cut_off_record_costs_only_itself(content):
    assert read(content[:-9]) == (SPANS[:1], [(None, "record 2 is cut off")])


def test_the_file_exporter_mixes_signals():
    record = Span("a" * 32, "", None, "", 0, 0, {}, events=(Event("gen_ai.choice", 1, {}, "hi"),), about="b" * 16)
    (metrics, [logged], spans), problems = read(jsonl({"resourceMetrics": []}, logs_request([record])) + AS_JSON[0])
    assert (metrics, logged.events, spans, problems) == ([], record.events, SPANS[0], [])


def test_a_bad_span_is_named_and_left_out():
    document = traces_request(SPANS[0] + SPANS[1])
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["spanId"] = "zz"
    assert read(jsonl(document)) == (SPANS[:1], [(1, "1 of its spans left out: id is not hex")])


def test_jaeger():
    def tags(**values):
        return [
            {"key": key.replace("_", ".").replace("status.", "status_"), "type": "string", "value": value}
            for key, value in values.items()
        ]

    span = {
        "traceID": "abc",
        "spanID": "2",
        "operationName": "execute_tool fetch",
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "def", "spanID": "7"},
            {"refType": "CHILD_OF", "traceID": "abc", "spanID": "1"},
        ],
        "startTime": 1000,
        "duration": 5,
        "tags": tags(otel_scope_name="app", error=True, otel_status_description="locked"),
        "logs": [{"timestamp": 1001, "fields": tags(event="gen_ai.choice", index=0)}],
        "processID": "p1",
        "warnings": None,
    }
    processes = {"p1": {"serviceName": "shop", "tags": tags(service_version="1.2")}}
    trace = {"traceID": "abc", "spans": [span, span | {"spanID": "not hex"}], "processes": processes}
    [[found]], [(line, cause)] = read(json.dumps({"data": [trace], "errors": None}, indent=2).encode())
    assert (found.trace_id, found.span_id, found.parent_id) == ("abc".zfill(32), "2".zfill(16), "1".zfill(16))
    assert (found.start_ns, found.end_ns, found.error) == (1_000_000, 1_005_000, "locked")
    assert (found.service, found.version, found.scope) == ("shop", "1.2", "app")
    assert found.events == (Event("gen_ai.choice", 1_001_000, {"index": 0}),)
    assert found.links == (("def".zfill(32), "7".zfill(16)),)
    assert (line, cause[:30]) == (1, "span 1 of a trace is left out:")
    assert read(jsonl(trace))[0] == [[found]]
