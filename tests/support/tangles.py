"""Random spans, for property tests."""

from hypothesis import strategies as st

from tests.support.traces import NOT_FOUND, Trace, calls, returns, says, system, user

CALL_IDS = st.sampled_from(["c1", "c2", None])
TEXTS = st.sampled_from(["Where is my order A-1042?", "ok", "", NOT_FOUND, "I have looked: Where is my order A-1042?"])
REPLIES = st.builds(says, TEXTS) | st.builds(calls, CALL_IDS)
HISTORIES = st.lists(
    REPLIES | st.builds(user, TEXTS) | st.builds(returns, CALL_IDS, TEXTS) | st.just(system()), max_size=5
)


@st.composite
def tangles(draw, sizes=(1, 14), latest=12):
    """Spans of every kind that overlap, tie and refer to each other at random, parent cycles included."""
    trace, count = Trace(), draw(st.integers(*sizes))
    ids = st.integers(1, count + 1).map(lambda number: f"{number:016x}")
    agents = st.sampled_from([None, "a", "b"])
    for _ in range(count):
        start = draw(st.integers(0, latest)) * 10
        fields = {
            "at": (start, start + draw(st.sampled_from([0, 5, 30, 200]))),
            "parent": draw(ids | st.none()),
            "scope": draw(st.sampled_from("xy")),
            "service": draw(st.sampled_from(["shop", "shop", "depot"])),
            "error": draw(st.sampled_from([None, None, None, "boom"])),
        }
        match draw(st.integers(0, 11)):
            case 0 | 1 | 2 | 3:
                trace.model(draw(HISTORIES), draw(REPLIES | st.none()), draw(agents), **fields)
            case 4 | 5 | 6:
                trace.tool(
                    draw(CALL_IDS), draw(TEXTS | st.none()), arguments=draw(st.sampled_from([None, "{}"])), **fields
                )
            case 7 | 8:
                trace.agent(draw(agents), draw(HISTORIES), draw(REPLIES | st.none()), 5, **fields)
            case 9:
                trace.span({"openinference.span.kind": draw(st.sampled_from(["CHAIN", "GUARDRAIL"]))}, **fields)
            case 10:
                name = draw(st.sampled_from(["gen_ai.choice", "gen_ai.user.message"]))
                trace.record(draw(ids), name, {"content": draw(TEXTS), "message": {"content": draw(TEXTS)}})
            case _:
                kind = draw(st.sampled_from(["start", "run", "message", "model", "tool"]))
                trace.span({"mast.span.kind": kind, "gen_ai.output.messages": [draw(REPLIES)]}, **fields)
    return trace.spans
