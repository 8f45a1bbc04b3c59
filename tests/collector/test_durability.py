"""Nothing acknowledged is lost. These use real processes."""

import random
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from itertools import count

import httpx
import psutil
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import MAST_MONITOR, Collector, eventually, free_port
from tests.support.long_runs import Coder
from tests.support.runs import POISON, healthy, looping, trace_id

pytestmark = pytest.mark.slow


def batches_of(group):
    """Nine runs side by side, so that a kill finds them half sent."""
    runs = [looping((group, n), times=6) if n % 2 else healthy((group, n)) for n in range(8)]
    coder = Coder(group, ("genai", "openinference")[group[1] % 2])  # its messages are stored apart from its spans
    runs.append([*coder.work(3), coder.root()])
    return [[span for run in runs for span in run[first : first + 2]] for first in range(0, 8, 2)]


def query(folder, statement):
    with closing(sqlite3.connect(folder / "mast.db", timeout=60)) as store:
        return store.execute(statement).fetchall()


def post(collector, spans):
    return collector.http.post("/v1/traces", json=traces_request(spans))


def final_results(collector, runs):
    finished = "SELECT run_id, result FROM runs WHERE status = 'finished'"
    return dict(eventually(lambda: len(rows := query(collector.data_dir, finished)) == runs and rows, 200))


@pytest.mark.timeout(1200)
def test_fifty_kills_lose_no_span_and_change_no_finding(tmp_path):
    chance, acknowledged, announced = random.Random(0), [], 0
    is_up, is_over = threading.Event(), threading.Event()

    def keep_sending(sender):
        for group in count():
            for batch in batches_of((sender, group)):
                while is_up.wait():
                    with suppress(httpx.TransportError):
                        if post(collector, batch).is_success:
                            break
                acknowledged.append(batch)
                time.sleep(0.02)
            if is_over.is_set():
                return

    with Collector(tmp_path / "killed") as collector:
        senders = [threading.Thread(target=keep_sending, args=(number,), daemon=True) for number in range(2)]
        for sender in senders:
            sender.start()
        for _ in range(50):
            is_up.set()
            time.sleep(chance.uniform(0.1, 0.7))
            announced += collector.metric("mast_findings_total")
            time.sleep(chance.uniform(0, 0.05))
            is_up.clear()
            collector.kill()
            collector.start()
        is_over.set()
        is_up.set()
        for sender in senders:
            sender.join()
        sent = {(span.run_id, span.span_id) for batch in acknowledged for span in batch}
        runs = len({run_id for run_id, _ in sent})
        results = final_results(collector, runs)
        announced += collector.metric("mast_findings_total")
    assert set(query(collector.data_dir, "SELECT run_id, span_id FROM spans")) == sent

    with Collector(tmp_path / "calm") as calm:
        for first in range(0, len(acknowledged), 50):
            spans = [span for batch in acknowledged[first : first + 50] for span in batch]
            eventually(lambda spans=spans: post(calm, spans).is_success)
        assert final_results(calm, runs) == results
    messages = "SELECT digest, run_id, body FROM message_uses LEFT JOIN messages USING (digest) ORDER BY 1, 2"
    assert query(collector.data_dir, messages) == query(calm.data_dir, messages) != []
    findings = "SELECT run_id, id, withdrawn FROM findings ORDER BY 1, 2"
    assert query(collector.data_dir, findings) == query(calm.data_dir, findings)
    assert 0 < announced <= len(query(calm.data_dir, findings))


def test_a_locked_store_and_a_full_disk_give_503_and_need_no_restart(collector):
    def assert_refused_then_taken(name, repair):
        reply = post(collector, looping(name, times=200))
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert collector.http.get("/api/v1/runs").status_code == 200
        repair()
        collector.send(looping(name, times=200))
        assert collector.wait_for(trace_id(name))["spans"] == 202

    with closing(sqlite3.connect(collector.data_dir / "mast.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_refused_then_taken("locked", other.rollback)

    # A limit on the size of files fails each write as a full disk does, and needs no mount.
    process = psutil.Process(collector.process.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (50_000, usual[1]))
    assert_refused_then_taken("full", lambda: process.rlimit(psutil.RLIMIT_FSIZE, usual))
    assert collector.metric("mast_requests_refused_total", reason="store unavailable") == 2
    assert "Traceback" not in collector.log


def test_sigterm_drains_and_leaves_no_process_behind(collector):
    collector.send(healthy("first"))
    collector.wait_for(trace_id("first"))
    (analysis,) = psutil.Process(collector.process.pid).children()
    collector.send([span for number in range(500) for span in looping(number)])
    analysis.terminate()  # as systemd does, to every process at once
    collector.stop()
    assert query(collector.data_dir, "SELECT count(*) FROM findings WHERE mode = '1.3'") == [(500,)]
    assert (collector.process.returncode, analysis.is_running()) == (0, False)
    assert "ERROR" not in collector.log


def test_the_official_exporters_get_everything_through_an_overload(tmp_path):
    provider, made = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(made))
    for _ in range(300):
        provider.get_tracer("test").start_span("tool", attributes={"gen_ai.operation.name": "execute_tool"}).end()
    spans, port, results = made.get_finished_spans(), free_port(), []
    with Collector(tmp_path / "data", max_backlog_spans=50, grpc_port=port) as collector:
        exporters = (
            HttpExporter(f"{collector.url}/v1/traces", timeout=100),
            GrpcExporter(f"127.0.0.1:{port}", insecure=True, timeout=100),
        )
        (analysis,) = eventually(psutil.Process(collector.process.pid).children)
        analysis.suspend()
        try:
            results.append(exporters[0].export(spans[:100]))
            senders = [
                threading.Thread(target=lambda one, some: results.append(one.export(some)), args=pair)
                for pair in zip(exporters, (spans[100:200], spans[200:]), strict=True)
            ]
            for sender in senders:
                sender.start()
            eventually(lambda: collector.metric("mast_requests_refused_total", reason="busy") >= 3)
            assert collector.metric("mast_backlog_spans") == 100
        finally:
            analysis.resume()
        for sender in senders:
            sender.join()
        assert results == [SpanExportResult.SUCCESS] * 3
        assert collector.metric("mast_spans_total") == 300


def test_a_span_that_kills_the_analysis_does_not_kill_it_again_after_a_restart(tmp_path):
    spans = looping("run")
    spans[1].attributes["test.poison"] = "crash"
    with Collector(tmp_path / "data", env={"PYTHONPATH": str(POISON)}) as collector:
        collector.send(spans[:3])
        eventually(lambda: collector.metric("mast_spans_set_aside_total") == 1)
        collector.kill()
        crashes = collector.log.count("broke off")
        collector.start()
        collector.send(spans)
        assert collector.wait_for(trace_id("run"))["spans"] == len(spans) - 1
        assert collector.http.get(f"/runs/{trace_id('run')}").status_code == 200
        assert collector.log.count("broke off") == crashes


def test_backup_and_delete_work_while_serving(collector, tmp_path):
    def command(*arguments):
        where = ["--data-dir", collector.data_dir]
        return subprocess.run([MAST_MONITOR, *arguments, *where], capture_output=True, text=True, timeout=120)

    collector.send(looping("kept") + healthy("gone", service="other"))
    before = collector.finished_runs(2)
    assert command("backup", tmp_path / "copy").returncode == 0
    assert "exists already" in command("backup", tmp_path / "copy").stderr
    assert command("delete", "service", "other").returncode == 0
    assert [run["service"] for run in collector.runs()] == ["shop"]
    with Collector(tmp_path / "copy") as restored:
        assert restored.runs(status="finished") == before
