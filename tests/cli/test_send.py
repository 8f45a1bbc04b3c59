"""`replay --to`."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from mast_cli import send
from mast_monitor.inputs.otlp.encode import traces_request
from tests.support import runs
from tests.support.cli import mast_monitor
from tests.support.collector import Collector, free_port
from tests.support.paths import CAPTURES, ROOT
from tests.support.transcripts import calling, jsonl, looping


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("send") / "data", token="secret", max_body_bytes=100_000) as collector:
        yield collector


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("MAST_TOKEN", "secret")


def essence(result):
    findings = [(f["id"], f["mode"], f["step"], f["raised_at"], f["summary"]) for f in result["findings"]]
    return result["agents"], result["steps"], result["tool_calls"], findings


def sent_and_analysed_alike(collector, *paths, stdin=b""):
    outcome = mast_monitor("replay", *paths, "--to", collector.url, "--json", stdin=stdin)
    assert outcome.code == 0, outcome.err
    for result in outcome.results:
        assert essence(collector.wait_for(result["run_id"])) == essence(result), result["run_id"]
    return outcome.results


@pytest.mark.shared
@pytest.mark.slow
def test_the_captures_give_live_what_they_give_from_files(guarded, token):
    results = []
    for number, path in enumerate(CAPTURES.iterdir()):
        # Those without content are copies of others, with the same trace ids.
        content = re.sub(rb'(?<="traceId":)( ?")..', rb"\g<1>%02x" % number, path.read_bytes())
        results += sent_and_analysed_alike(guarded, "-", stdin=content)
    assert len(results) == 24
    assert sum(any(finding["mode"] == "1.3" for finding in result["findings"]) for result in results) == 7


@pytest.mark.slow
def test_every_format_can_be_sent(guarded, token):
    samples = ROOT / "tests" / "monitor" / "inputs" / "readers" / "samples"
    assert len(sent_and_analysed_alike(guarded, samples)) == len(list(samples.iterdir()))


@pytest.mark.slow
def test_a_batch_over_the_limit_is_split(guarded, token):
    large = calling("large", pages=[1] * 6, result="Error: " + "locked " * 8000)
    [result] = sent_and_analysed_alike(guarded, "-", stdin=jsonl(large))
    assert result["findings"]


@pytest.mark.slow
def test_a_span_over_the_limit_is_told(guarded, token):
    huge = calling("huge", pages=[1], result="long " * 30_000)
    outcome = mast_monitor("replay", "-", "--to", guarded.url, stdin=jsonl(huge))
    assert (outcome.code, "refused 1 span: over the collector's limit" in outcome.err) == (2, True)


@pytest.mark.slow
def test_unnamed_runs_of_different_days_stay_apart(guarded, token):
    [first] = sent_and_analysed_alike(guarded, "-", stdin=jsonl(looping()["messages"]))
    [second] = sent_and_analysed_alike(guarded, "-", stdin=jsonl(looping()["messages"][:3]))
    assert first["run_id"] != second["run_id"]


@pytest.fixture
def scripted(monkeypatch):
    """A receiver that answers with `statuses`, then 200, and a clock that only sleeping moves."""
    seen = SimpleNamespace(statuses=[], requests=[], now=0.0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.requests.append(SimpleNamespace(at=seen.now, body=body, token=self.headers["Authorization"]))
            self.send_response(seen.statuses.pop(0) if seen.statuses else 200)
            self.send_header("Retry-After", "7")
            self.end_headers()

        def log_message(self, *_):
            pass

    def sleep(seconds):
        seen.now += seconds

    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: seen.now, time_ns=time.time_ns)
    monkeypatch.setattr(send, "time", clock)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        seen.url = f"http://127.0.0.1:{server.server_port}"
        yield seen
        server.shutdown()


def test_a_busy_collector_is_asked_again_when_it_says(scripted, token, monkeypatch):
    monkeypatch.setenv("MAST_INGEST_TOKEN", "ingest")
    scripted.statuses = [429, 503]
    assert mast_monitor("replay", "-", "--to", scripted.url, stdin=jsonl(looping())).code == 0
    assert [(r.at, r.token) for r in scripted.requests] == [(at, "Bearer ingest") for at in (0, 7, 14)]
    assert scripted.requests[0].body == scripted.requests[2].body


def test_a_collector_that_stays_busy_is_given_up(scripted):
    scripted.statuses = [503] * 100
    outcome = mast_monitor("replay", "-", "--to", scripted.url, stdin=jsonl(looping()))
    assert (outcome.code, "answered 503" in outcome.err) == (2, True)


def test_the_pace_is_kept_within_runs_and_not_between_them(scripted):
    today, next_day = runs.healthy("today"), runs.healthy("next day")
    for spans, start in (today, 0), (next_day, 86_400):
        for span, second in zip(spans, (0, 2, 3, 10), strict=True):
            span.end_ns = runs.START_NS + (start + second) * 10**9
    content = jsonl(traces_request(next_day + today))
    assert mast_monitor("replay", "-", "--to", scripted.url, "--pace", stdin=content).code == 0
    assert [request.at for request in scripted.requests] == pytest.approx([0, 2, 3, 10, 10, 12, 13, 20])


def test_no_token_and_no_collector_are_told(scripted):
    scripted.statuses = [401]
    for url, cause in (
        (scripted.url, "MAST_INGEST_TOKEN"),
        (f"127.0.0.1:{free_port()}", "can't reach"),
        ("http://", "needs a URL"),
    ):
        outcome = mast_monitor("replay", "-", "--to", url, stdin=jsonl(looping()))
        assert (outcome.code, cause in outcome.err) == (2, True)
