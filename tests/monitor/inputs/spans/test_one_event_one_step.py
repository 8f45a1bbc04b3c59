import json

import pytest

from tests.support.traces import ANSWER, NOT_FOUND, TASK, Trace, calls, modes, returns, says, system, told, user

LOOKUP = [("user", TASK), ("support", ["lookup"]), ("support", "shipped"), ("support", ANSWER)]
ASKED = [system(), user()]
ANSWERED = [*ASKED, calls("c1", order="A"), returns("c1", "shipped")]


@pytest.mark.parametrize("tool_span", ["whole", "no id", "another id", "no content", "none"])
def test_request_tool_span_and_history_are_one_call(tool_span):
    trace = Trace()
    trace.model(ASKED, calls("c1", order="A"))
    if tool_span != "none":
        call_id = {"no id": None, "another id": "fc1"}.get(tool_span, "c1")
        trace.tool(call_id, None if tool_span == "no content" else "shipped")
    trace.model(ANSWERED, says())
    trace.root(history=ASKED, reply=says(), tokens=20)
    result, steps = trace.read()
    assert told(steps) == LOOKUP
    assert (result.task, result.tokens, result.tool_calls, result.unchecked) == (TASK, 20, 1, [])


@pytest.mark.parametrize("tool_spans", [True, False])
@pytest.mark.parametrize("window", [2, 4, 1000])
def test_a_true_repeat_survives_however_the_history_is_trimmed(tool_spans, window):
    result, _ = Trace().loop(tool_spans=tool_spans, window=window).read()
    assert (result.steps, result.tool_calls, modes(result)) == (15, 6, ["1.3"])


@pytest.mark.parametrize("call_id", ["call_0", None])
def test_calls_with_one_id_or_none_are_still_apart(call_id):
    trace, history = Trace(), list(ASKED)
    for _ in range(6):
        trace.model(history, calls(call_id, order="Z"))
        history += [calls(call_id, order="Z"), returns(call_id, NOT_FOUND)]
    trace.model(history, says())
    result, _ = trace.read()
    assert (result.steps, result.tool_calls, modes(result)) == (15, 6, ["1.3"])


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("inner_has_content", [True, False])
def test_two_instrumentations_record_one_call(nested, inner_has_content):
    trace = Trace()
    for start, history, reply in ((0, ASKED, calls("c1", order="A")), (200, ANSWERED, says())):
        outer = trace.model(history, reply, "support", at=(start + 1, start + 90), scope="framework")
        content = (history, reply) if inner_has_content else (None, None)
        trace.model(*content, at=(start + 10, start + 80), scope="client", parent=outer.span_id if nested else "0a")
    outer = trace.tool("c1", "shipped", at=(100, 190), scope="framework")
    inner_result = "shipped" if inner_has_content else None
    trace.tool(None, inner_result, at=(110, 180), scope="server", parent=outer.span_id if nested else "0a")
    result, steps = trace.read()
    assert told(steps) == LOOKUP
    assert result.tokens == sum(step.tokens for step in steps) == 20


def test_a_tool_that_finishes_before_the_streamed_reply_that_asked_for_it():
    trace = Trace()
    trace.tool("c1", "shipped", arguments='{"order": "A"}', at=(50, 60))
    trace.model(ASKED, calls("c1", order="A"), at=(10, 70))
    trace.model(ANSWERED, says())
    trace.root()
    result, steps = trace.read()
    assert (told(steps), steps[0].role, result.task) == (LOOKUP, "system", TASK)


def test_parallel_calls_without_ids_are_matched_by_their_arguments():
    trace = Trace()
    both = {"role": "assistant", "parts": calls(None, order="A")["parts"] + calls(None, order="B")["parts"]}
    trace.model(ASKED, both)
    trace.tool(None, "B is late", arguments='{"order": "B"}')
    trace.tool(None, "A is shipped", arguments='{"order": "A"}')
    _, steps = trace.read()
    assert [json.loads(step.answers.arguments)["order"] for step in steps[-2:]] == ["B", "A"]


def test_a_conversation_that_the_provider_keeps():
    trace, sent = Trace(), user()
    for index in range(6):
        trace.model([system(), sent], calls(f"c{index}", order="Z"))
        sent = returns(f"c{index}", NOT_FOUND)
    result, _ = trace.read("abandoned")
    assert (result.steps, modes(result)) == (13, ["1.3"])


def test_our_tracers_tool_span_answers_a_request_without_an_id():
    trace = Trace()
    trace.span({"mast.span.kind": "message", "gen_ai.output.messages": [calls(None)]})
    trace.tool(None, "shipped").attributes["mast.span.kind"] = "tool"
    assert told(trace.read()[1]) == [("assistant", ["lookup"]), ("assistant", "shipped")]


def test_failed_model_calls_give_no_steps():
    trace = Trace()
    for _ in range(5):
        trace.model(ASKED, None, tokens=None, error="429")
    trace.model(ASKED, says())
    trace.root()
    result, steps = trace.read()
    assert (told(steps), result.end_reason, result.findings) == ([("user", TASK), ("support", ANSWER)], None, [])


def test_a_lost_model_span_is_made_up_for_by_the_next_history():
    trace = Trace().loop(tool_spans=False)
    del trace.spans[0]
    assert trace.read()[0].tool_calls == 6


def test_an_agent_span_speaks_where_the_model_span_has_no_content():
    trace = Trace()
    trace.model(None, None)
    trace.root(history=ASKED, reply=says(), tokens=10)
    result, steps = trace.read()
    assert (told(steps), result.tokens, steps[-1].tokens) == ([("user", TASK), ("support", ANSWER)], 10, 10)


def test_an_agent_with_only_tool_spans_below_it_still_opens_with_its_task():
    trace = Trace()
    trace.tool("c1", "shipped", arguments="{}")
    trace.root(history=[user()], reply=says())
    assert told(trace.read()[1]) == LOOKUP


@pytest.mark.parametrize("relay", ["{}", "writer: {}", "For context: [writer] said: {}"])
def test_another_agents_message_passed_on_is_no_new_step(relay):
    trace, draft = Trace(), "Here is the draft of the letter."
    trace.model([system("You write."), user()], says(draft), "writer")
    trace.model([system("You review."), user(), user(relay.format(draft))], says("It reads well."), "reviewer")
    assert told(trace.read()[1]) == [("user", TASK), ("writer", draft), ("reviewer", "It reads well.")]


def test_a_user_who_says_the_same_again_is_heard_again():
    trace, history = Trace(), list(ASKED)
    for reply in ("It has shipped.", "It is in Lyon.", "It is due on Thursday."):
        trace.model(history, says(reply))
        history += [says(reply), user("Go on")]
    assert [step.text for step in trace.read()[1]].count("Go on") == 2


def test_a_standing_prompt_after_each_result_is_one_step():
    trace, history, nudge = Trace(), list(ASKED), user("Choose the next tool, or finish.")
    for page in range(5):
        trace.model([*history, nudge] if page else history, calls(f"c{page}", page=page))
        history += [calls(f"c{page}", page=page), returns(f"c{page}", f"page {page}")]
    result, steps = trace.read("abandoned")
    assert ([step.role for step in steps].count("user"), result.task) == (2, TASK)


def test_a_reply_that_the_framework_rewords_in_the_history_is_known_by_its_place():
    trace, history = Trace(), list(ASKED)
    for page in range(3):
        trace.model(history, says(f'Action: read {{"page": {page}}}'))
        history += [says(f"Action: read {{'page': {page}}}"), user(f"Observation: page {page}")]
    _, steps = trace.read()
    assert [step.role for step in steps[1:]] == ["user", "assistant"] * 3
    assert {step.branch for step in steps} == {0}


def test_a_scratchpad_prompt_gives_only_what_was_added():
    trace, prompt = Trace(), TASK
    for percent in (10, 50, 90):
        trace.model([user(prompt)], says("Action: poll the job"))
        prompt += f"\nAction: poll the job\nObservation: {percent}%"
    texts = [step.text for step in trace.read()[1] if step.role == "user"]
    assert texts == [TASK, "Observation: 10%", "Observation: 50%"]


@pytest.mark.parametrize(("finish_reason", "text"), [("stop", ""), ("tool_calls", None)])
def test_an_empty_reply_counts_only_if_the_model_says_it_stopped(finish_reason, text):
    trace = Trace()
    trace.model(ASKED, says(""), more={"gen_ai.response.finish_reasons": [finish_reason]})
    assert trace.read()[1][-1].text == text


def test_a_loop_that_only_the_histories_show():
    trace = Trace().loop(tool_spans=False)
    for span in trace.spans:
        del span.attributes["gen_ai.output.messages"]
    result, _ = trace.read()
    assert (result.tool_calls, modes(result)) == (6, ["1.3"])


@pytest.mark.parametrize("history_has_calls", [True, False])
def test_a_call_counts_as_never_run_only_where_a_history_could_show_its_result(history_has_calls):
    trace, history = Trace(), [*ASKED]
    for number in range(6):
        trace.model(history, calls(f"c{number}", job="7"))
        history = history + [calls(f"c{number}", job="7")] * history_has_calls
    trace.model(history, says())
    trace.root()
    result, _ = trace.read()
    missing = [spot.missing for spot in result.unchecked]
    assert (modes(result), missing) == ((["1.3"], []) if history_has_calls else ([], ["tool results"]))
