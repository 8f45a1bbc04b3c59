"""From an alarm to its fix, in a browser."""

import re
import runpy
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.support.analysis import Bench
from tests.support.browsers import expect
from tests.support.collector import Collector, eventually
from tests.support.page_runs import finish, healthy, paging, priced, spans, stuck, versioned

pytestmark = pytest.mark.services


def mutes(site, service):
    return [one for one in site.http.get("/api/v1/mutes").json()["mutes"] if one["service"] == service]


def make_two_hours_old(site, run_id):
    with closing(sqlite3.connect(site.data_dir / "mast.db", timeout=60)) as store, store:
        for table in ("runs", "run_summaries"):
            store.execute(
                f"UPDATE {table} SET first_seen_ns = first_seen_ns - 7200000000000 WHERE run_id = ?", [run_id]
            )


def test_a_problem_is_resolved_as_of_a_version_and_comes_back(page, site):
    finish(site, versioned(spans("fix-1", priced(stuck("find_order")), "fix", **{"user.id": "ann"}), "1.0"))
    page.goto("/?service=fix")
    expect(page.locator("#spending")).to_contain_text("$1.75")
    page.locator("#problems .lead a").click()
    page.get_by_label("As of version").fill("1.1")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#state")).to_have_text("resolved in 1.1")
    site.send(versioned(spans("fix-2", stuck("find_order"), "fix"), "1.2"))
    expect(page.locator("#regressed")).to_contain_text("as of 1.1")
    page.get_by_role("button", name="Reopen").click()
    expect(page.locator("#state")).to_have_text("open")
    page.get_by_role("link", name="Compare two").click()
    expect(page.locator("#change-any")).to_contain_text("within noise")
    page.get_by_label("Before").select_option("1.2")
    page.wait_for_url(re.compile("service=fix&before=1.2&after=1.2"))


def test_a_cause_shows_only_where_evidence_supports_it(page, site):
    assert finish(site, spans("guessed", healthy(), "causes"))["blame"]
    finish(site, spans("evident", stuck("find_order"), "causes"))
    page.goto("/runs/guessed")
    page.get_by_role("button", name="Mark as failed").click()
    expect(page.locator("#no-findings")).to_contain_text("Nothing in its steps points to a cause")
    expect(page.get_by_text("likely cause")).to_have_count(0)
    page.goto("/runs/evident")
    expect(page.locator("#blame")).to_contain_text("first alarm begins here")


def test_a_double_click_mutes_one_problem_and_can_be_undone(page, site):
    for tool in ("first_tool", "second_tool"):
        finish(site, spans(tool, stuck(tool), "clicks"))
    page.goto("/?service=clicks")
    summary = page.locator("#problems .lead a").first.inner_text()
    box = page.get_by_role("button", name="Mute").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in (1, 2):  # so slowly that the next row has moved up
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#problems tbody tr").last).to_contain_text("Unmute")
    expect(page.get_by_role("alert")).to_contain_text(f"Muted: {summary[:50]}")
    assert [one["summary"] for one in mutes(site, "clicks")] == [summary]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Unmute")).to_have_count(0)
    assert not mutes(site, "clicks")


def test_a_mute_says_what_it_covers_and_then_shows_everywhere(page, site):
    runs = [finish(site, spans(f"hush-{times}", stuck("find_order", times), "hush")) for times in (4, 5, 6)]
    page.goto("/runs/hush-5")
    expect(page.locator(".finding")).to_contain_text("every finding like this in hush, by any agent: 3 runs so far")
    page.get_by_role("button", name="Mute").click()
    expect(page.locator(".finding .chip")).to_contain_text("muted")
    assert [one["summary"] for one in mutes(site, "hush")] == [runs[1]["findings"][0]["summary"]]
    page.goto("/runs?service=hush")
    expect(page.locator("#runs .chip")).to_contain_text(["muted"] * 3)


def test_the_worst_finding_comes_first_in_the_list(page, tmp_path):
    later = [{"id": "b", "mode": "2.6", "step": 20}, {"id": "c", "mode": "3.1", "step": 30, "severity": "critical"}]
    with closing(Bench({"data_dir": tmp_path / "data"})) as bench:
        bench.add_to_each_result(lambda first: [replace(first, **one, signature=one["id"]) for one in later])
        bench.send(spans("worst", stuck("find_order", 4)))
    with Collector(tmp_path / "data") as collector:
        page.goto(f"{collector.url}/runs")
        expect(page.locator("#runs .chip")).to_contain_text(["3.1", "1.3", "+1"])
        expect(page.locator("#runs .chip").first).to_have_class("chip critical")


def test_links_from_the_overview_keep_its_period(page, site):
    for name in ("then", "now"):
        finish(site, spans(f"aged-{name}", stuck("find_order"), "aged"))
    finish(site, spans("aged-fine", healthy(), "aged"))
    make_two_hours_old(site, "aged-then")
    links = {"#tiles a >> nth=0": 1, "#tiles a >> nth=1": 2, "#rates a >> nth=1": 1, "#problems .number a": 1}
    for period, older in [("1h", 0), ("24h", 1)]:
        for link, count in links.items():
            page.goto(f"/?service=aged&period={period}")
            expect(page.locator("#problems .number a")).to_have_text(str(1 + older))
            page.locator(link).click()
            expect(page.locator("#runs tbody tr")).to_have_count(count + older)
            expect(page.get_by_label("Period")).to_have_value(period)


def test_a_mark_on_a_withdrawn_finding_can_be_taken_back(page, site):
    made = spans("disproved", healthy(), "disproved", end="error")
    answer = spans("disproved", healthy(), "disproved")[-1]
    answer.span_id = "f" * 16  # a later end, which says that the run recovered
    assert finish(site, made)["findings"]
    page.goto("/runs/disproved")
    page.get_by_role("button", name="Wrong").click()
    expect(page.get_by_role("button", name="Wrong", pressed=True)).to_be_visible()
    site.send([answer])
    eventually(lambda: (run := site.run("disproved"))["status"] == "finished" and not run["findings"])
    page.reload()
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("#withdrawn")).to_have_count(0)
    assert not site.http.get("/api/v1/labels?service=disproved").text


def test_the_keys_go_on_past_a_hundred_steps(page, site):
    run = finish(site, spans("onward", paging(120) + stuck("find_order")[1:], "onward"))
    page.goto("/runs/onward?step=0#step-99")
    expect(page.locator("#step-99 .index")).to_be_focused()
    for key, step in [("j", 100), ("k", 99), ("e", run["findings"][0]["step"])]:
        page.keyboard.press(key)
        expect(page.locator(f"#step-{step} .index")).to_be_focused()


def test_a_flagged_run_is_saved_as_a_test_with_one_click(page, site):
    finish(site, spans("kept-fine", healthy(), "kept"))
    finish(site, spans("kept", stuck("find_order"), "kept"))
    page.goto("/runs/kept")
    with page.expect_download() as started:
        page.get_by_role("link", name="Save as a test").click()
    assert re.fullmatch(r"test_step_repetition_\w+\.py", started.value.suggested_filename)
    assert runpy.run_path(started.value.path())["RECORDING"]["task"] == "Where is order 7?"
    page.goto("/runs/kept-fine")
    expect(page.get_by_text("Save as a test")).to_have_count(0)


def test_services_counts_the_chosen_period(page, collector):
    blind = spans("patchy-blind", healthy(), "patchy")
    for span in blind:
        span.attributes = {
            key: value for key, value in span.attributes.items() if not key.endswith(("result", "messages"))
        }
    gap = finish(collector, blind)["unchecked"][0]
    collector.send([span for number in range(25) for span in spans(f"patchy-{number}", healthy(), "patchy")])
    collector.finished_runs(26, service="patchy")
    make_two_hours_old(collector, "patchy-blind")
    page.goto(f"{collector.url}/services")
    card = page.locator(".card").filter(has=page.get_by_role("link", name="patchy", exact=True))
    expect(card).to_contain_text(re.compile(f"{gap['missing']}.*1 of 26", re.S | re.I))
    page.get_by_role("link", name="1h").click()
    expect(card).to_contain_text("25 runs")
    expect(card).not_to_contain_text(gap["fix"])
