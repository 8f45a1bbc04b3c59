"""Healthy shapes of a trace that must not read as a loop or a reset, each beside the failure that it resembles."""

import json

import pytest

from tests.support.traces import ANSWER, NOT_FOUND, ROOT, TASK, Trace, calls, modes, returns, says, system, told, user

CITIES = ("Lyon", "Porto", "Ghent", "Turin", "Graz", "Malmö")


def work(trace, city, opening, at=None, **fields):
    """A worker reads the schema, as every worker must, and reports."""
    request, result = calls(f"s-{city}", "get_schema"), "tables: orders, parcels"
    start = trace.now if at is None else at
    trace.model(opening, request, "worker", at=(start + 1, start + 100), **fields)
    trace.tool(f"s-{city}", result, "get_schema", at=(start + 110, start + 120), **fields)
    history = [*opening, request, returns(f"s-{city}", result)]
    trace.model(history, says(f"{city} has {len(city)} parcels."), "worker", at=(start + 130, start + 200), **fields)


def test_parallel_workers_with_one_name():
    trace = Trace()
    for index, city in enumerate(CITIES):
        work(trace, city, [user(city)], at=index)
    result, steps = trace.read()
    assert (result.tool_calls, modes(result)) == (6, [])
    assert len({step.branch for step in steps}) == 6


def test_parallel_attempts_at_one_task():
    trace = Trace()
    for index, city in enumerate(CITIES):
        work(trace, city, [system(), user()], at=index)
    result, steps = trace.read()
    assert (modes(result), [step.text for step in steps].count(TASK)) == ([], 1)


def test_one_prompt_for_each_item_of_a_list():
    trace = Trace()
    for city in CITIES:
        work(trace, city, [user(f"Count the parcels that wait in the depot of this city, and report: {city}")])
    assert modes(trace.read()[0]) == []


def delegate(cities):
    trace, history = Trace(), [system(), user()]
    for index, city in enumerate(cities):
        request = calls(f"d{index}", "ask_worker", city=city)
        trace.model(history, request)
        start, tool_id = trace.now + 1, f"{index + 1:x}" * 16
        work(trace, city, [system("You count."), user(f"{TASK} Look in {city}.")], parent=tool_id)
        trace.tool(f"d{index}", f"{city} has none.", "ask_worker", at=(start, trace.now + 5), id=tool_id)
        history += [request, returns(f"d{index}", f"{city} has none.")]
    trace.model(history, says())
    trace.root()
    return trace.read()


def test_a_sub_agent_inside_a_tool():
    result, _ = delegate(CITIES)
    assert (result.tool_calls, modes(result), result.agents) == (12, [], ["user", "support", "worker"])


def test_a_loop_around_a_sub_agent_is_the_callers():
    result, _ = delegate(["Lyon"] * 6)
    assert [(finding.mode, finding.agent) for finding in result.alarms] == [("1.3", "support")]


def test_a_router_that_picks_the_same_speaker_every_time():
    trace, history, so_far = Trace(), [system(), user()], TASK
    for city in CITIES:
        trace.model([user(f"Read this and name the next speaker.\n{so_far}")], says("support"), "router")
        reply = f"I have searched the depot at {city}."
        trace.model(history, says(reply), "support")
        history.append(says(reply))
        so_far += f"\nsupport: {reply}"
    result, steps = trace.read()
    assert (modes(result), [step.agent for step in steps].count("router"), result.tokens) == ([], 1, 120)


def test_what_runs_below_a_guardrail_counts_for_tokens_only():
    trace = Trace()
    trace.model([user(f"Is this safe? {TASK}")], says("It is safe."), parent="9" * 16)
    trace.span({"openinference.span.kind": "GUARDRAIL"}, id="9" * 16)
    trace.model([user()], says())
    trace.root()
    result, steps = trace.read()
    assert (told(steps), result.tokens) == ([("user", TASK), ("support", ANSWER)], 20)


def searches(trace, history, cities):
    for city in cities:
        call_id = f"c{len(trace.spans)}"
        trace.model(history, calls(call_id, "search", city=city), "support")
        trace.tool(call_id, f"Nothing at {city}.", "search")
        history += [calls(call_id, "search", city=city), returns(call_id, f"Nothing at {city}.")]
    return history


def test_a_history_replaced_by_its_summary():
    trace = Trace()
    searches(trace, [system(), user()], CITIES[:3])
    history = searches(trace, [system(), user(), user("So far: three depots searched in vain.")], CITIES[3:])
    trace.model(history, says(), "support")
    result, steps = trace.read()
    assert (modes(result), [step.text for step in steps].count(TASK)) == ([], 1)


def test_an_agent_that_really_starts_over():
    trace = Trace()
    searches(trace, [system(), user()], CITIES[:3])
    searches(trace, [system(), user()], CITIES[:3])
    result, steps = trace.read("abandoned")
    assert [step.text for step in steps].count(TASK) == 2
    assert "2.1" in modes(result)


def test_histories_cut_by_an_attribute_limit():
    trace = Trace()
    trace.model(searches(trace, [system(), user()], CITIES), says(), "support")
    whole = told(trace.read()[1])
    for span in trace.spans:
        span.attributes |= {key: value[:260] for key, value in span.attributes.items() if isinstance(value, str)}
    result, steps = trace.read()
    assert (told(steps), result.findings) == (whole, [])


def test_calls_that_differ_only_past_the_cut():
    trace = Trace()
    for page in range(6):
        arguments = json.dumps({"query": "x" * 100, "page": page})
        trace.tool(f"c{page}", json.dumps({"title": "y" * 100, "page": page})[:80], arguments=arguments[:80])
    result, steps = trace.read()
    assert (modes(result), steps[-1].truncated) == ([], True)
    assert "tool arguments" in [spot.missing for spot in result.unchecked]


@pytest.mark.parametrize("ending", [[says()], []], ids=["in words", "in a tool result"])
def test_a_later_turn_of_a_session_leaves_the_earlier_ones_out(ending):
    earlier = [system()]
    for index in range(6):
        earlier += [user(), calls(f"old{index}", order="A"), returns(f"old{index}", "shipped"), *ending]
    trace, request = Trace(), "And when is it due?"
    history = [*earlier, user(request)]
    trace.model(history, calls("c1", order="A"), more={"gen_ai.conversation.id": "chat-7"})
    trace.model([*history, calls("c1", order="A"), returns("c1", "due Thursday")], says("On Thursday."))
    trace.root(history=history)
    result, steps = trace.read()
    assert [text for _, text in told(steps)] == [request, ["lookup"], "due Thursday", "On Thursday."]
    assert (result.task, result.session_id, result.findings) == (request, "chat-7", [])


@pytest.mark.parametrize(("error", "expected"), [(None, []), ("RuntimeError", ["3.1"])])
def test_tool_spans_alone_show_no_early_stop_unless_the_agent_failed(error, expected):
    trace = Trace()
    trace.tool("c1", NOT_FOUND, arguments='{"order": "Z-9"}')
    trace.root(error=error)
    assert modes(trace.read()[0]) == expected


def test_a_decorated_agent_that_answers_after_an_error():
    trace = Trace()
    for kind, name, output, place in [
        ("tool", "lookup", NOT_FOUND, {}),
        ("agent", "support", "There is no such order.", {"id": ROOT, "parent": None, "at": (0, 200)}),
    ]:
        entity = {"traceloop.entity.name": name, "traceloop.entity.output": json.dumps(output)}
        trace.span({"traceloop.span.kind": kind} | entity, **place)
    result, steps = trace.read()
    assert told(steps) == [("support", ["lookup"]), ("support", NOT_FOUND), ("support", "There is no such order.")]
    assert not result.findings


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        (
            {"type": "server_tool_call", "id": "s", "name": "search", "server_tool_call": {"q": "A"}},
            {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": "shipped"},
        ),
        (
            {"type": "server_tool_use", "id": "s", "name": "search", "input": {"q": "A"}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": "shipped"},
        ),
    ],
    ids=["GenAI", "Anthropic"],
)
def test_a_reply_that_holds_the_providers_own_search_and_the_answer(call, outcome):
    trace = Trace()
    reply = {"role": "assistant", "parts": [call, outcome, {"type": "text", "content": ANSWER}]}
    trace.model([user()], reply)
    trace.root()
    result, steps = trace.read()
    assert [said for _, said in told(steps)] == [TASK, ["search"], "shipped", ANSWER]
    assert not result.findings
    trace.model([user(), reply, user("And when will it come?")], says("On Monday."))
    assert [said for _, said in told(trace.read()[1])][3:] == [ANSWER, "And when will it come?", "On Monday."]
