import json
from dataclasses import astuple

import pytest

from mast_monitor.attribution import blame, risk
from mast_monitor.attribution.weights import PATH, shipped
from mast_monitor.common.intervals import auroc, share
from mast_monitor.evaluation import training
from mast_monitor.evaluation.labels import Label
from mast_monitor.evaluation.scores import by_judge, score
from mast_monitor.findings import Review, RunResult, Suspect
from tests.support.cli import mast_monitor
from tests.support.judge import ScriptedJudge, flags
from tests.support.paths import SHARED

ASK = {"role": "user", "content": "Book a table."}
STOPPED = [ASK, {"role": "assistant", "content": "I will now book it."}]
ANSWERED = [ASK, {"role": "assistant", "content": "Try the Lantern."}]
RUNS = {"hit": STOPPED, "false": STOPPED, "unsure": STOPPED, "miss": ANSWERED, "clean": ANSWERED, "unlabelled": STOPPED}
LABELS = [
    {"id": "hit", "modes": {"3.1": 1}, "success": False, "blame": {"agent": "assistant", "step": 1}},
    {"id": "false", "success": True},
    {"id": "unsure", "unsure": ["3.1"]},
    {"id": "miss", "modes": {"3.1": 1}, "blame": {"agent": "user", "step": 0}},
    {"id": "clean", "success": True},
    {"id": "gone"},
]


@pytest.fixture
def evaluate(tmp_path):
    def run(labels, *options):
        runs = "\n".join(json.dumps({"id": name, "messages": messages}) for name, messages in RUNS.items())
        (tmp_path / "runs.jsonl").write_text(runs)
        (tmp_path / "labels.jsonl").write_text(labels)
        return astuple(mast_monitor("eval", tmp_path / "runs.jsonl", "--labels", tmp_path / "labels.jsonl", *options))

    return run


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_eval_counts_hits_misses_and_false_alarms(evaluate, start, line_end):
    code, out, err = evaluate(start + line_end.join(map(json.dumps, LABELS)), "--json")
    scores = json.loads(out)["detectors"]
    mode = scores["modes"]["3.1"]
    assert (code, scores["runs"], "such as gone" in err) == (0, 5, True)
    assert [mode[name]["value"] for name in ("precision", "recall", "f1")] == [0.5, 0.5, 0.5]
    assert mode["precision"]["low"] < 0.1 < 0.9 < mode["precision"]["high"]
    assert [scores[name]["value"] for name in ("false_alarms", "blame_step", "risk_auroc")] == [1 / 3, 0.5, 0.75]


def test_eval_prints_a_report(evaluate):
    code, out, _ = evaluate("\n".join(map(json.dumps, LABELS)))
    assert code == 0
    assert "early-stop  2     0.50 [0.09, 0.91]" in out


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("", "no labels"),
        ('{"id": "hit"}\n{"id"', "labels.jsonl:2"),
        ('{"id": "hit", "modes": {"9.9": 1}}', "'9.9' is no MAST mode"),
        ('{"id": "other"}', "no run has an id"),
    ],
)
def test_eval_names_what_is_wrong_with_the_labels(evaluate, labels, cause):
    code, _, err = evaluate(labels)
    assert (code, cause in err) == (2, True)


def test_the_judge_is_scored_on_its_own_verdicts():
    label = Label("a", {"2.3": 4}, success=False)
    review = Review(model="m", modes=["2.3", "1.1"], mistake=Suspect(agent="x", step=4))
    found = score([by_judge(label, RunResult(run_id="a", status="finished", judge=review))]).groups["all_modes"]
    assert (found.precision.value, found.recall.value) == (0.5, 1)
    assert by_judge(label, RunResult(run_id="a", status="finished", judge=Review(model="m", error="timeout"))) is None


def test_eval_scores_the_judge_beside_the_detectors(evaluate, monkeypatch):
    with ScriptedJudge(flags("Try the Lantern.", "3.1")) as model:
        for name, value in model.settings.items():
            monkeypatch.setenv(f"MAST_{name.upper()}", value)
        code, out, _ = evaluate("\n".join(map(json.dumps, LABELS[3:5])), "--judge", "--json")
    recall = {source: scores["modes"]["3.1"]["recall"]["value"] for source, scores in json.loads(out).items()}
    assert (code, recall, len(model.seen)) == (0, {"detectors": 0, "judge": 1}, 2)


def test_intervals_and_auroc_match_known_values():
    assert str(share([True] * 8 + [False] * 2)) == "0.80 [0.49, 0.94]"
    assert auroc([0.9, 0.5], [0.5, 0.1]) == 0.875


def test_the_weights_fit_the_features():
    assert (shipped().blame.keys(), shipped().risk.keys()) == (blame.FEATURES.keys(), risk.PRIORS.keys())


def test_runs_of_one_task_stay_in_one_fold():
    marks = [{"a"}, {"b"}, {"a", "c"}, {"c"}, {"d"}]
    examples = [training.Example(Label(number), [], {}, frozenset(each)) for number, each in enumerate(marks)]
    folds = [sorted(each.label.id for each in fold) for fold in training.folds(examples) if fold]
    assert sorted(folds) == [[0, 2, 3], [1], [4]]


@pytest.mark.shared
@pytest.mark.slow
def test_training_gives_the_shipped_weights(tmp_path):
    training.main(SHARED / "corpus/runs.jsonl", SHARED / "corpus/labels.jsonl", tmp_path / "weights.json")
    trained, current = (json.loads(path.read_text()) for path in (tmp_path / "weights.json", PATH))
    for model in current:
        assert trained[model] == pytest.approx(current[model], abs=0.05)


@pytest.mark.shared
@pytest.mark.slow
def test_the_corpus_figures_do_not_fall():
    ran = mast_monitor("eval", SHARED / "corpus/runs.jsonl", "--labels", SHARED / "corpus/labels.jsonl", "--json")
    scores = ran.results[0]["detectors"]
    assert scores["groups"]["streaming"]["precision"]["value"] >= 0.92
    assert scores["groups"]["streaming"]["recall"]["value"] >= 0.8
    assert scores["groups"]["six_modes"]["f1"]["value"] >= 0.7
    assert scores["modes"]["1.3"]["recall"]["value"] >= 0.7
    assert scores["false_alarms"]["value"] <= 0.02
    assert all(figure["value"] >= 0.8 for name, figure in scores["detectors"].items() if "(info)" not in name)
