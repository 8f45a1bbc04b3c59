"""Saves a store of today's format, and what the API says of it.

Once for each format, when it is released: python -m tests.collector.store.sample_store
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from msgspec import msgpack

from tests.support.collector import Collector, eventually, free_port
from tests.support.judge import ScriptedJudge
from tests.support.runs import healthy, looping, trace_id

SAMPLES = Path(__file__).with_name("formats")
OPEN_RUN, SENT = looping("open"), 5
QUESTIONS = ("/api/v1/runs", "/api/v1/labels", "/api/v1/mutes", "/api/v1/precision")


def restore(format, folder):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        store.executescript((SAMPLES / f"{format}.sql").read_text())


def format_1_with(store, spans):
    """Makes a store of format 1 with the first migration, on either database."""
    if url := store.get("database_url"):
        url = url.replace("postgresql:", "postgresql+psycopg:")
    store["data_dir"].mkdir()
    engine = sa.create_engine(url or f"sqlite:///{store['data_dir']}/mast.db")
    with engine.begin() as connection:
        if not url:
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "mast_collector.store:migrations")
        command.upgrade(config, "1")
        insert = sa.text("INSERT INTO spans (run_id, span_id, payload, received_ns) VALUES (:run, :span, :payload, 1)")
        for span in spans:
            connection.execute(insert, {"run": span.run_id, "span": span.span_id, "payload": msgpack.encode(span)})
    engine.dispose()


def format_of(folder):
    with closing(sqlite3.connect(folder / "mast.db")) as store:
        return store.execute("SELECT version_num FROM alembic_version").fetchone()[0]


def answers(collector):
    """Each as a list, since some are JSON Lines."""
    bodies = {path: collector.http.get(path).raise_for_status().text for path in QUESTIONS}
    return {path: [json.loads(line) for line in body.splitlines()] for path, body in bodies.items()}


def fill(collector):
    collector.send(healthy("done") + looping("marked"))
    eventually(lambda: len([run for run in collector.runs(status="finished") if run["judge"]]) == 2)
    collector.send(OPEN_RUN[:SENT])
    eventually(lambda: (run := collector.run(trace_id("open"))) and run["findings"])
    run = collector.run(trace_id("marked"))
    finding = run["findings"][0]
    for path, body in {
        "marks": {"run_id": run["run_id"], "finding_id": finding["id"], "right": True},
        "outcomes": {"run_id": run["run_id"], "failed": True},
        "mutes": {"service": run["service"], "signature": finding["signature"], "muted": True},
    }.items():
        collector.http.put(f"/api/v1/{path}", json=body).raise_for_status()


def save(folder):
    unsent = {"webhook_url": f"http://127.0.0.1:{free_port()}", "webhook_wait_seconds": 600}
    every_run = {"judge_rate": 1, "judge_flagged_rate": 1, "judge_daily_tokens": 10**10}
    with ScriptedJudge() as judge, Collector(folder, **judge.settings, **every_run, **unsent) as collector:
        fill(collector)
        said = answers(collector)
    with (
        closing(sqlite3.connect(folder / "mast.db")) as store,
        (SAMPLES / f"{format_of(folder)}.sql").open("x") as dump,
    ):
        dump.writelines(f"{statement}\n" for statement in store.iterdump())
    (SAMPLES / f"{format_of(folder)}.json").write_text(json.dumps(said, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        save(Path(scratch) / "store")
