from itertools import pairwise

import msgspec
import pytest

from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay_sessions import analyse_all
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.engine.turns import TURNS_REMEMBERED
from mast_monitor.inputs.readers.transcript import to_json
from mast_monitor.judge.opinions import questions
from mast_monitor.judge.prompt import plan
from mast_monitor.judge.settings import JudgeSettings
from tests.support.sessions import (
    CANNED,
    HELLO,
    NUMBER,
    REFUND,
    RULES,
    TALKS,
    TOPICS,
    VERIFY,
    Turn,
    alarms_of,
    transcripts,
)
from tests.support.traces import TRACE_ID, Trace, calls, returns, says, system, user
from tests.support.transcripts import jsonl, read

ENGINE = Engine(DetectorSettings(tool_prerequisites=RULES))


def replay(documents):
    return list(analyse_all((("file", run) for run in read(jsonl(*documents))[0]), ENGINE))


def alarms(documents):
    return alarms_of([msgspec.to_builtins(run.result) for run in replay(documents)])


@pytest.mark.parametrize("name", TALKS)
def test_a_failure_across_turns_and_its_healthy_twin(name):
    assert alarms(transcripts(TALKS[name].turns)) == TALKS[name].alarms


@pytest.mark.parametrize("name", TALKS)
def test_a_finding_is_true_of_its_own_turn_and_of_the_earlier_ones(name):
    runs = {run.result.run_id: run for run in replay(transcripts(TALKS[name].turns))}
    for run in runs.values():
        for finding in run.result.findings:
            assert run.steps[finding.step].agent == finding.agent == "support"
            assert finding.evidence and min([finding.step, *finding.repeats]) >= 0
            for piece in (*finding.evidence, *finding.earlier_evidence):
                step = runs[getattr(piece, "run_id", run.result.run_id)].steps[piece.step]
                assert piece.quote in "".join([step.text, *(call.name + call.arguments for call in step.calls)])


def test_one_finding_grows_for_as_long_as_the_failure_goes_on():
    results = [run.result for run in replay(transcripts([Turn(TOPICS[n % 5], CANNED) for n in range(30)]))]

    [finding] = [finding for result in results for finding in result.findings if finding.mode == "1.3"]
    assert finding in results[2].findings and finding.later_turns == 27
    assert finding.summary.endswith("It went on in 27 later turns.")
    assert {piece.run_id for piece in finding.earlier_evidence} == {"chat-0", "chat-1"}
    assert [(each.run_id, each.finding_id) for each in results[-1].continues] == [("chat-2", finding.id)]


def test_a_turn_with_a_whole_loop_of_its_own_has_its_own_finding():
    documents = transcripts([Turn(asked, "I could not.", "fetch", "x", "Error: locked") for asked in TOPICS[:2]])
    for document in documents:
        document["messages"][1:3] *= 4
    assert alarms(documents) == [(0, "1.3"), (1, "1.3")]


@pytest.mark.parametrize("name", TALKS)
def test_turns_that_hold_the_conversation_so_far(name):
    documents = transcripts(TALKS[name].turns)
    for before, document in pairwise(documents):
        document["messages"][:0] = before["messages"]
    assert alarms(documents) == TALKS[name].alarms


@pytest.mark.parametrize("prefix", ["chat ", "x" * 600])
def test_sessions_are_kept_apart(prefix):
    turns = TALKS["a canned reply"].turns
    assert alarms([transcripts([turn], f"{prefix}{number}")[0] for number, turn in enumerate(turns)]) == []


def test_a_summary_does_not_grow_with_its_session_and_a_check_is_never_forgotten():
    talk = [Turn(f"Question {n}: " + "so " * 5000, f"Answer {n}.") for n in range(100, 140)]
    runs = replay(transcripts([VERIFY, *talk, REFUND]))
    sizes = [len(msgspec.msgpack.encode(run.summary)) for run in runs[10:-1]]
    assert (max(sizes) - min(sizes), len(runs[-1].earlier), runs[-1].result.alarms) == (0, TURNS_REMEMBERED, [])


def test_earlier_turns_that_are_unknown_are_said_to_be():
    documents = transcripts([HELLO, REFUND])
    documents[0]["mast"] = {"resumed": True}
    result = replay(documents)[-1].result
    assert result.findings == []
    assert [(spot.missing, spot.detectors) for spot in result.unchecked] == [("earlier turns", ("skipped-step",))]


EXAMPLES = [user("Is it late?"), says("No.")]
CHECKED = [user("I am Ada."), calls("v", "verify_identity"), returns("v", "verified"), says("Thanks.")]
LOOKED = [user("My order?"), calls("g", "get_order"), returns("g", "a lamp"), says("A lamp.")]


@pytest.mark.parametrize(
    ("history", "session", "severities", "unchecked"),
    [
        (EXAMPLES, "chat", ["warning"], []),
        (EXAMPLES, None, ["info"], ["earlier turns"]),
        (LOOKED, None, ["warning"], []),
        (CHECKED, None, [], []),
        (CHECKED, "chat", [], []),
    ],
)
def test_what_a_prompt_shows_of_earlier_turns(history, session, severities, unchecked):
    trace, asked = Trace(), [system(), *history, user("Refund it.")]
    trace.model(asked, refund := calls("r", "issue_refund"), more={"session.id": session})
    trace.model([*asked, refund, returns("r", "refunded")], says("It is refunded."))
    trace.root()
    run = TracedRun(TRACE_ID, ENGINE)
    run.add(trace.spans)
    [exported] = (result := run.result("finished")) and replay([to_json(run.transcript)])

    for each in (result, exported.result):
        assert [finding.severity for finding in each.findings] == severities
        assert [spot.missing for spot in each.unchecked] == unchecked


def test_the_judge_reads_a_turn_with_what_came_before():
    last = replay(transcripts(TALKS["asking again"].turns))[-1]
    settings = JudgeSettings()
    [review] = plan(last.result, last.steps, None, settings, 30_000).requests
    [question] = questions(last.result, last.steps, last.result.findings, settings)
    for prompt in (review.user, question.request.user):
        assert NUMBER.asked in prompt and NUMBER.result in prompt
