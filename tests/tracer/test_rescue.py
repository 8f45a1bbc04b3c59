"""A run that the guard stops leaves its framework's state fit for another turn. One that it nudges can finish."""

import json
import re
from pathlib import Path

import pytest

from tests.support.scripted_model import Call, ScriptedModel
from tests.tracer.programs import python_of, run_program
from tests.tracer.scripts import PROPOSAL

pytestmark = pytest.mark.frameworks

STOPPED = Path(__file__).with_name("ways") / "stopped.py"
STATEFUL = [
    ("langgraph", "langgraph"),
    ("oldest", "langgraph"),
    ("openai-agents", "openai_agents"),
    ("autogen", "autogen"),
    ("ag2", "ag2"),
    (None, "ag2_classic"),
    *(("stacks", name) for name in ("pydantic_ai", "smolagents", "strands", "agent_framework", "google_adk")),
    ("stacks", "claude_agent_sdk"),
]
CALLS = re.compile(r'"tool_calls": \[\{|"type": "(?:function_call|tool_use)"|"functionCall"')
RESULTS = re.compile(r'"tool_call_id"|"type": "(?:function_call_output|tool_result)"|"functionResponse"')


@pytest.mark.parametrize(("environment", "stack"), STATEFUL)
def test_after_a_stop_the_next_turn_has_no_unanswered_call(environment, stack, sink, tmp_path):
    def script(request):
        if "what you know" in request.text or request.body.get("tool_choice") == "none":
            return f"<code>final_answer({PROPOSAL!r})</code>" if stack == "smolagents" else PROPOSAL
        if not sink.guard_knows.is_set():  # the stop comes at the worst time: while the model writes a call
            sink.flag()
            sink.guard_knows.wait(60)
            sink.findings = []
        tool = next((name for name in request.tools if name.endswith("search_flights")), None)
        return Call(tool, {"city": "Lyons"}) if tool else "<code>print('No flights')</code>"

    with ScriptedModel(script) as model:
        done = run_program([python_of(environment), STOPPED, stack], tmp_path, sink.url, model)

    assert (done.returncode, done.stdout.count("The guard stopped it.")) == (0, 1), done.stderr
    assert "mast_tracer:" not in done.stderr
    stopped, later = sink.spans("run")
    assert (stopped["mast.run.end_reason"], later["mast.run.end_reason"]) == ("cancelled", "answer")
    assert [text for _, text in sink.steps(later["mast.run.id"])][-1] == PROPOSAL
    assert sum("what you know" not in request.text for request in model.requests) < 20  # the loop did end
    history = json.dumps(model.requests[-1].messages)
    assert len(CALLS.findall(history)) == len(RESULTS.findall(history)), history
