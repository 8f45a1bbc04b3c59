"""The collector is down, stalled or refusing, and the program does not notice."""

import time

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import mast_tracer
from mast_tracer import export, lifecycle, tracer
from tests.support.collector import eventually, free_port
from tests.tracer.sink import Sink


def talk(count, text="message"):
    with mast_tracer.run("task"):
        for number in range(count):
            mast_tracer.message("a", f"{text} {number}")


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelname == "WARNING"]


def test_a_stalled_collector_blocks_no_call_and_drops_are_bounded_logged_and_reported(traced, monkeypatch, caplog):
    monkeypatch.setattr(export, "MAX_BUFFER_BYTES", 100_000)
    traced.flowing.clear()
    talk(500, "x" * 1000)

    assert tracer.active.exporter._bytes <= 100_000
    assert not mast_tracer.flush(0.01)
    traced.flowing.set()
    delivered = len(traced.spans())
    talk(1)
    mast_tracer.flush(60)

    reports = [headers["X-Mast-Dropped"] for headers in traced.headers if "X-Mast-Dropped" in headers]
    assert sum(int(report.removeprefix("queue_full=")) for report in reports) == 502 - delivered > 400
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("seconds", [0.3, pytest.param(30, marks=pytest.mark.slow)])
def test_an_outage_loses_nothing(traced, caplog, seconds):
    port = free_port()
    mast_tracer.init(endpoint=f"127.0.0.1:{port}")
    for _ in range(10):
        talk(10)
        time.sleep(seconds / 10)
    eventually(lambda: warnings(caplog))

    with Sink(port=port) as returned:
        eventually(lambda: len(returned.steps()) == 100)
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_collector_is_asked_again(traced, caplog, status):
    traced.status = status
    talk(3)
    eventually(lambda: warnings(caplog))
    traced.status = 200

    assert len(traced.steps()) == 3


def test_refused_spans_are_counted_and_the_cause_is_named(traced, caplog):
    mast_tracer.init(token="wrong")
    traced.status = 401
    talk(3)
    mast_tracer.flush(60)
    traced.status = 200
    talk(1)

    assert len(traced.steps()) == 1
    assert (traced.headers[0]["X-Mast-Dropped"], traced.headers[0]["Authorization"]) == ("rejected=5", "Bearer wrong")
    assert "MAST_INGEST_TOKEN" in warnings(caplog)[0]


def test_exit_flushes_and_ends_what_is_open(program, sink):
    done = program("""
        import mast_tracer
        mast_tracer.init()
        mast_tracer.message("a", "last words")
        raise ValueError("crash")
    """)

    assert done.returncode == 1
    assert sink.steps() == [("a", "last words")]
    assert [(root.error, root["service.name"]) for root in sink.spans("run")] == [("ValueError: crash", "app")]


def test_exit_gives_up_on_a_stalled_collector(program, sink):
    sink.flowing.clear()
    done = program("""
        import mast_tracer
        mast_tracer.init(stop_on=["1.3"])
        mast_tracer.message("a", "last words")
    """)

    assert done.returncode == 0
    assert "3 spans were not delivered" in done.stderr
    assert lifecycle._EXIT_SECONDS < 2


def test_spans_that_are_refused_with_a_200_are_counted_and_logged(traced, caplog):
    refusal = {"rejected_spans": 2, "error_message": "too large"}
    traced.answer = ExportTraceServiceResponse(partial_success=refusal).SerializeToString()
    mast_tracer.message("a", "first")
    mast_tracer.flush(60)
    traced.answer = b"<html>OK</html>"
    talk(1)
    mast_tracer.flush(60)

    assert "refused 2 spans: 'too large'" in warnings(caplog)[0]
    assert "rejected=2" in [headers["X-Mast-Dropped"] for headers in traced.headers]


def test_a_forked_job_does_not_wait_for_a_collector_that_is_away(program, monkeypatch):
    """With an hour to wait, the job would outlast the test."""
    monkeypatch.setenv("MAST_ENDPOINT", f"127.0.0.1:{free_port()}")
    done = program("""
        import os, mast_tracer
        mast_tracer.init()
        if os.fork() == 0:
            mast_tracer.message("job", "Done.")
            mast_tracer.shutdown(3600)
            os._exit(0)
        os.wait()
    """)
    assert (done.returncode, "spans were not delivered" in done.stderr) == (0, True)
