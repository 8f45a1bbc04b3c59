"""How to point each program and SDK at a collector. The docs and the pages show these, and tests run them."""

from typing import NamedTuple

_ADDRESS = "http://127.0.0.1:4318"


class Setup(NamedTuple):
    place: str  # where the snippet goes
    template: str

    def snippet(self, address: str = _ADDRESS) -> str:
        return self.template.replace("ADDRESS", address)


SETUPS = {
    "Claude Code": Setup(
        "In the shell",
        """\
export CLAUDE_CODE_ENABLE_TELEMETRY=1 CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1
export OTEL_TRACES_EXPORTER=otlp OTEL_LOGS_EXPORTER=otlp
export OTEL_EXPORTER_OTLP_ENDPOINT=ADDRESS OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
export OTEL_LOG_USER_PROMPTS=1 OTEL_LOG_TOOL_DETAILS=1 OTEL_LOG_TOOL_CONTENT=1""",
    ),
    "Codex CLI": Setup(
        "In ~/.codex/config.toml",
        """\
[otel]
log_user_prompt = true
exporter = { otlp-http = { endpoint = "ADDRESS/v1/logs", protocol = "binary" } }
trace_exporter = { otlp-http = { endpoint = "ADDRESS/v1/traces", protocol = "binary" } }""",
    ),
    "Gemini CLI": Setup(
        "In ~/.gemini/settings.json",
        """\
{"telemetry": {"enabled": true, "traces": true, "logPrompts": true,
               "otlpProtocol": "http", "otlpEndpoint": "ADDRESS"}}""",
    ),
    "Langfuse": Setup(
        "In Python, at the start. Langfuse still gets its traces",
        """\
import langfuse
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor

langfuse.get_client()
exporter = OTLPSpanExporter("ADDRESS/v1/traces")
trace.get_tracer_provider().add_span_processor(BatchSpanProcessor(exporter))""",
    ),
    "MLflow": Setup(
        "In the shell. To keep MLflow's own traces, also set MLFLOW_TRACE_ENABLE_OTLP_DUAL_EXPORT=true",
        """\
export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=ADDRESS/v1/traces
export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf""",
    ),
}
