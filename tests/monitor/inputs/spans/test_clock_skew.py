import random

import pytest

from mast_monitor.engine.traced_run import TracedRun
from tests.support.traces import ENGINE, ROOT, Trace, calls, returns, says, user


def remote_tools(skew, *, client_span, ids):
    """Two like calls of a tool that another service runs: one too few for a loop."""
    trace, history = Trace(), [user()]
    for number in range(2):
        start, call_id = 1000 * number, f"c{number}"
        trace.model(list(history), calls(call_id, order="A1"), at=(start, start + 100), service="agent")
        tool = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "lookup",
            "gen_ai.tool.call.id": call_id if ids else None,
        }
        tool |= {"gen_ai.tool.call.arguments": '{"order": "A1"}', "gen_ai.tool.call.result": "Error: busy"}
        parent = ROOT
        if client_span:
            outer = trace.span(tool, at=(start + 200, start + 600), service="agent").span_id
            parent = outer if client_span == "parent" else ROOT
        trace.span(tool, at=(start + 300 + skew, start + 500 + skew), parent=parent, service="tools")
        history += [calls(call_id, order="A1"), returns(call_id, "Error: busy")]
    trace.model(history, says("The service is busy."), at=(2000, 2100), service="agent")
    trace.span({"gen_ai.operation.name": "invoke_agent"}, at=(-10, 2200), id=ROOT, parent=None, service="agent")
    return trace.spans


@pytest.mark.parametrize("skew", [0, -450, 700, -60_000, 60_000])
@pytest.mark.parametrize(("client_span", "ids"), [("parent", True), ("parent", False), ("sibling", True), (None, True)])
def test_a_call_counts_once_and_in_its_place_whatever_the_other_clock_says(skew, client_span, ids):
    spans = remote_tools(skew, client_span=client_span, ids=ids)
    random.Random(skew).shuffle(spans)
    run = TracedRun("run", ENGINE)
    for span in spans:
        run.add([span])
        run.result("running")
    result = run.result("finished")
    assert [step.kind for step in run.steps] == ["person", "call", "result", "call", "result", "speech"]
    assert (result.tool_calls, result.alarms) == (2, [])
