"""Past each limit: a quick refusal that names it, and a counter."""

import gzip
import socket
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from mast_collector.ingest.admission import Admission
from mast_collector.ingest.refusals import RefusalError
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.web.api.health import health_routes
from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import Collector, eventually
from tests.support.runs import healthy, looping, trace_id

LIMITS = {"max_attribute_bytes": "10kB", "max_run_spans": 20, "max_open_runs": 3, "max_connections": 20}
HEAD = b"POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("limits") / "data", slow_client_seconds=2, **LIMITS) as running:
        running.http.headers["connection"] = "close"  # an idle one would be cut off
        yield running


@contextmanager
def counted(collector, reason):
    before = collector.metric("mast_requests_refused_total", reason=reason)
    yield
    assert collector.metric("mast_requests_refused_total", reason=reason) > before


def refused_spans(collector, spans):
    return collector.send(spans).json().get("partialSuccess", {}).get("errorMessage")


def connect(collector):
    return socket.create_connection(("127.0.0.1", collector.settings["port"]), timeout=60)


def answer(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1000)
    return b""


@pytest.mark.parametrize(
    ("body", "kind", "reason"),
    [
        (b" " * 9_000_000, "json", "zip ratio"),
        (b"\x0a\x00" * 200_001, "x-protobuf", "too many items"),
        (b"[" * 4_000_001, "json", "too many items"),
    ],
    ids=["zip ratio", "empty resources", "brackets"],
)
def test_a_small_body_that_would_be_costly_is_refused(collector, body, kind, reason):
    headers = {"content-type": f"application/{kind}", "content-encoding": "gzip"}
    with counted(collector, reason):
        assert collector.http.post("/v1/traces", content=gzip.compress(body), headers=headers).status_code == 413


def test_the_api_takes_small_bodies_only_also_when_no_length_is_stated(collector):
    with counted(collector, "too large"):
        assert collector.http.post("/v1/findings", content=iter([b" " * 2**20, b" "])).status_code == 413


def test_a_large_attribute_costs_its_span_only(collector):
    spans = healthy("large")
    spans[0].attributes["image"] = "x" * 10_001
    assert refused_spans(collector, spans) == "attribute too large: 1"
    assert collector.wait_for(trace_id("large"))["spans"] == 3
    assert collector.metric("mast_spans_refused_total", reason="attribute too large") == 1


def test_a_run_that_is_too_long_takes_only_its_root(collector):
    spans = looping("long", times=40)
    assert refused_spans(collector, spans[:25]) == "too many spans in the run: 5"
    eventually(lambda: refused_spans(collector, spans[:1]))
    assert refused_spans(collector, spans[25:]) == "too many spans in the run: 16"
    assert collector.wait_for(trace_id("long"))["spans"] == 21


def test_with_too_many_open_runs_those_that_are_open_go_on(collector):
    runs = [healthy(number) for number in range(4)]
    eventually(lambda: not refused_spans(collector, [run[0] for run in runs[:3]]))
    eventually(lambda: collector.metric("mast_runs_active") == 3)
    refusals = (refused_spans(collector, [runs[0][0], *healthy(f"extra {number}")]) for number in range(10**6))
    assert eventually(lambda: next(refusals)) == "too many open runs: 4"
    assert not refused_spans(collector, [span for run in runs[:3] for span in run])
    eventually(lambda: not refused_spans(collector, runs[3]))


def test_slow_clients_are_cut_off_and_hold_up_nobody(collector):
    before = collector.metric("mast_requests_refused_total", reason="slow client")
    with connect(collector) as silent, connect(collector) as in_headers, connect(collector) as in_body:
        in_headers.sendall(HEAD)
        in_body.sendall(HEAD + b"content-length: 100\r\n\r\n{")
        assert collector.http.post("/v1/traces", json=traces_request([])).status_code == 200
        assert answer(in_body).startswith(b"HTTP/1.1 408")
        assert answer(in_headers) == answer(silent) == b""
    assert collector.metric("mast_requests_refused_total", reason="slow client") == before + 2


def test_endless_headers_are_refused(collector):
    with counted(collector, "headers too large"), connect(collector) as connection:
        connection.sendall(HEAD + b"x: " + b"x" * 66_000)
        assert answer(connection).startswith(b"HTTP/1.1 431")


def test_too_many_connections_are_told_to_come_back(collector):
    with ExitStack() as stack:
        last = [stack.enter_context(connect(collector)) for _ in range(LIMITS["max_connections"] + 1)][-1]
        assert answer(last).startswith(b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1")
    eventually(lambda: collector.http.get("/healthz").is_success)
    assert collector.metric("mast_requests_refused_total", reason="too many connections") >= 1


def test_spans_are_refused_before_the_disk_is_quite_full(tmp_path, monkeypatch):
    settings, disk = CollectorSettings(data_dir=tmp_path), SimpleNamespace(total=10**10, free=10**6)
    admission = Admission(Database(settings), settings, lambda: 0)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)
    admission.refresh()
    with pytest.raises(RefusalError, match="disk is full"):
        admission.check_room()
    probe = FastAPI()
    probe.include_router(health_routes(Database(settings), admission, SimpleNamespace(is_ready=lambda: True), None))
    assert TestClient(probe).get("/readyz").status_code == 503
    disk.free = 10**9
    admission.refresh()
    admission.check_room()
