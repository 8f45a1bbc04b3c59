"""Grouping, rate limits and mutes on both databases, with the clock in the test's hands."""

import json
import time

import pytest

from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings
from mast_collector.notify.webhook import Webhook
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.findings import log_findings
from mast_collector.store.outbox import CLAIM_SECONDS, Notice, Outbox
from mast_collector.store.tables.triage import mutes
from tests.support.changes import change, finding

START_NS = time.time_ns()


def at(seconds):
    return START_NS + int(seconds * 1e9)


class Desk:
    def __init__(self, database):
        self.database = database

    @property
    def outbox(self):
        """A new one each time, as after a restart or on another replica."""
        return Outbox(self.database, Webhook("http://127.0.0.1/", NotifySettings(), Links("https://mast.example")))

    def record(self, seconds, *changes):
        with self.database.write() as connection:
            self.outbox.record(connection, changes, at(seconds))

    def analysed(self, seconds, *findings):
        """The findings of one run as they now stand."""
        changes = [change(*findings, raised=[])]
        with self.database.write() as connection:
            log_findings(self.database, connection, changes, at(seconds))
        self.record(seconds, *changes)

    def deliver(self, seconds):
        if call := self.outbox.claim(at(seconds)):
            self.outbox.settle(call, at(seconds))
        return call and json.loads(call.body)


@pytest.fixture
def desk(store):
    database = Database(CollectorSettings(**store))
    yield Desk(database)
    database.close()


def test_like_alarms_share_a_call_and_later_ones_wait_for_the_interval(desk):
    desk.record(0, change(finding(), finding("minor", severity="info"), run_id="a/b"))
    desk.record(3, change(finding(severity="critical"), run_id="second"))
    assert desk.deliver(4) is None
    message = desk.deliver(5)
    assert (message["title"], message["severity"]) == ("Step repetition (1.3) in shop: 2 alarms", "critical")
    assert message["runs_url"] == "https://mast.example/runs?service=shop&mode=1.3"
    assert [alarm["url"] for alarm in message["alarms"]] == [
        "https://mast.example/runs/a%2Fb#finding-f1",
        "https://mast.example/runs/second#finding-f1",
    ]
    desk.record(6, *(change(finding(), run_id=str(n)) for n in range(250)))
    assert desk.deliver(64) is None
    message = desk.deliver(65)
    assert (message["count"], len(message["alarms"])) == (250, 100)
    assert desk.deliver(1000) is None


def test_a_storm_is_spaced_out_and_every_service_gets_its_turn(desk):
    calls = []
    for second in range(100):
        desk.record(second, *(change(finding(), service=f"service {n}", run_id=str(second)) for n in range(25)))
        calls += [(second, message["service"]) for message in [desk.deliver(second)] if message]
    assert [second for second, _ in calls] == list(range(5, 100, 3))
    assert len({service for _, service in calls[:25]}) == 25


def test_a_claim_keeps_other_replicas_off_until_it_runs_out(desk):
    desk.record(0, change(finding()))
    lost = desk.outbox.claim(at(10))
    assert desk.outbox.claim(at(10 + CLAIM_SECONDS - 1)) is None
    assert desk.outbox.claim(at(10 + CLAIM_SECONDS)) == lost


def test_what_is_withdrawn_or_muted_while_it_waits_is_never_sent(desk):
    standing = [finding("known", signature="known"), finding("news")]
    desk.analysed(0, finding("wrong"), *standing)
    desk.record(0, change(finding("known", signature="known", mode="2.1")))
    desk.analysed(1, *standing)
    with desk.database.write() as connection:
        connection.execute(mutes.insert(), {"service": "shop", "signature": "known", "muted_ns": 0, "summary": ""})
    (message,) = filter(None, map(desk.deliver, range(5, 100, 10)))
    assert (message["count"], message["alarms"][0]["id"]) == (1, "news")
    assert (desk.outbox.overdue_seconds(at(1000)), desk.outbox.expire(at(87_000))) == (0, 0)


def test_an_alarm_that_is_withdrawn_unsent_and_then_stands_again_is_sent_once(desk):
    desk.analysed(0, finding())
    desk.analysed(1)
    assert desk.deliver(10) is None
    desk.analysed(20, finding())
    assert [message["count"] for message in map(desk.deliver, range(20, 200, 30)) if message] == [1]


def test_links_lead_to_the_collector_as_it_listens(tmp_path):
    (certificate := tmp_path / "cert.pem").touch()
    links = Links.of(CollectorSettings(tls_cert=certificate))
    assert links.finding(Notice("..", "shop", None, finding())) == "https://127.0.0.1:4318/runs/?id=..#finding-f1"


def test_a_day_is_the_limit(desk):
    desk.record(0, change(finding()), change(finding(), run_id="analysed again", received_ns=at(-90_000)))
    assert (desk.outbox.overdue_seconds(at(60)), desk.outbox.overdue_seconds(at(100))) == (0, 40)
    assert (desk.outbox.expire(at(86_000)), desk.outbox.expire(at(87_000))) == (0, 1)
    assert desk.deliver(87_001) is None


@pytest.mark.parametrize(
    ("severity", "is_muted", "told"),
    [("warning", False, ["1.3"]), ("critical", False, ["1.3", "3.1"]), ("warning", True, ["3.1"])],
)
def test_one_event_is_told_once_unless_it_gets_worse_or_its_start_is_muted(desk, severity, is_muted, told):
    if is_muted:
        with desk.database.write() as connection:
            connection.execute(mutes.insert().values(service="shop", signature="same-call", muted_ns=0, summary=""))
    desk.analysed(0, finding(), finding("end", mode="3.1", signature="end", severity=severity, follows="f1"))
    calls = [desk.deliver(seconds) for seconds in (100, 200, 300)]
    assert sorted(call["mode"] for call in calls if call) == told
