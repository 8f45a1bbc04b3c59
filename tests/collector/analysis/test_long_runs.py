"""Long runs are analysed in turns, hold up no other, and end as a replay does."""

import gc
from contextlib import closing

import msgspec
import pytest
import sqlalchemy as sa

from mast_collector.analysis.jobs import Job, Request, decode_reply
from mast_collector.analysis.new_words import NewWords
from mast_collector.analysis.worker import Worker
from mast_collector.store.checkpoints import with_checkpoints
from mast_collector.store.deletion import Deleter
from mast_collector.store.packing.steps import pack_step
from mast_collector.store.spans import stored_spans
from mast_collector.store.steps import stored_steps
from mast_collector.store.tables.core import checkpoints, messages
from mast_collector.store.tables.core import spans as span_rows
from mast_collector.store.word_index.postings import unpacked_digests
from mast_collector.store.word_index.terms import packed_digests, text_of
from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.steps import Step
from tests.support.analysis import GRACE, Bench, packed
from tests.support.collector import eventually
from tests.support.long_runs import Coder
from tests.support.runs import POISON, healthy, looping, trace_id


def replayed(spans, status):
    run = TracedRun(spans[0].run_id, Engine())
    run.add(spans)
    return msgspec.to_builtins(run.result(status)), list(map(pack_step, run.steps))


def stored(bench, name):
    result = bench.result(name)
    return msgspec.to_builtins(result), list(map(pack_step, bench.database.ask(stored_steps, result)))


def test_results_and_stored_steps_equal_a_replay_through_restarts_and_a_late_parent(store):
    coder = Coder("run", window=20_000, large=(3000, 5000))
    spans = coder.work(300)
    root = coder.root()
    root.attributes["gen_ai.agent.name"] = "named late"
    with closing(Bench(store)) as bench:
        bench.send(spans[:150])
        bench.send(spans[150:500])
        bench.restart()
        bench.take(spans[500:550])
        bench.restart()  # in the middle of its rebuild
        bench.send(spans[550:])
        assert stored(bench, "run") == replayed(spans, "running")
        bench.send([root])
        bench.wait(GRACE)
        assert stored(bench, "run") == replayed([*spans, root], "finished")
        assert (bench.closed(), bench.analyser.backlog) == (["finished"], 0)


@pytest.mark.parametrize("restarts", [False, True])
def test_the_error_that_ends_a_long_run_is_one_more_stored_step(tmp_path, restarts):
    coder = Coder("run", window=1000, large=(300, 400))
    spans = [*coder.work(205), coder.root()]
    spans[-1].error = "ValueError: no such file"
    with closing(Bench({"data_dir": tmp_path})) as bench:
        bench.send(spans[:400])
        bench.send(spans[400:])
        if restarts:
            bench.restart()
        bench.wait(GRACE)
        assert stored(bench, "run") == replayed(spans, "finished")


def test_deleting_a_turn_deletes_the_checkpoints_that_recall_it(store):
    turns = [healthy("first"), Coder("second", window=1000, large=(300, 400)).work(200)]
    for number, turn in enumerate(turns):
        for span in turn:
            span.service, span.attributes["session.id"] = "shop", "one"
            span.start_ns, span.end_ns = span.start_ns + number * 10**10, span.end_ns + number * 10**10
    with closing(Bench(store)) as bench:
        for spans in (*turns, Coder("other", window=1000, large=(300, 400)).work(200)):
            bench.send(spans)
            bench.wait(GRACE)
        run_ids = [trace_id("second"), trace_id("other")]
        assert bench.database.ask(with_checkpoints, run_ids) == set(run_ids)
        Deleter(bench.database).delete_run(trace_id("first"))
        assert bench.database.ask(with_checkpoints, run_ids) == {trace_id("other")}


def change_one_row(bench, statement):
    with bench.database.write() as connection:
        assert connection.execute(statement).rowcount == 1


@pytest.fixture
def read_whole(monkeypatch):
    """The runs whose spans were all read from the store."""
    run_ids = []

    def noted(connection, run_id):
        run_ids.append(run_id)
        return stored_spans(connection, run_id)

    monkeypatch.setattr("mast_collector.analysis.lanes.stored_spans", noted)
    return run_ids


def test_a_long_run_resumes_from_its_checkpoint_after_a_restart_and_after_leaving_the_cache(store, read_whole):
    coders = {name: Coder(name, window=20_000, large=(3000, 5000)) for name in "ab"}
    sent = {name: coder.work(200) for name, coder in coders.items()}
    with closing(Bench(store, max_cached_bytes=1_000_000)) as bench:
        for spans in sent.values():
            bench.send(spans)
        bench.restart()
        for calls in (1, 100, 5):
            for name, coder in coders.items():
                bench.send(spans := coder.work(calls))
                sent[name] += spans
        assert stored(bench, "a") == replayed(sent["a"], "running")
        bench.send([root := coders["a"].root()])
        bench.wait(GRACE)
        assert stored(bench, "a") == replayed([*sent["a"], root], "finished")
        assert read_whole == []
        assert bench.database.ask(with_checkpoints, map(trace_id, "ab")) == {trace_id("b")}


@pytest.mark.parametrize("change", ["settings", "damage", "lost span", "lost message"])
def test_a_checkpoint_that_no_longer_holds_is_passed_over(tmp_path, read_whole, change):
    coder = Coder("run", window=20_000, large=(3000, 5000))
    spans = coder.work(200)
    with closing(Bench({"data_dir": tmp_path})) as bench:
        bench.send(spans)
        if change == "settings":
            bench.engine = Engine(DetectorSettings(budget_steps=10))
        elif change == "damage":
            change_one_row(bench, checkpoints.update().values(payload=sa.func.substr(checkpoints.c.payload, 1, 99)))
        elif change == "lost span":
            change_one_row(bench, span_rows.delete().where(span_rows.c.span_id == spans[7].span_id))
        else:
            with bench.database.write() as connection:
                connection.execute(messages.delete())
        bench.restart()
        bench.send(coder.work(1))
        assert (read_whole, bench.set_aside) == ([trace_id("run")], [])
        result = bench.result("run")
        assert result.spans == 402 - (change == "lost span")
        assert any(finding.detector == "over-budget" for finding in result.findings) == (change == "settings")


def test_a_small_run_is_flagged_while_a_large_one_is_rebuilt(tmp_path):
    coder = Coder("large", window=5000, large=(3000, 5000))
    with closing(Bench({"data_dir": tmp_path})) as bench:
        bench.send(coder.work(1500))
        change_one_row(bench, checkpoints.delete())
        bench.restart()
        bench.take(coder.work(1) + looping("small"))
        assert (bench.raised(), bench.result("large").tool_calls, bench.analyser.backlog) == (["1.3"], 1500, 2)
        bench.wait(0)
        assert bench.result("large").tool_calls == 1501


def test_a_turn_indexes_words_only_while_it_has_time():
    run, words = TracedRun("run", Engine()), NewWords()
    run.add(Coder("run", window=5000).work(200))
    run.result("running")
    asked = []
    first = words.take(run.steps, lambda units: asked.append(units) or False)
    assert words.is_behind and len(asked) == 1  # the work comes before the question, or the clock would not show it
    taken = set(unpacked_digests(first + words.take(run.steps)))
    assert len(unpacked_digests(first)) > 5000
    assert taken == set(unpacked_digests(packed_digests(map(text_of, run.steps))))


def test_other_runs_go_on_while_a_harmful_span_is_searched_for(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(POISON))
    spans = healthy("harmful")
    spans[1].attributes["test.poison"] = "raise"
    with closing(Bench({"data_dir": tmp_path})) as bench:
        bench.take(spans)
        bench.take(looping("small"))
        assert (bench.raised(), bench.set_aside) == (["1.3"], [])
        bench.wait(GRACE)
        assert (bench.result("harmful").spans, bench.set_aside) == (3, [1])


@pytest.mark.slow
def test_a_backlog_is_shared_with_a_second_process_and_each_run_stays_in_its_own(tmp_path):
    with closing(Bench({"data_dir": tmp_path}, analysis_processes=2)) as bench:
        lanes = bench.analyser._lanes
        bench.send(healthy("first"))
        assert len(lanes.all) == 1
        bench.send([span for number in range(300) for span in looping(number)])
        eventually(lambda: len(lanes._ready()) == 2)
        runs = [looping(name) for name in "abcd"]
        bench.send([span for run in runs for span in run[:2]])
        homes = [lanes.home_of(trace_id(name), is_new=False) for name in "abcd"]
        bench.send([span for run in runs for span in run[2:]])
        assert homes == [lanes.home_of(trace_id(name), is_new=False) for name in "abcd"]
        assert set(homes) == set(lanes.all)
        bench.wait(GRACE)
        assert (bench.raised(), bench.closed()) == (["1.3"] * 304, ["finished"] * 305)


def test_a_short_run_that_waits_out_its_grace_holds_no_steps(monkeypatch):
    monkeypatch.setattr("mast_collector.analysis.worker._die_after", lambda seconds: None)
    worker = Worker(DetectorSettings(), 5, lambda digests: {})
    job = Job(trace_id("run"), [span.payload for span in packed(healthy("run"))], 0, 0, True, False, False)

    def steps_alive():
        gc.collect()
        return sum(type(each) is Step for each in gc.get_objects())

    before = steps_alive()
    [answer] = worker.answers(Request([job], [], 10**6))
    assert (decode_reply(answer).result.status, steps_alive()) == ("running", before)
