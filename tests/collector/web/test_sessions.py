"""A session, in the API and in a browser."""

import pytest
from msgspec.structs import replace

from mast_monitor.inputs.assembly.to_spans import to_spans
from tests.support.browsers import expect
from tests.support.collector import Collector
from tests.support.runs import START_NS, healthy, trace_id
from tests.support.sessions import CANNED, TALKS, TOPICS, Turn, alarms_of, transcripts
from tests.support.transcripts import jsonl, read

SESSION = "a/b <i>&?"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    turns = TALKS["a canned reply"].turns + [Turn(f"<b>Question {n}</b>", f"Answer {n}.") for n in range(20)]
    runs, _ = read(jsonl(*transcripts(turns, SESSION)))
    with Collector(tmp_path_factory.mktemp("site") / "data") as site:
        site.send([span for n, run in enumerate(runs) for span in to_spans(run, START_NS + n * 10**9)][::-1])
        site.finished_runs(len(turns))
        yield site


def test_the_api_gives_the_turns_in_order_with_their_findings(site):
    def get(session="a%2Fb%20%3Ci%3E&%3F", **query):
        return site.http.get(f"/api/v1/sessions/{session}", params=query)

    whole = get().json()
    assert (whole["session_id"], whole["total"], alarms_of(whole["turns"])) == (SESSION, 24, [(2, "1.3")])
    assert [turn["task"] for turn in get(offset=1, limit=2).json()["turns"]] == TOPICS[1:3]
    assert [get("other").status_code, get(service="other").status_code, get(colour="red").status_code] == [
        404,
        404,
        400,
    ]


@pytest.mark.parametrize("session", ["ada@example.com", "long " * 100])
def test_a_session_is_found_by_the_id_that_was_sent(site, session):
    site.send([replace(span, attributes=span.attributes | {"session.id": session}) for span in healthy(session)])
    site.wait_for(trace_id(session))
    assert site.http.get(f"/api/v1/sessions/{session}").json()["total"] == 1


@pytest.mark.services
def test_from_a_finding_to_its_earlier_turns_and_the_whole_conversation(page):
    page.goto("/runs?flagged=true")
    page.get_by_role("link", name=TOPICS[2]).click()
    expect(page.locator(".finding")).to_contain_text("It went on in 1 later turn.")
    page.locator(".evidence a", has_text=TOPICS[1]).click()
    expect(page.locator("h1")).to_have_text(TOPICS[1])

    page.get_by_role("link", name="turn 2 of 24").click()
    expect(page.locator("h1")).to_have_text(f"Session {SESSION}")
    expect(page.locator(".turn", has_text=CANNED)).to_have_count(4)
    expect(page.locator("#turn-3")).to_contain_text("Step repetition")
    expect(page.locator("#turn-4")).to_contain_text("an earlier failure goes on")
    page.get_by_role("link", name="Last").first.click()
    expect(page.locator("#turn-24")).to_contain_text("<b>Question 19</b>")
