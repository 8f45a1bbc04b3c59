from hypothesis import given
from hypothesis import strategies as st

from mast_collector.web.pages.conversation import Conversation
from mast_collector.web.pages.excerpts import Piece, differences, excerpt
from mast_collector.web.pages.timeline import Timeline
from mast_monitor.engine.analysis import Engine
from mast_monitor.steps import Run, Transcript
from tests.support.page_runs import looping, paging, say

TEXT = st.text("ab \n", max_size=60)


def of_kind(kind, pieces):
    return [piece.text for piece in pieces if piece.kind == kind]


def analysed(messages):
    return Engine().analyse(Transcript(Run("run"), messages))


@given(TEXT, st.lists(st.text("ab ", max_size=4), max_size=4))
def test_highlighting_keeps_the_text_and_covers_each_quote(text, quotes):
    pieces = excerpt(text, quotes, None)
    assert "".join(piece.text for piece in pieces) == text
    for quote in filter(None, quotes):
        assert (quote in text) == any(quote in marked for marked in of_kind("evidence", pieces))


def test_a_long_text_shrinks_to_its_beginning_and_its_evidence():
    pieces = excerpt("start " + "x" * 50_000 + "the proof" + "y" * 50_000, ["the proof"], 8)
    assert [piece.kind for piece in pieces] == ["plain", "omitted", "plain", "evidence", "plain", "omitted"]
    assert pieces[0].text.startswith("start") and sum(len(piece.text) for piece in pieces) < 1200


@given(TEXT, TEXT)
def test_unequal_texts_always_show_a_change(before, after):
    pieces = differences(before, after)
    assert bool(of_kind("removed", pieces) + of_kind("added", pieces)) == (before != after)


def test_a_change_deep_in_a_long_text_is_shown_as_whole_words():
    filler = "all quiet " * 20_000
    pieces = differences(f"{filler}took 1200 ms {filler}", f"{filler}took 1300 ms {filler}")
    assert [piece for piece in pieces if piece.kind in ("removed", "added")] == [
        Piece("removed", "1200"),
        Piece("added", "1300"),
    ]


def test_a_loop_is_folded_after_its_first_round_and_paging_is_not():
    analysis = analysed(paging(5) + looping(4)[1:] + [say("support", "There is no such order.")])
    stretches = Conversation(analysis.steps, analysis.findings.values()).stretches(range(19), None)
    assert [(one.is_folded, len(one.steps), one.originals) for one in stretches] == [
        (False, 13, []),
        (True, 6, [11, 12]),
    ]


def test_the_middle_of_a_very_long_loop_is_folded_but_not_the_blamed_step():
    analysis = analysed(looping(400))
    stretches = Conversation(analysis.steps, analysis.findings.values()).stretches(range(400, 500), 450)
    assert [(one.is_folded, len(one.steps)) for one in stretches] == [(True, 50), (False, 1), (True, 49)]


def test_a_timeline_stays_small_and_keeps_a_lone_failure():
    crowd = [say(f"agent {n % 40}", f"Note {n}") for n in range(1000)]
    timeline = Timeline(analysed(crowd + looping(1)[1:] + crowd).steps, [], None)
    assert len(timeline.lanes) == 10 and timeline.lanes[-1] == "32 others"
    assert len({dot.x for dot in timeline.dots}) <= 120
    assert [dot.step for dot in timeline.dots if dot.kind == "failed"] == [1001]
