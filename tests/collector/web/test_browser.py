import json
import re

import pytest

from mast_monitor.inputs.spans import Event
from mast_monitor.steps import Message, ToolCall
from tests.support.browsers import expect
from tests.support.collector import Collector, eventually
from tests.support.judge import ScriptedJudge, flags
from tests.support.page_runs import MARKUP, finish, healthy, looping, paging, refund, say, spans, use, versioned

pytestmark = pytest.mark.services


def hostile_spans():
    """A loop with markup in each field that a sender controls, and a NUL and a turn of the text's direction."""
    text = f"{MARKUP}\0\u202e"
    call = Message("assistant", text, text, text, calls=(ToolCall(text, text, text),))
    rounds = [[call, Message("tool", text, text, call_id=text, tool=text, failed=True)] for _ in range(4)]
    messages = [Message("system", text, text), say("user", text * 30, text), *(one for pair in rounds for one in pair)]
    attributes = {"gen_ai.conversation.id": text, "mast.framework": text, "gen_ai.request.model": text, text: text}
    attributes |= {"user.id": text, "tag.tags": [text]}
    made = spans(MARKUP, messages, text, **attributes)
    for span in made:
        span.name = span.version = span.scope = text
        span.error = text if span.error is not None else None
        span.events = (Event(text, span.end_ns, {text: text}),)
    return made


def test_markup_in_every_field_stays_text_on_every_page(page, tmp_path):
    def verdict(_seen):
        cited = {"step": 1, "quote": "window.ran=1", "reason": MARKUP, "agent": MARKUP}
        return {"summary": MARKUP, "failures": [cited | {"mode": "2.3"}], "succeeded": False, "mistake": cited}

    def is_inert():
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img, main script, [onerror]").count() == 0
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth <= innerWidth]") == [None, True]

    with ScriptedJudge(verdict) as judge, Collector(tmp_path / "data", **judge.settings, judge_rate=1) as collector:
        collector.send(hostile_spans())
        eventually(lambda: [run for run in collector.runs() if run["judge"]])
        page.goto(collector.url)
        is_inert()
        page.locator("#problems .lead a").first.click()
        expect(page.locator("#versions")).to_be_visible()
        is_inert()
        page.locator("#examples a").first.click()
        expect(page.locator("#review")).to_contain_text("<script>")
        page.get_by_role("button", name="Right").first.click()
        expect(page.get_by_role("button", name="Right", pressed=True)).to_be_visible()
        page.get_by_role("button", name="Mute").first.click()
        expect(page.get_by_role("button", name="Unmute")).to_be_visible()
        page.get_by_role("link", name="Show all of step 1").click()
        expect(page.locator("[data-expanded]")).to_be_visible()
        is_inert()
        page.get_by_role("link", name="Similar runs").first.click()
        expect(page.locator("#runs tbody tr")).to_have_count(1)
        page.get_by_role("searchbox").fill(MARKUP)
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile("q="))
        is_inert()
        for address in ("/services", "/detectors", "/problems", "/compare"):
            page.goto(collector.url + address)
            is_inert()


def test_filters_live_in_the_address(page, site):
    site.send(spans("sieve-fine", healthy(), "sieve"))
    finish(site, spans("sieve-loop", looping(), "sieve"))
    page.goto("/runs?service=sieve")
    page.get_by_label("Mode").select_option("1.3")
    page.wait_for_url("/runs?service=sieve&mode=1.3")
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    expect(page.get_by_label("Mode")).to_be_focused()
    page.go_back()
    expect(page.locator("#runs tbody tr")).to_have_count(2)
    expect(page.get_by_label("Mode")).to_have_value("")


def test_a_fold_shows_how_its_repeats_differ(page, site):
    error = "Error: the order service timed out at 2026-03-03T10:02:{}Z"
    calls = [use("support", "find_order", {"order": 7}, error.format(10 + n), failed=True) for n in range(5)]
    finish(site, spans("differing", [say("user", "Hello?"), *(one for call in calls for one in call)], "differing"))
    page.goto("/runs/differing")
    expect(page.locator(".fold summary del").first).to_have_text("10Z")
    expect(page.locator(".fold summary ins").first).to_have_text("11Z")
    expect(page.locator("#step-4")).to_be_hidden()


def test_links_reach_any_step_or_finding_of_5000_steps(page, site):
    run = finish(site, spans("huge", paging(2000) + looping(500)[1:], "huge"))
    for step in (7, 2345, 4555):  # the last is in a fold
        page.goto("about:blank")
        page.goto(f"/runs/huge#step-{step}")
        expect(page.locator(f"#step-{step}")).to_be_in_viewport()
        assert page.locator("*").count() < 4000
    for finding in run["findings"]:
        page.goto("about:blank")
        page.goto(f"/runs/huge#finding-{finding['id']}")
        expect(page.locator(f"#step-{finding['step']}")).to_be_in_viewport()
        expect(page.locator(f"#finding-{finding['id']}")).to_be_in_viewport()
    page.locator("#timeline .dot").first.click()
    expect(page.locator("#step-0")).to_be_in_viewport()
    page.goto("/runs/huge#step-9999")
    expect(page.get_by_role("alert")).to_have_text("This run has no such step.")


def test_the_keyboard_alone_finds_reads_and_marks_a_run(page, site):
    finish(site, spans("keys", looping(task="A keyboard task"), "keys"))
    page.goto("/runs")
    page.keyboard.press("/")
    page.keyboard.type("keyboard\n")
    page.wait_for_url("/runs?q=keyboard")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("/runs/keys")
    wrong = page.get_by_role("button", name="Wrong").first
    for _ in range(40):
        if not wrong.evaluate("button => button === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(wrong).to_have_attribute("aria-pressed", "true")
    expect(wrong).to_be_focused()
    assert json.loads(site.http.get("/api/v1/labels?service=keys").text)["id"] == "keys"
    for key, step in [("j", 0), ("e", 1), ("e", 3), ("k", None), ("k", 2)]:
        page.keyboard.press(key)
        expect(page.locator(".fold summary" if step is None else f"#step-{step} .index").first).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_switched(page, site):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    page.goto("/")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    assert not is_dark()


def test_every_page_fits_a_phone(page, site):
    long = "phone-" + "w" * 80
    made = spans("phone", [*refund(), say("x" * 300, "y" * 3000)], long, **{"user.id": long, "tag.tags": [long]})
    finish(site, versioned(made, long))
    [problem, *_] = site.http.get("/api/v1/problems", params={"service": long}).json()["problems"]
    page.set_viewport_size({"width": 360, "height": 740})
    for address in (
        "/",
        f"/runs?tag={long}",
        "/runs/phone",
        "/services",
        "/detectors",
        "/problems",
        f"/problems/{problem['id']}",
        f"/compare?service={long}&before={long}",
    ):
        page.goto(address)
        overflowing = "[...document.querySelectorAll('body *')].filter(e => e.getBoundingClientRect().right > 361)"
        cut = "[...document.querySelectorAll('.chip, .line, button')].filter(e => e.scrollWidth > e.clientWidth + 1)"
        assert page.evaluate(f"[...{overflowing}, ...{cut}].map(e => e.outerHTML)") == [], address


def test_the_judges_verdict_and_estimates_are_shown(page, tmp_path):
    script = flags("In Lyon.", "2.3")
    with ScriptedJudge(script) as judge, Collector(tmp_path / "data", **judge.settings, judge_rate=1) as collector:
        finish(collector, spans("judged", healthy()))
        eventually(lambda: collector.run("judged")["findings"])
        page.goto(f"{collector.url}/runs/judged")
        expect(page.locator("#review")).to_contain_text("The run failed")
        expect(page.locator("#blame")).to_contain_text(re.compile("says the judge.*support at step.3", re.S))
        expect(page.locator("#step-3 mark")).to_have_text("In Lyon.")
        page.goto(collector.url)
        expect(page.locator("#judge tbody tr").first).to_contain_text(re.compile("Task derailment.*100%", re.S))
        expect(page.locator("#problems")).to_contain_text("found by the judge")


def test_a_reader_signs_in_on_the_way_to_a_finding_and_cannot_mark_it(page, tmp_path):
    with Collector(tmp_path / "data", token="all-rights-0123456789", read_token="only-reads-0123456789") as collector:
        finding = finish(collector, spans("closed", looping()))["findings"][0]
        address = f"{collector.url}/runs/closed#finding-{finding['id']}"
        page.goto(address)
        page.get_by_label("Token").fill("only-reads-0123456789")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Right").first.click()
        expect(page.get_by_role("alert")).to_contain_text("your token may only read")
        assert page.url == address
        page.context.clear_cookies()
        page.get_by_role("button", name="Wrong").first.click()
        expect(page.get_by_role("alert")).to_contain_text("you are signed out")
        page.locator("#live").dblclick()  # pause and resume, which updates at once
        expect(page.locator("#live")).to_have_text("Signed out")
        page.get_by_role("link", name="Sign in").click()
        page.get_by_label("Token").fill("all-rights-0123456789")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Right").first.click()
        expect(page.get_by_role("button", name="Right", pressed=True)).to_be_visible()
        assert page.url == address
