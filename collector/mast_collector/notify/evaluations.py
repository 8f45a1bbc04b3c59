"""Findings as `gen_ai.evaluation.result` events, in OTLP log records on the trace that they are about."""

import time
from collections.abc import Mapping, Sequence

import httpx
import sqlalchemy as sa
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings, parse_headers
from mast_collector.store.outbox import Channel, Notice, Pace
from mast_collector.store.spans import span_of
from mast_monitor.common.times import nanoseconds
from mast_monitor.inputs.otlp.batch import EVALUATION_SCOPE
from mast_monitor.inputs.spans import RUN_ID, Span

_EVENT = "gen_ai.evaluation.result"
_LOGS_PATH = "/v1/logs"
_SEVERITY_NUMBERS = {
    "info": logs_pb2.SEVERITY_NUMBER_INFO,
    "warning": logs_pb2.SEVERITY_NUMBER_WARN,
    "critical": logs_pb2.SEVERITY_NUMBER_ERROR,
}


class Evaluations(Channel):
    name = "evaluations"
    heeds_mutes = False  # these are a record, and wake nobody
    most_covered = most_listed = 200

    def __init__(self, url: str, settings: NotifySettings, links: Links) -> None:
        given = httpx.URL(url)
        logs_url = given.copy_with(path=given.path.rstrip("/").removesuffix(_LOGS_PATH) + _LOGS_PATH)
        headers = {"Content-Type": "application/x-protobuf"} | parse_headers(settings.evaluations_headers)
        super().__init__(str(logs_url), headers, Pace(wait_seconds=2, topic_seconds=0, call_seconds=0))
        self._links = links

    def topic(self, notice: Notice) -> str:
        return _EVENT

    def body(self, connection: sa.Connection, listed: Sequence[Notice], count: int) -> bytes:
        request = ExportLogsServiceRequest()
        for notice in listed:
            record = self._record(notice)
            if span := _deciding_span(connection, notice):
                record.trace_id = bytes.fromhex(span.trace_id)
                record.span_id = bytes.fromhex(span.about or span.span_id)
            resource = _attributes({"service.name": notice.service, "service.version": notice.version})
            scope = logs_pb2.ScopeLogs(scope=InstrumentationScope(name=EVALUATION_SCOPE), log_records=[record])
            request.resource_logs.add(resource=Resource(attributes=resource), scope_logs=[scope])
        return request.SerializeToString()

    def _record(self, notice: Notice) -> logs_pb2.LogRecord:
        finding, now_ns = notice.finding, time.time_ns()
        attributes: dict[str, str | int] = {
            "event.name": _EVENT,  # for receivers that are older than the field of that name
            "gen_ai.evaluation.name": f"MAST {finding.mode} {finding.name}",
            "gen_ai.evaluation.score.label": "fail",
            "gen_ai.evaluation.explanation": finding.summary,
            "gen_ai.agent.name": finding.agent,
            RUN_ID: notice.run_id,
            "mast.finding.id": finding.id,
            "mast.finding.mode": finding.mode,
            "mast.finding.severity": finding.severity,
            "mast.finding.source": finding.source,
            "mast.finding.step": finding.step,
            "mast.finding.remedy": finding.remedy,
            "mast.finding.url": self._links.finding(notice),
        }
        return logs_pb2.LogRecord(
            event_name=_EVENT,
            time_unix_nano=nanoseconds(finding.time) if finding.time else now_ns,
            observed_time_unix_nano=now_ns,
            severity_number=_SEVERITY_NUMBERS[finding.severity],
            attributes=_attributes(attributes),
        )


def _deciding_span(connection: sa.Connection, notice: Notice) -> Span | None:
    """The span of the latest evidence or, failing that, any span of the run."""
    evidence = sorted(notice.finding.evidence, key=lambda evidence: evidence.step)
    return span_of(connection, notice.run_id, next((one.span_id for one in reversed(evidence) if one.span_id), None))


def _attributes(values: Mapping[str, str | int | None]) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=AnyValue(string_value=value) if isinstance(value, str) else AnyValue(int_value=value))
        for key, value in values.items()
        if value is not None
    ]
