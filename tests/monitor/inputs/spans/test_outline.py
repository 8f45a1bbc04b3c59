import pytest

from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.spans import Event
from tests.support.traces import ENGINE, ROOT, TRACE_ID, Trace, calls, modes, says, told, user

HTTP = {"http.request.method": "POST"}


def traced(trace):
    run = TracedRun(TRACE_ID, ENGINE)
    run.add(trace.spans)
    return run


@pytest.mark.parametrize(
    ("attributes", "parent", "is_run", "has_ended"),
    [
        (HTTP, None, False, True),
        ({"gen_ai.operation.name": "embeddings"}, None, False, True),
        ({"gen_ai.operation.name": "create_agent", "gen_ai.agent.name": "a"}, None, False, True),
        ({"gen_ai.operation.name": "execute_tool"}, None, True, False),
        ({"gen_ai.operation.name": "invoke_agent"}, ROOT, True, False),
        ({"gen_ai.operation.name": "invoke_agent"}, None, True, True),
        ({"mast.span.kind": "start"}, None, True, False),
        ({"mast.span.kind": "run"}, ROOT, True, True),
    ],
)
def test_what_is_a_run_and_what_ends_one(attributes, parent, is_run, has_ended):
    trace = Trace()
    trace.span(attributes, parent=parent)
    assert (traced(trace).is_run, traced(trace).has_ended) == (is_run, has_ended)


def test_once_our_tracer_opened_a_run_only_it_ends_the_run_and_tells_the_steps():
    trace = Trace()
    trace.span({"mast.span.kind": "start", "mast.run.task": "Plan"})
    trace.model([user()], says("Planned."), parent=None)
    trace.span({"mast.span.kind": "model", "gen_ai.usage.input_tokens": 10})
    trace.span({"mast.span.kind": "message", "gen_ai.agent.name": "a", "gen_ai.output.messages": [says("Planned.")]})
    trace.model(None, says("Booked."), "b", tokens=5, service="other")
    result, steps = trace.read("abandoned")
    assert (told(steps), result.tokens, result.task) == ([("a", "Planned."), ("b", "Booked.")], 15, "Plan")
    assert not traced(trace).has_ended


def test_a_run_across_services_belongs_to_the_one_whose_agent_began_first():
    trace = Trace()
    trace.model([user()], says(), service="depot", version="9")
    trace.agent("support", at=(5, 200), service="shop", version="1.2")
    trace.span(HTTP, at=(0, 300), id=ROOT, parent=None, service="gateway")
    result, _ = trace.read()
    assert (result.service, result.version, result.spans) == ("shop", "1.2", 3)
    assert (result.started, result.ended) == ("2027-01-15T08:00:00.000000Z", "2027-01-15T08:00:00.300000Z")


@pytest.mark.parametrize(
    ("error", "exception", "reason"),
    [
        ("boom", "ValueError", "error"),
        ("Max turns exceeded", "", "limit"),
        ("", "langgraph.errors.GraphRecursionError", "limit"),
        ("429 rate limit exceeded", "RateLimitError", "error"),
        ("", "asyncio.CancelledError", "cancelled"),
        ("", "langgraph.errors.GraphInterrupt", "paused"),
    ],
)
def test_an_agents_failure_ends_the_run_though_the_program_caught_it(error, exception, reason):
    trace = Trace()
    trace.model([user()], calls("c1"))
    trace.agent("support", at=(5, 200), error=error, events=(Event("exception", 0, {"exception.type": exception}),))
    trace.root("workflow")
    assert trace.read()[0].end_reason == reason


def test_a_failure_that_work_follows_did_not_end_the_run():
    trace = Trace()
    trace.agent("first", error="boom")
    trace.model([user()], says())
    trace.root()
    assert trace.read()[0].end_reason is None


def test_structured_output_is_an_answer():
    trace = Trace()
    trace.model([user()], calls("c1", "order_status", status="shipped"))
    trace.root().attributes["final_result"] = '{"status": "shipped"}'
    result, _ = trace.read()
    assert (result.end_reason, modes(result)) == ("answer", [])


def test_a_trace_of_one_model_call_is_not_judged_by_how_it_ends():
    trace = Trace()
    trace.model([user()], calls("c1"), parent=None)
    result, _ = trace.read()
    [spot] = result.unchecked
    assert (result.findings, spot.missing, "early-stop" in spot.detectors) == ([], "the rest of the run", True)
    assert (result.end_reason, result.blame.agent) == (None, "assistant")


def test_a_missing_middle_span_and_a_cycle_of_parents_cost_only_the_agents_name():
    trace = Trace()
    trace.model([user()], says("One."), parent="e" * 16)
    trace.model(None, says("Two."), parent="a" * 16)
    trace.span(HTTP, id="a" * 16, parent="b" * 16)
    trace.span(HTTP, id="b" * 16, parent="a" * 16)
    trace.root()
    assert told(trace.read()[1])[1:] == [("assistant", "One."), ("assistant", "Two.")]


def test_model_calls_without_times_are_ordered_by_their_histories():
    trace = Trace().loop(tool_spans=False)
    for index, span in enumerate(trace.spans):
        span.start_ns, span.end_ns, span.span_id = 0, 0, f"{99 - index:016x}"
    result, _ = trace.read()
    assert (result.steps, result.started, modes(result)) == (15, None, ["1.3"])


@pytest.mark.parametrize(
    ("scope", "attributes", "setting"),
    [
        ("pydantic-ai", {"gen_ai.operation.name": "chat"}, "include_content=True"),
        ("anything", {"gen_ai.operation.name": "chat"}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("", {"openinference.span.kind": "LLM", "output.value": "__REDACTED__"}, "OPENINFERENCE_HIDE_OUTPUTS"),
        ("", {"llm.request.type": "chat"}, "TRACELOOP_TRACE_CONTENT"),
        ("", {"gen_ai.operation.name": "invoke_agent"}, "Instrument the model's client"),
    ],
)
def test_missing_content_names_the_setting_of_that_instrumentation(scope, attributes, setting):
    trace = Trace()
    trace.span(attributes, scope=scope)
    [spot] = trace.read()[0].unchecked
    assert (spot.missing, setting in spot.fix, bool(spot.detectors)) == ("message text", True, True)
