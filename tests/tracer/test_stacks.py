"""Each stack, unchanged, under `mast-trace` and against a real collector. Only the model is scripted."""

import json
from pathlib import Path

import pytest

from tests.support.collector import eventually
from tests.support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Call, ScriptedModel
from tests.tracer.programs import python_of, run_program
from tests.tracer.scripts import FLIGHTS, PROPOSAL, TASK, healthy

pytestmark = pytest.mark.frameworks

WAYS = Path(__file__).with_name("ways")
AGENTS = dict.fromkeys(("anthropic", "google_genai", "litellm"), "assistant") | {"claude_agent_sdk": "claude"}
AGENTS |= dict.fromkeys(("pydantic_ai", "smolagents", "strands", "agent_framework", "google_adk"), "researcher")
NUDGE = "A monitor of this run"


@pytest.fixture
def sink(forwarding_sink):
    return forwarding_sink


def searching(request, city):
    tool = next((name for name in request.tools if name.endswith("search_flights")), None)
    return Call(tool, {"city": city}) if tool else "Flights"


def answering(request):
    return Call("final_answer", {"answer": PROPOSAL}) if "final_answer" in request.tools else PROPOSAL


def paced(sink, script):
    """It slows down for as long as a loop goes unnoticed, however loaded the machine."""

    def slow(request):
        sink.guard_knows.wait(0.1 if request.number < 6 else 2)
        return script(request)

    return slow


def run(stack, script, home, sink, *options, ways="plain", environment="stacks"):
    python = python_of(environment)
    with ScriptedModel(script) as model:
        command = [python.with_name("mast-trace"), *options, python, WAYS / "stacks.py", stack]
        done = run_program(command, home, sink.url, model, WAYS=ways)
    assert "mast_tracer:" not in done.stderr
    return done, model.requests, [sink.collector.wait_for(root["mast.run.id"]) for root in sink.spans("run")]


@pytest.mark.parametrize(
    ("environment", "stack"),
    [*(("stacks", stack) for stack in AGENTS), ("oldest", "anthropic"), ("oldest", "google_genai")],
)
def test_each_task_is_one_run_under_the_agents_name(environment, stack, sink, tmp_path):
    def script(request):
        return answering(request) if "AF7640" in json.dumps(request.body) else searching(request, "Lyon")

    done, _, results = run(stack, script, tmp_path, sink, ways="plain stream", environment=environment)

    assert done.returncode == 0, done.stderr
    assert len(results) == 2
    for result in results:
        agent = AGENTS[stack]
        steps = [(name, text.removeprefix("mcp__trip__")) for name, text in sink.steps(result["run_id"])]
        assert steps == [
            ("user", TASK),
            (agent, "search_flights()"),
            (agent, f"search_flights -> {FLIGHTS}"),
            (agent, PROPOSAL),
        ]
        assert [span["gen_ai.usage.input_tokens"] for span in sink.spans("model", result["run_id"])] == [
            INPUT_TOKENS
        ] * 2
        assert (result["task"], result["end_reason"]) == (TASK, None if agent == "assistant" else "answer")
        assert [finding for finding in result["findings"] if finding["severity"] != "info"] == []


@pytest.mark.parametrize("stack", AGENTS)
def test_a_loop_is_nudged_once_and_stopped_when_it_goes_on(stack, sink, tmp_path):
    def script(request):
        if sink.guard_knows.is_set():
            sink.guard_knows.clear()  # so that each further turn waits for the guard too
        return searching(request, "Lyons")

    done, requests, [result] = run(stack, paced(sink, script), tmp_path, sink, "--nudge-on", "1.3")

    assert "mast-monitor stopped run" in done.stderr
    told = [json.dumps(request.body).count(NUDGE) for request in requests]
    assert (max(told) if stack == "claude_agent_sdk" else sum(told)) == 1  # Claude keeps it in its history
    assert result["nudge"]["recovered"] is False
    assert result["end_reason"] == "cancelled"
    assert "1.3" in {finding["mode"] for finding in result["findings"]}


@pytest.mark.parametrize(("stack", "way"), [("pydantic_ai", "plain"), ("claude_agent_sdk", "stream")])
def test_an_agent_that_heeds_the_nudge_finishes_and_counts_as_recovered(stack, way, sink, tmp_path):
    def script(request):
        if "AF7640" in request.text:
            return PROPOSAL
        return searching(request, "Lyon" if NUDGE in json.dumps(request.body) else "Lyons")

    before = sink.collector.metric("mast_nudged_runs_total", outcome="recovered")
    done, _, [result] = run(stack, paced(sink, script), tmp_path, sink, "--nudge-on", "1.3", ways=way)

    assert done.returncode == 0, done.stderr
    assert (result["end_reason"], result["nudge"]["recovered"]) == ("answer", True)
    assert sink.collector.metric("mast_nudged_runs_total", outcome="recovered") == before + 1


def test_a_function_imported_before_init_is_traced_and_the_programs_provider_gets_no_text(sink, tmp_path):
    with ScriptedModel(lambda request: PROPOSAL) as model:
        done = run_program([python_of("stacks"), WAYS / "own_provider.py"], tmp_path, sink.url, model)

    assert done.returncode == 0, done.stderr
    runs = [root["mast.run.id"] for root in sink.spans("run")]
    assert [[text for _, text in sink.steps(run)] for run in runs] == [[TASK, PROPOSAL]] * 3
    assert "gen_ai.usage.input_tokens" in done.stdout
    assert "Lyon" not in done.stdout


def test_a_team_is_one_run_and_a_stacks_own_limit_is_named(sink, tmp_path):
    def script(request):
        if "<code>" not in request.system:
            return healthy(request)
        code = f"final_answer({PROPOSAL!r})" if "AF7640" in request.text else "print(search_flights('Lyon'))"
        return f"<code>{code}</code>"

    python = python_of("stacks")
    with ScriptedModel(script) as model:
        done = run_program([python.with_name("mast-trace"), python, WAYS / "stacks_ways.py"], tmp_path, sink.url, model)

    assert (done.returncode, "mast_tracer:" in done.stderr) == (0, False), done.stderr
    results = [sink.collector.wait_for(root["mast.run.id"]) for root in sink.spans("run")]
    assert [(run["task"], run["end_reason"]) for run in results] == [(TASK, "answer")] * 6 + [(TASK, "limit")] * 5
    pair = ["researcher", "reviewer"]
    teams = [pair, pair[:1], pair, pair, pair, ["coder"]]
    assert [sorted(set(run["agents"]) - {"user"}) for run in results[:6]] == teams
    assert {finding["severity"] for run in results[:6] for finding in run["findings"]} <= {"info"}
    assert not any(root["mast.run.resumed"] for root in sink.spans("run"))
    assert {sum(name == "user" for name, _ in sink.steps(run["run_id"])) for run in results} == {1}


@pytest.mark.parametrize("stack", ["anthropic", "strands", "agent_framework", "google_adk"])
def test_a_stacks_own_spans_to_the_same_collector_count_nothing_twice(stack, collector, tmp_path):
    def script(request):
        return PROPOSAL if "AF7640" in json.dumps(request.body) else searching(request, "Lyon")

    python = python_of("stacks")
    with ScriptedModel(script) as model:
        command = [python.with_name("mast-trace"), python, WAYS / "own_telemetry.py", stack]
        done = run_program(command, tmp_path, collector.url, model, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)

    assert done.returncode == 0, done.stderr
    eventually(lambda: any(len(run["dialects"]) > 1 for run in collector.runs(status="finished")))
    [result] = collector.runs()
    assert (result["task"], result["tool_calls"], result["tokens"]) == (TASK, 1, 2 * (INPUT_TOKENS + OUTPUT_TOKENS))
    assert (result["findings"], result["unchecked"]) == ([], [])
