"""Input that has broken other collectors, from the wire to the pages."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import Collector, eventually
from tests.support.runs import ROOT_ID, healthy, looping, run_of, trace_id


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def collector(request, tmp_path_factory):
    url = {"database_url": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    with Collector(tmp_path_factory.mktemp("odd") / "data", **url) as running:
        yield running
        assert "Traceback" not in running.log


def shown(collector, run_id):
    run_id = quote(run_id, safe="")
    run = collector.wait_for(run_id)
    for path in ("/", "/runs", f"/runs/{run_id}", "/services", "/api/v1/services", "/metrics"):
        assert collector.http.get(path).status_code == 200, path
    return run["spans"], [finding["mode"] for finding in run["findings"]].count("1.3")


@pytest.mark.parametrize(("odd", "stored"), [("\0", "\ufffd"), ("\ud83d", "\ufffd"), ("/../%", "/../%")], ids=ascii)
def test_an_odd_character_in_every_string(collector, odd, stored):
    spans = run_of("odd", [({f"order{odd}": odd}, f"Error: no such order{odd}")] * 6, service=f"shop{odd}")
    for span in spans:
        span.name = span.version = span.scope = odd
        named = ("gen_ai.agent.name", "gen_ai.tool.name", "gen_ai.conversation.id", "mast.run.task", odd)
        span.attributes |= dict.fromkeys(named, f"a{odd}") | {"mast.run.id": f"{odd!a}{odd}"}
    body = json.dumps(traces_request(spans))
    assert collector.http.post("/v1/traces", content=body, headers={"content-type": "application/json"}).json() == {}
    assert shown(collector, f"{odd!a}{stored}") == (8, 1)


def test_a_parent_in_protobuf_and_its_children_in_json_with_upper_case_ids(collector):
    children = looping("mixed")[:-1]
    for span in children:
        span.trace_id, span.span_id, span.parent_id = span.trace_id.upper(), span.span_id.upper(), ROOT_ID.upper()
    request = ExportTraceServiceRequest()
    root = request.resource_spans.add().scope_spans.add().spans.add()
    root.trace_id, root.span_id = bytes.fromhex(trace_id("mixed")), bytes.fromhex(ROOT_ID)
    root.attributes.add(key="gen_ai.operation.name").value.string_value = "invoke_agent"
    collector.send(children)
    collector.http.post(
        "/v1/traces", content=request.SerializeToString(), headers={"content-type": "application/x-protobuf"}
    )
    assert shown(collector, trace_id("mixed")) == (8, 1)


ODD_SHAPES = {
    "a missing middle span": lambda span, number: {"parent_id": "e" * 16} if span.parent_id else {},
    "a cycle of parents": lambda span, number: {"parent_id": f"{(number + 1) % 7 + 1:016x}"} if span.parent_id else {},
    "its own parent": lambda span, number: {"parent_id": span.span_id} if span.parent_id else {},
    "zero times": lambda span, number: {"start_ns": 0, "end_ns": 0},
    "future times": lambda span, number: {"start_ns": 2**64 - 99 + number, "end_ns": 2**64 - 98 + number},
    "an end before its start": lambda span, number: {"start_ns": span.end_ns + 10**12},
}


@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_a_loop_shows_in_a_trace_of_odd_shape(collector, shape):
    spans = looping(shape)
    for number, span in enumerate(spans):
        for name, value in ODD_SHAPES[shape](span, number).items():
            setattr(span, name, value)
    collector.send(spans)
    assert shown(collector, trace_id(shape)) == (8, 1)


def test_secrets_reach_no_file_and_keep_their_pseudonyms_over_a_restart(collector):
    spans = run_of("secrets", [({"customer": "ada@example.com"}, "Error: card 4111 1111 1111 1111 declined")] * 3)
    collector.send(spans[:2])
    collector.stop()
    collector.start()
    collector.send(spans[2:])
    assert shown(collector, trace_id("secrets")) == (5, 1)
    everything = collector.http.get(f"/runs/{trace_id('secrets')}").content
    everything += b"".join(path.read_bytes() for path in collector.data_dir.glob("*"))
    assert b"email:" in everything
    assert not any(secret in everything for secret in (b"ada@example", b"4111 1111"))


def test_a_run_and_a_service_are_deleted_on_request(collector):
    spans = healthy("line break", "one") + healthy("with its service", "a/b")
    for span in spans[:4]:
        span.attributes["mast.run.id"] = "a\nb"
    collector.send(spans)
    eventually(lambda: collector.run("a%0Ab"))
    for path in ("/api/v1/runs/a%0Ab", "/api/v1/services/a%2Fb"):
        assert collector.http.delete(path).json() == {"deleted": 1}
        assert collector.http.delete(path).status_code == 404
    assert collector.runs(service="one") == collector.runs(service="a/b") == []
    assert collector.metric("mast_runs_deleted_total", reason="request") == 2


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_hang(collector, tmp_path):
    collector.send(looping("for schemathesis"))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{collector.url}/openapi.json"]
    command += ["--checks=not_a_server_error", "--phases=coverage,fuzzing", "--max-examples=25", "--seed=1"]
    command += ["--request-timeout=60", "--suppress-health-check=all", "--warnings=off"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
