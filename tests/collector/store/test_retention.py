"""Retention and deletion, on both databases."""

import os
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from mast_collector.ingest.admission import Admission
from mast_collector.store.deletion import Deleter
from mast_collector.store.retention import Retention
from mast_collector.store.room import room_on_disk
from mast_collector.store.tables.core import runs, spans
from mast_collector.triage.marks import mark_failed, mark_finding
from mast_monitor.inputs.otlp.batch import Batch
from mast_monitor.inputs.spans import Span
from tests.support.analysis import GRACE, Bench
from tests.support.collector import eventually
from tests.support.runs import healthy, looping, trace_id

DAY_NS = 86_400 * 10**9


@pytest.fixture
def bench(store):
    with closing(Bench(store)) as bench:
        yield bench


def no_run(name, service="shop"):
    return [Span(trace_id(name), "1" * 16, None, "GET /", 1, 2, {}, service)]


def retain(bench, days=0, **settings):
    retention = Retention(bench.database, bench.settings.model_copy(update=settings), lambda *_: None)
    list(retention.apply(bench.now_ns + days * DAY_NS))


def kept(bench, *names):
    with bench.database.read() as connection:
        of_runs, of_spans = (set(connection.scalars(sa.select(table.c.run_id))) for table in (runs, spans))
    assert of_runs == of_spans
    return [name for name in names if trace_id(name) in of_runs]


def on_disk(bench):
    return b"".join(path.read_bytes() for path in bench.settings.data_dir.glob("mast.db*"))


def test_by_age_other_traces_go_first_flagged_runs_last_and_open_runs_never(bench):
    names = ("other", "healthy", "flagged", "open")
    bench.send(no_run("other") + healthy("healthy") + looping("flagged") + healthy("open")[:1])
    bench.wait(GRACE)
    for gone, days in enumerate((0, 1, 15, 91)):
        retain(bench, days)
        assert kept(bench, *names) == list(names[gone:])


def test_by_size_the_oldest_unflagged_runs_go_and_the_files_shrink(bench):
    for number in range(20):
        run = (looping if number < 2 else healthy)(number)
        run[0].attributes["padding"] = os.urandom(50_000).hex()
        bench.send(run)
        bench.wait(GRACE)
    retain(bench, max_store_bytes=1_200_000 if not bench.database.is_sqlite else 900_000)
    left = kept(bench, *range(20))
    assert left == [0, 1, *range(22 - len(left), 20)]
    assert 7 <= len(left) <= 12
    assert len(on_disk(bench)) < 1_000_000


def test_deleting_leaves_nothing_in_any_table_or_file(bench):
    bench.send(looping("run") + looping("a", "secret-shop") + no_run("b", "secret-shop") + healthy("kept"))
    deleter = Deleter(bench.database)
    assert (deleter.delete_run(trace_id("run").upper()), deleter.delete_run("\0")) == (True, False)
    assert (deleter.delete_service("secret-shop"), deleter.delete_service("\0")) == (2, None)
    bench.database.release_space()
    bench.wait(GRACE)
    assert kept(bench, "run", "a", "b", "kept") == ["kept"]
    with bench.database.read() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM findings")) == 0
    assert not any(text in on_disk(bench) for text in (b"secret-shop", b"no such order", trace_id("run").encode()))

    bench.send(looping("run")[-2:])  # late spans start afresh
    assert (bench.result("run").spans, bench.result("run").alarms) == (2, [])


def fill(bench, runs):
    for run in runs:
        run[0].attributes["padding"] = os.urandom(50_000).hex()
        bench.send(run)


def test_a_marked_run_stays_until_someone_deletes_it(bench):
    fill(bench, [looping("finding"), healthy("outcome"), looping("unmarked")])
    bench.wait(GRACE)
    mark_finding(bench.database, bench.result("finding"), bench.result("finding").findings[0], False)
    mark_failed(bench.database, bench.result("outcome"), True)
    retain(bench, days=1000, max_store_bytes=1)
    assert kept(bench, "finding", "outcome", "unmarked") == ["finding", "outcome"]
    mark_failed(bench.database, bench.result("outcome"), False)
    retain(bench, days=1000)
    assert kept(bench, "finding", "outcome") == ["finding"]


def test_an_open_run_that_outgrows_the_store_is_bounded_and_costs_no_flagged_run(bench):
    fill(bench, map(looping, range(5)))
    bench.wait(GRACE)
    *large, root = looping("large", times=60)
    fill(bench, [[span] for span in large[:-1]])
    retain(bench, max_store_bytes=1_500_000)
    assert kept(bench, *range(5), "large") == [*range(5), "large"]

    admission = Admission(bench.database, bench.settings.model_copy(update={"max_store_bytes": 1_500_000}), int)
    admission.refresh()
    admission.limit_runs(batch := Batch([large[-1], root, *healthy("small")]))
    assert (batch.spans, batch.refused) == ([root, *healthy("small")], {"the run is too large": 1})


@pytest.mark.parametrize(("others_bytes", "left"), [(0, range(5, 19)), (10**7, [20])])
def test_on_a_small_disk_old_runs_make_room_if_that_helps(tmp_path, monkeypatch, others_bytes, left):
    with closing(Bench({"data_dir": tmp_path})) as bench:
        fill(bench, map(looping, range(20)))
        bench.wait(GRACE)
        bench.database.release_space()
        total = len(on_disk(bench)) * (1 if not others_bytes else 1000)

        def disk_usage(_):
            return SimpleNamespace(total=total, free=0 if others_bytes else total - len(on_disk(bench)))

        monkeypatch.setattr("shutil.disk_usage", disk_usage)
        assert room_on_disk(bench.database, bench.settings).disk_is_full
        retain(bench)
        assert len(kept(bench, *range(20))) in left
        assert room_on_disk(bench.database, bench.settings).disk_is_full == bool(others_bytes)


def test_text_that_a_reader_kept_in_the_files_goes_when_the_reader_does(collector):
    collector.send(looping("run"))
    collector.wait_for(trace_id("run"))

    def is_in_files():
        return any(b"no such order" in path.read_bytes() for path in collector.data_dir.iterdir())

    reading = "import sqlite3, sys; s = sqlite3.connect('mast.db'); s.execute('BEGIN'); s.execute('SELECT 1 FROM runs')"
    command = [sys.executable, "-c", f"{reading}; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(command, cwd=collector.data_dir, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        collector.http.delete(f"/api/v1/runs/{trace_id('run')}").raise_for_status()
        assert is_in_files()
    eventually(lambda: not is_in_files(), 20)


def test_free_pages_inside_the_file_do_not_hide_a_full_disk(tmp_path, monkeypatch):
    with closing(Bench({"data_dir": tmp_path})) as bench:
        fill(bench, map(looping, range(20)))
        Deleter(bench.database).delete_service(looping(0)[0].service)
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=100_000, free=0))
        room = room_on_disk(bench.database, bench.settings)
        assert room.used < room.capacity and room.disk_is_full
