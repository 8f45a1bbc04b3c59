"""One small exchange in each shape that instrumentations give it."""

import json

import pytest

from mast_monitor.inputs.spans import Event
from tests.support.traces import (
    ANSWER,
    CAPTURE_FILES,
    ROOT,
    TASK,
    Trace,
    calls,
    capture,
    modes,
    read,
    returns,
    says,
    told,
    user,
)

ARGUMENTS = '{"order": "A"}'
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": ARGUMENTS}}
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.usage.prompt_tokens": 7, "gen_ai.usage.completion_tokens": "3"}
ASK = [("gen_ai.user.message", {"content": TASK})]
FIRST_EVENTS = [*ASK, ("gen_ai.choice", {"index": 0, "message": {"tool_calls": [OPENAI_CALL]}})]
SECOND_EVENTS = [
    *ASK,
    ("gen_ai.assistant.message", {"tool_calls": [OPENAI_CALL]}),
    ("gen_ai.tool.message", {"id": "c1", "content": "shipped"}),
    ("gen_ai.choice", {"index": 0, "message": {"content": ANSWER}}),
]
TOOL_MESSAGE = {"type": "tool", "content": "shipped", "tool_call_id": "c1", "id": "differs every time"}


def log_records(trace):
    for events in (FIRST_EVENTS, SECOND_EVENTS):
        span = trace.span(CHAT)
        for name, body in events:
            trace.record(span.span_id, name, body)


def span_events(trace):
    for events in (FIRST_EVENTS, SECOND_EVENTS):
        trace.span(
            CHAT, events=tuple(Event(name, 0, {"gen_ai.event.content": json.dumps(body)}) for name, body in events)
        )


def events_attribute(trace):
    for events in (FIRST_EVENTS, SECOND_EVENTS):
        trace.span(CHAT | {"events": json.dumps([body | {"event.name": name} for name, body in events])})


def strands(trace):
    def events(*pairs):
        return tuple(Event(name, 0, {key: json.dumps(value)}) for name, key, value in pairs)

    use = [{"toolUse": {"toolUseId": "c1", "name": "lookup", "input": {"order": "A"}}}]
    ask = ("gen_ai.user.message", "content", [{"text": TASK}])
    trace.span(CHAT, events=events(ask, ("gen_ai.choice", "message", use)))
    trace.tool("c1", None, events=events(("gen_ai.choice", "message", [{"text": "shipped"}])))
    trace.span(CHAT, events=events(("gen_ai.choice", "message", [{"text": ANSWER}])))


def details_event(trace):
    call = {"type": "tool_call", "id": "c1", "name": "lookup", "arguments": {"order": "A"}}
    asked = [{"role": "user", "parts": [{"type": "text", "content": TASK}]}, {"role": "assistant", "parts": [call]}]
    result = {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "result": "shipped"}]}
    answer = {
        "role": "assistant",
        "parts": [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": ANSWER}],
    }
    for *history, reply in (asked, [*asked, result, answer]):
        content = {"gen_ai.input.messages": history, "gen_ai.output.messages": [reply]}
        trace.span(CHAT, events=(Event("gen_ai.client.inference.operation.details", 0, content),))


def openinference(trace):
    model = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 7, "llm.token_count.completion": 3}
    sent, reply = "llm.input_messages.0.message.", "llm.output_messages.0.message."
    model |= {f"{sent}role": "user", f"{sent}contents.0.message_content.text": TASK, f"{reply}role": "assistant"}
    call = f"{reply}tool_calls.0.tool_call."
    trace.span({"openinference.span.kind": "LLM"}, name="OpenAI._prepare_chat_with_tools")
    trace.span(model | {f"{call}id": "c1", f"{call}function.name": "lookup", f"{call}function.arguments": ARGUMENTS})
    output = json.dumps({"type": "tool", "data": TOOL_MESSAGE})
    trace.span({"openinference.span.kind": "TOOL", "tool.name": "lookup", "input.value": "A", "output.value": output})
    trace.span(model | {f"{reply}content": ANSWER})


def openllmetry(trace):
    model = CHAT | {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": TASK}
    call = "gen_ai.completion.0.tool_calls.0."
    trace.span(model | {f"{call}id": "c1", f"{call}name": "lookup", f"{call}arguments": ARGUMENTS})
    tool = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "lookup",
        "traceloop.entity.input": json.dumps({"input_str": "A", "metadata": {"step": 2}}),
        "traceloop.entity.output": json.dumps({"output": {"lc": 1, "kwargs": TOOL_MESSAGE}, "kwargs": {}}),
    }
    trace.span(tool)
    trace.span(model | {"gen_ai.completion.0.content": ANSWER})


def vercel(trace):
    model = {"ai.operationId": "ai.streamText.doStream", "ai.usage.inputTokens": 7, "ai.usage.outputTokens": 3}
    model["ai.prompt.messages"] = json.dumps([{"role": "user", "content": [{"type": "text", "text": TASK}]}])
    calls = json.dumps([{"toolCallId": "c1", "toolName": "lookup", "input": ARGUMENTS}])
    trace.span(model | {"ai.response.toolCalls": calls})
    tool = {"ai.toolCall.name": "lookup", "ai.toolCall.id": "c1", "ai.toolCall.result": "shipped"}
    trace.span({"ai.operationId": "ai.toolCall"} | tool)
    trace.span(model | {"ai.response.text": ANSWER})


def adk(trace):
    def model(part):
        request = {"contents": [{"role": "user", "parts": [{"text": TASK}]}]}
        response = {"content": {"role": "model", "parts": [part]}}
        content = {f"{scope}.llm_request": json.dumps(request), f"{scope}.llm_response": json.dumps(response)}
        trace.span(CHAT | content, scope=scope)

    scope = "gcp.vertex.agent"
    model({"function_call": {"name": "lookup", "args": {"order": "A"}}})
    trace.tool("adk-1", None, scope=scope).attributes[f"{scope}.tool_response"] = "shipped"
    trace.tool("adk-2", None, "(merged tools)", name="execute_tool (merged)", scope=scope)
    model({"text": ANSWER})


def openai_agents(trace):
    printed = f"ResponseFunctionToolCall(arguments={ARGUMENTS!r}, call_id='c1', name='lookup', type='function_call')"
    trace.model([user()], says(printed), "OpenAI Agent")
    trace.tool(None, "shipped", arguments=ARGUMENTS).attributes["gen_ai.agent.name"] = "OpenAI Agent"
    trace.model([user()], says(), "OpenAI Agent")


def autogen(trace):
    usage = {"source": "support", "models_usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    events = [
        {"type": "TextMessage", "source": "user", "content": TASK},
        {"type": "ToolCallRequestEvent", "content": [{"id": "c1", "name": "lookup", "arguments": ARGUMENTS}]} | usage,
        {"type": "ToolCallExecutionEvent", "content": [{"call_id": "c1", "name": "lookup", "content": "shipped"}]},
        {"type": "ToolCallSummaryMessage", "source": "support", "content": "shipped"},
        {"type": "TextMessage", "content": ANSWER} | usage,
    ]
    trace.tool("c1", None)
    for index, event in enumerate(events):
        for recipient in ("RoundRobinGroupChatManager", "ChatAgentContainer"):
            delivery = {
                "recipient_agent_class": recipient,
                "message": json.dumps({"message": event | {"id": str(index)}}),
            }
            trace.span(delivery | {"messaging.operation": "process"}, name="autogen process")


EXCHANGES = [([user()], calls("c1", order="A")), ([user(), calls("c1", order="A"), returns("c1", "shipped")], says())]


def details_in_a_records_body(trace):
    for history, reply in EXCHANGES:
        content = {"gen_ai.input.messages": history, "gen_ai.output.messages": [reply]}
        trace.record(trace.span(CHAT).span_id, "gen_ai.client.inference.operation.details", content)


def providers_own_operation(trace):
    for history, reply in EXCHANGES:
        trace.model(history, reply, more={"gen_ai.operation.name": "responses", "gen_ai.request.model": "any"})


def several_choices(trace):
    for history, reply in EXCHANGES:
        choices = "\n" + json.dumps([reply, calls("c2", order="B")], indent=2)
        trace.model(history, None, more={"gen_ai.request.choice.count": 2, "gen_ai.output.messages": choices})


def openinference_without_roles(trace):
    model = {"openinference.span.kind": "LLM", "llm.token_count.total": 10}
    call = "llm.output_messages.0.message.tool_calls.0.tool_call.function."
    asked = {"llm.input_messages.0.message.content": TASK, f"{call}name": "lookup", f"{call}arguments": ARGUMENTS}
    trace.span(model | asked)
    trace.tool(None, "shipped")
    trace.span(model | {"llm.output_messages.0.message.content": ANSWER})


def numbered_calls_in_openais_shape(trace):
    call = "gen_ai.completion.0.tool_calls.0.function."
    trace.span(CHAT | {"gen_ai.prompt.0.content": TASK, f"{call}name": "lookup", f"{call}arguments": ARGUMENTS})
    trace.tool(None, "shipped")
    trace.span(CHAT | {"gen_ai.completion.0.content": ANSWER})


@pytest.mark.parametrize(
    "shape",
    [
        log_records,
        span_events,
        events_attribute,
        strands,
        details_event,
        openinference,
        openllmetry,
        vercel,
        adk,
        openai_agents,
        autogen,
        details_in_a_records_body,
        providers_own_operation,
        several_choices,
        openinference_without_roles,
        numbered_calls_in_openais_shape,
    ],
)
def test_each_shape_gives_the_same_steps(shape):
    trace = Trace()
    shape(trace)
    trace.root()
    result, steps = trace.read()
    assert told(steps) == [("user", TASK), ("support", ["lookup"]), ("support", "shipped"), ("support", ANSWER)]
    assert json.loads(steps[2].answers.arguments) == {"order": "A"}
    assert (result.task, result.tokens, result.unchecked) == (TASK, 20, [])


def test_events_without_content_are_not_empty_messages():
    trace = Trace()
    call = {"id": "c1", "function": {"name": "lookup"}}
    trace.record(trace.span(CHAT).span_id, "gen_ai.choice", {"message": {"tool_calls": [call]}})
    trace.record(trace.span(CHAT).span_id, "gen_ai.choice", {"finish_reason": "stop", "message": {}})
    _, steps = trace.read()
    assert [(step.text, [call.arguments for call in step.calls]) for step in steps] == [(None, [None]), (None, [])]


@pytest.mark.parametrize(
    ("metadata", "agent"),
    [
        ({"lc_agent_name": "billing", "langgraph_node": "model"}, "billing"),
        ({"langgraph_node": "critic"}, "critic"),
        ({"langgraph_node": "agent", "langgraph_checkpoint_ns": "researcher:1f|agent:2e"}, "researcher"),
        ({"langgraph_node": "agent"}, "support"),
    ],
)
def test_who_acts_in_a_graph(metadata, agent):
    trace = Trace()
    trace.span({"openinference.span.kind": "LLM", "output.value": ANSWER, "metadata": json.dumps(metadata)})
    trace.span(
        {"openinference.span.kind": "CHAIN"}, "support", id=ROOT, scope="openinference.instrumentation.langchain"
    )
    assert trace.read()[0].agents == [agent]


@pytest.mark.parametrize(("length", "text", "truncated"), [(62, "shipped", False), (42, "ship", True)])
def test_a_cut_langchain_result_is_unwrapped(length, text, truncated):
    trace = Trace()
    trace.tool("c1", json.dumps({"type": "tool", "data": {"content": "shipped", "id": "x" * 50}})[:length])
    result = trace.read()[1][-1]
    assert (result.text, result.truncated) == (text, truncated)


def test_who_acts_in_a_llama_index_workflow():
    trace = Trace()
    for number, agent in enumerate(["triage", "support"]):
        event = f"AgentSetup(input=[TextBlock(text=\"current_agent_name='x')\")], current_agent_name='{agent}')"
        trace.model([user()], says(f"I am {agent}."), parent=f"step{number}")
        step = {"openinference.span.kind": "CHAIN", "input.value": json.dumps({"ev": event})}
        trace.span(step, name="AgentWorkflow.run_agent_step", id=f"step{number}")
    assert trace.read()[0].agents == ["user", "triage", "support"]


def test_records_with_one_time_leave_a_sessions_earlier_turns_out():
    earlier = []
    for number in range(4):
        earlier.append(("gen_ai.assistant.message", {"tool_calls": [OPENAI_CALL | {"id": f"old{number}"}]}))
        earlier.append(("gen_ai.tool.message", {"id": f"old{number}", "content": "Error: no such order"}))
    trace = Trace()
    for events in (FIRST_EVENTS, SECOND_EVENTS):
        span = trace.span(CHAT)
        for name, body in reversed(earlier + events):
            trace.span({}, at=(0, 1), about=span.span_id, events=(Event(name, 1, {}, body),))
    trace.root()
    result, steps = trace.read()
    assert told(steps) == [("user", TASK), ("support", ["lookup"]), ("support", "shipped"), ("support", ANSWER)]
    assert not result.findings


def test_autogen_core_delivers_a_published_message_to_many_but_it_is_said_once():
    trace = Trace()
    for publication in ("1", "1", "2"):
        delivery = {"messaging.operation": "process", "sender_agent_type": "writer", "message": '{"content": "Draft"}'}
        trace.span(delivery, name="autogen process", parent=publication * 16)
    assert told(trace.read()[1]) == [("writer", "Draft")] * 2


@pytest.mark.shared
@pytest.mark.parametrize("path", CAPTURE_FILES, ids=lambda path: path.name)
def test_captures_of_real_stacks(path):
    stack, script = path.name.split(".")[:2]
    result, _ = read(capture(path))
    assert (result.tool_calls, "support" in result.agents) == (2 if script == "healthy" else 6, True)
    assert modes(result) == (["1.3"] if script == "loop" and stack != "no-content" else [])
    assert bool(result.unchecked) == (stack == "no-content")
    assert result.framework == {"ag2": "ag2", "ag2-classic": "ag2", "agentchat": "autogen"}.get(stack)


@pytest.mark.slow
@pytest.mark.shared
def test_captures_sent_live_end_as_they_do_from_files(collector):
    expected = {}
    for number, path in enumerate(CAPTURE_FILES, 1):
        spans, run_id = capture(path), f"{number:032x}"
        for span in spans:
            span.trace_id = run_id
        for start in range(0, len(spans), 5):
            collector.send(spans[start : start + 5])
        result, _ = read(spans)
        expected[run_id] = (result.steps, result.tokens, result.agents, modes(result))
    for run_id, outcome in expected.items():
        live = collector.wait_for(run_id)
        alarms = [finding["mode"] for finding in live["findings"] if finding["severity"] != "info"]
        assert (live["steps"], live["tokens"], live["agents"], alarms) == outcome
