"""A run's life in the store, on both databases, with the clock in the test's hands."""

import json
from contextlib import closing

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mast_collector.analysis.analyser import ConflictError
from mast_collector.analysis.process import AnalysisProcess
from mast_collector.store.runs import RunFilter, all_runs, mark_due, page_of_runs
from mast_collector.store.services import recent_traffic
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.spans import Span
from tests.support.analysis import GRACE, IDLE, Bench
from tests.support.runs import POISON, healthy, looping, run_of, trace_id
from tests.support.traces import says


@pytest.fixture
def bench(store):
    bench = Bench(store)
    yield bench
    bench.close()


def test_a_loop_is_raised_once_while_the_run_is_open_and_outlasts_restarts(bench):
    *children, root = looping("run")
    for span in children:
        bench.send([span])
        bench.restart()
    (live,) = bench.result("run").findings
    assert (bench.result("run").status, live.mode) == ("running", "1.3")
    bench.send([root])
    bench.wait(GRACE - 1)
    assert bench.result("run").status == "running"
    bench.wait(1)
    assert [finding.id for finding in bench.result("run").findings] == [live.id]
    assert (bench.raised(), bench.closed()) == (["1.3"], ["finished"])


def test_a_run_with_no_root_is_abandoned_until_a_late_span_reopens_it(bench):
    first, *rest = healthy("run")
    bench.send([first])
    bench.wait(IDLE)
    assert (bench.result("run").status, bench.result("run").findings) == ("abandoned", [])
    bench.send(rest)
    assert bench.result("run").status == "running"
    bench.wait(GRACE)
    assert bench.closed() == ["abandoned", "finished"]


def test_a_finding_that_a_late_span_disproves_is_withdrawn(bench):
    calls = [({"order": 7}, "Traceback (most recent call last):\nKeyError: 7"), ({"order": 8}, "at the Lyon depot")]
    failure, *recovery, root = run_of("run", calls)
    failure.error = "KeyError"
    # The ending of a trace of tool spans alone is not judged.
    said = {"gen_ai.output.messages": json.dumps([says("Hello.")])}
    greeting = msgspec.structs.replace(
        recovery[-1],
        span_id="9" * 16,
        start_ns=root.start_ns,
        end_ns=root.start_ns + 1,
        attributes=recovery[-1].attributes | said,
    )
    bench.send([greeting, failure, root])
    bench.wait(GRACE)
    assert bench.raised() == ["3.1"]
    bench.send(recovery)
    bench.wait(GRACE)
    assert bench.result("run").alarms == []
    assert [gone.mode for change in bench.changes for gone in change.withdrawn] == ["3.1"]
    assert bench.closed() == ["finished"]


def test_a_trace_with_no_agent_in_it_is_not_a_run(bench):
    bench.send([Span(trace_id("run"), "1" * 16, None, "GET /", 1, 2, {"http.request.method": "GET"})])
    bench.wait(IDLE)
    assert (bench.result("run"), bench.changes) == (None, [])


@pytest.mark.parametrize(
    "way", ["raise", *(pytest.param(way, marks=pytest.mark.slow) for way in ("crash", "spin", "sleep"))]
)
def test_a_span_that_breaks_the_analysis_is_set_aside_for_good(tmp_path, monkeypatch, way):
    monkeypatch.setenv("PYTHONPATH", str(POISON))
    spans = looping("run", times=6)
    spans[1].attributes["test.poison"] = way
    with closing(Bench({"data_dir": tmp_path}, max_analysis_seconds=0.3)) as bench:
        bench.send(healthy("earlier")[:2])
        bench.send(spans + healthy("other") + healthy("earlier")[2:])
        bench.restart()
        bench.wait(GRACE)
        assert [bench.result(name).spans for name in ("run", "other", "earlier")] == [len(spans) - 1, 4, 4]
        assert (bench.set_aside, bench.raised()) == ([1], ["1.3"])


def test_a_writer_whose_run_changed_under_it_writes_nothing(bench, monkeypatch):
    first, second, third, _ = healthy("run")
    bench.send([first])
    run = AnalysisProcess.run

    def run_while_another_writes(self, jobs):
        with bench.database.write() as connection:
            mark_due(connection, [trace_id("run")])
        return run(self, jobs)

    with monkeypatch.context() as patch, pytest.raises(ConflictError):
        patch.setattr(AnalysisProcess, "run", run_while_another_writes)
        bench.send([second])
    assert bench.result("run").spans == 1
    bench.send([third])
    assert bench.result("run").spans == 3


def test_a_listener_that_raises_stops_nothing(bench):
    bench.amend = bench.record = lambda *_: 1 / 0
    bench.send(looping("run"))
    assert bench.raised() == ["1.3"]


def test_a_large_batch_is_stored_in_parts_and_counted_once(bench):
    bench.send([span for number in range(150) for span in looping(number)])
    with bench.database.read() as connection:
        assert [(one.spans, one.spans_in_runs) for one in recent_traffic(connection, 9)] == [(1200, 1200)]
    assert bench.raised() == ["1.3"] * 150


def test_filters_and_pages(bench):
    for number in range(5):
        bench.send((looping if number % 2 else healthy)(number, service=f"shop{number // 3}"))
    with bench.database.read() as connection:
        first = page_of_runs(connection, RunFilter().conditions(), 3)
        second = page_of_runs(connection, RunFilter().conditions(), 3, first.next)
        loops = [result.run_id for result in all_runs(connection, RunFilter(mode="1.3", service="shop1"))]
    assert sorted(result.run_id for result in first.results + second.results) == sorted(map(trace_id, range(5)))
    assert (second.next, loops) == (None, [trace_id(3)])


def test_any_order_batching_and_duplication_ends_as_replay_does(store):
    bench = Bench(store, max_cached_bytes=3000)
    names = iter(range(10**6))

    @settings(max_examples=15)
    @given(st.permutations([*range(8), 0, 3, 7]), st.lists(st.sampled_from([None, 0, GRACE, IDLE]), min_size=11))
    def check(order, pauses):
        name = next(names)
        spans, batch = looping(name), []
        for position, pause in zip(order, [*pauses[:10], GRACE], strict=True):
            batch.append(spans[position])
            if pause is not None:
                bench.send(batch)
                bench.wait(pause)
                batch = []
        replayed = TracedRun(trace_id(name), Engine())
        replayed.add(spans)
        assert msgspec.to_builtins(bench.result(name)) == msgspec.to_builtins(replayed.result("finished"))

    check()
    bench.close()
