"""The pseudonyms' key stays the same, and is in no store and no backup."""

import sqlite3
from contextlib import closing

from mast_collector.settings import StoreSettings
from mast_collector.store.backup import back_up
from mast_monitor.inputs.redaction import Redactor
from tests.collector.store.sample_store import restore
from tests.support.collector import Collector
from tests.support.runs import run_of, trace_id

ADDRESS = "ana@example.com"


def page_with_address(collector, name):
    collector.send(run_of(name, [({}, ADDRESS)]))
    collector.wait_for(trace_id(name))
    return collector.http.get(f"/runs/{trace_id(name)}").text


def digits(key):
    return "".join(filter(str.isdigit, Redactor(key).text(ADDRESS)))


def test_pseudonyms_are_the_same_after_a_restart(store):
    with Collector(**store) as collector:
        key = (store["data_dir"] / "redaction.key").read_bytes()
        assert (store["data_dir"] / "redaction.key").stat().st_mode & 0o777 == 0o600
        collector.stop()
        collector.start()
        assert digits(key) in page_with_address(collector, "run")


def test_the_key_of_format_1_moves_out_and_no_backup_has_it(tmp_path):
    restore("1", folder := tmp_path / "data")
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        (key,) = store.execute("SELECT value FROM secrets").fetchone()
    back_up(StoreSettings(data_dir=folder), tmp_path / "before")
    with Collector(folder) as collector:
        assert digits(key) in page_with_address(collector, "run")
        back_up(StoreSettings(data_dir=folder), tmp_path / "after")
        assert [path.name for path in tmp_path.glob("*/*") if key in path.read_bytes()] == ["redaction.key"]
