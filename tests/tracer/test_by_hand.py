import asyncio
import inspect
import random

import pytest

import mast_tracer
from mast_tracer import implicit
from tests.support.collector import eventually


def test_a_run_is_a_start_its_steps_and_a_root(traced):
    with mast_tracer.run(task="Plan a trip", session="s1", service="shop", version="2") as run:
        mast_tracer.message("planner", "Find flights", to="searcher")
        mast_tracer.tool_call("searcher", "flights", arguments={"to": "LYS"}, result="[]")
        run.end_reason = "limit"

    start, message, tool, root = spans = traced.spans()
    assert [span.kind for span in spans] == ["start", "message", "tool", "run"]
    assert {(span.trace_id, span["mast.run.id"], span["gen_ai.conversation.id"]) for span in spans} == {
        (run.id, run.id, "s1")
    }
    assert [span.parent_id for span in spans] == [root.id] * 3 + [""]
    assert start["mast.run.task"] == root["mast.run.task"] == "Plan a trip"
    assert (message.step, message["mast.message.to"]) == (("planner", "Find flights"), "searcher")
    assert (tool.step, tool["gen_ai.tool.call.arguments"]) == (("searcher", "flights -> []"), '{"to": "LYS"}')
    assert (root["mast.run.end_reason"], root["service.name"], root["service.version"]) == ("limit", "shop", "2")


@pytest.mark.parametrize(("tags", "sent"), [("beta", '["beta"]'), (["a,b", 7], '["a,b", "7"]')])
def test_a_run_names_its_user_and_tags_from_its_start(traced, tags, sent):
    with mast_tracer.run("task", user_id=42, tags=tags):
        pass
    assert [(span["user.id"], span["mast.run.tags"]) for span in traced.spans()] == [("42", sent)] * 2


def test_spans_leave_with_no_flush_while_the_run_is_open(traced):
    with mast_tracer.run("task"):
        eventually(lambda: traced.bodies)


@pytest.mark.parametrize(
    ("error", "reason"),
    [(ValueError("no"), "error"), (KeyboardInterrupt(), "cancelled"), (SystemExit(0), None), (SystemExit(3), "error")],
)
def test_an_exception_passes_through_and_names_the_end(traced, error, reason):
    with pytest.raises(type(error)) as raised, mast_tracer.run("task"):
        raise error

    [root] = traced.spans("run")
    assert raised.value is error
    assert (root["mast.run.end_reason"], root.error is not None) == (reason, reason == "error")


def test_before_init_nothing_happens():
    with mast_tracer.run("task") as run, mast_tracer.agent("planner"):
        mast_tracer.message("planner", "hello")
        mast_tracer.tool_call("planner", "search")
    assert run.id is None
    assert mast_tracer.flush()


def test_decorators_keep_each_kind_of_function_and_open_a_run_for_each_call(traced):
    @mast_tracer.run
    def plain(task):
        return task.upper()

    @mast_tracer.run(task="fixed")
    async def coroutine():
        return 2

    @mast_tracer.run()
    def generator(task):
        mast_tracer.message("a", (yield 3))
        return 4

    @mast_tracer.run()
    async def async_generator(task):
        yield 5

    async def collect():
        return [await coroutine(), *[item async for item in async_generator("four")]]

    assert [plain("one"), plain(task="two"), *asyncio.run(collect())] == ["ONE", "TWO", 2, 5]
    items = generator("five")
    assert next(items) == 3
    with mast_tracer.run("between two items"):
        pass
    with pytest.raises(StopIteration, match="4"):
        items.send("sent")

    roots = traced.spans("run")
    assert [root["mast.run.task"] for root in roots] == ["one", "two", "fixed", "four", "between two items", "five"]
    assert traced.steps(roots[-1]["mast.run.id"]) == [("a", "sent")]
    assert {root.parent_id for root in roots} == {""}
    assert inspect.iscoroutinefunction(coroutine)
    assert inspect.isasyncgenfunction(async_generator)


def test_a_run_says_when_it_carries_on_a_conversation(traced):
    for resumed in (True, False):
        with mast_tracer.run("task", resumed=resumed):
            pass

    assert [span["mast.run.resumed"] for span in traced.spans()] == [True, True, None, None]


def test_a_run_inside_a_run_is_its_own(traced):
    with mast_tracer.run("outer") as outer:
        with mast_tracer.run("inner") as inner:
            mast_tracer.message("a", "in")
        mast_tracer.message("a", "out")

    assert (traced.steps(inner.id), traced.steps(outer.id)) == ([("a", "in")], [("a", "out")])


def test_steps_outside_any_run_make_one_that_ends_when_idle(traced, monkeypatch):
    monkeypatch.setattr(implicit, "IDLE_SECONDS", 1)
    implicit.runs.reset()
    mast_tracer.message("a", "one")

    [root] = eventually(lambda: traced.spans("run"))
    assert traced.steps(root["mast.run.id"]) == [("a", "one")]


def test_steps_keep_their_order_when_the_clock_stands_still(traced, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    with mast_tracer.run("task"):
        for number in range(5):
            mast_tracer.message("a", number)

    assert len({span.end for span in traced.spans()}) == 7


def test_the_programs_random_numbers_are_untouched(traced):
    state = random.getstate()
    with mast_tracer.run("task"):
        mast_tracer.message("a", "hello")
    assert random.getstate() == state


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": "ftp://x"},
        {"token": 7},
        {"stop_on": ["loops"]},
        {"on_finding": "x"},
        {"on_finding": asyncio.sleep},
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(traced, caplog, options):
    mast_tracer.init(**options)
    mast_tracer.message("a", "still here")

    assert f"init() had no effect: {next(iter(options))}" in caplog.text
    assert traced.steps() == [("a", "still here")]
