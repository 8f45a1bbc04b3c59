"""Each format gives the right steps. Every sample is a healthy run."""

import json
from dataclasses import fields
from pathlib import Path

import pytest

from mast_monitor.common.times import rfc3339
from mast_monitor.engine.analysis import Engine
from mast_monitor.inputs.readers.transcript import UnfinishedTranscript, to_json
from mast_monitor.steps import Message, Past, Run, ToolCall, Usage
from tests.support.transcripts import jsonl, read

SAMPLES = Path(__file__).with_name("samples")
ORCHESTRATOR = "MagenticOneOrchestrator"
AG2_AGENTS = ["customer", *["support"] * 4]
AUTOGEN_AGENTS = ["user", *["support"] * 3]
REVIEW = ["Code Reviewer", "Programmer"]
CHATDEV_AGENTS = [
    *("user", "Chief Technology Officer", "Programmer", *REVIEW * 3),
    *("Software Test Engineer", "Software Test Engineer", "Chief Product Officer"),
]
HYPERAGENT_AGENTS = ["Admin", "Planner", "Navigator", "Navigator Interpreter", "Navigator", "Navigator", "Planner"]
FIRST_MAGENTIC_AGENTS = ["user", "Orchestrator", "Orchestrator", "WebSurfer", "Orchestrator", "Orchestrator"]
MAGENTIC_AGENTS = ["user", ORCHESTRATOR, ORCHESTRATOR, "support", "support", ORCHESTRATOR]


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def one(text, format=None):
    [transcript], problems = read(text.encode(), format)
    assert not problems
    return transcript


def alarms(text):
    return [finding.mode for finding in Engine().analyse(one(text)).result().alarms]


@pytest.mark.parametrize(
    ("name", "format", "framework", "end_reason", "calls", "agents"),
    [
        ("ag2.json", "ag2", "ag2", None, 2, AG2_AGENTS),
        ("ag2-console.log", "ag2", "ag2", "answer", 2, AG2_AGENTS),
        ("anthropic.json", "anthropic", None, None, 1, ["user", *["assistant"] * 3]),
        ("appworld.md", "appworld", "appworld", "answer", 4, ["assistant"] * 8),
        ("autogen.json", "autogen", "autogen", "answer", 1, AUTOGEN_AGENTS),
        ("autogen-agent-state.json", "autogen", "autogen", None, 1, AUTOGEN_AGENTS),
        ("autogen-team-state.json", "autogen", "autogen", None, 1, AUTOGEN_AGENTS),
        ("autogen-console.log", "autogen-console", "autogen", "answer", 1, AUTOGEN_AGENTS),
        ("chatdev.log", "chatdev", "chatdev", "answer", 1, CHATDEV_AGENTS),
        ("chatdev-early.log", "chatdev", "chatdev", None, 0, CHATDEV_AGENTS[:3]),
        ("claude-code.jsonl", "claude-code", "claude-code", None, 2, ["user", *["claude-code"] * 5]),
        ("codex.jsonl", "codex", "codex", "answer", 2, ["user", *["codex"] * 5]),
        ("mini-swe-agent.traj.json", "mini-swe-agent", "mini-swe-agent", "answer", 3, ["user", *["assistant"] * 6]),
        ("atif.json", "atif", None, None, 1, ["user", *["clerk"] * 3]),
        ("hyperagent.log", "hyperagent", "hyperagent", None, 0, HYPERAGENT_AGENTS),
        ("magentic-one.log", "magentic-one", "magentic-one", "answer", 1, MAGENTIC_AGENTS),
        ("magentic-one-first.log", "magentic-one", "magentic-one", "answer", 0, FIRST_MAGENTIC_AGENTS),
        ("metagpt.log", "metagpt", "metagpt", "answer", 0, ["user", "Coder", "Tester"]),
        ("metagpt-console.log", "METAGPT", "metagpt", None, 0, ["Coder", "Tester"]),
        ("openmanus.log", "openmanus", "openmanus", "answer", 3, ["user", *["Manus"] * 5]),
    ],
)
def test_sample(name, format, framework, end_reason, calls, agents):
    transcript = one(sample(name))
    analysis = Engine().analyse(transcript)
    assert (transcript.run.framework, transcript.end_reason) == (framework, end_reason)
    assert [step.agent for step in analysis.steps if step.role != "system"] == agents
    assert sum(step.answers is not None for step in analysis.steps) == analysis.result().tool_calls == calls
    assert not analysis.result().alarms
    assert one(sample(name), format.lower()) == transcript


@pytest.mark.parametrize(
    "name",
    [
        "ag2-console.log",
        "appworld.md",
        "autogen-console.log",
        "chatdev.log",
        "magentic-one-first.log",
        "metagpt.log",
        "openmanus.log",
    ],
)
def test_a_log_may_hold_several_runs(name):
    (first, second), problems = read(sample(name).encode() * 2)
    assert not problems
    assert first.messages == second.messages == one(sample(name)).messages
    assert (first.run.id, second.run.id) == ("stdin", "stdin-2")


def test_chatdev_puts_the_day_before_the_month():
    assert rfc3339(one(sample("chatdev.log").replace("2026-14-03", "2026-04-03")).messages[0].time_ns).startswith(
        "2026-03-04"
    )


def test_chatdev_messages_lose_the_role_prompt_before_them():
    reply = next(message for message in one(sample("chatdev.log")).messages if message.role == "assistant")
    assert (reply.text, reply.to, reply.tokens) == ("<INFO> Python", "Chief Executive Officer", 100)


def test_chatdev_logs_its_prompt_engineers_reply_without_a_title():
    log = "[2026-14-03 09:00:00 INFO] **[Preprocessing]**\n\n**task_prompt**: A die\n\n"
    reply = one(log + "[2026-14-03 09:00:05 INFO] Prompt Engineer: <INFO> Roll a fair die.\n").messages[-1]
    assert (reply.role, reply.name, reply.text) == ("assistant", "Prompt Engineer", "<INFO> Roll a fair die.")


def test_chatdev_rounds_that_change_nothing_raise_an_alarm():
    stuck = sample("chatdev.log")
    for change, same in [("(1, 5)", "(0, 5)"), ("(1, 6)", "(0, 5)"), ("roll(2)", "roll(1)"), ("highest", "lowest")]:
        stuck = stuck.replace(change, same)
    assert "1.3" in alarms(stuck)


def test_a_summary_of_tool_results_may_be_an_autogen_agents_answer():
    result = json.loads(sample("autogen.json"))
    assert not alarms(json.dumps(result["messages"][:4]))


def test_the_chunks_of_a_streamed_autogen_reply_are_no_steps():
    *earlier, answer = json.loads(sample("autogen.json"))["messages"]
    chunks = [
        answer | {"type": "ModelClientStreamingChunkEvent", "content": word} for word in answer["content"].split()
    ]
    assert one(jsonl(*earlier, *chunks, answer).decode()).messages == one(sample("autogen.json")).messages


def test_appworld_leaves_out_the_evaluation():
    messages = one(sample("appworld.md")).messages
    assert [message.failed for message in messages if message.role == "tool"] == [False, True, False, False]
    assert messages[-1].text == "Execution successful."


def test_openmanus_logs_only_the_first_calls_arguments():
    calls = one(sample("openmanus.log")).messages[1].calls
    assert [(call.name, call.arguments) for call in calls] == [
        ("python_execute", '{"code": "print(6 * 7)"}'),
        ("file_saver", None),
    ]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("ag2-console.log", "Termination message condition on agent 'customer' met", "Maximum turns (2) reached"),
        ("autogen-console.log", "Text 'TERMINATE' mentioned", "Maximum number of messages 5 reached"),
        ("autogen.json", "Text 'TERMINATE' mentioned", "Maximum number of turns 2 reached."),
        ("magentic-one-first.log", "No agent selected.", "Max rounds (1) reached."),
        ("openmanus.log", "🏁 Special tool 'terminate' has completed the task!", "Executing step 20/20"),
    ],
)
def test_a_limit_is_read_as_the_end_reason(name, old, new):
    assert one(sample(name).replace(old, new)).end_reason == "limit"


def test_a_cut_off_message_of_metagpt_costs_only_itself():
    log = sample("metagpt.log")
    [transcript], problems = read(log[: log.rindex("def test_double")].encode())
    assert [message.name for message in transcript.messages] == [None, "Coder"]
    assert problems == [
        (log[: log.rindex("def test_double")].count("\n") + 1, "published message: the JSON is cut off")
    ]


def test_a_transcript_that_quotes_a_log_is_still_a_transcript():
    run = {"id": "quoting", "messages": [{"role": "user", "content": sample("chatdev.log") + sample("openmanus.log")}]}
    assert one(json.dumps(run, indent=1)).run.id == "quoting"


def test_message_lists_come_bare_wrapped_or_one_a_line():
    messages = json.loads(sample("anthropic.json"))
    expected = one(sample("anthropic.json"))
    assert one(json.dumps({"model": "any", "messages": messages})) == expected
    assert one(jsonl(*messages).decode()) == expected
    assert one(json.dumps([{"messages": messages}])) == expected


def test_a_transcripts_other_keys_are_ignored():
    others = {
        "traceID": "a",
        "spans": 3,
        "source": "s",
        "content": "c",
        "type": "Event",
        "role": "r",
        "chat_history": [],
    }
    run = {"messages": json.loads(sample("anthropic.json"))}
    for keys in others, *({key: value} for key, value in others.items()):
        assert one(json.dumps(run | keys)) == one(json.dumps(run))


def test_an_agent_is_its_name_or_else_its_role():
    roles = [{"role": " User "}, {"role": "critic"}, {"role": "critic", "name": "Cleo"}]
    steps = Engine().analyse(one(json.dumps([role | {"content": "Hello"} for role in roles]))).steps
    assert [step.agent for step in steps] == ["user", "critic", "Cleo"]


def test_a_bare_ag2_history_is_known_by_its_content():
    history = json.loads(sample("ag2.json"))["chat_history"]
    assert one(json.dumps(history)).messages == one(sample("ag2.json")).messages


def test_every_field_survives_being_written_as_a_transcript():
    every = {
        "to": "b",
        "failed": True,
        "truncated": True,
        "opaque": True,
        "span_id": "ab",
        "time_ns": 5,
        "tokens": 7,
        "branch": 2,
        "usage": (Usage("gpt-4o", "openai", 4, 3, 2, 1, 5),),
    }
    call = Message(
        "assistant", None, "a", calls=(ToolCall("f", None, "1"), ToolCall("g", "{}")), finish_reason="length", **every
    )
    result = Message("tool", "", "a", call_id="1", tool="f", **every)
    run = Run(
        "id", "shop", "task", "ag2", resumed=True, user_id="ann", tags=("eu",), session_id="s", past=Past(("f",), True)
    )
    assert all(
        getattr(call, field.name) or getattr(result, field.name) for field in fields(Message) if field.name != "text"
    )
    assert all(getattr(run, field.name) for field in fields(Run))
    transcript = UnfinishedTranscript(run, [call, result], "limit")
    assert one(json.dumps(to_json(transcript))) == transcript


def test_items_of_the_responses_api_come_listed_or_one_a_line():
    items = [
        {"role": "user", "content": "Fetch it"},
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "id": "w", "status": "completed"},
        {"type": "function_call", "call_id": "c", "name": "fetch", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Done"},
    ]
    listed = one(json.dumps(items))
    assert [message.calls or message.text for message in listed.messages] == [
        "Fetch it",
        (ToolCall("fetch", "{}", "c"),),
        "Done",
    ]
    assert one(jsonl(*items).decode()) == listed


def test_text_under_another_key_is_not_read_as_empty_replies():
    assert read(jsonl([{"role": "user", "text": "Hi"}, {"role": "assistant", "text": "Hello"}])) == (
        [],
        [(1, 'message 0 keeps its text under "text" in a form that is not read')],
    )


def test_a_framework_may_be_spelled_as_its_module_is():
    assert one('{"framework": "Magentic_One", "messages": []}').run.framework == "magentic-one"
