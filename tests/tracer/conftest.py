import logging
import subprocess
import sys
import textwrap

import pytest

import mast_tracer
from mast_tracer.losses import losses
from tests.support.collector import Collector
from tests.tracer.sink import Sink


@pytest.fixture
def sink():
    with Sink() as sink:
        yield sink


@pytest.fixture(scope="module")
def shared_collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector") / "data") as collector:
        yield collector


@pytest.fixture
def forwarding_sink(shared_collector):
    with Sink(shared_collector) as sink:
        yield sink


@pytest.fixture
def traced(sink, caplog, request):
    """The tracer, on in this process and sending to the sink. A fault that it contains still fails the test."""
    caplog.set_level(logging.DEBUG, "mast_tracer")
    losses.reset()
    mast_tracer.init(endpoint=sink.url)
    sink.before_reading = lambda: mast_tracer.flush(60)
    yield sink
    sink.flowing.set()
    mast_tracer.shutdown()
    faults = [record for record in caplog.get_records("call") if "a hook failed" in record.message]
    assert bool(faults) == ("hook_fails" in request.node.name), [r.exc_info for r in caplog.get_records("call")]


@pytest.fixture
def program(sink, tmp_path, monkeypatch):
    """Runs source text as a program of its own that sends to the sink."""
    monkeypatch.setenv("MAST_ENDPOINT", sink.url)

    def run(source, *launcher):
        path = tmp_path / "app.py"
        path.write_text(textwrap.dedent(source))
        return subprocess.run([*launcher, sys.executable, path], capture_output=True, text=True, timeout=120)

    return run
