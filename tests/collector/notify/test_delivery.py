"""Webhooks and evaluation events over real HTTP."""

import asyncio
import json
import logging
import time
from contextlib import asynccontextmanager

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from pydantic import ValidationError

from mast_collector.feature import Core
from mast_collector.metrics import Metrics
from mast_collector.notify.feature import Notifications
from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings
from mast_collector.notify.webhook import Webhook
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.outbox import Notice
from mast_monitor.engine.analysis import Engine
from mast_monitor.findings import Evidence
from tests.support.changes import change, finding
from tests.support.collector import Collector, eventually
from tests.support.runs import healthy, looping, trace_id

PROMPT = {"webhook_wait_seconds": 0, "webhook_interval_seconds": 0, "webhook_calls_per_minute": 6000}


@pytest.fixture
def core(tmp_path, inbox, monkeypatch):
    for name, value in (PROMPT | {"webhook_url": f"{inbox.url}/secret-path"}).items():
        monkeypatch.setenv(f"MAST_{name.upper()}", str(value))
    settings = CollectorSettings(data_dir=tmp_path)
    database = Database(settings)
    yield Core(settings, database, Engine(), Metrics(10, dict))
    database.close()


@asynccontextmanager
async def sending(core, *changes):
    feature = Notifications(core)
    with core.database.write() as connection:
        feature.record(connection, changes)
    task = asyncio.create_task(feature.work())
    yield task
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def notices(core, outcome):
    return core.metrics.registry.get_sample_value("mast_notices_total", {"channel": "webhook", "outcome": outcome})


async def test_a_failed_call_is_made_again_no_sooner_than_asked_and_its_url_is_not_logged(core, inbox, caplog):
    caplog.set_level(logging.INFO)
    inbox.first = [(429, {"Retry-After": "2"})]
    async with sending(core, change(finding())):
        await asyncio.to_thread(eventually, lambda: notices(core, "sent"))
    refused, accepted = inbox.posts
    assert accepted.at - refused.at >= 2
    assert accepted.body == refused.body
    assert "HTTP 429" in caplog.text
    assert "secret-path" not in caplog.text


async def test_a_rejected_body_does_not_block_the_next(core, inbox):
    inbox.first = [(400, {})]
    async with sending(core, change(finding()), change(finding(), service="next")):
        await asyncio.to_thread(eventually, lambda: notices(core, "sent"))
    assert (len(inbox.posts), notices(core, "rejected")) == (2, 1)


async def test_a_shutdown_lets_the_call_under_way_finish(core, inbox):
    inbox.may_answer.clear()
    async with sending(core, change(finding())) as task:
        await asyncio.to_thread(eventually, lambda: inbox.posts)
        task.cancel()
        await asyncio.sleep(0.05)
        inbox.may_answer.set()
    assert notices(core, "sent") == 1


def test_a_call_is_named_for_its_mode_and_not_for_its_first_learned_code():
    notices = [Notice("r", "shop", None, finding(name=name)) for name in ("Fare asked twice", "Seat asked twice")]
    webhook = Webhook("https://hooks.example/x", NotifySettings(), Links("https://mast.example"))
    body = json.loads(webhook.body(None, notices, 2))
    assert (body["title"], body["name"]) == ("Step repetition (1.3) in shop: 2 alarms", "Step repetition")
    assert [alarm["name"] for alarm in body["alarms"]] == ["Fare asked twice", "Seat asked twice"]


def test_text_from_spans_can_neither_mention_nor_link_in_slack():
    hostile = "<!channel> <https://evil.example|bank> *" + "&" * 5000
    alarm = finding(
        agent=hostile[:50], summary=hostile[:50], remedy=hostile, evidence=[Evidence(step=1, quote=hostile)]
    )
    notice = Notice(hostile[:250], hostile[:250], None, alarm)
    webhook = Webhook("https://hooks.slack.com/services/T/B/x", NotifySettings(), Links("https://mast.example"))
    body = webhook.body(None, [notice] * 100, 120).decode()
    assert "<!" not in body
    assert "<https://evil" not in body
    blocks = json.loads(body)["blocks"]
    texts = [text for block in blocks for text in block.get("elements") or filter(None, [block.get("text")])]
    assert len(blocks) <= 50
    assert all(0 < len(text["text"]) <= 3000 for text in texts)
    links = [text["text"] for text in texts if text["type"] == "mrkdwn"]
    assert [(link.startswith("<https://mast.example/runs"), link.count("|")) for link in links] == [(True, 1)] * 6
    assert links[-1].endswith("|115 more, and all such runs>")


@pytest.mark.parametrize(
    "setting",
    [
        {"webhook_url": "hooks.example/x"},
        {"webhook_url": "http://host:port/"},
        {"evaluations_url": "grpc://otel:4317"},
        {"webhook_headers": "Authorization: Bearer x"},
        {"evaluations_headers": "a=b%0D%0Ac"},
        {"webhook_format": "teams"},
    ],
)
def test_a_bad_setting_is_refused_at_the_start(setting):
    with pytest.raises(ValidationError, match=next(iter(setting))):
        NotifySettings(**setting)


@pytest.mark.slow
def test_an_alarm_outlasts_an_outage_and_a_crash_and_is_sent_once(tmp_path, inbox):
    inbox.status = 503
    settings = PROMPT | {"webhook_url": inbox.url, "webhook_headers": "Authorization=Bearer%20key, X-Team=a=b"}
    with Collector(tmp_path / "data", **settings) as collector:
        collector.send([*healthy("fine"), *looping("loop")[:-1]])
        eventually(lambda: collector.metric("mast_notice_retries_total"))
        collector.kill()
        inbox.status = 200
        collector.start()
        eventually(lambda: collector.metric("mast_notices_total", outcome="sent"))
        collector.stop()
        collector.start()
        collector.send(looping("loop") + looping("later", "last"))
        first, last = eventually(lambda: len(inbox.accepted) > 1 and inbox.accepted)
        assert (first.json["service"], last.json["service"]) == ("shop", "last")
        assert (first.headers["Authorization"], first.headers["X-Team"]) == ("Bearer key", "a=b")
        (alarm,) = first.json["alarms"]
        assert (alarm["run_id"], alarm["agent"], alarm["mode"]) == (trace_id("loop"), "support", "1.3")
        assert f'id="finding-{alarm["id"]}"' in collector.http.get(alarm["url"]).text
        assert alarm["run_id"] in collector.http.get(first.json["runs_url"]).text


@pytest.mark.slow
def test_a_finding_goes_back_onto_its_trace_and_changes_nothing_if_it_returns_to_us(tmp_path, inbox):
    spans = looping("loop")
    for span in spans:
        span.attributes["mast.run.id"] = "one of several"
    with Collector(tmp_path / "data", evaluations_url=f"{inbox.url}/otlp/") as collector:
        collector.send(spans)
        run = collector.wait_for("one of several")
        (post,) = eventually(lambda: inbox.posts)
        assert (post.path, post.headers["Content-Type"]) == ("/otlp/v1/logs", "application/x-protobuf")
        (logs,) = ExportLogsServiceRequest.FromString(post.body).resource_logs
        (record,) = logs.scope_logs[0].log_records
        attributes = {pair.key: pair.value.string_value for pair in (*logs.resource.attributes, *record.attributes)}
        (loop,) = run["findings"]
        assert (record.event_name, record.trace_id.hex()) == ("gen_ai.evaluation.result", trace_id("loop"))
        assert record.span_id.hex() == loop["evidence"][-1]["span_id"]
        assert abs(record.observed_time_unix_nano - time.time_ns()) < 600e9
        assert {
            "service.name": "shop",
            "gen_ai.evaluation.name": "MAST 1.3 Step repetition",
            "gen_ai.evaluation.score.label": "fail",
            "gen_ai.evaluation.explanation": loop["summary"],
            "mast.finding.id": loop["id"],
        }.items() <= attributes.items()

        collector.http.post("/v1/logs", content=post.body, headers=dict(post.headers)).raise_for_status()
        assert collector.metric("mast_spans_total") == len(spans)
        assert collector.runs() == [run]
