"""Two receivers, three workers, three NATS nodes and PostgreSQL, with each kind of part failing in turn."""

import json
import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle

import httpx
import msgspec
import psycopg
import pytest

from mast_cli.runs import Problems, read_paths
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay_sessions import analyse_all
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import Collector, eventually
from tests.support.judge import Raw, ScriptedJudge
from tests.support.long_runs import Coder
from tests.support.paths import SHARED
from tests.support.runs import START_NS, healthy, looping, run_of, trace_id
from tests.support.services import NatsCluster, Postgres
from tests.support.sessions import TALKS, transcripts
from tests.support.transcripts import jsonl, read

pytestmark = [pytest.mark.services, pytest.mark.shared]

CORPUS = SHARED / "corpus" / "runs.jsonl"
LEASE_SECONDS = 4


class Fleet(ExitStack):
    def __init__(self, folder, roles, nodes, **settings):
        super().__init__()
        self.postgres = self.enter_context(Postgres())
        self.nats = self.enter_context(NatsCluster(folder, nodes))
        self.database_url = self.postgres.new_database()
        shared = {"database_url": self.database_url, "nats_url": self.nats.url, "lease_seconds": LEASE_SECONDS}
        shared |= {"nats_partitions": 6, "redact": False} | settings
        self.replicas = [Collector(folder / f"{role}{n}", role=role, **shared) for n, role in enumerate(roles)]

    def start(self):
        with ThreadPoolExecutor() as together:
            list(together.map(self.enter_context, self.replicas))

    def query(self, sql):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(sql).fetchall()


def deliver(receivers, spans):
    """As an exporter does behind a load balancer: again and again, until a receiver answers 200."""

    def is_acknowledged():
        try:
            next(receivers).send(spans)
        except httpx.HTTPStatusError as refusal:
            assert refusal.response.status_code == 503
            return False
        return True

    eventually(is_acknowledged, 120)


def runs_to_send():
    runs = [(looping if number % 3 else healthy)(number) for number in range(90)]
    runs[0][0].attributes["screenshot"] = "x" * 3 * 2**20  # more than NATS takes in one message
    for dialect in ("genai", "openinference"):
        coder = Coder(dialect, dialect, window=30_000, large=(5000, 9000))
        runs.append([*coder.work(110), coder.root()])
    return runs + [to_spans(transcript, START_NS) for _, transcript in read_paths([CORPUS], Problems(), None)]


def interleaved(runs, batches):
    turns = [turn for run in runs for turn in [iter(run)] * len(run)]
    random.Random(0).shuffle(turns)
    spans = [next(turn) for turn in turns]
    size = len(spans) // batches + 1
    return [spans[first : first + size] for first in range(0, len(spans), size)]


def replayed(spans):
    run = TracedRun(spans[0].run_id, Engine())
    run.add(spans)
    return json.loads(msgspec.json.encode(run.result("finished")))


@pytest.mark.timeout(600)
def test_nothing_is_lost_or_doubled_while_parts_fail(tmp_path):
    runs = runs_to_send()
    with Fleet(tmp_path, ["receiver"] * 2 + ["worker"] * 3, nodes=3) as fleet:
        fleet.start()
        *receivers, killed, paused, _ = fleet.replicas
        fleet.callback(paused.process.send_signal, signal.SIGCONT)

        def wake_late():
            eventually(lambda: fleet.query("SELECT count(*) FROM leases WHERE is_worker") == [(1,)])
            paused.process.send_signal(signal.SIGCONT)

        def restart_postgres():
            assert all(receiver.http.get("/healthz").is_success for receiver in receivers)
            fleet.postgres.start()

        faults = {
            10: killed.kill,
            20: lambda: paused.process.send_signal(signal.SIGSTOP),
            30: wake_late,
            40: lambda: fleet.nats.stream_leader().kill(),
            50: fleet.postgres.stop,
            55: restart_postgres,
        }
        balancer = cycle(receivers)
        for number, batch in enumerate(interleaved(runs, 70)):
            deliver(balancer, batch)
            faults.pop(number, lambda: time.sleep(0.05))()
        assert not faults

        expected = {result["run_id"]: result for result in map(replayed, runs)}
        done = [(sum(map(len, runs)), len(runs))]
        progress = "SELECT (SELECT count(*) FROM spans), count(*) FROM runs WHERE status = 'finished'"
        eventually(lambda: fleet.query(progress) == done, 240)
        living = [replica for replica in fleet.replicas if replica is not killed]
        eventually(lambda: {run["run_id"]: run for run in paused.runs()} == expected)
        assert {run["run_id"]: run for run in receivers[0].runs()} == expected
        standing = {(run_id, finding["id"]) for run_id, run in expected.items() for finding in run["findings"]}
        assert set(fleet.query("SELECT run_id, id FROM findings WHERE NOT withdrawn")) == standing
        # The killed worker took its counters with it, so the others' can only fall short.
        assert 0 < sum(one.metric("mast_runs_total") for one in living) <= len(runs)
        eventually(lambda: sum(one.metric("mast_backlog_spans") for one in living) == 0)


def test_metrics_add_up_and_any_replica_serves(tmp_path):
    with Fleet(tmp_path, ["all"] * 2, nodes=1) as fleet:
        fleet.start()
        first, second = fleet.replicas

        def total(name):
            return first.metric(name) + second.metric(name)

        open_runs = [span for number in range(20) for span in looping(number)[:-1]]
        for replica in fleet.replicas:
            replica.send(open_runs)
        eventually(lambda: total("mast_findings_total") == total("mast_runs_active") == 20)
        for replica in fleet.replicas:
            guarded = replica.http.post("/v1/findings", json={"run_ids": [trace_id(0)]}).json()["runs"]
            assert [finding["mode"] for finding in guarded[trace_id(0)]] == ["1.3"]
            assert replica.http.get(f"/runs/{trace_id(0)}").status_code == 200
        second.send([looping(number)[-1] for number in range(20)])
        eventually(lambda: total("mast_runs_total") == 20 and total("mast_backlog_spans") == 0)
        assert (total("mast_spans_total"), total("mast_findings_total"), total("mast_runs_active")) == (160, 20, 0)


def test_the_judge_and_the_webhook_act_once_across_a_change_of_leader(tmp_path):
    with ScriptedJudge() as judge, ScriptedJudge(lambda _: Raw(200)) as webhook:
        settings = judge.settings | {"judge_rate": 1, "judge_flagged_rate": 1, "judge_daily_tokens": 10**12}
        settings |= {"webhook_url": webhook.url, "webhook_wait_seconds": 0, "webhook_calls_per_minute": 6000}
        with Fleet(tmp_path, ["all"] * 3, nodes=1, **settings) as fleet:
            fleet.start()
            living = list(fleet.replicas)
            for done in (4, 8):
                for number in range(done - 4, done):
                    for replica in living:
                        replica.send(looping(number, service=f"shop{number}"))
                eventually(lambda done=done: sum(bool(run["judge"]) for run in living[0].runs()) == done)
                eventually(lambda done=done: len(webhook.seen) >= done)
                (leader,) = [replica for replica in living if replica.metric("mast_store_up")]
                leader.kill()
                living.remove(leader)
        assert (len(judge.seen), len(webhook.seen)) == (8, 8)


def test_a_run_finishes_though_its_partition_never_runs_dry(tmp_path):
    with Fleet(tmp_path, ["all"], nodes=3, nats_partitions=1) as fleet:
        fleet.start()
        (replica,), names = fleet.replicas, count()
        deliver(cycle([replica]), healthy("first"))
        eventually(lambda: replica.send(healthy(next(names))) and replica.runs(status="finished"))


def test_a_receiver_refuses_what_a_full_stream_cannot_keep(tmp_path):
    with Fleet(tmp_path, ["receiver"], nodes=1, nats_max_bytes=4000) as fleet:
        fleet.start()
        (receiver,) = fleet.replicas
        replies = [receiver.http.post("/v1/traces", json=traces_request(looping(number))) for number in range(20)]
        assert (replies[0].status_code, replies[-1].status_code) == (200, 503)
        assert replies[-1].headers["retry-after"]
        eventually(lambda: receiver.metric("mast_backlog_spans") > 0)


def test_a_worker_without_nats_holds_no_partition_and_a_lost_stream_is_made_anew(tmp_path):
    with Fleet(tmp_path, ["all"], nodes=1) as fleet:
        fleet.start()
        (replica,) = fleet.replicas
        eventually(lambda: fleet.query("SELECT 1 FROM leases WHERE is_worker"))
        fleet.nats.__exit__()
        eventually(lambda: not fleet.query("SELECT 1 FROM leases WHERE is_worker"))
        shutil.rmtree(tmp_path / "nats0")
        fleet.nats.__enter__()
        deliver(cycle([replica]), looping("after"))
        assert replica.wait_for(trace_id("after"))["findings"]
        assert "has lost the stream" in replica.log


def test_a_cluster_behind_one_url_keeps_three_copies_and_carries_no_history(tmp_path):
    with Fleet(tmp_path, ["receiver"], nodes=3) as fleet:
        (receiver,) = fleet.replicas
        receiver.settings["nats_url"] = fleet.nats.url.split(",")[0]
        fleet.start()
        deliver(cycle([receiver]), Coder("run").work(30))
        stream = eventually(lambda: (stream := fleet.nats.streams()["mast"])["state"]["messages"] and stream)
        assert stream["config"]["num_replicas"] == 3
        assert stream["state"]["bytes"] < 30 * 2000


def test_with_one_nats_node_an_acknowledged_span_outlasts_the_loss_of_its_disk(tmp_path):
    with Fleet(tmp_path, ["receiver", "worker"], nodes=1) as fleet:
        receiver, worker = fleet.replicas
        with receiver:
            receiver.send(looping("run"))
        fleet.nats.__exit__()
        shutil.rmtree(tmp_path / "nats0")
        fleet.nats.__enter__()
        with worker:
            assert worker.wait_for(trace_id("run"))["findings"]


def test_replicas_give_the_same_pseudonyms_with_a_key_that_the_database_lacks(tmp_path):
    with Fleet(tmp_path, ["all"] * 2, nodes=1, redact=True) as fleet:
        fleet.start()
        for number, replica in enumerate(fleet.replicas):
            replica.send(run_of(number, [({}, "ana@example.com")]))
        payloads = b"".join(payload for (payload,) in fleet.query("SELECT payload FROM spans"))
        first, second = re.findall(rb"<email:\d+>", payloads)
        assert (first, fleet.query("SELECT * FROM secrets")) == (second, [])


def test_workers_share_a_sessions_turns_and_find_what_a_replay_does(tmp_path):
    recorded, _ = read(jsonl(*(turn for name, talk in TALKS.items() for turn in transcripts(talk.turns, name))))
    runs = [to_spans(run, START_NS + number * 10**9) for number, run in enumerate(recorded)]
    replays = analyse_all((("file", spans) for spans in runs), Engine())
    expected = {run.result.run_id: json.loads(msgspec.json.encode(run.result)) for run in replays}
    with Fleet(tmp_path, ["receiver", "worker", "worker"], nodes=1) as fleet:
        fleet.start()
        receiver = fleet.replicas[0]
        for batch in interleaved(runs, 10):
            deliver(cycle([receiver]), batch)
        eventually(lambda: {run["run_id"]: run for run in receiver.runs()} == expected, 120)
