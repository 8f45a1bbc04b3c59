"""A damaged page costs what is on it, and nothing else."""

import sqlite3
from contextlib import closing

import httpx
import pytest

from mast_collector.settings import StoreSettings
from mast_collector.store.database import Database
from mast_collector.store.spans import store_spans
from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.analysis import Bench, packed
from tests.support.collector import Collector, eventually
from tests.support.runs import looping, trace_id


def damage(folder, name, place):
    """Overwrites one leaf of a table or an index."""
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        query = "SELECT pgoffset, pgsize FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path"
        leaves = store.execute(query, [name]).fetchall()
    offset, size = leaves[int(place * (len(leaves) - 1))]
    with (folder / "mast.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "place", "most_lost"), [("spans", 0.7, 15), ("spans", 1, 15), ("spans_by_run", 0.5, 0), ("runs", 0.5, 0)]
)
def test_detection_goes_on_and_the_loss_is_reported(tmp_path, name, place, most_lost):
    folder = tmp_path / "data"
    with closing(Bench({"data_dir": folder})) as bench:
        bench.now_ns -= 3600 * 10**9
        bench.send([span for number in range(30) for span in looping(number)])
    with closing(Database(StoreSettings(data_dir=folder))) as database:
        store_spans(database, packed([span for number in range(30, 60) for span in looping(number)]))
    damage(folder, name, place)
    with Collector(folder) as collector:
        request = traces_request([span for number in range(60, 120) for span in looping(number)])
        eventually(lambda: collector.http.post("/v1/traces", json=request).status_code == httpx.codes.OK)
        eventually(lambda: collector.metric("mast_store_repairs_total") == 1)
        assert collector.wait_for(trace_id(119))["findings"]
        eventually(lambda: sum(run["spans"] for run in collector.runs()) >= 120 * 8 - most_lost)
        assert collector.http.get("/readyz").is_success
    assert ("Rows of the table" in collector.log) == (name != "spans_by_run")
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
