"""A store of format 1 with a long run in it, converted by a real collector that is killed or has no room."""

import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest

from mast_collector.store.deletion import Deleter
from mast_collector.store.packing.steps import pack_step
from mast_collector.store.runs import mark_due
from mast_collector.store.steps import add_missing_steps, stored_steps
from mast_collector.store.tables.core import steps
from mast_monitor.inputs.otlp.decode import decode_traces
from tests.collector.store.sample_store import format_1_with
from tests.support.analysis import GRACE, Bench
from tests.support.collector import MAST_MONITOR, Collector, eventually
from tests.support.long_runs import Coder


def position(folder):
    with closing(sqlite3.connect(folder / "mast.db", timeout=60)) as store:
        return dict(store.execute("SELECT name, position FROM cursors")).get("repack from", 0)


def serving(folder, **options):
    command = [MAST_MONITOR, "serve", "--port", "0", "--grpc-port", "0", "--data-dir", folder]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
def test_kills_and_a_full_disk_on_the_way_lose_nothing(tmp_path):
    coder = Coder("run")
    format_1_with({"data_dir": (folder := tmp_path / "data")}, spans := coder.work(250))
    size_before = (folder / "mast.db").stat().st_size
    for _ in range(2):
        reached = position(folder)
        with serving(folder) as collector:
            try:
                eventually(lambda reached=reached: position(folder) > reached)
            finally:
                collector.kill()
    reached = position(folder)
    assert 0 < reached < len(spans)

    with serving(folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))) as collector:
        try:
            assert any("Nothing is lost" in line for line in collector.stderr)
        finally:
            collector.kill()
    assert position(folder) == reached

    with Collector(folder) as collector:
        eventually(lambda: (run := collector.run(coder.run_id)) and run["tool_calls"] == coder.calls)
    assert "format 2: done" in collector.log and (folder / "mast.db").stat().st_size < size_before / 20
    lines = subprocess.check_output([MAST_MONITOR, "export", "--data-dir", folder]).splitlines()
    assert [span for line in lines for span in decode_traces(line, "json").spans] == spans
    assert max(map(len, lines)) < 8 * 2**20


@pytest.mark.parametrize("meanwhile", ["nothing", "deleted", "reopened"])
def test_a_closed_long_run_gets_its_stored_steps_unless_it_has_changed(store, meanwhile):
    coder = Coder("run", window=5000, large=(3000, 5000))
    with closing(Bench(store)) as bench:
        bench.send([*coder.work(300), coder.root()])
        bench.wait(GRACE)
        database, result = bench.database, bench.result("run")
        packed = list(map(pack_step, database.ask(stored_steps, result)))
        with database.write() as connection:
            connection.execute(steps.delete())
            mark_due(connection, [coder.run_id] if meanwhile == "reopened" else [])
        if meanwhile == "deleted":
            Deleter(database).delete_run(coder.run_id)
        add_missing_steps(database, coder.run_id, packed)
        added = database.ask(
            lambda connection: connection.scalars(steps.select().with_only_columns(steps.c.payload)).all()
        )
        assert sorted(added) == sorted(step.payload for step in packed if meanwhile == "nothing")
