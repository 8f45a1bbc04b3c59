"""The `mast` fixture, in a pytest run of its own, loaded by its entry point."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

TESTS = """
import json
import sys

import pytest


def test_unused():
    assert not [name for name in sys.modules if name.startswith(("opentelemetry", "mast_tracer", "msgspec"))]


def by_hand(calls):
    import mast_tracer

    mast_tracer.init()
    with mast_tracer.run(task="Fetch the report"):
        for _ in range(calls):
            mast_tracer.tool_call("clerk", "fetch", arguments={"page": 1}, result="Error: locked")
        mast_tracer.message("clerk", "The report is locked, so I can't fetch it.")


def instrumented(tracer):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "fetch"}
    content = {"gen_ai.tool.call.arguments": '{"page": 1}', "gen_ai.tool.call.result": "Error: locked"}
    with tracer.start_as_current_span("invoke_agent clerk", attributes=agent):
        for _ in range(6):
            tracer.start_span("execute_tool fetch", attributes=tool | content).end()


def test_global_provider(mast):
    from opentelemetry import trace

    instrumented(trace.get_tracer("app"))


def test_own_provider(mast):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    provider = TracerProvider()
    trace.set_tracer_provider(provider)
    assert trace.get_tracer_provider() is provider
    instrumented(provider.get_tracer("app"))


def test_log_records(mast):
    from opentelemetry import logs, trace

    with trace.get_tracer("app").start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
        logs.get_logger("app").emit(event_name="gen_ai.user.message", body={"content": "Hello"})
        logs.get_logger("app").emit(event_name="gen_ai.choice", body={"message": {"content": "Good day"}})
    assert [(run.task, run.steps) for run in mast.runs] == [("Hello", 2)]


def test_loop(mast):
    by_hand(6)


def test_healthy(mast):
    by_hand(1)
    assert [run.tool_calls for run in mast.runs] == [1]


def test_allowed(mast):
    mast.allow("1.3")
    by_hand(6)


def test_own_failure(mast):
    by_hand(6)
    raise ValueError("its own")


def test_mistyped(mast):
    mast.fail_on = "error"
    by_hand(1)


def test_nothing_ran(mast):
    pass
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_agents.py").write_text(TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--junitxml=out.xml"], cwd=folder, capture_output=True, text=True
    )
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return {case.get("name"): [(part.tag, part.text) for part in case] for case in cases}, done.stdout


@pytest.mark.parametrize("name", ["test_loop", "test_global_provider", "test_own_provider"])
def test_an_alarm_fails_the_test_with_the_report(session, name):
    [(outcome, text)] = session[0][name]
    assert outcome == "failure"
    assert "1.3 Step repetition: clerk" in text


@pytest.mark.parametrize("name", ["test_unused", "test_healthy", "test_allowed", "test_log_records"])
def test_the_others_pass(session, name):
    assert session[0][name] == []


def test_a_tests_own_failure_is_kept(session):
    [(outcome, text)] = session[0]["test_own_failure"]
    assert (outcome, "ValueError: its own" in text) == ("failure", True)


def test_a_fixture_that_saw_nothing_fails(session):
    [(outcome, text)] = session[0]["test_nothing_ran"]
    assert (outcome, "saw no agent run" in text) == ("failure", True)


def test_a_mistyped_severity_fails_even_a_healthy_run(session):
    [(outcome, text)] = session[0]["test_mistyped"]
    assert (outcome, "'error', which is none of info, warning, critical" in text) == ("failure", True)
