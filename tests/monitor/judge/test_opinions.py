"""Second opinions, in the commands and in a running collector."""

import json

import jsonschema
import pytest

from mast_monitor.findings import Evidence, Finding
from mast_monitor.judge.excerpts import clipped, excerpt
from mast_monitor.judge.opinions import chance_to_ask
from mast_monitor.judge.sampling import draw
from mast_monitor.steps import Step, ToolCall
from tests.monitor.judge.helpers import answer_batch, command, long_turns, write_runs
from tests.monitor.judge.hunch import DOUBT
from tests.monitor.judge.test_live import InProcess, overview, spans, store  # noqa: F401
from tests.support.collector import eventually
from tests.support.judge import Raw, decides

pytestmark = pytest.mark.usefixtures("hunches")

DOUBTFUL = [("user", "What is 2 + 2?"), ("ann", f"{DOUBT}, eve@example.com: 4.")]
FINE = [("user", "What is 2 + 2?"), ("ann", "It is 4.")]
NO_SAMPLE = {"judge_rate": 1e-9, "judge_flagged_rate": 1e-9}


@pytest.fixture
def runs(tmp_path):
    return write_runs(tmp_path / "runs.jsonl", {"doubtful": DOUBTFUL, "fine": FINE})


def hunches_in(run):
    return [finding for finding in (run or {}).get("findings", ()) if finding["detector"] == "hunch"]


def decided(collector, run_id):
    return eventually(lambda: next((one for one in hunches_in(collector.run(run_id)) if one["opinion"]), None))


@pytest.mark.parametrize(("confirmed", "severity", "code"), [(True, "warning", 1), (False, "info", 0)])
def test_yes_makes_an_alarm_and_no_is_shown(model, runs, confirmed, severity, code):
    model.script = decides(confirmed)
    ran = command("replay", "--suspects", "--json", "--fail-on", "warning", runs)
    [finding], [seen] = hunches_in(ran.lines[0]), model.seen
    assert (ran.code, finding["severity"], ran.lines[0]["judge"]) == (code, severity, None)
    assert finding["opinion"] == {"confirmed": confirmed, "reason": "The steps show it.", "model": "scripted"}
    assert "eve@example.com" not in seen.user and DOUBT not in seen.system
    jsonschema.validate(model.script(seen), seen.body["response_format"]["json_schema"]["schema"])
    shown = command("replay", "--suspects", "--all", runs).out
    assert f"{'confirmed' if confirmed else 'dismissed'} by the judge" in shown and "The steps show it." in shown


def test_an_answer_that_decides_nothing_is_no_dismissal(model, runs):
    model.script = lambda _: {"opinions": []}
    ran = command("replay", "--suspects", "--json", runs)
    assert (ran.code, hunches_in(ran.lines[0])[0]["opinion"]) == (2, None)


def test_many_suspicions_share_few_requests(model, tmp_path):
    model.script = decides(True)
    turns = [(name, f"{DOUBT} {text}") for name, text in long_turns(7)]
    ran = command("replay", "--suspects", "--json", write_runs(tmp_path / "r.jsonl", {"r": turns}))
    assert [one["severity"] for one in hunches_in(ran.lines[0])] == ["warning"] * 7 and len(model.seen) == 2


def test_eval_scores_the_detectors_with_and_without_opinions(model, runs, tmp_path):
    model.script, labels = decides(True), tmp_path / "labels.jsonl"
    labels.write_text('{"id": "doubtful", "modes": {"2.4": 1}}\n{"id": "fine", "modes": {}}\n')
    [scores] = command("eval", "--suspects", "--json", runs, "--labels", labels).lines
    recalls = {source: scored["modes"]["2.4"]["recall"]["value"] for source, scored in scores.items()}
    assert recalls == {"detectors": 0, "second_opinions": 1}


def test_a_batch_of_questions(model, runs, tmp_path):
    requests = command("judge", "export", "--suspects", runs).out
    answers = answer_batch(requests, decides(True), tmp_path)
    ran = command("judge", "import", answers, runs, "--json")
    assert len(requests.splitlines()) == 1 and ran.code == 0
    assert [[one["severity"] for one in hunches_in(run)] for run in ran.lines] == [["warning"], []]
    write_runs(runs, {"doubtful": [*DOUBTFUL, ("user", "Why?")]})
    ran = command("judge", "import", answers, runs, "--json")
    assert (ran.code, hunches_in(ran.lines[0])[0]["opinion"]) == (2, None) and "has changed" in ran.err


def test_an_excerpt_is_short_and_says_what_ran_in_the_rest():
    pay = ToolCall("pay", "{}")
    steps = [Step("tool", f"{n} " + "x" * 9000, index=n, agent="ann", kind="result", answers=pay) for n in range(1000)]
    steps[500].text = "a" * 5000 + " the telling words " + "b" * 5000
    names = dict.fromkeys(("id", "name", "detector", "agent", "summary", "remedy"), "x")
    evidence = [Evidence(step=500, quote="the telling words")]
    finding = Finding(
        **names, mode="2.6", severity="info", source="detector", step=500, raised_at=500, evidence=evidence
    )
    text = "\n".join(excerpt([finding], [], steps))
    lines = [json.loads(line) for line in text.splitlines()]
    assert "the telling words" in text and len(text) < 5000
    assert lines[0] == {"omitted": "0-496", "ran": "pay x497"} and lines[-1]["step"] == 999


def test_an_excerpt_shows_what_lies_between_a_loops_first_and_last_repeat():
    steps = [Step("assistant", f"Step {n}.", index=n, agent="ann") for n in range(200)]
    names = dict.fromkeys(("id", "name", "detector", "agent", "summary", "remedy"), "x")
    places = {"step": 50, "raised_at": 70, "repeats": [50, 60, 70, 90], "evidence": [Evidence(step=50, quote="Step")]}
    finding = Finding(**names, **places, mode="1.3", severity="info", source="detector")
    shown = {line["step"] for line in map(json.loads, excerpt([finding], [], steps)) if "step" in line}
    assert shown == {*range(47, 102), 199}


@pytest.mark.parametrize("at", range(0, 2000, 37))
def test_a_cut_keeps_the_quote_and_both_ends(at):
    short = clipped("<" + "a" * at + "the telling words" + "b" * (2000 - at) + ">", 200, ["the telling words"])
    assert "the telling words" in short and short[0] + short[-1] == "<>" and len(short) < 300


def test_the_chance_falls_with_dismissals_in_a_row():
    histories = [[], [False] * 3, [False] * 6, [False] * 500, [False, True] + [False] * 50]
    assert list(map(chance_to_ask, histories)) == [1, 1, 0.5, 0.05, 1]


@pytest.mark.slow
def test_an_open_run_is_confirmed_once_and_through_an_outage(model, store, tmp_path):  # noqa: F811
    model.script = decides(True)
    model.first = [Raw(400, {"error": {"message": "You have reached your specified API usage limits."}})]
    with InProcess(tmp_path / "data", **NO_SAMPLE, **store) as collector:
        everything = spans("open", [*DOUBTFUL, ("user", "Fine."), ("ann", "Anything else?")])
        collector.send([span for span in everything if span.parent_id])
        finding = decided(collector, "open")
        assert (finding["severity"], collector.run("open")["status"]) == ("warning", "running")
        assert finding["id"] in collector.http.post("/v1/findings", json={"run_ids": ["open"]}).text
        assert "Confirmed by the judge" in collector.http.get("/runs/open").text
        collector.send(everything)
        eventually(lambda: collector.run("open")["status"] == "finished")
        assert hunches_in(collector.run("open")) == [finding] and len(model.seen) == 2
        assert [overview(collector)[key] for key in ("confirmed", "judged", "tokens_today", "shares")] == [
            1,
            0,
            1000,
            [],
        ]


@pytest.mark.slow
def test_a_signature_that_is_always_dismissed_is_asked_about_less(model, tmp_path):
    model.script = decides(False)
    with InProcess(tmp_path / "data", **NO_SAMPLE) as collector:
        collector.send([span for n in range(12) for span in spans(f"first-{n}", DOUBTFUL)])
        assert {decided(collector, f"first-{n}")["severity"] for n in range(12)} == {"info"}
        later = [f"later-{n}" for n in range(20)]
        collector.send([span for name in later for span in spans(name, DOUBTFUL)])
        findings = [eventually(lambda name=name: hunches_in(collector.run(name)))[0] for name in later]
        asked = sum(draw(finding["id"]) < 3 / 12 for finding in findings)
        eventually(lambda: overview(collector)["dismissed"] == 12 + asked)
        assert 0 < asked < 10 and collector.metric("mast_judge_opinions_total", outcome="skipped") == 20 - asked


@pytest.mark.slow
def test_opinions_leave_the_sample_its_share_of_the_budget(model, tmp_path):
    model.script = decides(False)
    budget = {"judge_daily_tokens": 10**7, "judge_opinion_share": 0.00015, "judge_concurrency": 1, "judge_rate": 1}
    with InProcess(tmp_path / "data", **budget) as collector:
        collector.send([span for n in range(4) for span in spans(f"run-{n}", DOUBTFUL)])
        eventually(lambda: collector.metric("mast_judge_opinions_total", outcome="over_budget") == 2)
        eventually(lambda: overview(collector)["judged"] == 4)
        assert (overview(collector)["dismissed"], overview(collector)["tokens_today"]) == (2, 6000)


@pytest.mark.slow
def test_a_batch_of_questions_about_stored_runs(model, tmp_path):
    data = tmp_path / "data"
    with InProcess(data, **NO_SAMPLE, judge_opinion_share=0) as collector:
        collector.send(spans("stored", DOUBTFUL))
        eventually(lambda: (collector.run("stored") or {}).get("status") == "finished")
        export = ("judge", "export", "--suspects", "--data-dir", data)
        answers = answer_batch(command(*export).out, decides(False), tmp_path)
        assert command("judge", "import", answers, "--data-dir", data).code == 0
        assert decided(collector, "stored")["opinion"]["confirmed"] is False
        assert (command(*export).out, model.seen) == ("", [])
