"""Messages in the store, on both databases: shared, deleted with their last use, and taken out of format 1's spans."""

import logging
from contextlib import closing

import pytest
import sqlalchemy as sa

from mast_collector.settings import CollectorSettings, StoreSettings
from mast_collector.store import repacking
from mast_collector.store.database import Database
from mast_collector.store.deletion import Deleter
from mast_collector.store.packing.format import encode
from mast_collector.store.room import size_of_runs
from mast_collector.store.spans import spans_of
from mast_collector.store.tables.core import messages, metadata
from tests.collector.store.sample_store import format_1_with
from tests.support.analysis import Bench
from tests.support.long_runs import Coder


def digests(database):
    with database.read() as connection:
        return set(connection.scalars(sa.select(messages.c.digest)))


def read_back(database, run_id):
    with database.read() as connection:
        return list(spans_of(connection, run_id))


def test_a_message_goes_with_the_last_run_that_uses_it(store):
    first, second = Coder("first"), Coder("second", service="other")  # with one role prompt
    with closing(Bench(store)) as bench:
        bench.send(kept := second.work(15))
        its_own = digests(bench.database)
        bench.send(first.work(110))
        assert first.distinct_bytes < bench.database.ask(size_of_runs) < 2 * first.distinct_bytes
        deleter = Deleter(bench.database)
        assert deleter.delete_run(first.run_id) and deleter.erase()
        assert (digests(bench.database), read_back(bench.database, second.run_id)) == (its_own, kept)

        bench.send(late := first.work(1))  # it repeats what was deleted
        assert read_back(bench.database, first.run_id) == late
        assert deleter.delete_service("coder") and deleter.delete_service("other") and deleter.erase()
        with bench.database.read() as connection:
            left = [table.name for table in metadata.sorted_tables if connection.execute(sa.select(table)).first()]
        assert left == []


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), sa.exc.OperationalError("", (), "database or disk is full")])
def test_format_1_is_converted_whole_though_that_is_broken_off(store, monkeypatch, caplog, fault):
    coder = Coder("run", "openinference")
    format_1_with(store, spans := coder.work(40))
    convert, calls = repacking._convert, []

    def convert_then_fail(*arguments):
        convert(*arguments)
        calls.append(None)
        if len(calls) == 3:
            raise fault

    monkeypatch.setattr(repacking, "_BYTES_AT_ONCE", 500_000)
    monkeypatch.setattr(repacking, "_convert", convert_then_fail)
    caplog.set_level(logging.INFO)
    with closing(Database(StoreSettings(**store))) as database:
        with pytest.raises(KeyboardInterrupt) if isinstance(fault, KeyboardInterrupt) else caplog.at_level("INFO"):
            repacking.repack(database, CollectorSettings(**store))
        assert digests(database) and "done" not in caplog.text
        assert read_back(database, coder.run_id) == spans
        repacking.repack(database, CollectorSettings(**store))
        assert "format 2: 0%" in caplog.text and "format 2: done" in caplog.text
        assert read_back(database, coder.run_id) == spans
        if database.is_sqlite:
            assert (store["data_dir"] / "mast.db").stat().st_size < sum(len(encode(span)) for span in spans) / 5
