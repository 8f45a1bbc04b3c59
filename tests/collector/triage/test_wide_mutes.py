"""In format 1 some detectors had one signature, so a mute of it silenced the whole detector. It still does."""

import sqlite3
import time
from contextlib import closing

import pytest

from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings
from mast_collector.notify.webhook import Webhook
from mast_collector.settings import StoreSettings
from mast_collector.store.alert_state import Muted
from mast_collector.store.database import Database
from mast_collector.store.findings import log_findings
from mast_collector.store.outbox import Outbox
from mast_collector.store.run_rows import Listing, RunRow
from mast_collector.store.summaries import write_summaries
from mast_collector.triage.mutes import all_mutes, mute
from mast_collector.triage.problems import ranked_problems
from tests.collector.store.sample_store import restore
from tests.support.changes import change, finding
from tests.support.collector import Collector

WIDE = "37ac92f5cfbd2531"  # of idle-turns
COVERED = finding("covered", detector="idle-turns", signature="specific")
OTHER = finding("other", detector="restart", signature="another")


@pytest.fixture
def database(tmp_path):
    restore("1", tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / "mast.db")) as store, store:
        store.execute("INSERT INTO mutes VALUES ('team', ?, 1, 'Nothing new for five turns.')", [WIDE])
    with closing(Database(StoreSettings(data_dir=tmp_path / "data"))) as database:
        yield database


def test_it_covers_the_detectors_new_signatures_in_its_service(database):
    outbox = Outbox(database, Webhook("http://127.0.0.1/", NotifySettings(), Links("https://mast.example")))
    changes, now_ns = [change(COVERED, OTHER, raised=[], service="team")], time.time_ns()
    with database.write() as connection:
        connection.exec_driver_sql("DELETE FROM outbox")
        log_findings(database, connection, changes, now_ns)
        write_summaries(database, connection, [RunRow("", now_ns, Listing(None, None, None), result=changes[0].result)])
        outbox.record(connection, changes, now_ns)
    muted = database.ask(Muted)
    assert [muted.by("team", COVERED), muted.by("team", OTHER), muted.by("shop", COVERED)] == [WIDE, None, None]
    problems = database.ask(ranked_problems, 0, 9, "team")
    assert [(one.signature, one.muted_by) for one in problems] == [("another", None), ("specific", WIDE)]
    body = outbox.claim(now_ns + 10**10).body
    assert (b'"id":"other"' in body, b'"id":"covered"' in body) == (True, False)


def test_muting_an_old_finding_with_that_signature_is_wide_too(database):
    old = finding(detector="idle-turns", signature=WIDE)
    with database.write() as connection:
        log_findings(database, connection, [change(old, service="third")], 1)
    assert mute(database, "third", WIDE)
    assert {one.service: one.detector for one in database.ask(all_mutes)} == {
        "shop": None,
        "team": "idle-turns",
        "third": "idle-turns",
    }


def test_it_is_shown_as_wide(database, tmp_path):
    with Collector(tmp_path / "data") as collector:
        assert "Every finding of the detector idle-turns" in collector.http.get("/detectors").text
