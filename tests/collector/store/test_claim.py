"""One collector at a time on PostgreSQL."""

import signal
import subprocess
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from mast_collector.settings import CollectorSettings
from mast_collector.store.claim import StoreInUseError, claim_store
from mast_collector.store.database import Database
from tests.support.collector import Collector, eventually, free_port
from tests.support.runs import looping, trace_id
from tests.support.services import Postgres, program

pytestmark = pytest.mark.services


def assert_refused(url, **more):
    with pytest.raises(StoreInUseError), claim_store(CollectorSettings(database_url=url, **more)):
        pass


@contextmanager
def pooled(postgres, url):
    """PgBouncer, with one session that all clients' transactions share."""
    port, config = free_port(), postgres.folder / "pgbouncer.ini"
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=mast\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    with subprocess.Popen([program("pgbouncer"), config], user=postgres.user, stderr=subprocess.PIPE) as pooler:
        try:
            assert any(b"process up" in line for line in pooler.stderr)
            yield url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            pooler.kill()


def test_the_claim_outlasts_a_restart_of_the_database(tmp_path):
    with Postgres() as postgres, Collector(tmp_path / "data", database_url=(url := postgres.new_database())) as first:
        postgres.stop()
        postgres.start()
        assert_refused(url)
        assert_refused(url, nats_url="nats://127.0.0.1:1")  # nor may a fleet join it
        first.send(looping("run"))
        assert first.wait_for(trace_id("run"))["findings"]


def test_the_claim_holds_behind_a_transaction_pooler(tmp_path, postgres):
    with pooled(postgres, postgres.new_database()) as url, Collector(tmp_path / "data", database_url=url) as first:
        assert_refused(url)
        first.send(looping("run"))
        assert first.wait_for(trace_id("run"))["findings"]


def test_a_collector_that_froze_and_was_replaced_stops(tmp_path, postgres):
    settings = CollectorSettings(database_url=(url := postgres.new_database()), lease_seconds=2)
    with Collector(tmp_path / "data", database_url=url) as first:
        first.process.send_signal(signal.SIGSTOP)
        try:
            with claim_store(settings):
                first.process.send_signal(signal.SIGCONT)
                assert eventually(first.process.poll) == 2
        finally:
            first.process.send_signal(signal.SIGCONT)
    assert "taken this database over" in first.log


def test_who_has_lost_the_claim_cannot_write(postgres):
    settings = CollectorSettings(database_url=postgres.new_database())
    with (
        claim_store(settings),
        closing(Database(settings, holder="an earlier collector")) as database,
        pytest.raises(sa.exc.SQLAlchemyError, match="taken this database over"),
        database.write(),
    ):
        pass
