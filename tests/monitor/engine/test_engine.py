import gc
import random
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mast_monitor.detectors import DETECTORS, Detector
from mast_monitor.detectors.reference import reference
from mast_monitor.engine import finding_log as findings
from mast_monitor.engine.analysis import Engine
from mast_monitor.meaning.conventions import FRAMEWORKS
from mast_monitor.meaning.outcomes import reports_failure
from mast_monitor.steps import Message, Run, ToolCall, Transcript
from tests.support.paths import ROOT
from tests.support.scripts import analyse, changed, flat, say, use, user

ASK = user("Where is parcel 9?")
END = say("desk", "It is lost.")


def loop(agent="desk", tool="track", parcel=9, times=3):
    return [use(agent, tool, {"parcel": parcel}, f"Error: parcel {parcel} is unknown") for _ in range(times)]


def steps_of(*messages):
    return Engine().analyse(Transcript(Run("run"), list(messages))).steps


def asks(agent, *calls):
    return Message("assistant", "", agent, calls=tuple(ToolCall(name, "{}", identity) for name, identity in calls))


@pytest.mark.parametrize(
    ("requests", "results", "expected"),
    [
        ([asks("a", ("x", "1")), asks("b", ("y", "2"))], [{"call_id": "2"}, {"call_id": "1"}], ["b y", "a x"]),
        ([asks("a", ("x", None), ("y", None))], [{}, {}], ["a x", "a y"]),
        ([asks("a", ("x", None), ("y", None))], [{"tool": "y"}, {"tool": "x"}], ["a y", "a x"]),
        ([asks("a", ("x", "0"), ("y", "0"))], [{"call_id": "0"}, {"call_id": "0"}], ["a x", "a y"]),
        ([asks("a", ("x", "0")), asks("b", ("y", "0"))], [{"call_id": "0"}], ["b y"]),
        ([asks("a", ("x", "1"))], [{"tool": "x"}], ["a x"]),
        ([say("a", "Looking.")], [{"call_id": "9", "tool": "z"}], ["a z"]),
    ],
    ids=["by id", "no ids", "by name", "one id twice", "a reused id", "a result without its id", "no request"],
)
def test_a_result_belongs_to_its_caller(requests, results, expected):
    steps = steps_of(*requests, *(Message("tool", "ok", **fields) for fields in results))
    assert [f"{step.agent} {step.answers.name}" for step in steps[len(requests) :]] == expected


@pytest.mark.parametrize(
    "text",
    [
        "Error: no",
        "ToolException('x')",
        "requests.exceptions.ConnectionError: refused",
        "An error occurred while running the tool.",
        "Failed to open a.txt",
        "HTTP 404 Not Found",
        '{"status": "error", "message": "no"}',
        "ok\nok\n=== 2 failed, 3 passed ===",
    ],
)
def test_a_result_that_failed(text):
    assert reports_failure(text)


@pytest.mark.parametrize(
    "text",
    ["No errors.", "Errors: 0", '{"error": null}', "5 passed, 0 failed", "404 rows", "Error handling is hard", ""],
)
def test_a_result_that_only_mentions_failure(text):
    assert not reports_failure(text)


def test_a_result_describes_the_run():
    result = analyse(Message("system", "Be brief."), changed([ASK, loop(times=4), END], tokens=10))
    assert (result.task, result.agents, result.steps, result.tool_calls) == (ASK.text, ["user", "desk"], 11, 4)
    assert (result.tokens, result.tokens_after_alarm, result.unchecked) == (100, 30, [])


def test_later_steps_do_not_change_an_earlier_result():
    analysis = Engine().start(Run("run"))
    for message in flat([ASK, loop()]):
        analysis.add(message)
    early = analysis.result("running")
    before = msgspec.json.encode(early)
    for message in flat([loop(), say("other", None)]):
        analysis.add(message)
    analysis.finish("limit")
    assert msgspec.json.encode(early) == before
    assert early.blame is None
    assert analysis.result().risk > early.risk


def test_a_findings_id_holds_when_steps_shift_and_the_agent_is_named():
    [first] = analyse(loop("assistant"), END).findings
    [later] = analyse(ASK, use("desk", "greet", {}, "ok"), loop(times=5), END).findings
    assert (first.id, first.step, later.step) == (later.id, 0, 3)


def test_a_cycle_has_one_id_whichever_call_came_first():
    there, back = (use(agent, f"transfer_to_{to}", {}, "ok") for agent, to in (("a", "b"), ("b", "a")))
    [one], [other] = (analyse(ASK, lap * 4, END).findings for lap in ([there, back], [back, there]))
    assert one.id == other.id


def test_like_failures_share_a_signature():
    one, like, unlike = (
        analyse(ASK, turns, END).findings[0] for turns in (loop(), loop("x", parcel=4), loop(tool="y"))
    )
    assert one.signature == like.signature != unlike.signature


def test_an_early_stop_follows_from_the_loop_before_it():
    repeated, stopped = analyse(ASK, loop()).findings
    assert (stopped.mode, stopped.follows) == ("3.1", repeated.id)


def test_findings_are_bounded():
    work = [use("desk", "get", {"row": row}, f"row {row}") for row in range(2)]
    result = analyse(ASK, loop(times=500), [[work, loop(tool=f"tool{number}")] for number in range(30)], END)
    long_loop = result.findings[0]
    assert len(result.alarms) == findings.MAX_PER_MODE
    assert (len(long_loop.repeats), long_loop.repeats[0], long_loop.repeats[-1]) == (findings.MAX_REPEATS, 1, 999)
    assert len(long_loop.evidence) <= findings.MAX_EVIDENCE


def test_a_run_says_what_could_not_be_checked():
    blind = {spot.missing: spot.detectors for spot in analyse(user(None), use("a", "get", {}, None)).unchecked}
    assert blind.keys() == {"message text", "tool results"}
    assert "repeated-call" in blind["tool results"]
    assert "repeated-call" not in blind["message text"]
    [spot] = analyse(user("fp:00", opaque=True)).unchecked
    assert (spot.missing, "repeated-call" in spot.detectors) == ("wording", False)


@pytest.mark.parametrize("hook", ["__init__", "observe", "notice", "finish"])
def test_a_detector_that_raises_is_counted_once_and_stops_no_other(hook, caplog):
    def fail(*_):
        raise RuntimeError("broken")

    broken = type("Broken", (Detector,), {"name": "broken", "mode": "2.3", hook: fail})
    faults = []
    engine = Engine(on_fault=faults.append, detectors=(broken, *DETECTORS))
    result = engine.analyse(Transcript(Run("run"), flat([ASK, loop(times=5), END]))).result()
    assert (faults, [finding.mode for finding in result.findings]) == (["broken"], ["1.3"])
    assert "broken" in caplog.text


def test_a_loop_is_found_in_one_of_many_branches():
    others = [changed(use("worker", "get", {}, "same"), branch=branch) for branch in range(2, 50)]
    first, *rest = changed(loop("worker"), branch=1)
    [finding] = analyse(ASK, others, first, rest, END).findings
    assert finding.step == 97


def test_blame_names_the_start_of_the_loop_in_a_run_of_any_length():
    for length in (1, 10, 200):
        reading = [use("reader", "read", {"page": page}, f"page {page}") for page in range(length)]
        blame = analyse(ASK, reading, loop(), END).blame
        assert (blame.agent, blame.step, len(blame.runners_up)) == ("desk", 1 + 2 * length, 2)
        assert "alarm" in blame.reasons[0]


def test_the_person_never_gets_the_blame():
    assert (analyse(ASK).blame, analyse(ASK, END).blame.agent) == (None, "desk")


def test_blame_says_whether_more_than_a_steps_place_supports_it():
    assert (analyse(ASK, END).blame.has_evidence, analyse(ASK, loop(), END).blame.has_evidence) == (False, True)


def test_risk_is_low_for_a_short_healthy_run_and_high_after_an_alarm():
    assert analyse(ASK, END).risk < 0.2 < 0.7 < analyse(ASK, loop(), END).risk


PIECES = [
    *(
        "",
        " ",
        "TERMINATE",
        "Error: no",
        "Thanks!",
        "I have booked it.",
        "Approved.",
        "Let me check.",
        "谢谢",
        "\ud800",
    ),
    *("```python\nx\n```", "exitcode: 1 (execution failed)", "Hello! How can I help?", "my order id is 5", "{", "\n"),
]
texts = st.none() | st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
calls = st.builds(ToolCall, st.sampled_from(["get", "book", "final_answer", ""]), texts, st.sampled_from([None, "1"]))
messages = st.builds(
    Message,
    role=st.sampled_from(["system", "user", "assistant", "tool"]),
    text=texts,
    name=st.sampled_from([None, "a", "b"]),
    calls=st.just(()) | st.tuples(calls),
    call_id=st.sampled_from([None, "1"]),
    failed=st.booleans(),
    truncated=st.booleans(),
    opaque=st.booleans(),
)


@settings(max_examples=60)
@given(
    st.lists(messages, min_size=1, max_size=5),
    st.sampled_from([None, *FRAMEWORKS]),
    st.sampled_from([None, "answer", "limit", "error", "cancelled"]),
)
def test_any_run_gives_grounded_findings_and_no_fault(lap, framework, end):
    result = analyse(lap * 4, framework=framework, end=end)
    assert result.steps == 4 * len(lap)
    assert 0 <= result.risk <= 1


def test_unrelated_text_raises_nothing():
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 10))) for _ in range(5000)]
    turns = [say("abc"[turn % 3], " ".join(rng.choices(words, k=150))) for turn in range(300)]
    assert analyse(turns).alarms == []
    assert analyse(turns, [replace(turns[-1], text=f"{turns[-1].text} {word}") for word in ("", "so")]).alarms


def test_the_reference_page_is_current():
    page = ROOT / "docs" / "detector-reference.md"
    assert page.read_text() == reference(), (
        "run: python -m mast_monitor.detectors.reference > docs/detector-reference.md"
    )


def test_an_analysis_is_freed_without_the_garbage_collector():
    analyse(ASK, *loop(), END)
    gc.collect()
    gc.disable()
    try:
        assert analyse(ASK, *loop(), END).alarms
        assert gc.collect() == 0
    finally:
        gc.enable()
