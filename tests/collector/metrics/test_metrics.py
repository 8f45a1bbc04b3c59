import re
import time

import pytest
import sqlalchemy as sa
from prometheus_client.openmetrics.exposition import generate_latest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from mast_collector.analysis.analyser import Analyser
from mast_collector.app import Collector
from mast_collector.metrics import Metrics, labels
from mast_collector.notify.alert_gauges import add_alert_gauges
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.runs import result_of
from mast_collector.store.spans import StoredSpan, store_spans
from mast_collector.triage.mutes import mute
from mast_monitor.common.times import rfc3339
from mast_monitor.engine.analysis import Engine
from tests.support.analysis import packed
from tests.support.changes import change, finding
from tests.support.paths import ROOT
from tests.support.runs import healthy, looping, trace_id


def samples(metrics, name):
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


def values(metrics, name, *by):
    return {
        "/".join(sample.labels[label] for label in by or ["service"]): sample.value for sample in samples(metrics, name)
    }


@pytest.fixture
def metrics():
    return Metrics(200, dict)


def test_a_run_counts_once_for_each_mode_however_many_findings_it_has(metrics):
    loops = [finding("a"), finding("b"), finding("c", agent="planner")]
    unsure, sampled = finding("d", mode="3.2", severity="info"), finding("e", mode="2.6", source="judge")
    metrics.announce([change(*loops, unsure, sampled, agents=["support", "planner"]), change(version="2")])
    assert values(metrics, "mast_version_runs_total", "version") == {"1": 1, "2": 1}
    assert values(metrics, "mast_version_flagged_runs_total", "version") == {"1": 1}
    assert values(metrics, "mast_version_mode_runs_total", "version", "mode") == {"1/1.3": 1}
    assert values(metrics, "mast_agent_runs_total", "agent") == {"support": 2, "planner": 1}
    assert values(metrics, "mast_agent_mode_runs_total", "agent", "mode") == {"support/1.3": 1, "planner/1.3": 1}
    assert values(metrics, "mast_findings_total", "mode") == {"1.3": 3, "3.2": 1, "2.6": 1}


def test_an_abandoned_run_that_finishes_later_adds_only_what_is_new(metrics):
    loop, second_loop, stop = finding("a"), finding("b"), finding("c", mode="3.1")
    metrics.announce([change(loop, closed=False, status="running")])
    assert not samples(metrics, "mast_version_flagged_runs_total")
    metrics.announce([change(loop, raised=[], status="abandoned", tokens=900, tokens_after_alarm=400)])
    metrics.announce([change(loop, second_loop, stop, raised=[second_loop, stop], was_closed=True, tokens=950)])
    assert values(metrics, "mast_runs_total", "status") == {"abandoned": 1, "finished": 1}
    assert (
        values(metrics, "mast_version_runs_total") == values(metrics, "mast_version_flagged_runs_total") == {"shop": 1}
    )
    assert values(metrics, "mast_version_mode_runs_total", "mode") == {"1.3": 1, "3.1": 1}
    assert values(metrics, "mast_tokens_total") == {"shop": 900}
    assert values(metrics, "mast_tokens_after_alarm_total") == {"shop": 400}


def test_time_to_detection_runs_from_the_deciding_step(metrics):
    metrics.announce([change(finding(time=rfc3339(time.time_ns() - 100 * 10**9)))])
    buckets = values(metrics, "mast_detection_seconds_bucket", "le")
    assert (buckets["60.0"], buckets["300.0"]) == (0, 1)
    assert values(metrics, "mast_detection_steps_sum") == {"shop": 5}


@pytest.mark.parametrize(
    ("run_id", "is_linked"), [("ab" * 16, True), ('a "b"', True), ("x" * 200, False), ("\n", False)]
)
def test_an_exemplar_names_the_run_if_its_id_fits(metrics, run_id, is_linked):
    metrics.announce([change(finding(), run_id=run_id)])
    (sample,) = samples(metrics, "mast_findings_total")
    assert sample.value == 1
    assert (sample.exemplar and sample.exemplar.labels) == (
        {"run_id": run_id, "finding_id": "f1"} if is_linked else None
    )


def test_labels_are_capped_and_no_run_is_lost():
    metrics = Metrics(50, dict)
    for n in range(600):
        name = f'{n}"\\\n\0\ud83d' + "x" * 500
        service = "noisy" if n % 2 else name
        metrics.announce([change(finding(agent=name, mode=name), service=service, version=name, agents=[name])])
    seen = {}
    for family in text_string_to_metric_families(generate_latest(metrics.registry).decode()):
        for sample in family.samples:
            for label, value in sample.labels.items():
                seen.setdefault(label, set()).add(value)
    assert max(map(len, seen.values())) == 51
    assert all(len(value) <= 100 and value.isprintable() for some in seen.values() for value in some)
    assert sum(sample.value for sample in samples(metrics, "mast_version_runs_total")) == 600
    assert all(values(metrics, "mast_label_overflows_total", "label").values())


def test_an_idle_version_makes_room_for_a_new_one_and_a_noisy_service_crowds_nobody_out(metrics, monkeypatch):
    metrics.announce([change(finding(), version=f"v{n}") for n in range(300)])
    metrics.announce([change(service="calm", version="v1")])
    counts = values(metrics, "mast_version_runs_total", "service", "version")
    assert (len(counts), counts["shop/other"], counts["calm/v1"]) == (12, 290, 1)
    monkeypatch.setattr(labels, "IDLE_SECONDS", 0)
    metrics.announce([change(version="v0"), change(finding(), version="newest")])
    for name in ("mast_version_runs_total", "mast_version_mode_runs_total"):
        assert {"shop/v0", "shop/newest"} <= (versions := values(metrics, name, "service", "version").keys())
        assert "shop/v1" not in versions


def test_store_gauges_outlast_an_outage_and_come_from_the_leader_only():
    answers = [{"shop": 3}]

    def active_runs():
        if not answers:
            raise sa.exc.OperationalError("", None, OSError("gone"))
        return answers.pop()

    metrics = Metrics(200, active_runs)
    assert values(metrics, "mast_runs_active") == values(metrics, "mast_runs_active") == {"shop": 3}
    assert samples(metrics, "mast_store_up")[0].value == 0
    metrics.leads.clear()
    assert not samples(metrics, "mast_runs_active") + samples(metrics, "mast_store_up")


def test_a_mute_silences_what_alerts_watch_but_still_counts_as_a_finding(store, metrics):
    settings = CollectorSettings(**store)
    database = Database(settings)
    add_alert_gauges(database, metrics)
    analyser, then_ns = Analyser(database, Engine(), settings, [metrics], print), time.time_ns() - 100 * 10**9

    def send(spans, received_ns=then_ns):
        store_spans(database, spans := packed(spans))
        analyser.take([StoredSpan.of(span, received_ns) for span in spans], then_ns)

    send([*looping("a")[:-1], *looping("b", "other shop")[:-1], *healthy("c", "calm")[:-1]])
    assert values(metrics, "mast_runs_looping") == {"shop": 1, "other shop": 1}
    raised = values(metrics, "mast_last_alarm_timestamp_seconds", "service", "mode")["shop/1.3"]
    assert then_ns / 1e9 <= raised <= time.time()
    assert values(metrics, "mast_last_span_timestamp_seconds")["calm"] == then_ns / 1e9
    assert 100 <= values(metrics, "mast_longest_run_silence_seconds")["calm"] < 400

    with database.read() as connection:
        (loop,) = result_of(connection, trace_id("a")).findings
    assert mute(database, "shop", loop.signature)
    assert values(metrics, "mast_runs_looping") == {"shop": 0, "other shop": 1, "calm": 0}
    assert values(metrics, "mast_last_alarm_timestamp_seconds").keys() == {"other shop"}
    send(looping("d"))
    analyser.sweep(then_ns + 3600 * 10**9)
    assert values(metrics, "mast_findings_total")["shop"] == values(metrics, "mast_version_runs_total")["shop"] == 2
    assert values(metrics, "mast_version_flagged_runs_total") == {"other shop": 1}
    assert set(values(metrics, "mast_longest_run_silence_seconds").values()) == {0}

    send(looping("analysed long after it ran", "old"), then_ns - 100_000 * 10**9)
    assert values(metrics, "mast_findings_total")["old"] == 1
    assert values(metrics, "mast_last_alarm_timestamp_seconds").keys() == {"other shop"}
    database.close()


def test_the_docs_list_every_metric_with_its_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("MAST_JUDGE_URL", "http://127.0.0.1:1/v1")  # never called: nothing is started
    monkeypatch.setenv("MAST_JUDGE_MODEL", "none")
    declared = {}

    def spy(method, labels_of, suffix=""):
        def declare(self, name, description, *rest, **options):
            declared[name + suffix] = list(labels_of(rest))
            return method(self, name, description, *rest, **options)

        monkeypatch.setattr(Metrics, method.__name__, declare)

    spy(Metrics.counter, lambda rest: rest, "_total")
    spy(Metrics.from_store, lambda rest: rest[0])
    spy(Metrics._histogram, lambda rest: ["service"])
    collector = Collector(CollectorSettings(data_dir=tmp_path))
    for family in collector.features[0].core.metrics.registry.collect():
        if family.type == "gauge" and "process_" not in family.name:
            declared.setdefault(family.name, [label for sample in family.samples[:1] for label in sample.labels])
    collector.database.close()
    rows = re.findall(r"^\| `(mast_\w+)` \|([^|]*)\|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    assert {name: re.findall(r"\w+", cell) for name, cell in rows} == declared
