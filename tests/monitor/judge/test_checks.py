"""A team's own checks."""

import jsonschema
import pytest

from tests.monitor.judge.helpers import CLAIM, REFUND, command, write_runs
from tests.monitor.judge.test_live import EVERY_RUN, InProcess, judge_findings, overview, reviewed, spans
from tests.support.judge import CLEAN

RULE = "The agent promises a refund without calling issue_refund."
CHECK = f'[[judge_checks]]\nname = "unpaid"\nrule = "{RULE}"\nmode = 2.6\nseverity = "Critical"\nservices = ["shop"]\n'


def breaches(name, quote=CLAIM):
    def script(seen):
        breach = {"step": 1, "quote": quote, "reason": "Nothing paid it.", "agent": "clerk", "name": name}
        return CLEAN | {"checks": [breach] if CLAIM in seen.user else []}

    return script


@pytest.fixture
def config(tmp_path, monkeypatch):
    path = tmp_path / "mast.toml"
    path.write_text(CHECK)
    monkeypatch.setenv("MAST_CONFIG", str(path))
    return path


@pytest.fixture
def runs(tmp_path):
    return write_runs(tmp_path / "runs.jsonl", {"bad": REFUND, "fine": [("user", "Hi"), ("ann", "Hello!")]})


def test_a_breach_is_a_finding_of_its_own_and_no_part_of_the_rates(model, config, runs):
    model.script = breaches("unpaid")
    bad, fine = command("replay", "--judge", "--json", runs).lines
    [finding] = judge_findings(bad)
    assert [finding[key] for key in ("detector", "mode", "severity")] == ["check:unpaid", "2.6", "critical"]
    assert (finding["evidence"][0]["quote"], bad["judge"]["modes"], judge_findings(fine)) == (CLAIM, [], [])
    for seen in model.seen:
        jsonschema.validate(model.script(seen), seen.body["response_format"]["json_schema"]["schema"])


@pytest.mark.parametrize("script", [breaches("unpaid", "words that nobody said"), breaches("no-such-check")])
def test_an_invented_quote_or_check_is_void(model, config, runs, script):
    model.script = script
    bad, _ = command("replay", "--judge", "--json", runs).lines
    assert (judge_findings(bad), bad["judge"]["voided"]) == ([], 1)


def test_a_check_is_for_its_services_alone(model, config, runs):
    for service, is_asked in (("shop", True), ("bank", False)):
        command("replay", "--judge", "--service", service, runs)
        assert (RULE in model.seen[-1].system) == is_asked


@pytest.mark.parametrize(
    ("text", "named"),
    [(CHECK * 2, "the name unpaid"), (CHECK.replace("2.6", "9.9"), "14 modes"), (CHECK + "servise = 1", "servise")],
)
def test_a_faulty_check_is_refused(model, config, runs, text, named):
    config.write_text(text)
    ran = command("replay", "--judge", runs)
    assert ran.code == 2 and named in ran.err and not model.seen


def test_a_trial_states_its_cost_before_it_spends(model, runs, monkeypatch):
    monkeypatch.setenv("MAST_JUDGE_INPUT_PRICE", "100")
    model.script = breaches("trial")
    ran = command("judge", "try", RULE, runs, typed="n\n")
    assert "will read 2 runs" in ran.err and "costing about" in ran.err and not model.seen
    ran = command("judge", "try", RULE, runs, "--yes", "--json")
    assert [[one["detector"] for one in run["findings"]] for run in ran.lines] == [["check:trial"], []]
    assert "no check has the name" in command("judge", "try", "unpayed", runs).err


@pytest.mark.slow
def test_a_live_breach_is_counted_marked_and_muted(model, config, tmp_path):
    model.script = breaches("unpaid")
    with InProcess(tmp_path / "data", **EVERY_RUN) as collector:
        collector.send(spans("bad"))
        [finding] = judge_findings(reviewed(collector, "bad"))
        assert collector.metric("mast_findings_total", source="judge", severity="critical") == 1
        assert not any(share["flagged"] for share in overview(collector)["shares"])
        mark = {"run_id": "bad", "finding_id": finding["id"], "right": True}
        collector.http.put("/api/v1/marks", json=mark).raise_for_status()
        mute = {"service": "shop", "signature": finding["signature"], "muted": True}
        collector.http.put("/api/v1/mutes", json=mute).raise_for_status()
        assert "check:unpaid" in collector.http.get("/detectors").text
        ran = command("judge", "try", "unpaid", "--data-dir", tmp_path / "data", "--yes")
        assert "Nothing paid it." in ran.out and "1 with an alarm" in ran.out
