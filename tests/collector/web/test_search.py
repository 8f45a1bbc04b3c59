"""From a search to the step that has its words."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.browsers import expect
from tests.support.collector import eventually
from tests.support.page_runs import finish, paging, say, spans, stuck, use


def ledger(text):
    """The text is in step 242, far from the run's finding."""
    return stuck("find_order")[:-1] + paging(114)[1:] + use("reader", "read_note", {}, text) + [say("reader", "Done.")]


def test_a_redacted_address_is_found_and_leads_to_its_step(site):
    finish(site, spans("mailed", ledger("Written by ann@example.com"), "mailed"))
    assert [run["run_id"] for run in site.runs(q="ann@example.com", flagged=1)] == ["mailed"]
    assert not site.runs(q="bob@example.com")
    reply = site.http.get("/runs/mailed", params={"q": "ann@example.com"})
    assert reply.headers["location"].endswith("&step=242#step-242")
    assert site.http.get("/runs/mailed", params={"q": "nowhere"}).status_code == 200


@pytest.mark.services
def test_a_hit_opens_at_its_step_with_the_words_in_sight(page, site):
    finish(site, spans("sought", ledger("Filler.\n" * 500 + "The Quokka's entry is missing."), "sought"))
    page.goto("/runs")
    page.get_by_role("searchbox").fill("entry quokka")
    page.keyboard.press("Enter")
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    page.locator("#run-sought .lead a").click()
    expect(page.locator("#step-242 mark")).to_have_text(["Quokka", "entry"])
    expect(page.locator("#step-242 mark").first).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("entry quokka")


def test_a_collector_gathers_its_words_into_segments_and_still_finds_them(collector):
    lists = [" ".join(f"{page}x{number}" for number in range(5000)) for page in range(120)]
    calls = [message for page, text in enumerate(lists) for message in use("reader", "read", {"page": page}, text)]
    finish(collector, spans("wordy", [say("user", "Read."), *calls]))
    with closing(sqlite3.connect(collector.data_dir / "mast.db", timeout=60)) as store:
        eventually(lambda: store.execute("SELECT * FROM word_segments").fetchall())
    assert [len(collector.runs(q=word)) for word in ("0x17", "119x4999", "120x17")] == [1, 1, 0]
