"""Each example, in its framework's own environment, against a real collector. Only the model is scripted."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.scripted_model import INPUT_TOKENS, ScriptedModel
from tests.tracer import scripts
from tests.tracer.programs import EXAMPLES, python_of, run_program
from tests.tracer.scripts import ANSWER, APPROVAL, ERRAND, FLIGHTS, PROPOSAL, TASK

pytestmark = pytest.mark.frameworks

PROGRAMS = Path(__file__).with_name("ways")
ASKED = ("user", TASK)
SEARCHED = [("researcher", "search_flights()"), ("researcher", f"search_flights -> {FLIGHTS}")]
PROPOSED = ("researcher", PROPOSAL)
APPROVED = ("reviewer", APPROVAL)


class Case(NamedTuple):
    environment: str | None
    example: str
    framework: str | None
    steps: list | None  # of the healthy run
    healthy: Callable = scripts.healthy
    looping: Callable = scripts.looping
    task: str = TASK

    def run(self, script, home, sink, *launcher_options, **variables):
        """An example calls init() after its imports. Under mast-trace, init() also comes before them."""
        python = python_of(self.environment)
        launcher = [python.with_name("mast-trace"), *launcher_options] if launcher_options else []
        with ScriptedModel(script) as model:
            done = run_program([*launcher, python, EXAMPLES / f"{self.example}.py"], home, sink.url, model, **variables)
        assert "mast_tracer:" not in done.stderr
        return done, len(model.requests)

    def __str__(self):
        return f"{self.example}-{self.environment or 'main'}"


GROUP = Case(None, "ag2_classic_group", "ag2", [ASKED, *SEARCHED, APPROVED])
NESTED = Case(
    None,
    "ag2_classic_nested",
    "ag2",
    [("desk", TASK), SEARCHED[0], ("desk", SEARCHED[1][1]), PROPOSED, ("desk", PROPOSAL), APPROVED, ("desk", APPROVAL)],
)
HANDWRITTEN = Case(None, "handwritten", None, [ASKED, *SEARCHED, PROPOSED, APPROVED])
DELEGATION = Case(
    "ag2",
    "ag2_delegation",
    "ag2",
    [
        ASKED,
        ("reviewer", "task_researcher()"),
        ("reviewer", ERRAND),
        *SEARCHED,
        PROPOSED,
        ("reviewer", f"task_researcher -> {PROPOSAL}"),
        APPROVED,
    ],
)
NETWORK = Case(
    "ag2",
    "ag2_network",
    "ag2",
    [
        ("reviewer", TASK),
        *SEARCHED,
        PROPOSED,
        ("reviewer", "approve()"),
        ("reviewer", "approve -> Accepted."),
        APPROVED,
    ],
)
TEAM = Case("autogen", "autogen_team", "autogen", [ASKED, *SEARCHED, PROPOSED, APPROVED])
MAGENTIC = Case(
    "autogen", "autogen_magentic_one", "magentic-one", None, scripts.magentic_healthy, scripts.magentic_looping
)
METAGPT = Case("metagpt", "metagpt_team", "metagpt", [ASKED, PROPOSED, APPROVED])
CHATDEV = Case("chatdev", "chatdev_company", "chatdev", None, scripts.company_healthy, scripts.company_looping)
CREW = Case(
    "crewai",
    "crewai_crew",
    "crewai",
    [ASKED, SEARCHED[1], PROPOSED, ("user", "Check the researcher's proposal."), APPROVED],
    looping=scripts.looping_on_a_tool,
    task=f"{TASK}\nCheck the researcher's proposal.",
)
GRAPH = Case("langgraph", "langgraph_team", "langgraph", [ASKED, *SEARCHED, PROPOSED, APPROVED])
HANDOFF = Case(
    "openai-agents",
    "openai_agents_handoff",
    "openai-agents",
    [
        ASKED,
        *SEARCHED,
        ("researcher", "transfer_to_reviewer()"),
        ("researcher", 'transfer_to_reviewer -> {"assistant": "reviewer"}'),
        APPROVED,
    ],
)
CASES = [GROUP, NESTED, HANDWRITTEN, DELEGATION, NETWORK, TEAM, MAGENTIC, METAGPT, CHATDEV, CREW, GRAPH, HANDOFF]
OLDEST = [case._replace(environment="oldest") for case in (GROUP, HANDWRITTEN, GRAPH)]


@pytest.fixture
def sink(forwarding_sink):
    return forwarding_sink


def outcome(sink):
    """The one run's root span, and the modes of the collector's alarms."""
    [root] = sink.spans("run")
    assert {span["mast.run.id"] for span in sink.spans()} == {root["mast.run.id"]}
    return root, alarms_of(sink, root)


def alarms_of(sink, root):
    findings = sink.collector.wait_for(root["mast.run.id"])["findings"]
    return {finding["mode"] for finding in findings if finding["severity"] != "info"}


@pytest.mark.parametrize("case", CASES + OLDEST, ids=str)
def test_a_healthy_run_is_recorded_once_and_raises_no_alarm(case, sink, tmp_path):
    done, model_calls = case.run(case.healthy, tmp_path, sink)

    assert done.returncode == 0, done.stderr
    root, alarms = outcome(sink)
    assert not alarms
    assert root["mast.framework"] == case.framework
    assert not any(span["mast.run.resumed"] or span["mast.branch"] for span in sink.spans())
    assert root["mast.run.end_reason"] == ("answer" if case.framework else None)
    assert [span["gen_ai.usage.input_tokens"] for span in sink.spans("model")] == [INPUT_TOKENS] * model_calls
    if case is CHATDEV:
        check_company(sink, model_calls)
        return
    assert root["mast.run.task"] == case.task
    assert sorted(sink.role_prompts()) == ["researcher", "reviewer"]
    if case is MAGENTIC:
        check_orchestration(sink)
    else:
        assert sink.steps() == case.steps


def check_company(sink, model_calls):
    assert "Celsius" in sink.spans("run")[0]["mast.run.task"]
    assert [span["gen_ai.tool.name"] for span in sink.spans("tool")] == ["save_file"]
    assert len(sink.steps()) == 1 + model_calls + 1
    assert {"Programmer Coding", "Code Reviewer", "Chief Executive Officer"} <= set(sink.role_prompts())


def check_orchestration(sink):
    orchestrator = "MagenticOneOrchestrator"
    said = [span for span in sink.spans("message") if span["gen_ai.agent.name"] == orchestrator]
    assert [(span["mast.message.to"], span.step[1].strip()[:14]) for span in said] == [
        (orchestrator, "We are working"),
        (orchestrator, "Updated Ledger"),
        ("researcher", ERRAND[:14]),
        (orchestrator, "Updated Ledger"),
        ("reviewer", "Check the prop"),
        (orchestrator, "Updated Ledger"),
        ("user", ANSWER[:14]),
    ]
    assert [step for step in sink.steps() if step[0] != orchestrator] == [ASKED, *SEARCHED, PROPOSED, APPROVED]


@pytest.mark.parametrize("case", CASES + OLDEST, ids=str)
def test_the_guard_stops_a_loop_at_its_next_turn(case, sink, tmp_path):
    calls, calls_once_known = [], []

    def script(request):
        (calls_once_known if sink.guard_knows.is_set() else calls).append(request)
        # The model's pace, however loaded the machine: it slows down for as long as the loop goes unnoticed.
        sink.guard_knows.wait(0.1 if len(calls) < 12 else 2)
        return case.looping(request)

    done, _ = case.run(script, tmp_path, sink, "--stop-on", "1.3")

    assert done.returncode == 1, done.stderr
    assert "RunStoppedError: mast-monitor stopped run" in done.stderr.splitlines()[-1]
    assert len(calls_once_known) <= 1
    root, alarms = outcome(sink)
    assert root["mast.run.end_reason"] == "cancelled"
    assert "1.3" in alarms


@pytest.mark.parametrize("case", [GROUP, NESTED, NETWORK, TEAM, MAGENTIC, METAGPT, GRAPH, HANDOFF], ids=str)
def test_an_unguarded_loop_ends_at_the_frameworks_limit(case, sink, tmp_path):
    case.run(case.looping, tmp_path, sink, MAX_TURNS="12")

    root, alarms = outcome(sink)
    assert (root["mast.run.end_reason"], root.error) == ("limit", None)
    assert "1.3" in alarms
    assert ("2.1" in alarms) == (case is MAGENTIC)  # its re-plans


@pytest.mark.parametrize("case", [GROUP, DELEGATION, TEAM, METAGPT, CHATDEV, GRAPH, HANDOFF], ids=str)
def test_a_model_that_fails_ends_the_run_in_error(case, sink, tmp_path):
    # ChatDev waits and retries at each of its many turns, so only its last one fails.
    answered = len(scripts.COMPANY_REPLIES) - 1 if case is CHATDEV else 0
    case.run(lambda request: case.healthy(request) if request.number < answered else 401, tmp_path, sink)

    root, _ = outcome(sink)
    assert root["mast.run.end_reason"] == "error"
    assert sink.spans("model")[answered].error


@pytest.mark.parametrize("case", [GROUP, DELEGATION, TEAM, METAGPT, CREW, GRAPH, HANDOFF], ids=str)
def test_an_agent_that_heeds_a_nudge_finishes_its_run(case, sink, tmp_path):
    nudged = []

    def script(request):
        if "A monitor of this run" in request.last:
            nudged.append(request)
        if nudged:
            return APPROVAL
        sink.guard_knows.wait(0.1 if request.number < 12 else 2)
        return case.looping(request)

    done, _ = case.run(script, tmp_path, sink, "--nudge-on", "1.3")

    assert (done.returncode, len(nudged)) == (0, 1), done.stderr
    assert "mast-monitor" in sink.role_prompts()


def test_the_code_that_metagpts_stock_roles_write_is_seen(sink, tmp_path):
    def script(request):
        if example := re.search(r"\[CONTENT\]\s*\{.*?\[/CONTENT\]", request.last, re.DOTALL):
            return example[0]
        if "LGTM" in request.last:
            return "## Code Review Result\nLGTM"
        return f"```python\n# Part {request.number}\n{scripts.PROGRAM}```"

    python = python_of("metagpt")
    with ScriptedModel(script) as model:
        command = [python.with_name("mast-trace"), python, PROGRAMS / "metagpt_company.py"]
        done = run_program(command, tmp_path, sink.url, model)

    assert (done.returncode, "mast_tracer:" in done.stderr) == (0, False), done.stderr
    root, alarms = outcome(sink)
    written = [json.loads(span["gen_ai.tool.call.arguments"]) for span in sink.spans("tool")]
    code = {Path(file["path"]).name for file in written if scripts.PROGRAM.strip() in file["content"]}
    assert (code, root["mast.run.end_reason"], alarms) == ({"game.py", "main.py"}, "answer", set())


class Way(NamedTuple):
    end_reason: str
    steps: int
    resumed: bool = False
    task: str | None = TASK
    human_turns: int = 1


WAYS = {
    (None, "ag2_classic_ways"): [
        Way("limit", 2),
        Way("answer", 5),
        Way("limit", 4),
        Way("limit", 2),
        Way("limit", 2, resumed=True),
    ],
    ("ag2", "ag2_ways"): [Way("answer", 4), Way("answer", 2, resumed=True)],
    ("autogen", "autogen_ways"): [
        Way("answer", 3),
        Way("answer", 2, resumed=True),
        Way("answer", 7),
        Way("answer", 5),
        Way("answer", 6),
        Way("answer", 3, human_turns=2),
    ],
    ("crewai", "crewai_ways"): [Way("answer", 3), Way("answer", 6), Way("limit", 3)],
    ("langgraph", "langgraph_ways"): [
        Way("answer", 4),
        Way("answer", 2),
        Way("paused", 2),
        Way("answer", 2, resumed=True, human_turns=0),
        Way("answer", 2, resumed=True),
        Way("answer", 7),
        Way("answer", 7),
    ],
    ("openai-agents", "openai_agents_ways"): [
        Way("answer", 4),
        Way("answer", 8),
        Way("answer", 4),
        Way("answer", 2, resumed=True),
        Way("cancelled", 1),
    ],
}


def way_of(sink, root):
    run_id = root["mast.run.id"]
    human_turns = sum(span.message["role"] == "user" for span in sink.spans("message", run_id))
    steps, resumed = len(sink.steps(run_id)), bool(root["mast.run.resumed"])
    return Way(root["mast.run.end_reason"], steps, resumed, root["mast.run.task"], human_turns)


@pytest.mark.parametrize(("environment", "name"), WAYS)
def test_other_ways_to_run_need_no_change_to_the_program_and_raise_no_false_alarm(environment, name, sink, tmp_path):
    python = python_of(environment)
    with ScriptedModel(scripts.healthy) as model:
        done = run_program([python.with_name("mast-trace"), python, PROGRAMS / f"{name}.py"], tmp_path, sink.url, model)

    assert done.returncode == 0, done.stderr
    assert "mast_tracer:" not in done.stderr
    roots = sink.spans("run")
    assert [way_of(sink, root) for root in roots] == WAYS[environment, name]
    assert len(sink.spans("model")) == len(model.requests)
    for root in roots:
        was_forced_to_answer = (root["mast.framework"], root["mast.run.end_reason"]) == ("crewai", "limit")
        assert alarms_of(sink, root) == ({"3.1"} if was_forced_to_answer else set())


@pytest.mark.parametrize("order", ["before", "after"])
def test_beside_another_instrumentation_both_work_and_nothing_counts_twice(order, sink, tmp_path):
    with ScriptedModel(scripts.healthy) as model:
        command = [python_of("openai-agents"), PROGRAMS / "other_instrumentation.py", order]
        done = run_program(command, tmp_path, sink.url, model)

    assert (done.returncode, done.stderr) == (0, "")
    runs = [root["mast.run.id"] for root in sink.spans("run")]
    assert [span["mast.run.id"] for span in sink.spans() if span["openinference.span.kind"]] == runs
    assert [sink.steps(run) for run in runs] == [[ASKED, ("assistant", APPROVAL)]] * 3
    results = [sink.collector.wait_for(run) for run in runs]
    assert [(result["steps"], result["service"]) for result in results] == [(3, "other_instrumentation")] * 3
