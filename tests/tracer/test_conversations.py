"""Sessions, and runs whose trace's root says nothing of their end, from real frameworks to a real collector."""

import json
from pathlib import Path

import pytest

from tests.support.collector import Collector, eventually
from tests.support.scripted_model import Call, ScriptedModel, in_order
from tests.support.sessions import TALKS, alarms_of
from tests.tracer.programs import python_of, run_program

pytestmark = pytest.mark.frameworks

WAYS = Path(__file__).with_name("ways")
LOOK_UP, ANSWER = Call("get_order", {"order": "mine"}), "It is at the Lyon depot."


@pytest.fixture
def collector(tmp_path):
    (tmp_path / "rules.toml").write_text('tool_prerequisites = { issue_refund = ["verify_identity"] }')
    with Collector(tmp_path / "data", config=tmp_path / "rules.toml", idle_seconds=4) as collector:
        yield collector


@pytest.mark.parametrize(("environment", "stack"), [("langgraph", "langgraph"), (None, "openai")])
def test_failures_across_turns_and_their_healthy_twins(environment, stack, collector, tmp_path):
    replies = [
        reply
        for talk in TALKS.values()
        for turn in talk.turns
        for reply in ([Call(turn.tool, {"about": turn.argument})] if turn.tool else []) + [turn.reply]
    ]
    python, talks = python_of(environment), json.dumps({name: talk.turns for name, talk in TALKS.items()})
    with ScriptedModel(in_order(*replies)) as model:
        command = [python.with_name("mast-trace"), python, WAYS / "conversations.py", stack, talks]
        done = run_program(command, tmp_path, collector.url, model)
    assert done.returncode == 0, done.stderr

    collector.finished_runs(sum(len(talk.turns) for talk in TALKS.values()))
    sessions = {name: collector.http.get(f"/api/v1/sessions/{name}").json()["turns"] for name in TALKS}
    expected = {name: talk.alarms for name, talk in TALKS.items()}
    if stack == "openai":  # its examples might be turns that never arrived, in which the deed was done
        expected["a claim with nothing behind it"] = []
    assert {name: alarms_of(turns) for name, turns in sessions.items()} == expected
    assert [turn["task"] for turn in sessions["a broken tool"]] == [turn.asked for turn in TALKS["a broken tool"].turns]
    assert collector.metric("mast_findings_withdrawn_total") == 0


def served(way, replies, collector, home):
    with ScriptedModel(in_order(*replies)) as model:
        done = run_program([python_of("openai-agents"), WAYS / "served.py", way], home, collector.url, model)
    assert done.returncode == 0, done.stderr
    return eventually(lambda: (runs := collector.runs()) and all(run["status"] != "running" for run in runs) and runs)


def test_an_agent_that_works_on_after_its_handler_has_answered(collector, tmp_path):
    [run] = served("background", [LOOK_UP, ANSWER], collector, tmp_path)
    assert (run["status"], run["tool_calls"], collector.metric("mast_findings_total")) == ("finished", 1, 0)


def test_a_crash_under_a_remote_parent(collector, tmp_path):
    [run] = served("remote", [LOOK_UP], collector, tmp_path)
    [crash] = run["findings"]
    assert (run["status"], crash["severity"], crash["agent"]) == ("finished", "critical", "support")
    assert "KeyError: 'depot'" in crash["evidence"][-1]["quote"]


def test_an_answer_under_a_remote_parent(collector, tmp_path):
    assert [run["findings"] for run in served("remote", [ANSWER], collector, tmp_path)] == [[]]


def test_a_provider_that_is_down(collector, tmp_path):
    [run] = served("agent", [503], collector, tmp_path)
    assert "provider" in run["findings"][0]["summary"] and "outage" in run["blame"]["reasons"][0]
    assert run["blame"]["agent"] == "support"


@pytest.mark.parametrize(("calls", "alarms"), [(6, [(0, "1.3")]), (1, [])])
def test_an_app_with_no_outer_span(calls, alarms, collector, tmp_path):
    runs = served("work", [*[LOOK_UP] * calls, "I could not get the order."], collector, tmp_path)
    assert ([run["tool_calls"] for run in runs], alarms_of(runs)) == ([calls], alarms)
