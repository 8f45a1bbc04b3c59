import html
import re

import pytest

from mast_collector.links import run_link
from tests.support.collector import eventually
from tests.support.page_runs import MARKUP, finish, healthy, looping, paging, refund, spans, words


def listed(site, **query):
    """On the page, which must agree with the API."""
    page = site.http.get("/runs", params=query).raise_for_status().text
    found = set(map(html.unescape, re.findall(r'<tr id="run-([^"]*)"', page)))
    assert found == {run["run_id"] for run in site.runs(**query)}
    return found


@pytest.fixture(scope="module")
def shelf(site):
    newer = spans("shelf-loop", looping(task="Überweisung 100% prüfen"), "shelf")
    for span in newer:
        span.version = "2.0"
    ann = {"enduser.id": "ann@example.com", "tag.tags": ["beta", "eu%"]}
    session = {"gen_ai.conversation.id": "shelf-chat"}
    site.send(spans("shelf-open", healthy(), "shelf")[:-1])
    site.send(spans("shelf-fine", healthy("Track my PARCEL"), "shelf", **session, **ann))
    site.send(spans("shelf-next", healthy(), "shelf", **session, **{"user.id": 7, "tag.tags": "eu,beta"}))
    loop = finish(site, newer)
    site.finished_runs(3, service="shelf")
    return loop


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"mode": "", "status": "", "q": " "}, "loop fine next open"),
        ({"mode": "1.3"}, "loop"),
        ({"mode": "2.1"}, ""),
        ({"status": "Running"}, "open"),
        ({"flagged": "1"}, "loop"),
        ({"version": "2.0"}, "loop"),
        ({"version": "unknown"}, "fine next open"),
        ({"agent": "support"}, "loop"),
        ({"session": "shelf-chat"}, "fine next"),
        ({"q": "parcel track"}, "fine"),
        ({"q": "überweisung PRÜFEN"}, "loop"),
        ({"q": "%"}, "loop"),
        ({"q": "find_ord"}, "loop"),
        ({"q": "depot Find_Order"}, "fine next open"),
        ({"q": "shelf-open"}, "open"),
        ({"q": "\0", "version": "\0", "problem": "\0", "tag": "\0", "user_id": "\0"}, ""),
        ({"flagged": "false", "utm_source": "mail"}, "fine next open"),
        ({"severity": "Warning", "period": "1h"}, "loop"),
        ({"session_id": "shelf-chat", "since": "2020-01-01T00:00:00Z"}, "fine next"),
        ({"until": "2020-01-01T00:00:00Z"}, ""),
        ({"user_id": "ann@example.com"}, "fine"),
        ({"user_id": "7"}, "next"),
        ({"tag": "beta"}, "fine next"),
        ({"tag": ["beta", "eu"]}, "next"),
        ({"tags": "eu%, beta"}, "fine"),
        ({"tag": "Beta"}, ""),
    ],
)
def test_filters_and_search(site, shelf, query, expected):
    assert listed(site, service="shelf", **query) == {f"shelf-{name}" for name in expected.split()}


def test_a_users_address_is_stored_as_a_pseudonym(site, shelf):
    assert re.fullmatch(r"<email:\d+>", site.run("shelf-fine")["user_id"])


@pytest.mark.parametrize("path", ["/", "/runs", "/problems", "/compare", "/services", "/detectors"])
def test_an_unknown_filter_is_named_on_a_page(site, shelf, path):
    reply = site.http.get(path, params={"servce": "shelf"})
    assert reply.status_code == 400 and "unknown filter: servce" in words(reply.text)


@pytest.mark.parametrize("path", ["runs", "problems", "services", "precision", "labels", "judge"])
def test_an_unknown_filter_is_named_by_the_api(site, path):
    reply = site.http.get(f"/api/v1/{path}?servce=shelf&flaged=")
    assert (reply.status_code, reply.json()) == (400, {"detail": "unknown filter: servce, flaged"})


def test_a_bad_value_is_named(site, shelf):
    assert "period: Input should be '1h'" in words(site.http.get("/runs?period=2h").text)
    assert site.http.get("/api/v1/runs?period=2h").json()["detail"][0]["loc"] == ["query", "period"]


def test_like_loops_are_one_row_that_leads_to_their_runs(site):
    for number in range(60):
        site.send(spans(f"many-{number}", looping(3 + number % 3) if number % 4 else healthy(), "many"))
    site.finished_runs(60, service="many")
    page = site.http.get("/", params={"service": "many"}).text
    assert "Flagged 75% 45 runs with an alarm" in words(page)
    assert page.count('<tr id="problem-') == 1 and "<b>45</b>" in page
    address = html.unescape(re.search(r'href="(/runs\?[^"]*problem=[^"]*)"', page)[1])
    assert site.http.get(address).text.count('<tr id="run-') == 45

    first = site.http.get("/runs?service=many").text
    second = site.http.get(html.unescape(re.search(r'href="([^"]*)" rel="next"', first)[1])).text
    assert len(set(re.findall(r'<tr id="run-([^"]*)"', first + second))) == 60


def test_a_run_shows_its_cause_its_chain_and_the_remedies(site):
    run = finish(site, spans("chain", refund(), "chain"))
    text = words(site.http.get("/runs/chain").text)
    assert f"Likely cause {run['blame']['agent']} at step {run['blame']['step']} {run['blame']['reasons'][0]}" in text
    assert "Runners-up" in text
    assert "which led to 3.3 Incorrect verification" in text
    assert all(finding["remedy"] in text for finding in run["findings"])


def test_a_run_knows_its_place_in_a_session(site, shelf):
    page = site.http.get("/runs/shelf-fine").text
    assert "turn 1 of 2" in page and '<a href="/runs/shelf-next" rel="next"' in page


def test_what_could_not_be_checked_is_shown_with_its_fix(site):
    messages = healthy()
    for message in messages:
        message.text = None
    spots = finish(site, spans("blind", messages, "blind"))["unchecked"]
    assert len(spots) > len({spot["fix"] for spot in spots})
    for address in ("/runs/blind", "/services"):
        text = words(site.http.get(address).text)
        for spot in spots:
            assert f"Missing: {spot['missing']}" in text and text.count(spot["fix"]) == 1


def test_services_counts_every_run_of_the_period(site):
    blind = healthy()
    blind[-1].text = None
    finish(site, spans("mixed-blind", blind, "mixed"))
    site.send([span for number in range(30) for span in spans(f"mixed-{number}", healthy(), "mixed")])
    site.finished_runs(31, service="mixed")
    assert "Missing: message text in 1 of 31 runs" in words(site.http.get("/services").text)
    for period, expected in [("1h", (31, 124, [1])), ("", (20, 80, []))]:
        reports = site.http.get("/api/v1/services", params={"period": period}).json()["services"]
        [report] = [one for one in reports if one["service"] == "mixed"]
        assert (report["recent_runs"], report["steps"], [gap["runs"] for gap in report["unchecked"]]) == expected


def test_a_long_run_comes_a_page_at_a_time_opening_at_its_alarm(site):
    finish(site, spans("long", paging(120) + looping()[1:], "long"))

    def shown(**query):
        return [int(n) for n in re.findall(r'id="step-(\d+)"', site.http.get("/runs/long", params=query).text)]

    assert shown() == shown(step="9" * 5000) == shown(step="-x") == list(range(200, 253))
    assert shown(step=150) == list(range(100, 200))


def test_a_late_span_takes_its_place_in_a_run_that_was_shown(site):
    made = spans("late", healthy(), "late")
    late = made.pop(1)
    finish(site, made)
    assert 'id="step-3"' not in site.http.get("/runs/late").text
    site.send([late])
    eventually(lambda: (run := site.run("late"))["steps"] == 4 and run["status"] == "finished")
    assert "0 user Where is order 7?" in words(site.http.get("/runs/late").text)


def test_a_run_that_has_only_started_has_a_page(site):
    site.send(spans("begun", healthy(), "begun")[:1])
    site.wait_for("begun", "running")
    assert "No steps yet" in words(site.http.get("/runs/begun").text)


def test_any_text_can_be_the_id_of_a_run(site):
    ids = ["a/b?c#d%41", "..", "two\nlines", "Ünï 🙂", MARKUP]
    for number, run_id in enumerate(ids):
        site.send(spans(run_id, healthy(f"Odd task {number}"), "odd"))
    site.finished_runs(len(ids), service="odd")
    for number, run_id in enumerate(ids):
        assert f"Odd task {number}</h1>" in site.http.get(run_link(run_id)).text


@pytest.mark.parametrize(
    "address", ["/runs/nothing", "/problems/a-b", "/runs?cursor=x", "/step?run_id=shelf-fine&step=4", "/step"]
)
def test_a_wrong_address_gets_a_page_that_says_so(site, shelf, address):
    reply = site.http.get(address)
    assert reply.status_code == 404 and "<h1>No such" in reply.text


@pytest.mark.parametrize(
    "address", ["/", "/problems", "/compare", "/runs", "/runs/shelf-loop", "/services", "/detectors"]
)
def test_every_page_has_a_strict_policy(site, shelf, address):
    policy = site.http.get(address).raise_for_status().headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "*" not in policy
