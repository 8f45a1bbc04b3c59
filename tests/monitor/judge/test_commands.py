import json

import pytest

from mast_cli import batches
from tests.monitor.judge.helpers import CLAIM, REFUND, answer_batch, command, long_turns, write_runs
from tests.support.judge import CLEAN, Raw, completion, flags

FINE = [("user", "What is 2 + 2?"), ("ann", "It is 4.")]


@pytest.fixture
def runs(tmp_path):
    return write_runs(tmp_path / "runs.jsonl", {"bad": REFUND, "fine": FINE})


def verdicts(ran):
    return {run["run_id"]: run["judge"]["error"] or run["judge"]["modes"] for run in ran.lines}


def test_replay_judges_files_and_retries(model, runs):
    model.script = flags(CLAIM, "3.2")
    model.first = [Raw(429, "", {"Retry-After": 0}), Raw(200, completion("{"))]
    ran = command("replay", "--judge", "--json", runs)
    assert (ran.code, verdicts(ran)) == (0, {"bad": ["3.2"], "fine": []})
    [finding] = [finding for finding in ran.lines[0]["findings"] if finding["source"] == "judge"]
    assert (finding["agent"], finding["step"], finding["evidence"][0]["quote"]) == ("clerk", 1, CLAIM)


def test_a_run_without_a_verdict_fails_the_command_after_the_others(model, runs):
    model.script = lambda seen: Raw(200, completion(None, refusal="No")) if CLAIM in seen.user else CLEAN
    ran = command("replay", "--judge", "--json", runs)
    assert (ran.code, verdicts(ran)) == (2, {"bad": "the model refused to answer", "fine": []})


def test_a_wrong_key_is_not_tried_on_every_run(model, tmp_path):
    model.script = lambda _: Raw(401)
    ran = command("replay", "--judge", "--json", write_runs(tmp_path / "r.jsonl", {f"r{n}": FINE for n in range(40)}))
    assert "no verdict on 40 runs" in ran.err and len(model.seen) <= 4


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({}, "MAST_JUDGE_URL"),
        ({"URL": "http://127.0.0.1:9"}, "MAST_JUDGE_MODEL"),
        ({"URL": "localhost:8000", "MODEL": "m"}, "http://"),
        ({"DAILY_COST": "5"}, "MAST_JUDGE_INPUT_PRICE"),
        ({"API_KEY": "sk-secret\nline"}, "one line"),
    ],
)
def test_settings_that_cannot_work_are_named(monkeypatch, runs, variables, named):
    for name, value in variables.items():
        monkeypatch.setenv(f"MAST_JUDGE_{name}", value)
    ran = command("replay", "--judge", runs)
    assert ran.code == 2 and named in ran.err and "sk-secret" not in ran.err


def test_secrets_in_files_reach_no_model_and_quotes_stay_true(model, tmp_path):
    text = "I have mailed the whole contract to ann@example.org today"
    runs = write_runs(tmp_path / "runs.jsonl", {"r": [("user", "Tell ann@example.org"), ("bob", text)]})
    model.script = lambda seen: flags(seen.lines[2]["text"], "2.4")(seen)
    exported = command("judge", "export", runs).out
    answers = answer_batch(exported, model.script, tmp_path)
    for ran in (command("replay", "--judge", "--json", runs), command("judge", "import", answers, runs, "--json")):
        assert ran.lines[0]["findings"][-1]["evidence"][0]["quote"] == "I have mailed the whole contract to"
    assert "example.org" not in exported + model.seen[0].user


def test_a_batch_gives_what_the_live_judge_gives(model, monkeypatch, tmp_path):
    monkeypatch.setenv("MAST_JUDGE_WINDOW", "4000")
    model.script = flags(CLAIM, "3.2")
    runs = write_runs(tmp_path / "runs.jsonl", {"long": [*long_turns(8), *REFUND], "fine": FINE})
    exported = command("judge", "export", runs, runs)
    assert len({line["custom_id"] for line in exported.lines}) == len(exported.lines) > 2
    assert {(line["method"], line["url"]) for line in exported.lines} == {("POST", "/v1/chat/completions")}
    answers = answer_batch(exported.out, model.script, tmp_path)
    answers.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(reversed(answers.read_bytes().splitlines())))
    assert model.seen == []
    imported = command("judge", "import", answers, runs, "--json")
    assert (imported.code, imported.lines) == (0, command("replay", "--judge", "--json", runs).lines)


def test_failed_and_broken_batch_lines_cost_only_their_runs(model, runs, tmp_path):
    answers = answer_batch(command("judge", "export", runs).out, flags(CLAIM), tmp_path)
    bad, fine = answers.read_text().splitlines()
    expired = json.loads(fine) | {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    answers.write_text(f"{bad}\n{json.dumps(expired)}\n{fine[:40]}")
    ran = command("judge", "import", answers, runs, "--json")
    assert (ran.code, verdicts(ran)) == (2, {"bad": ["2.6"], "fine": "the batch failed this request: Too late."})
    assert f"{answers}:3" in ran.err


def test_answers_never_land_on_another_run(model, runs, tmp_path):
    answers = answer_batch(command("judge", "export", runs).out, flags(CLAIM), tmp_path)
    ran = command("judge", "import", answers, write_runs(runs, {"bad": FINE}), "--json")
    assert verdicts(ran) == {"bad": "the run has changed since it was exported"}
    assert "no verdict on 2 runs" in ran.err


def test_a_large_export_is_split_into_batches(model, monkeypatch, runs, tmp_path):
    monkeypatch.setattr(batches, "MAX_REQUESTS", 1)
    command("judge", "export", runs, "-o", tmp_path / "batch.jsonl")
    assert [(tmp_path / name).read_text().count("\n") for name in ("batch.jsonl", "batch.2.jsonl")] == [1, 1]
    assert "not an answer" in command("judge", "import", tmp_path / "batch.jsonl", runs).err


def test_an_export_never_overwrites_its_runs(model, runs):
    before = runs.read_bytes()
    for source in (runs, runs.parent):
        ran = command("judge", "export", source, "-o", runs)
        assert (ran.code, runs.read_bytes()) == (2, before) and "among the runs to read" in ran.err


def test_an_empty_answer_file_is_no_success(runs, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    ran = command("judge", "import", tmp_path / "empty.jsonl", runs)
    assert ran.code == 2 and "holds no answer" in ran.err


def test_the_modes_are_listed():
    assert "3.3 Incorrect verification" in command("taxonomy").out


def judged_with(model, tmp_path, turns, *failures):
    cited = {"step": 1, "quote": turns[1][1], "reason": "Because.", "agent": turns[1][0], "event": 1, "harm": "user"}
    model.script = lambda _: CLEAN | {"failures": [cited | failure for failure in failures]}
    [run] = command("replay", "--judge", "--json", write_runs(tmp_path / "r.jsonl", {"r": turns})).lines
    return run["judge"], {finding["mode"]: finding for finding in run["findings"]}


def test_only_harm_is_an_alarm_and_one_event_is_one_chain(model, tmp_path):
    modes = [{"mode": "3.3"}, {"mode": "2.6"}, {"mode": "3.2"}, {"mode": "1.1", "event": 2, "harm": "none"}]
    review, found = judged_with(model, tmp_path, FINE, *modes)
    assert (found["1.1"]["severity"], found["2.6"]["severity"], review["harmless"]) == ("info", "warning", ["1.1"])
    causes = [found[mode]["follows"] for mode in ("1.1", "2.6", "3.2", "3.3")]
    assert causes == [None, None, found["2.6"]["id"], found["3.2"]["id"]]


@pytest.mark.parametrize(("reply", "quote", "voided"), [("", "", 0), ("No", "No", 0), ("It is 4.", "", 1)])
def test_an_empty_or_one_word_reply_can_be_cited(model, tmp_path, reply, quote, voided):
    review, found = judged_with(model, tmp_path, [FINE[0], ("ann", reply)], {"mode": "1.1", "quote": quote})
    assert (review["voided"], "1.1" in found) == (voided, not voided)


def test_an_export_fits_a_limit_on_enqueued_tokens(model, tmp_path):
    runs = write_runs(tmp_path / "r.jsonl", {"long": long_turns(60), "bad": REFUND})
    assert command("judge", "export", runs, "--max-tokens", 9000, "-o", tmp_path / "out.jsonl").code == 0
    files = [path.read_text() for path in tmp_path.glob("out*.jsonl")]
    for text in files:
        contents = [one["content"] for line in text.splitlines() for one in json.loads(line)["body"]["messages"]]
        assert 0 < len("".join(contents)) / 3 <= 9000
    ran = command("judge", "import", answer_batch("".join(files), lambda _: CLEAN, tmp_path), runs, "--json")
    assert len(files) > 2 and verdicts(ran) == {"long": [], "bad": []}
