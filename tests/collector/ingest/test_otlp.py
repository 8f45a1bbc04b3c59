import gzip
import json

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import Collector, free_port
from tests.support.runs import healthy, trace_id

LIMIT = 100_000
PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("otlp") / "data", grpc_port=free_port(), max_body_bytes=LIMIT) as running:
        yield running


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_official_exporter_gets_a_run_through(collector, transport):
    if transport == "http":
        exporter = HttpExporter(f"{collector.url}/v1/traces", compression=Compression.Gzip)
    else:
        address = f"127.0.0.1:{collector.settings['grpc_port']}"
        exporter = GrpcExporter(address, insecure=True, compression=grpc.Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    with tracer.start_as_current_span("agent", attributes=agent) as root:
        tracer.start_span("tool", attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t"}).end()
    provider.shutdown()
    run = collector.wait_for(f"{root.get_span_context().trace_id:032x}")
    assert (run["spans"], run["tool_calls"], run["agents"]) == (2, 1, ["support"])


@pytest.mark.parametrize(("headers", "reply"), [(PROTOBUF, b""), (JSON, b"{}")])
def test_an_empty_request_succeeds_in_its_own_content_type(collector, headers, reply):
    answer = collector.http.post("/v1/traces", content=b"", headers=headers)
    assert (answer.status_code, answer.headers["content-type"], answer.content) == (200, headers["content-type"], reply)


def test_a_bad_span_costs_only_itself_and_is_counted(collector):
    request = traces_request(healthy("partial"))
    request["resourceSpans"][0]["scopeSpans"][0]["spans"].append({"traceId": "nonsense"})
    body = gzip.compress(json.dumps(request).encode())
    answer = collector.http.post("/v1/traces", content=body, headers=JSON | {"content-encoding": "gzip"})
    assert answer.json() == {"partialSuccess": {"rejectedSpans": "1", "errorMessage": "id is not hex: 1"}}
    assert collector.wait_for(trace_id("partial"))["spans"] == 4
    assert collector.metric("mast_spans_refused_total") == 1


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"\xff\xff", PROTOBUF, 400, "not OTLP protobuf"),
        (b"{", JSON, 400, "not JSON"),
        (b"plain", JSON | {"content-encoding": "gzip"}, 400, "not gzip"),
        (gzip.compress(b"{}")[:-4], JSON | {"content-encoding": "gzip"}, 400, "not gzip"),
        (b" " * (LIMIT + 1), JSON, 413, "100,000 bytes"),
        (gzip.compress(b" " * (LIMIT + 1)), JSON | {"content-encoding": "gzip"}, 413, "100,000 bytes"),
        (b"{}", {"content-type": "text/plain"}, 415, "Content-Type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_the_cause(collector, body, headers, status, cause):
    answer = collector.http.post("/v1/traces", content=body, headers=headers)
    message = Status.FromString(answer.content).message if headers == PROTOBUF else answer.json()["message"]
    assert answer.status_code == status
    assert cause in message


@pytest.mark.parametrize(
    ("body", "code"),
    [(b"\xff\xff", grpc.StatusCode.INVALID_ARGUMENT), (b"\0" * (LIMIT + 1), grpc.StatusCode.RESOURCE_EXHAUSTED)],
    ids=["undecodable", "too large"],
)
def test_grpc_refuses_a_bad_body_for_good(collector, body, code):
    with grpc.insecure_channel(f"127.0.0.1:{collector.settings['grpc_port']}") as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        with pytest.raises(grpc.RpcError) as refusal:
            export(body)
    assert refusal.value.code() == code


def test_drops_that_a_tracer_reports_are_counted(collector):
    collector.http.post("/v1/traces", json={}, headers={"x-mast-dropped": "queue_full=3,invented=9"})
    assert collector.metric("mast_tracer_dropped_spans_total") == 3
