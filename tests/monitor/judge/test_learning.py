import json
import re

import pytest

from mast_monitor.common.errors import UserError
from mast_monitor.judge.codebook import Codebooks
from mast_monitor.judge.learning.agreement import kappa_by_code
from tests.monitor.judge.helpers import CLAIM, REFUND, command, write_runs
from tests.support.judge import Raw, completion, flags

KINDS = {"timed out": "A.1", "skipped review": "B.1", "wrong fare": "C.1"}


def definition(category, description, **more):
    return {"category": category, "name": f"Code {category}", "description": description, "mast_mode": "3.2"} | more


class Readers:
    """They code by a definition's words, and guess while it is vague. One of the four imagines an error."""

    def __init__(self, vague=False, learns=True):
        self.vague, self.learns = vague, learns

    def __call__(self, seen):
        reading = int(found[1]) if (found := re.search(r"reading (\d) of 4", seen.system)) else 0
        errors = [line for line in seen.lines if "error" in line]
        codes = {line["description"]: line["id"] for line in seen.lines if "id" in line}
        match seen.system.split()[0]:
            case "Find":
                real = {"step": 1, "quote": seen.lines[2]["text"], "reason": "real"}
                imagined = {"step": 0, "quote": "Book trip", "reason": "imagined"}
                return {"errors": [real, {"step": 0, "quote": "not there"}, *[imagined] * (reading == 4)]}
            case "Decide":
                return {"real": [line["error"] for line in errors if line["reason"] == "real" or reading == 4]}
            case "Draft":
                drafted = [definition("A", "timed out"), definition("B", "vague" if self.vague else "skipped review")]
                return {"domain": "Travel", "codes": drafted + [definition("C", "wrong fare")] * (not self.vague)}
            case "Code" | "Reconcile":
                guess = codes.get("vague") if reading % 2 else None
                return {"codings": [{"error": one["error"], "code": codes.get(one["quote"], guess)} for one in errors]}
            case "Rewrite":
                better = [definition("B", "skipped review", id="B.1"), definition("C", "wrong fare", id=None)]
                return {"codes": better if self.learns else [], "retired": []}
            case "Tie":
                return {"ties": [{"id": code, "mast_mode": "1.1"} for code in codes.values()]}


@pytest.fixture
def learn(model, tmp_path):
    turns = {f"r{n}": [("user", f"Book trip {n}"), ("ann", kind)] for n, kind in enumerate([*KINDS] * 2)}
    runs, output = write_runs(tmp_path / "runs.jsonl", turns), tmp_path / "taxonomy.json"
    model.script = Readers()

    def learn(*options, typed="y\n"):
        ran = command("taxonomy", "learn", runs, "-o", output, *options, typed=typed)
        return ran, json.loads(output.read_text()) if output.exists() else None

    return learn


def test_kappa_matches_a_case_worked_by_hand():
    # For "a": 4, 2, 0 and 0 ayes. Observed agreement is 5/6, and that by chance 17/32.
    errors = [["a"] * 4, ["a", "a", "b", None], ["b"] * 4, [None] * 4]
    assert kappa_by_code(errors)["a"] == pytest.approx((5 / 6 - 17 / 32) / (1 - 17 / 32))


def test_the_cost_comes_first_and_may_be_declined(learn, model, monkeypatch):
    monkeypatch.setenv("MAST_JUDGE_INPUT_PRICE", "2")
    ran, taxonomy = learn(typed="n\n")
    assert re.search(r"\d+ requests and [\d,]+ tokens \(costing about 0\.\d\d\)", " ".join(ran.out.split()))
    assert (model.seen, taxonomy) == ([], None)


def test_weak_definitions_are_rewritten_until_the_readings_agree(learn, model):
    model.script = Readers(vague=True)
    ran, taxonomy = learn()
    assert (ran.code, taxonomy["status"], taxonomy["schema_version"]) == (0, "accepted", 1)
    assert {code["description"]: code["id"] for code in taxonomy["codes"]} == KINDS
    agreement = taxonomy["generation"]["agreement"]
    assert [agreement[key] for key in ("rounds_completed", "errors", "final_kappa", "final_coverage")] == [2, 6, 1, 1]
    assert "coverage 0.33" in ran.out


def test_a_taxonomy_that_stays_weak_is_marked_and_not_used(learn, model, tmp_path):
    model.script = Readers(vague=True, learns=False)
    _, taxonomy = learn()
    assert (taxonomy["status"], taxonomy["generation"]["agreement"]["rounds_completed"]) == ("review_required", 5)
    with pytest.raises(UserError, match="review_required"):
        Codebooks(tmp_path / "taxonomy.json")


def test_learning_resumes_without_paying_twice(learn, model, tmp_path):
    model.script = lambda seen: Raw(401) if seen.system.startswith("Code") else Readers()(seen)
    ran, taxonomy = learn()
    assert (ran.code, taxonomy) == (2, None) and "resume" in ran.err
    with (tmp_path / "taxonomy.json.progress").open("a") as journal:
        journal.write('\n{"cut off')
    model.script, model.seen = Readers(), []
    _, taxonomy = learn("--yes", typed="")
    assert taxonomy["status"] == "accepted"
    assert [seen.system.split()[0] for seen in model.seen] == ["Code"] * 4
    assert not (tmp_path / "taxonomy.json.progress").exists()
    assert "exists" in learn()[0].err


def test_a_run_that_a_content_filter_rejects_is_left_out(learn, model):
    model.script = lambda seen: Raw(400, "Filtered") if "Book trip 0" in seen.user else Readers()(seen)
    ran, taxonomy = learn()
    assert (ran.code, taxonomy["generation"]["agreement"]["errors"]) == (0, 5)
    assert "Left out run r0" in ran.out


def test_a_reply_that_is_cut_off_once_costs_no_run(learn, model):
    model.first = [Raw(200, completion("{", "length"))]
    assert learn()[1]["generation"]["agreement"]["errors"] == 6


def test_when_no_run_can_be_read_the_fault_is_the_error(learn, model):
    model.script = lambda _: Raw(200, completion(None, refusal="No."))
    ran, taxonomy = learn()
    assert (ran.code, taxonomy) == (2, None) and "refused to answer" in ran.err


def test_an_adamast_file_is_tied_to_modes_and_keeps_its_other_keys(learn, tmp_path):
    codes = [
        {"id": i, "name": text, "description": text, "category": i[0], "examples": [i]} for text, i in KINDS.items()
    ]
    theirs = tmp_path / "theirs.json"
    theirs.write_text(json.dumps({"strategy": "baseline", "codes": codes}), encoding="utf-8-sig")
    _, taxonomy = learn("--start-from", theirs)
    assert (taxonomy["strategy"], taxonomy["codes"]) == ("baseline", [code | {"mast_mode": "1.1"} for code in codes])


def test_the_judge_uses_the_learned_codes(learn, model, monkeypatch, tmp_path):
    learn()
    monkeypatch.setenv("MAST_JUDGE_TAXONOMY", str(tmp_path / "taxonomy.json"))
    model.script = flags(CLAIM, "1.1", code="C.1")
    [run] = command("replay", "--judge", "--json", write_runs(tmp_path / "new.jsonl", {"r": REFUND})).lines
    assert "C.1 Code C: wrong fare" in model.seen[-1].system
    assert [run["findings"][-1][key] for key in ("code", "name", "mode")] == ["C.1", "Code C", "3.2"]


def test_each_service_has_its_own_codes(tmp_path):
    for service in ("shop", None):
        (tmp_path / f"{service}.json").write_text(json.dumps({"service": service, "codes": [{"id": 1, "name": "n"}]}))
    assert [Codebooks(tmp_path).of(service).service for service in ("shop", "bank")] == ["shop", None]
    assert Codebooks(tmp_path / "shop.json").of("bank") is None


@pytest.mark.parametrize(
    ("text", "named"),
    [("{", "not JSON"), ("[]", "the top"), ('{"codes": [{"id": "A.1"}]}', "codes.0.name"), ('{"codes": []}', "codes")],
)
def test_a_bad_taxonomy_file_is_refused_with_the_cause(tmp_path, text, named):
    (tmp_path / "t.json").write_text(text)
    ran = command("taxonomy", "show", tmp_path / "t.json")
    assert ran.code == 2 and named in ran.err
