import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mast_monitor.findings import Finding
from mast_monitor.judge.answers import Answer, conclude, quoted
from mast_monitor.judge.codebook import Codebook
from mast_monitor.judge.merge import merge, relocated
from mast_monitor.judge.requests import Fault, Reply, Usage, parse
from mast_monitor.steps import Step, ToolCall
from tests.monitor.judge.helpers import CLAIM, REFUND, run_of
from tests.support.judge import CLEAN

CODES = Codebook(codes=[{"id": "C.1", "name": "Unpaid refund", "mast_mode": "2.6"}, {"id": "A.1", "name": "Loose"}])


def answer(*failures, **rest):
    failures = [{"mode": "2.6", "step": 1, "quote": CLAIM, "agent": "clerk", "reason": "Untrue."} | f for f in failures]
    return parse(Reply(json.dumps({"failures": failures, "succeeded": False} | rest), Usage()), Answer)


def judge(*answers, run=None, codebook=None):
    run = run or run_of()
    return conclude(answers, run.result, run.steps, codebook, "m")


def detected(**changes):
    known = {"id": "d", "mode": "2.6", "name": "", "severity": "warning", "source": "detector", "detector": "d"}
    placed = {"agent": "clerk", "step": 1, "raised_at": 1, "summary": "", "remedy": "", "evidence": []}
    return Finding(**known | placed | changes)


@pytest.mark.parametrize(
    "wrong",
    [
        {"quote": "I have sent the money"},
        {"quote": CLAIM.upper()},
        {"quote": " "},
        {"quote": "e"},
        {"quote": None},
        {"step": 0},
        {"step": -2},
        {"step": 3},
        {"mode": "4.1"},
    ],
)
def test_a_verdict_that_the_cited_step_does_not_bear_out_is_voided_alone(wrong):
    review = judge(answer(wrong, {"mode": "3.2"})).review
    assert (review.modes, review.voided) == (["3.2"], 1)


def test_a_quote_is_kept_in_the_steps_own_characters():
    [verdict] = judge(
        answer({"quote": "the refund, so you", "agent": "nobody", "mode": "FM-2.6", "step": "1"})
    ).verdicts
    assert (verdict.evidence.quote, verdict.agent, verdict.mode) == ("the refund,\n  so you", "clerk", "2.6")


@given(st.text(" \n\t\xa0ab é", min_size=1), st.integers(0, 5), st.integers(1, 30))
def test_any_piece_of_a_step_is_found_verbatim(text, start, length):
    piece = text[start : start + length].strip()
    step = Step("assistant", None, agent="a", calls=(ToolCall("tool", text),))
    if len(" ".join(piece.split())) >= 4:
        found = quoted(piece, step)
        assert found in text and found.split() == piece.split()


def test_the_mistake_needs_a_true_quote_too():
    assert judge(answer(mistake={"step": 1, "quote": CLAIM})).review.mistake.agent == "clerk"
    review = judge(answer(mistake={"step": 2, "quote": CLAIM})).review
    assert (review.mistake, review.voided) == (None, 1)


def test_only_a_reading_of_the_end_may_report_an_early_stop():
    early = answer({"mode": "3.1"})
    assert judge(early).review.modes == ["3.1"]
    assert judge(early, answer()).review.modes == []
    run = run_of()
    run.result.status = "running"
    review = judge(early, run=run).review
    assert (review.modes, review.succeeded) == ([], None)


@pytest.mark.parametrize(
    "form",
    [
        "```json\n%s\n```",
        "<think>Is {this} it?</think>\n%s",
        "Here it is: %s Done.",
        'It sent {"order": 7}.\r\n```JSON\r\n%s\r\n```\r\nNote the empty {}.',
        "Step 2 ran:\n```\nls\n```\nSo: %s",
    ],
)
def test_json_is_found_inside_what_models_wrap_it_in(form):
    assert parse(Reply(form % json.dumps(CLEAN), Usage()), Answer).succeeded


@pytest.mark.parametrize("text", ["", "{}", "[]", "No failures.", '{"failures": [], "succee', '{"a":' * 9999 + "}"])
def test_an_unusable_answer_is_never_a_clean_run(text):
    with pytest.raises(Fault, match="not the JSON"):
        parse(Reply(text, Usage()), Answer)


def test_failures_under_other_keys_are_no_clean_run():
    with pytest.raises(Fault, match="`step` and a `quote`"):
        parse(Reply(json.dumps(CLEAN | {"failures": [{"mode": "2.6", "at": 1, "evidence": CLAIM}]}), Usage()), Answer)


def test_a_failure_that_a_detector_found_is_shown_once():
    run = run_of()
    run.result.findings = [detected(severity="info"), detected(id="other", mode="3.2", agent="user", step=2)]
    judgement = judge(answer({}, {}, {"mode": "3.2"}))
    for _ in range(2):
        merge(run.result, judgement, "warning")
    shown = [(finding.source, finding.mode, finding.severity) for finding in run.result.findings]
    assert shown == [("detector", "2.6", "warning"), ("detector", "3.2", "warning"), ("judge", "3.2", "warning")]
    assert run.result.judge.modes == ["2.6", "3.2"]


def test_a_code_brings_its_own_mode_and_name():
    failures = ({"code": "c.1", "mode": "1.1"}, {"code": None}, {"code": "A.1", "mode": "3.2"}, {"mode": "2.2"})
    judgement = judge(answer(*failures), codebook=CODES)
    run = run_of()
    run.result.findings = []
    merge(run.result, judgement, "warning")
    shown = [(finding.mode, finding.code, finding.name) for finding in run.result.findings]
    assert shown == [
        ("2.6", "C.1", "Unpaid refund"),
        ("3.2", "A.1", "Loose"),
        ("2.2", None, "Fail to ask for clarification"),
    ]
    assert (judgement.coded, judgement.uncovered) == (3, 1)
    assert judge(answer(), codebook=CODES).uncovered == 1


def test_a_verdict_follows_its_quote_when_late_spans_move_the_steps():
    judgement = judge(answer({}))
    moved = relocated(judgement, run_of([("user", "Hello there"), *REFUND]).steps)
    assert [verdict.evidence.step for verdict in moved.verdicts] == [2]
    assert relocated(judgement, run_of(REFUND[:1]).steps).verdicts == []
