import pytest

from mast_collector.triage.judged import JudgeOverview, Share
from mast_collector.web.pages.rendering import render
from tests.support.collector import Collector, eventually
from tests.support.judge import Raw, ScriptedJudge
from tests.support.page_runs import finish, healthy, spans, words


def shown(**fields):
    return words(render("judge.html", judge=JudgeOverview(**fields), service="", period="24h").body.decode())


@pytest.mark.parametrize(("uncovered", "advises"), [(3, False), (4, True)])
def test_many_failures_without_a_code_bring_the_advice_to_learn_again(uncovered, advises):
    text = shown(coded=10, uncovered=uncovered)
    assert f"{uncovered} of 10 failures fit no learned code" in text
    assert ("taxonomy learn" in text) == advises


@pytest.mark.parametrize(("runs", "said"), [(40, "Read 9 of 40 runs"), (0, "Read 9 runs")])
def test_imported_verdicts_never_make_more_runs_read_than_there_are(runs, said):
    assert said in shown(runs=runs, judged=9)


def test_a_mode_that_the_sample_lacks_still_has_its_bound():
    seen = Share(mode="2.3", name="Task derailment", flagged=4, share=0.2, low=0.08, high=0.4)
    text = shown(shares=[Share(mode="1.1", name="", flagged=0, share=0, low=0, high=0.16), seen])
    assert "Task derailment 4 20% 8.0% to 40%" in text
    assert "Not flagged in the sample: 1.1. The interval of each ends at 16%" in text


@pytest.mark.slow
def test_a_judge_without_a_verdict_does_not_look_like_a_clean_run(tmp_path):
    with (
        ScriptedJudge(lambda _seen: Raw(400, {"error": {"message": "refused"}})) as judge,
        Collector(tmp_path / "data", **judge.settings, judge_rate=1) as collector,
    ):
        finish(collector, spans("unread", healthy()))
        eventually(lambda: collector.run("unread")["judge"])
        text = words(collector.http.get("/runs/unread").text)
        assert "No verdict" in text and "succeeded" not in text
