"""Runs that wait for a person, and answers that come as a tool call, against a real collector."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.collector import Collector
from tests.support.scripted_model import Call, ScriptedModel, in_order
from tests.tracer.programs import python_of, run_program
from tests.tracer.scripts import TASK

WAYS = Path(__file__).with_name("ways")
RULES = """
[services.paused]
required_tools = ["book_flight"]
tool_prerequisites = { book_flight = ["search_flights"] }
"""
PAUSING = [
    ("langgraph", "langgraph"),
    ("oldest", "langgraph"),
    ("langgraph", "langgraph_fields"),
    ("openai-agents", "openai_agents"),
    ("openai-agents", "openai_agents_streamed"),
    *(("stacks", name) for name in ("pydantic_ai", "strands", "agent_framework", "google_adk")),
]


@pytest.fixture(scope="module")
def shared_collector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collector")
    (folder / "rules.toml").write_text(RULES)
    with Collector(folder / "data", config=folder / "rules.toml") as collector:
        yield collector


@pytest.fixture
def sink(forwarding_sink):
    return forwarding_sink


def results_of(sink):
    return [sink.collector.wait_for(root["mast.run.id"]) for root in sink.spans("run")]


def booking(request):
    history = json.dumps(request.messages)
    if "is booked" in history:
        return "I booked U24411 for 54 EUR."
    return (
        Call("book_flight", {"flight": "U24411"}) if "AF7640" in history else Call("search_flights", {"city": "Lyon"})
    )


def run_pausing(environment, stack, script, sink, home):
    python = python_of(environment)
    with ScriptedModel(script) as model:
        done = run_program([python.with_name("mast-trace"), python, WAYS / "paused.py", stack], home, sink.url, model)
    assert (done.returncode, "mast_tracer:" in done.stderr) == (0, False), done.stderr
    return results_of(sink)


@pytest.mark.frameworks
@pytest.mark.parametrize(("environment", "stack"), PAUSING)
def test_a_run_pauses_for_approval_and_the_next_carries_on(environment, stack, sink, tmp_path):
    paused, resumed, unasked = results = run_pausing(environment, stack, booking, sink, tmp_path)

    assert [(run["end_reason"], run["task"]) for run in results] == [("paused", TASK), *[("answer", TASK)] * 2]
    assert [run["findings"] for run in results] == [[]] * 3
    tools = [[span["gen_ai.tool.name"] for span in sink.spans("tool", run["run_id"])] for run in results]
    assert tools == [["search_flights"], ["book_flight"], ["search_flights", "book_flight"]]
    assert "U24411" in sink.spans("tool", resumed["run_id"])[0]["gen_ai.tool.call.arguments"]
    assert paused["session_id"] == resumed["session_id"]
    if stack not in ("pydantic_ai", "strands"):  # which were given no session
        assert paused["session_id"] not in (None, unasked["session_id"])


@pytest.mark.frameworks
def test_a_pause_hides_no_broken_rule(sink, tmp_path):
    def hasty(request):
        return "I booked U24411." if "is booked" in request.text else Call("book_flight", {"flight": "U24411"})

    paused, *_ = run_pausing("langgraph", "langgraph", hasty, sink, tmp_path)

    assert (paused["end_reason"], [finding["mode"] for finding in paused["findings"]]) == ("paused", ["1.1"])


CLIENT = """
import contextlib, json, sys, mast_tracer, openai
mast_tracer.init()
turns, choice, has_block = json.loads(sys.argv[1])
messages = [{"role": "user", "content": "Which flight to Lyon is the cheapest?"}]
tools = [{"type": "function", "function": {"name": name}} for name in ("search_flights", "cheapest_flight")]
with mast_tracer.run() if has_block else contextlib.nullcontext():
    for _ in range(turns):
        reply = openai.OpenAI().chat.completions.create(model="m", messages=messages, tools=tools, tool_choice=choice)
        messages.append(reply.choices[0].message)
        messages.append({"role": "tool", "tool_call_id": messages[-1].tool_calls[0].id, "content": "U24411, 54 EUR"})
"""
SEARCH, STRUCTURED = Call("search_flights", {"city": "Lyon"}), Call("cheapest_flight", {"flight": "U24411"})
FORCED = {"type": "function", "function": {"name": "cheapest_flight"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "choice", "has_block", "end_reason", "findings"),
    [
        ([STRUCTURED], FORCED, False, "answer", []),
        ([STRUCTURED], FORCED, True, "answer", []),
        ([SEARCH, STRUCTURED], "auto", False, "answer", []),
        ([SEARCH, Call("search_flights", {"city": "Paris"})], "auto", False, "cancelled", [("3.1", "info")]),
        ([SEARCH], "auto", True, None, [("3.1", "warning")]),
    ],
    ids=["forced", "forced in a block", "after other tools", "a loop that is cut short", "dropped in a block"],
)
def test_a_call_that_is_never_run_is_the_answer_or_is_left_open(replies, choice, has_block, end_reason, findings, sink):
    with ScriptedModel(in_order(*replies)) as model:
        command = [sys.executable, "-c", CLIENT, json.dumps([len(replies), choice, has_block])]
        subprocess.run(command, env=model.env | {"MAST_ENDPOINT": sink.url}, check=True)

    [result] = results_of(sink)
    assert result["end_reason"] == end_reason
    assert [(finding["mode"], finding["severity"]) for finding in result["findings"]] == findings
