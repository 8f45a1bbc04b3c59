"""Where a run ends when its trace's root does not say so."""

from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from mast_monitor.engine.replay import whole_runs
from mast_monitor.engine.traced_run import TracedRun
from tests.support.traces import ENGINE, ROOT, TRACE_ID, Trace, calls, modes, read, returns, says, system, user

AGENT = "a" * 16
OUTAGE = "APIConnectionError: Connection error."


def has_ended(spans):
    run = TracedRun(TRACE_ID, ENGINE)
    run.add(spans)
    return run.has_ended


@pytest.mark.parametrize("parent", [AGENT, ROOT])
@pytest.mark.parametrize("handler_ends", [5, 150])
def test_work_that_goes_on_after_its_handler_has_answered(parent, handler_ends):
    trace, request = Trace(), calls("c", order="A-1042")
    trace.span({"http.route": "/ask"}, at=(0, handler_ends), id=ROOT, parent=None)
    trace.model([user()], request, at=(10, 100 if parent == AGENT else 200), parent=parent)
    assert not has_ended(trace.spans)
    trace.model([user(), request, returns("c", "At the Lyon depot")], says(), parent=parent)
    assert has_ended(trace.spans) == (parent == ROOT)
    trace.agent("support", at=(8, trace.now + 5), id=AGENT)
    assert (has_ended(trace.spans), modes(trace.read()[0])) == (True, [])


@pytest.mark.parametrize(
    ("error", "is_remote", "ends"), [("KeyError: 'x'", True, True), ("KeyError: 'x'", False, False)]
)
def test_a_crash_under_a_parent_that_never_comes(error, is_remote, ends):
    trace = Trace()
    trace.model([user()], calls("c"), parent=AGENT)
    trace.agent("support", at=(0, 200), id=AGENT, error=error, parent_is_remote=is_remote)
    assert has_ended(trace.spans) == ends
    [crash] = trace.read()[0].findings
    assert (crash.severity, crash.agent, crash.evidence[-1].quote) == ("critical", "support", error)


@pytest.mark.parametrize("root_error", [OUTAGE, None])
def test_an_outage_is_named_and_no_person_is_blamed(root_error):
    trace = Trace()
    trace.model([system(), user()], None, error=OUTAGE)
    trace.root(error=root_error)
    result, _ = trace.read()
    [crash] = result.findings
    assert (crash.agent, crash.evidence[-1].quote, "provider" in crash.summary) == ("support", OUTAGE, True)
    assert (result.blame.agent, "provider" in result.blame.reasons[0]) == ("support", True)


def runs_of(*traces):
    spans = [span for trace in traces for span in trace.spans if span.attributes["gen_ai.operation.name"] == "chat"]
    alone = [
        replace(span, parent_id=None, trace_id=f"{n:032x}", span_id=f"{n:016x}") for n, span in enumerate(spans, 1)
    ]
    return [read(run)[0] for _, run in whole_runs([("file", alone)], lambda _: nullcontext(lambda _: None))]


def test_model_calls_with_no_outer_span_are_one_run():
    [result] = runs_of(Trace().loop())
    assert (modes(result), result.tool_calls) == (["1.3"], 6)


def asked_once(request, call_id, start):
    trace, call = Trace(), calls(call_id, order="Z-9")
    trace.now = start
    trace.model([user(request)], call)
    trace.model([user(request), call, returns(call_id, "Error: no such order")], says("There is no order Z-9."))
    return trace


def test_other_conversations_are_other_runs():
    results = runs_of(*(asked_once(request, id, 0) for request, id in (("A?", "c1"), ("B?", "c1"), ("A?", "c2"))))
    assert [result.tool_calls for result in results] == [1, 1, 1]


def test_a_server_that_reuses_its_call_ids_makes_no_loop():
    results = runs_of(*(asked_once("Where is Z-9?", "call_0", 1000 * number) for number in range(6)))
    assert [finding.mode for result in results for finding in result.alarms] == []
