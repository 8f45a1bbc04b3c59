"""What HTTP and gRPC share: decode a request, limit and redact it, hand its spans on, and build the reply."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from mast_collector.ingest.admission import Admission
from mast_collector.ingest.pipeline import BusyError, Pipeline
from mast_collector.ingest.refusals import RefusalError, store_unavailable
from mast_collector.metrics import Metrics
from mast_collector.store.packing.format import PackedSpan
from mast_collector.store.packing.packer import Packer
from mast_monitor.inputs.assembly.joining import join
from mast_monitor.inputs.otlp.batch import Batch, TooManyItemsError, UndecodableError
from mast_monitor.inputs.otlp.decode import Encoding, decode_logs, decode_traces
from mast_monitor.inputs.redaction import RedactionSettings

MAX_ITEMS = 200_000
THREADS = 16  # nearly all of them wait for one shared commit
_REPORTED_DROPS = re.compile(r"\b(queue_full|rejected|hook_error|shutdown)=([0-9]{1,9})\b")


@dataclass(frozen=True, slots=True)
class OtlpSignal:
    path: str
    grpc_service: str
    decode: Callable[[bytes, Encoding, int], Batch]
    response: Any
    rejected_field: str


SIGNALS = (
    OtlpSignal(
        "/v1/traces",
        "opentelemetry.proto.collector.trace.v1.TraceService",
        decode_traces,
        ExportTraceServiceResponse,
        "rejected_spans",
    ),
    OtlpSignal(
        "/v1/logs",
        "opentelemetry.proto.collector.logs.v1.LogsService",
        decode_logs,
        ExportLogsServiceResponse,
        "rejected_log_records",
    ),
    # Coding agents send metrics to whatever endpoint they are given, and complain of a 404. They are dropped unread.
    OtlpSignal(
        "/v1/metrics",
        "opentelemetry.proto.collector.metrics.v1.MetricsService",
        lambda body, encoding, max_items: Batch(),
        ExportMetricsServiceResponse,
        "rejected_data_points",
    ),
)


class Receiver:
    def __init__(self, pipeline: Pipeline, admission: Admission, settings: RedactionSettings, metrics: Metrics) -> None:
        self._pipeline = pipeline
        self._admission = admission
        self._packer = lru_cache(1)(lambda key: Packer(settings.redactor(key)))
        self._metrics = metrics
        # Decoding holds the interpreter lock. More at once would be no faster, and would slow the API and use memory.
        self._decoders = threading.Semaphore(2)

    def receive(
        self, signal: OtlpSignal, body: Callable[[], bytes], encoding: Encoding, reported_drops: str = ""
    ) -> Message:
        """Returns once the spans are on disk, or raises `RefusalError`. `body` is called when it is its turn."""
        try:
            self._admission.check_room()
            batch, spans = self._decoded(signal, body, encoding)
            if spans:
                self._pipeline.accept(spans)
        except TooManyItemsError as error:
            raise RefusalError(413, "too many items", str(error)) from error
        except UndecodableError as error:
            raise RefusalError(400, "undecodable", str(error)) from error
        except BusyError as error:
            raise RefusalError(503, "busy", str(error)) from error
        except sa.exc.SQLAlchemyError as error:
            raise store_unavailable(error) from error
        for reason, count in _REPORTED_DROPS.findall(reported_drops):
            self._metrics.tracer_drops.labels(reason).inc(int(count))
        for reason, count in batch.refused.items():
            self._metrics.refused_spans.labels(reason).inc(count)
        causes = ", ".join(f"{reason}: {count}" for reason, count in batch.refused.items())
        partial = {signal.rejected_field: batch.refused.total(), "error_message": causes} if causes else None
        reply: Message = signal.response(partial_success=partial)
        return reply

    def _decoded(
        self, signal: OtlpSignal, body: Callable[[], bytes], encoding: Encoding
    ) -> tuple[Batch, list[PackedSpan]]:
        with self._decoders:
            batch = signal.decode(whole := body(), encoding, MAX_ITEMS)
            self._admission.limit_attributes(batch, len(whole))
            batch.spans = list(map(join, batch.spans))
            self._admission.limit_runs(batch)
            spans, batch.spans = list(map(self._packer(self._pipeline.pseudonym_key).span, batch.spans)), []
            return batch, spans
