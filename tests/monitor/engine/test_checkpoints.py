"""A run that goes back to a snapshot or a checkpoint ends as a replay does, for work that does not grow."""

import datetime
import json
import pickle
import random
import threading
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mast_monitor.common import forgetting
from mast_monitor.common.forgetting import Forgotten
from mast_monitor.detectors import DETECTORS, Detector
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.freezing import Frozen, thaw
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.steps import Step
from tests.support.long_runs import DIALECTS, Coder
from tests.support.tangles import tangles
from tests.support.traces import (
    CAPTURE_FILES,
    ENGINE,
    TRACE_ID,
    Trace,
    calls,
    capture,
    modes,
    read,
    returns,
    says,
    system,
    user,
)


class Live:
    """Follows a run as the collector does: from its checkpoint after a restart, and from all spans if that fails."""

    def __init__(self, every, engine=ENGINE):
        self.every, self.engine = every, engine
        self.run = TracedRun(TRACE_ID, engine, every)
        self.spans, self.checkpoint, self.now = [], None, 0
        self.resumptions = self.fresh_starts = self.spans_read_again = 0

    def take(self, spans, status="running"):
        self.spans += spans
        self.now += 1000
        try:
            self.run.add(spans)
            result = self.run.result(status, self.now)
        except Forgotten:
            self.fresh_starts += 1
            self.run = TracedRun(TRACE_ID, self.engine, self.every)
            self.run.add(self.spans)
            result = self.run.result(status, self.now)
        if self.run.checkpoint_id is not None:
            self.checkpoint = self.run.checkpoint()
        return result

    def follow(self, spans, batch=40):
        for start in range(0, len(spans), batch):
            self.take(spans[start : start + batch])
        return self

    def restart(self, new=(), status="running"):
        if not (checkpoint := self.checkpoint):
            return self.take(list(new), status)
        self.resumptions += 1
        own_ids = {"span_ids": set(checkpoint.span_ids), "record_ids": set(checkpoint.record_ids)}
        self.run = TracedRun.resume(checkpoint._replace(**own_ids), self.engine)
        covered = checkpoint.span_ids | checkpoint.record_ids
        rest = [span for span in self.spans if span.span_id not in covered]
        self.spans = [span for span in self.spans if span.span_id in covered]
        self.spans_read_again += len(rest)
        return self.take([*rest, *new], status)

    def assert_ends_as_replay(self):
        result, (expected, steps) = self.take([], "finished"), read(self.spans)
        assert result == expected
        assert all(own is forgetting.GONE or own == step for own, step in zip(self.run.steps, steps, strict=True))


def assert_any_restarts_end_as_replay(spans, rng):
    disorder, largest_batch = rng.choice([0, 0, 3, 1000]), rng.choice([1, 3, 10])
    ended = enumerate(sorted(spans, key=lambda span: span.end_ns))
    delivery = [span for _, span in sorted(ended, key=lambda each: each[0] + disorder * rng.random())]
    with patch.object(forgetting, "KEPT", rng.choice([2, 5, 128])):
        live = Live(rng.choice([1, 2, 3]))
        while delivery:
            size, status = rng.randint(1, largest_batch), rng.choices(["running", "abandoned"], [15, 1])[0]
            (live.restart if rng.random() < 0.3 else live.take)(delivery[:size], status)
            del delivery[:size]
        live.assert_ends_as_replay()
    return live


@settings(max_examples=60)
@given(tangles((6, 30), latest=100), st.booleans(), st.randoms(use_true_random=True))
def test_tangled_spans(spans, is_one_service, rng):
    for span in spans if is_one_service else ():
        span.service = "shop"
    assert_any_restarts_end_as_replay(spans, rng)


@pytest.mark.shared
@pytest.mark.parametrize("path", CAPTURE_FILES, ids=lambda path: path.name)
def test_real_stacks(path):
    for seed in range(4):
        assert_any_restarts_end_as_replay(capture(path), random.Random(seed))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_restart_reads_only_the_last_spans_again(dialect):
    coder = Coder("run", dialect, window=8000, large=(3000, 5000))
    live = Live(32).follow(coder.work(250))
    assert live.restart(coder.work(1)).tool_calls == 251
    live.take([coder.root()])
    live.assert_ends_as_replay()
    assert (live.resumptions, live.fresh_starts) == (1, 0) and live.spans_read_again < 128


def test_a_checkpoint_grows_by_a_few_bytes_for_each_call():
    coder, live, sizes = Coder("run", window=1000, large=(300, 400)), Live(128), []
    for _ in range(2):
        state = live.follow(coder.work(700), batch=700).checkpoint.state
        sizes.append((len(state.pickled), len(state.texts)))
    (size, texts), (later_size, later_texts) = sizes
    assert later_size - size < 100 * 700 and later_texts < 1.2 * texts


def test_a_loop_that_a_restart_cuts_in_two_is_found():
    trace = Trace()
    for page in range(200):
        trace.tool(f"p{page}", f"page {page}", arguments=f'{{"page": {page}}}')
    for attempt in range(3):
        trace.tool(f"c{attempt}", "Error: no such order", arguments='{"order": "Z-9"}')
    live = Live(2).follow(trace.spans[:-1], batch=101)
    assert not live.take([]).alarms
    assert modes(live.restart(trace.spans[-1:])) == ["1.3"]
    assert (live.spans_read_again, live.fresh_starts) == (1, 0)


def delegations(count, calls_each=4):
    """Each sub-agent's name comes only with its own span, after its calls."""
    trace = Trace()
    for number in range(count):
        parent, start, history = f"{10**6 + number:016x}", trace.now + 1, [system(), user(f"Check shelf {number}.")]
        for index in range(calls_each):
            call_id = f"c{number}-{index}"
            trace.model(history, request := calls(call_id, item=call_id), parent=parent)
            trace.tool(call_id, f"{call_id} is in stock", parent=parent)
            history = [*history, request, returns(call_id, f"{call_id} is in stock")]
        trace.model(history, says(f"Shelf {number} is full."), parent=parent)
        trace.agent(f"checker {number % 3}", at=(start, trace.now + 5), id=parent)
    return trace.spans


class Counting(Detector):
    name, mode, spans_branches, steps = "counting", "1.1", True, 0

    def observe(self, step):
        Counting.steps += 1
        return ()


def test_a_late_parent_costs_the_same_however_long_the_run_is(monkeypatch):
    monkeypatch.setattr("mast_monitor.meaning.novelty.progress._REMEMBERED", 16)  # or the state is still filling up
    monkeypatch.setattr(forgetting, "KEPT", 40)
    spans, live, work = delegations(90), Live(16, Engine(detectors=(*DETECTORS, Counting))), []
    for start in range(0, len(spans), 300):
        before = Counting.steps
        live.follow(spans[start : start + 300], batch=7)
        work.append(Counting.steps - before)
    assert work[2] <= 1.2 * work[1]
    live.restart()
    live.assert_ends_as_replay()
    assert (live.resumptions, live.fresh_starts) == (1, 0)


def test_a_parent_that_renames_every_step_needs_all_spans():
    coder = Coder("run", window=1000, large=(300, 400))
    live, root = Live(32).follow(coder.work(150)), coder.root()
    root.attributes["gen_ai.agent.name"] = "named late"
    live.restart()
    assert ("named late" in live.take([root]).agents, live.fresh_starts) == (True, 1)


def pages(trace, count, **fields):
    history = []
    for page in range(count):
        trace.model([system(), user(), *history], request := calls(f"c{page}", page=page), "reader", **fields)
        trace.tool(f"c{page}", f"page {page}")
        history = [request, returns(f"c{page}", f"page {page}")]
    return [system(), user(), *history]


def test_the_ending_reaches_the_detectors_after_a_rewind_that_adds_no_step():
    trace, crew = Trace(), {"mast.framework": "crewai"}
    trace.model(pages(trace, 10, more=crew), says("Final Answer: It is on page 9."), "reader")
    live = Live(2).follow(trace.spans[:], batch=1)
    inner = trace.agent("reader", tokens=5, at=(5, trace.now + 5))
    live.follow([trace.root("reader", tokens=5, error="Maximum iterations reached"), inner], batch=1)
    assert modes(live.take([], "finished")) == ["3.1"]


def test_a_resumed_run_notices_that_a_clock_is_further_behind_than_it_seemed():
    trace, history = Trace(), []
    for number in range(43):
        call_id, start, delay = f"c{number}", 10_000 * (number + 1), 1000 if number < 40 else 5
        trace.model(
            [user(), *history], request := calls(call_id, item=number), at=(start, start + 500), service="agent"
        )
        ran = start + 500 + delay - 5000
        trace.tool(call_id, "ok", arguments=json.dumps({"item": number}), at=(ran, ran + 50), service="tools")
        history = [request, returns(call_id, "ok")]
    live = Live(4).follow(trace.spans[:78], batch=6)
    live.restart(trace.spans[78:80])
    assert (live.resumptions, live.fresh_starts) == (1, 0)
    assert live.take(trace.spans[80:]) == read(trace.spans, "running")[0]


def records_first():
    trace, order = Trace(), []
    for number in range(150):
        model = trace.model(None, None)
        trace.record(model.span_id, "gen_ai.user.message", {"content": f"Question number {number}"})
        trace.record(model.span_id, "gen_ai.choice", {"message": {"content": f"The answer is {number}."}})
        order += [*trace.spans[-2:], model]
    return order


def without_content():
    trace, workflow = Trace(), {"gen_ai.operation.name": "invoke_workflow"}
    for number in range(100):
        parent, start = f"{10**6 + number:016x}", trace.now + 1
        trace.model(None, None, parent=parent)
        trace.tool(f"c{number}", None, parent=parent)
        trace.model(None, None, more=workflow, at=(start, trace.now + 5), id=parent)
    return trace.spans


def says_yes_again():
    trace, history = Trace(), []
    for number in range(100):
        history = [*history[-2:], user(f"Show shelf {number}." if number % 30 else "Yes.")]
        trace.model(history, reply := says(f"Shelf {number} is full."))
        history.append(reply)
    return trace.spans


@pytest.mark.parametrize("spans", [records_first, without_content, says_yes_again, lambda: delegations(60, 1)])
def test_ordinary_runs_resume_time_after_time(monkeypatch, spans):
    monkeypatch.setattr(forgetting, "KEPT", 16)
    live, spans = Live(24), spans()
    for start in range(0, len(spans), 9):
        live.restart(spans[start : start + 9])
    assert (live.resumptions > 5, live.fresh_starts) == (True, 0)


class Dating(Detector):
    name, mode, spans_branches = "dating", "1.1", True

    def observe(self, step):
        self.seen = datetime.date(2026, 1, 1) if step.index > 30 else None
        return ()


class Locking(Detector):
    name, mode = "locking", "1.1"

    def __init__(self, run, settings):
        super().__init__(run, settings)
        self.lock = threading.Lock()


@pytest.mark.parametrize("detector", [Locking, Dating])
def test_a_detector_whose_state_cannot_be_copied_costs_only_the_checkpoints(detector):
    live = Live(4, Engine(detectors=(*DETECTORS, detector))).follow(delegations(8), batch=3)
    assert live.run.checkpoint_id is None
    live.assert_ends_as_replay()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("os", "getcwd"),
        ("builtins", "getattr"),
        ("mast_monitor.engine.freezing", "pickle.loads"),
        ("mast_monitor.engine.freezing", "thaw"),
        ("mast_monitor.engine.freezing", "attrgetter"),
        ("mast_monitor.engine.freezing", "_Unpickler"),
        ("mast_monitor.detectors.settings", "DetectorSettings"),
    ],
)
def test_a_changed_checkpoint_can_name_no_function_and_no_other_class(module, name):
    with pytest.raises(pickle.UnpicklingError, match="no part of a run's state"):
        thaw(Frozen(f"\x80\x04c{module}\n{name}\n.".encode("latin-1"), []), {}, ())
    assert thaw(Frozen(pickle.dumps(Step), []), {}, ()) is Step
