"""A store of each format opens, whole."""

import json
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from mast_collector.settings import StoreSettings
from mast_collector.store.database import Database
from mast_collector.store.tables.core import metadata
from mast_monitor.common.errors import UserError
from tests.collector.store import sample_store
from tests.collector.store.sample_store import OPEN_RUN, SAMPLES, SENT, answers, format_of, restore
from tests.support.collector import Collector, eventually
from tests.support.runs import trace_id

FOR_GOOD = {"retention_days": 30_000, "flagged_retention_days": 30_000}


def row_counts(folder):
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return {name: store.execute(f"SELECT count(*) FROM {name}").fetchone() for (name,) in tables.fetchall()}


def without_new_fields(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_fields(now[key], value) for key, value in then.items() if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


@pytest.mark.parametrize("dump", sorted(SAMPLES.glob("*.sql")), ids=lambda path: path.stem)
def test_a_store_of_an_earlier_format_keeps_everything_and_goes_on(dump, tmp_path):
    restore(dump.stem, folder := tmp_path / "store")
    rows, said = row_counts(folder), json.loads(dump.with_suffix(".json").read_text())
    Database(StoreSettings(data_dir=folder)).close()
    kept = row_counts(folder)
    assert [name for name, count in rows.items() if kept[name] < count] == []
    with Collector(folder, **FOR_GOOD) as collector:
        assert without_new_fields(answers(collector), said) == said
        problems = collector.http.get("/api/v1/problems").json()["problems"]
        assert [(one["mode"], one["runs"], bool(one["muted_by"])) for one in problems] == [("1.3", 2, True)]
        assert collector.http.get("/api/v1/services?period=all").json()["services"][0]["recent_runs"] == 3
        assert [run["run_id"] for run in eventually(lambda: collector.runs(q="depot"))] == [trace_id("done")]
        (raised,) = collector.run(trace_id("open"))["findings"]
        collector.send(OPEN_RUN[SENT:])
        run = collector.wait_for(trace_id("open"))
        assert run["spans"] == len(OPEN_RUN)
        assert raised["id"] in [finding["id"] for finding in run["findings"]]
        assert collector.metric("mast_findings_total", mode="1.3") == 0


def test_todays_format_has_every_declared_table_and_index_and_each_earlier_one_a_dump(tmp_path):
    with closing(Database(StoreSettings(data_dir=tmp_path))) as database, database.read() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
    assert [one for one in differences if not one[0].startswith("remove")] == []
    for earlier in range(1, int(format_of(tmp_path))):
        assert (SAMPLES / f"{earlier}.sql").exists(), sample_store.__doc__


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    Database(StoreSettings(data_dir=tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "mast.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = 'future'")
    before = (tmp_path / "mast.db").read_bytes()
    with pytest.raises(UserError, match="from a newer mast-monitor"):
        Database(StoreSettings(data_dir=tmp_path))
    assert (tmp_path / "mast.db").read_bytes() == before
