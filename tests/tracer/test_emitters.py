"""Programs and SDKs with telemetry of their own, set up as the docs say, against a real collector."""

import json
import os
import re
from pathlib import Path

import pytest

from mast_monitor.inputs.dialects.setups import SETUPS
from tests.support.cli import mast_monitor
from tests.support.collector import Collector, eventually
from tests.support.paths import ROOT
from tests.support.scripted_model import Call, ScriptedModel
from tests.tracer.programs import python_of, run_program
from tests.tracer.scripts import PROPOSAL, TASK

NODE = ROOT / ".envs/node/bin"
DECORATED = Path(__file__).with_name("ways") / "decorated.py"
SHELLS = {"Bash": "command", "exec_command": "cmd", "run_shell_command": "command", "shell": "command"}
SESSION_FILES = {"Claude Code": ".claude/projects", "Codex CLI": ".codex/sessions"}
HEALTHY = ["echo AF7640 07:10 89 EUR", "echo U24411 12:35 54 EUR"]
LOOPING = ["cat flights/lyon"] * 6


def running(commands):
    left = list(commands)

    def script(request):
        shell = next((name for name in SHELLS if name in request.tools), None)
        return Call(shell, {SHELLS[shell]: left.pop(0)}) if shell and left else PROPOSAL

    return script


def claude_code(snippet, home, model):
    [program] = (ROOT / ".envs/stacks").glob("lib/*/site-packages/claude_agent_sdk/_bundled/claude")
    return ["bash", "-c", f'{snippet}\nexec "$@"', "-", program, "-p", TASK, "--allowedTools", "Bash"]


def codex(snippet, home, model):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
model = "gpt-5"
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{model.url}", env_key = "OPENAI_API_KEY" }}
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
{snippet}
metrics_exporter = "none"
""")
    return [NODE / "codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", TASK]


def gemini_cli(snippet, home, model):
    offline = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "tools": {"useRipgrep": False},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(
        json.dumps(offline | {"model": {"disableLoopDetection": True}} | json.loads(snippet))
    )
    return [NODE / "gemini", "--model", "gemini-2.5-flash", "--yolo", "--prompt", TASK]


def langfuse(snippet, home, model):
    keys = ["LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=sk", f"LANGFUSE_BASE_URL={model.url}/langfuse"]
    return ["env", *keys, python_of("stacks"), "-c", f"{snippet}\n{DECORATED.read_text()}", "Langfuse"]


def mlflow(snippet, home, model):
    return ["bash", "-c", f'{snippet}\nexec "$@"', "-", python_of("stacks"), DECORATED, "MLflow"]


EMITTERS = {
    "Claude Code": (claude_code, "claude-code"),
    "Codex CLI": (codex, "codex"),
    "Gemini CLI": (gemini_cli, "gemini-cli"),
    "Langfuse": (langfuse, "researcher"),
    "MLflow": (mlflow, "researcher"),
}


@pytest.mark.frameworks
@pytest.mark.parametrize("commands", [HEALTHY, LOOPING], ids=["healthy", "looping"])
@pytest.mark.parametrize("name", SETUPS)
def test_one_task_is_one_run_and_only_a_loop_raises_an_alarm(name, commands, tmp_path):
    command_for, agent = EMITTERS[name]
    with Collector(tmp_path / "data") as collector, ScriptedModel(running(commands)) as model:
        command = command_for(SETUPS[name].snippet(collector.url), tmp_path, model)
        done = run_program(command, tmp_path, collector.url, model, PATH=f"{NODE}:{os.environ['PATH']}")
        assert done.returncode == 0, done.stderr
        eventually(lambda: any(run["tool_calls"] >= len(commands) for run in collector.runs(status="finished")))
        [run] = collector.runs()

    assert (run["task"], run["agents"], run["tool_calls"]) == (TASK, ["user", agent], len(commands))
    alarms = {finding["mode"] for finding in run["findings"] if finding["severity"] != "info"}
    assert ("1.3" in alarms) if commands is LOOPING else not alarms
    assert [spot["missing"] for spot in run["unchecked"]] == (["message text"] if name == "Codex CLI" else [])
    if folder := SESSION_FILES.get(name):
        [saved] = mast_monitor("replay", tmp_path / folder, "--json").results
        assert (saved["task"], saved["tool_calls"], saved["unchecked"]) == (TASK, len(commands), [])
        assert ("1.3" in {finding["mode"] for finding in saved["findings"]}) == (commands is LOOPING)


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("Claude Code", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA OTEL_TRACES_EXPORTER"),
        ("Claude Code", "OTEL_LOG_USER_PROMPTS OTEL_LOG_TOOL_DETAILS OTEL_LOG_TOOL_CONTENT"),
        ("Codex CLI", "trace_exporter"),
        ("Codex CLI", "exporter"),
        ("Gemini CLI", "traces"),
    ],
)
def test_doctor_names_the_program_and_what_was_left_out_of_its_snippet(name, left_out, tmp_path):
    with Collector(tmp_path / "data", idle_seconds=5) as collector, ScriptedModel(running(LOOPING)) as model:
        snippet = SETUPS[name].snippet(collector.url)
        for setting in left_out.split():
            snippet = re.sub(rf'{setting}=\w+|(?m:^){setting} = .*|"{setting}": true,', "", snippet)
        command = EMITTERS[name][0](snippet, tmp_path, model)
        run_program(command, tmp_path, collector.url, model, PATH=f"{NODE}:{os.environ['PATH']}")

        def is_advised():
            said = " ".join(mast_monitor("doctor", "--endpoint", collector.url).out.split())
            return all(word in said for word in (name, *left_out.split()))

        eventually(is_advised)
        if "trace_exporter" in left_out or "TRACES_EXPORTER" in left_out:  # log records alone show a loop
            eventually(lambda: any(finding["mode"] == "1.3" for run in collector.runs() for finding in run["findings"]))


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_the_docs_show_each_snippet_as_it_is_tested(setup):
    assert setup.snippet() in (ROOT / "docs/connect.md").read_text()


def test_the_empty_page_shows_the_snippets_and_metrics_are_dropped(collector):
    assert (
        f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={collector.url}/v1/traces"
        in collector.http.get("/", follow_redirects=True).text
    )
    assert collector.http.post("/v1/metrics", json={"resourceMetrics": [{}]}).json() == {}
