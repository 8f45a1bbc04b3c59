"""The judge in a running collector."""

import json
import os
import threading
import time
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from fastapi.testclient import TestClient

from mast_collector import app
from mast_collector.settings import CollectorSettings
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.judge.sampling import draw
from tests.monitor.judge.helpers import CLAIM, REFUND, answer_batch, command, long_turns, transcript
from tests.support.collector import Collector, eventually, free_port
from tests.support.judge import CLEAN, Raw, ScriptedJudge, completion, flags
from tests.support.runs import START_NS, looping, trace_id
from tests.support.services import Postgres

pytestmark = pytest.mark.slow

KEY = "sk-live-0123456789abcdef"
EVERY_RUN = {"judge_rate": 1, "judge_daily_tokens": 10**10, "judge_api_key": KEY, "judge_opinion_share": 0}


def spans(run_id, turns=REFUND):
    return to_spans(transcript(turns, run_id, "shop"), START_NS)


def reviewed(collector, run_id, **expected):
    def look():
        run = collector.run(run_id)
        return run and run["judge"] and expected.items() <= run["judge"].items() and run

    return eventually(look)


def judge_findings(run):
    return [finding for finding in run["findings"] if finding["source"] == "judge"]


def overview(collector):
    return collector.http.get("/api/v1/judge?service=&since=").raise_for_status().json()


class InProcess(Collector):
    """Spares the seconds that a process takes to start."""

    def start(self):
        self._stack = ExitStack()
        with patch.dict(os.environ, {f"MAST_{name.upper()}": str(value) for name, value in self.settings.items()}):
            self.http = self._stack.enter_context(TestClient(app.Collector(CollectorSettings()).app, self.url))
        return self

    def stop(self):
        self._stack.close()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def store(request):
    if request.param == "sqlite":
        yield {}
        return
    with Postgres() as server:
        yield {"database_url": server.new_database()}


def test_verdicts_reach_the_api_and_metrics_once_and_faults_are_no_verdicts(model, store, tmp_path):
    def script(seen):
        if "Refuse" in seen.user:
            return Raw(200, completion(None, refusal="No."))
        if "no such order" in seen.user:
            answer = flags("no such order", "1.3")(seen)
            return answer | {"failures": [*answer["failures"], {"mode": "1.1", "step": 0, "quote": "made up"}]}
        return flags(CLAIM, "3.2", code="C.1")(seen)

    model.script, taxonomy = script, tmp_path / "taxonomy.json"
    taxonomy.write_text(json.dumps({"codes": [{"id": "C.1", "name": "Unpaid refund"}]}))
    with InProcess(tmp_path / "data", **EVERY_RUN, **store, judge_taxonomy=taxonomy) as collector:
        collector.send([*spans("bad"), *looping("loop"), *spans("refused", [("user", "Refuse this."), ("ann", "Ok.")])])
        run = reviewed(collector, "bad", succeeded=False, chance=1.0)
        [finding] = judge_findings(run)
        assert (finding["name"], finding["step"], finding["evidence"][0]["quote"]) == ("Unpaid refund", 1, CLAIM)
        assert judge_findings(reviewed(collector, trace_id("loop"), modes=["1.3"], voided=1)) == []
        reviewed(collector, "refused", error="the model refused to answer", succeeded=None)
        seen = overview(collector)
        assert [seen[key] for key in ("runs", "judged", "failed", "voided", "coded", "uncovered")] == [3, 2, 1, 1, 2, 1]
        assert collector.metric("mast_judge_estimated_share", mode="3.2", bound="estimate") == 0.5
        assert collector.metric("mast_judge_tokens_total") == seen["tokens_today"] == 3000

        late = spans("bad", [*REFUND, ("clerk", "Goodbye.")])
        collector.send(late)
        [again] = judge_findings(reviewed(collector, "bad", steps=4))
        assert again["id"] == finding["id"]
        assert collector.metric("mast_findings_total", source="judge") == 1
        assert (overview(collector)["runs"], len(model.seen)) == (3, 4)


def test_the_queue_outlasts_a_dead_endpoint_a_kill_and_a_rate_limit(tmp_path):
    port = free_port()
    judge = {"judge_url": f"http://127.0.0.1:{port}/v1", "judge_model": "m", "judge_concurrency": 1}
    with Collector(tmp_path / "data", **EVERY_RUN, **judge) as collector:
        collector.send(spans("bad"))
        eventually(lambda: collector.metric("mast_judge_faults_total", reason="unreachable"))
        assert (collector.run("bad")["judge"], overview(collector)["shares"]) == (None, [])
        collector.kill()
        times = []
        replies = [Raw(429, f"Too many for {KEY}", {"Retry-After": 3}), Raw(200, completion("{")), CLEAN]
        with ScriptedJudge(lambda _: times.append(time.monotonic()) or replies.pop(0), port):
            collector.start()
            reviewed(collector, "bad", succeeded=True)
        assert times[1] - times[0] >= 3
        assert "Too many for" in collector.log and KEY not in collector.log


def test_a_hanging_model_holds_up_no_run(model, tmp_path):
    released = threading.Event()
    model.script = lambda _: released.wait(120) and CLEAN
    with InProcess(tmp_path / "data", **EVERY_RUN, judge_concurrency=1) as collector:
        collector.send(spans("first"))
        eventually(lambda: model.seen)
        collector.send(looping("loop"))
        assert collector.wait_for(trace_id("loop"))["findings"]
        assert collector.metric("mast_judge_queue_runs") == 2
    released.set()


@pytest.mark.parametrize("limit", [{"judge_daily_tokens": 30_000}, {"judge_daily_cost": 0.03}])
def test_the_daily_limits_are_hard_and_outlast_a_restart(model, tmp_path, limit):
    settings = EVERY_RUN | {"judge_input_price": 1, "judge_output_price": 1, "judge_output_tokens": 4000}
    model.script = lambda _: Raw(429, "", {"Retry-After": 1})
    # A request that the stop cuts off stays charged in full, and four of those would leave no budget.
    with InProcess(tmp_path / "data", **settings, judge_concurrency=1) as collector:
        collector.send([span for number in range(12) for span in spans(f"r{number}")])
        eventually(lambda: overview(collector)["waiting"] == 12)
        collector.stop()
        model.script = lambda _: Raw(200, completion(CLEAN, usage=(3000, 3000)))
        collector.settings |= limit | {"judge_output_tokens": 3000, "judge_concurrency": 4}
        collector.start()
        eventually(lambda: collector.metric("mast_judge_budget_used_ratio") > 0.6 and overview(collector)["judged"])
        collector.stop()
        collector.start()
        time.sleep(3)  # long enough for several more, if they were allowed
        seen = overview(collector)
        assert seen["judged"] * 6000 <= seen["tokens_today"] <= 30_000 and seen["waiting"] >= 8


def test_a_long_run_is_reviewed_while_open_and_again_at_its_end(model, tmp_path):
    model.script = flags(CLAIM, "3.2")
    *opening, last, root = spans("long", [*REFUND, *long_turns(4, 40)])
    with InProcess(tmp_path / "data", **EVERY_RUN, judge_open_steps=5) as collector:
        collector.send(opening)
        run = reviewed(collector, "long", succeeded=None)
        assert (run["status"], len(judge_findings(run)), overview(collector)["shares"]) == ("running", 1, [])
        model.script = lambda _: CLEAN
        collector.send([last, root])
        assert judge_findings(reviewed(collector, "long", succeeded=True)) == []
        assert (collector.metric("mast_findings_withdrawn_total", mode="3.2"), len(model.seen)) == (1, 2)


def test_a_stored_backlog_is_judged_by_batch_with_no_judge_configured(monkeypatch, tmp_path):
    with InProcess(tmp_path / "data") as collector:
        collector.send(spans("bad"))
        collector.wait_for("bad")
        monkeypatch.setenv("MAST_JUDGE_MODEL", "m")
        monkeypatch.setenv("MAST_DATA_DIR", str(collector.data_dir))
        answers = answer_batch(command("judge", "export").out, flags(CLAIM, "3.2"), tmp_path)
        assert [command("judge", "import", answers).code for _ in range(2)] == [0, 0]
        assert len(judge_findings(reviewed(collector, "bad", model="scripted", chance=None))) == 1
        assert collector.metric("mast_findings_total", source="judge") == 1
        assert (overview(collector)["judged"], overview(collector)["shares"]) == (1, [])
        assert (command("judge", "export").out, len(command("judge", "export", "--again").lines)) == ("", 1)


def test_a_tight_budget_lowers_the_chance_that_is_recorded(model, tmp_path):
    with InProcess(tmp_path / "data", judge_rate=0.5, judge_daily_tokens=150_000) as collector:
        collector.send([span for number in range(200) for span in spans(f"r{number}", REFUND[:1])])
        eventually(lambda: (seen := overview(collector))["runs"] == 200 and not seen["waiting"])
        count = overview(collector)["judged"]
        runs = eventually(lambda: len(found := [run for run in collector.runs() if run["judge"]]) == count and found)
    assert 0 < len(model.seen) == count < 100
    assert all(draw(run["run_id"]) < run["judge"]["chance"] <= 0.5 for run in runs)
    assert min(run["judge"]["chance"] for run in runs) < 0.5
