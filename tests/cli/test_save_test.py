"""A flagged run becomes a test that fails while the agent has the bug, and passes once it is fixed."""

import ast
import asyncio
import inspect
import json
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from mast_cli.recording import RecordedToolError, Recording
from mast_monitor.common.errors import UserError
from mast_monitor.engine.analysis import Engine
from mast_monitor.evaluation.regression_tests import regression_test
from mast_monitor.findings import Opinion
from mast_monitor.inputs.readers.transcript import to_json
from mast_monitor.steps import Run, Transcript
from tests.support.cli import mast_monitor
from tests.support.page_runs import finish, healthy, say, spans, stuck, use
from tests.support.scripted_model import Call, ScriptedModel, in_order

CONFTEST = """
import os

import pytest

import mast_tracer


def find_order(order):
    raise SystemExit("the real tool was called")


def support(task, find_order):
    with mast_tracer.run(task=task):
        for _ in range(int(os.environ["TRIES"])):
            try:
                mast_tracer.tool_call("support", "find_order", {"order": 7}, find_order(int(os.environ["ORDER"])))
            except Exception as error:
                mast_tracer.tool_call("support", "find_order", {"order": 7}, error=error)
        mast_tracer.message("support", "I could not find order 7. Is the number right?")


@pytest.fixture
def mast_agent():
    return lambda recording: support(recording.task, recording.stand_in(find_order))
"""


TEAM = """
from datetime import date

from autogen import ConversableAgent, LLMConfig, register_function

import mast_tracer


def book(day: date, seats: int = 1, window: bool = False) -> str:
    raise RuntimeError("the booking service is down")


def start(task, tool):
    mast_tracer.init()
    user = ConversableAgent("user", human_input_mode="NEVER", is_termination_msg=lambda m: "?" in (m["content"] or ""))
    clerk = ConversableAgent("clerk", llm_config=LLMConfig({"model": "gpt-4o-mini"}), human_input_mode="NEVER")
    register_function(tool, caller=clerk, executor=user, description="Books a flight.")
    user.initiate_chat(clerk, message=task, max_turns=7)
"""
TEAMS_CONFTEST = """
import pytest
import team


@pytest.fixture
def mast_agent():
    return lambda recording: team.start(recording.task, recording.stand_in(team.book))
"""


def pytest_in(folder, tries=6, order=7, **more):
    env = os.environ | more | {"TRIES": str(tries), "ORDER": str(order)}
    return subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, env=env, capture_output=True, text=True)


def transcript(run_id, messages):
    return Transcript(Run(run_id), messages, "answer")


def file_of(folder, **runs):
    lines = (json.dumps(to_json(transcript(run_id, messages))) + "\n" for run_id, messages in runs.items())
    (path := folder / "runs.jsonl").write_text("".join(lines))
    return path


def recording_in(source):
    return ast.literal_eval(next(node.value for node in ast.parse(source).body if isinstance(node, ast.Assign)))


@pytest.mark.slow
def test_a_stored_run_becomes_a_test_that_fails_until_the_fix(collector, tmp_path):
    finish(collector, spans("lost", stuck("find_order")))
    saved = mast_monitor(
        "save-test", "--run=lost", "--data-dir", collector.data_dir, "-o", folder := tmp_path / "tests"
    )
    [file] = folder.iterdir()
    assert (saved.code, saved.out) == (0, f"{file}\n")
    download = collector.http.get("/regression-test", params={"run_id": "lost"})
    assert download.text == file.read_text() and file.name in download.headers["content-disposition"]

    assert "def mast_agent" in pytest_in(folder).stdout
    (folder / "conftest.py").write_text(CONFTEST)
    buggy, fixed, astray = pytest_in(folder), pytest_in(folder, tries=1), pytest_in(folder, tries=1, order=8)
    assert "1 failed" in buggy.stdout and "1.3 Step repetition" in buggy.stdout and "no such order" in buggy.stdout
    assert "1 passed in" in fixed.stdout
    assert "no result for find_order {'order': 8}" in astray.stdout


@pytest.mark.slow
def test_a_real_frameworks_run_is_saved_and_played_to_it_again(collector, tmp_path):
    (tmp_path / "team.py").write_text(TEAM)
    (tmp_path / "conftest.py").write_text(TEAMS_CONFTEST)
    call = Call("book", {"seats": 1, "day": "2026-05-03"})
    with ScriptedModel(in_order(call)) as stubborn:
        command = [sys.executable, "-c", "import team; team.start('Book a flight.', team.book)"]
        env = os.environ | stubborn.env | {"MAST_ENDPOINT": collector.url}
        subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)
        [run] = collector.finished_runs()
        assert (
            mast_monitor("save-test", "--run", run["run_id"], "--data-dir", collector.data_dir, "-o", tmp_path).code
            == 0
        )
        assert "1.3 Step repetition" in pytest_in(tmp_path, **stubborn.env).stdout
    with ScriptedModel(in_order(call, "Booking is down. Shall I try again tomorrow?")) as fixed:
        assert pytest_in(tmp_path, **fixed.env).returncode == 0
    assert "the booking service is down" in fixed.requests[-1].last


def test_each_flagged_run_of_a_file_is_saved_and_none_overwritten(tmp_path):
    path = file_of(tmp_path, one=stuck("find_order"), fine=healthy(), two=stuck("other"))
    first = mast_monitor("save-test", path, "--run=two", "-o", folder := tmp_path / "out")
    (edited := next(folder.iterdir())).write_text("edited")
    again = mast_monitor("save-test", path, "-o", folder)
    assert (first.code, again.code, len(list(folder.iterdir())), edited.read_text()) == (0, 2, 2, "edited")
    for arguments, cause in [
        ([path, "--run=fine"], "it has no alarm"),
        ([path, "--run=three"], "has the id three"),
        ([path, "-o", path], "can't write"),
        ([], "name a stored run"),
    ]:
        refused = mast_monitor("save-test", *arguments)
        assert refused.code == 2 and cause in refused.err


def test_the_file_holds_no_secret_and_no_code_from_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MAST_REDACT", "false")
    odd = "'''\"\"\"\\\n{name}\0\u2028 import os #"
    task = f"Mail ann@example.com {odd}" + " and more" * 5000
    calls = [use("clerk", odd, {"to": "ann@example.com", "password": "hunter2-Xq9"}, f"Error: {odd}") for _ in range(6)]
    messages = [say("user", task), *(one for call in calls for one in call), say("user", "Try bob@example.com")]
    assert mast_monitor("save-test", file_of(tmp_path, **{odd: messages}), "-o", tmp_path).code == 0
    source = next(tmp_path.glob("test_*.py")).read_text()
    assert "example.com" not in source and "hunter2" not in source
    assert [type(node) for node in ast.parse(source).body] == [ast.Expr, ast.Assign, ast.FunctionDef]
    saved = recording_in(source)
    address = saved["task"].split()[1]
    assert saved["task"] == task.replace("ann@example.com", address)
    assert address in saved["tool_results"][0]["arguments"] and address not in saved["later_turns"][0]
    assert Recording(**saved).call(odd, saved["tool_results"][0]["arguments"]) == f"Error: {odd}"


def test_what_the_judge_confirmed_recurs_as_a_suspicion_and_what_it_alone_found_is_refused():
    analysis = Engine().analyse(transcript("judged", stuck("find_order")))
    run = analysis.result()
    [alarm] = run.alarms
    suspicion = replace(alarm, severity="info")

    def saved(finding):
        return Recording(**recording_in(regression_test(replace(run, findings=[finding]), analysis.steps).source))

    assert saved(alarm).recurs_in(alarm) and not saved(alarm).recurs_in(suspicion)
    assert saved(replace(alarm, opinion=Opinion(confirmed=True, reason="", model=""))).recurs_in(suspicion)
    with pytest.raises(UserError, match="only the judge"):
        saved(replace(alarm, source="judge"))


def test_a_recording_answers_equal_calls_in_their_order():
    results = [{"tool": "poll", "arguments": '{"b":2, "a":1}', "result": state} for state in ("queued", "done")]
    results += [{"tool": "send", "arguments": None, "result": "refused", "raised": True}]
    recording = Recording(run_id="", task="", tool_results=results)
    assert "none of the recorded results" in recording.doubt()

    async def poll(context, a, b, verbose=False):
        """Asks after a job."""

    stand_in = recording.stand_in(poll)
    assert (inspect.signature(stand_in), stand_in.__doc__) == (inspect.signature(poll), poll.__doc__)
    assert asyncio.run(stand_in(object(), 1, b=2, verbose=False)) == "queued"
    assert [recording.tools["poll"](a=1, b=2), recording.call("poll", '{"a": 1, "b": 2}')] == ["done", "done"]
    with pytest.raises(RecordedToolError, match="refused"):
        recording.call("send", {"to": "anyone"})
    recording.otherwise = lambda tool, arguments: (tool, arguments)
    assert (recording.call("poll", {"a": 3}), recording.doubt()) == (("poll", {"a": 3}), None)
