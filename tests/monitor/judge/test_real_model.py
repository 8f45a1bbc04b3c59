"""Real replies from llama.cpp. The model is far too small to judge well, so nothing here asks it to be right."""

import asyncio
import subprocess
from contextlib import aclosing, suppress

import httpx
import pytest

from mast_monitor.judge.client import Client
from mast_monitor.judge.prompt import plan
from mast_monitor.judge.requests import Fault
from mast_monitor.judge.settings import JudgeSettings
from tests.monitor.judge.helpers import REFUND, command, long_turns, run_of, write_runs
from tests.support.collector import eventually, free_port
from tests.support.paths import ROOT

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

FOLDER = ROOT / ".envs" / "model-server"
KEY = "a-key-for-the-test"


@pytest.fixture
def llama(monkeypatch, tmp_path):
    assert (FOLDER / "model.gguf").exists(), "run tests/monitor/judge/model_server/setup first"
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size 4096 --parallel 1 --threads 1 --temp 0"
    arguments = [FOLDER / "llama/bin/llama-server", "--model", FOLDER / "model.gguf", *options.split()]
    settings = {"URL": f"http://127.0.0.1:{port}", "MODEL": "smollm2", "API_KEY": KEY, "TIMEOUT_SECONDS": "600"}
    for name, value in settings.items():
        monkeypatch.setenv(f"MAST_JUDGE_{name}", value)

    def is_ready():
        assert server.poll() is None, (tmp_path / "llama.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{settings['URL']}/health", trust_env=False).is_success

    with (tmp_path / "llama.log").open("w") as log, subprocess.Popen(arguments, stdout=log, stderr=log) as server:
        try:
            eventually(is_ready)
            yield
        finally:
            server.kill()


def fault_of(turns=REFUND, **given):
    async def ask():
        settings, run = JudgeSettings(**given), run_of(turns)
        async with aclosing(Client(settings)) as client:
            await client.ask(plan(run.result, run.steps, None, settings, 128_000).requests[0])

    with pytest.raises(Fault) as raised:
        asyncio.run(ask())
    return raised.value


def test_real_replies_are_handled(llama, monkeypatch, tmp_path):
    assert fault_of(judge_api_key="wrong").reason == "denied"
    assert fault_of(long_turns(40)).reason == "too_long"
    for api in ("openai", "anthropic"):
        fault = fault_of(judge_api=api, judge_output_tokens=3)
        assert (fault.reason, fault.usage.output) == ("cut_off", 3) and fault.usage.input > 1000

    monkeypatch.setenv("MAST_JUDGE_OUTPUT_TOKENS", "400")
    ran = command("replay", "--judge", "--json", write_runs(tmp_path / "runs.jsonl", {"r": REFUND}))
    [run] = ran.lines
    review, findings = run["judge"], [finding for finding in run["findings"] if finding["source"] == "judge"]
    # Its words depend on the processor, and it may ramble on to the limit: that must then show as no verdict.
    if review["error"]:
        assert (ran.code, findings, review["succeeded"]) == (2, [], None) and "cut off" in review["error"]
    else:
        assert (ran.code, review["steps"]) == (0, 3) and review["tokens"] > 1000
        assert all(one["quote"] in REFUND[one["step"]][1] for finding in findings for one in finding["evidence"])
