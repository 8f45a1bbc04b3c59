"""MLflow Tracing's spans, in which every value is JSON."""

from typing import Any

from mast_monitor.inputs.dialects import functions
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.inputs.json_text import unquoted
from mast_monitor.inputs.spans import Span

NAME = "mlflow"

_KINDS = {"LLM": Kind.MODEL, "CHAT_MODEL": Kind.MODEL, "TOOL": Kind.TOOL, "AGENT": Kind.AGENT}


def read(span: Span) -> Observation | None:
    if "mlflow.spanType" not in span.attributes:
        return None

    def value(key: str) -> Any:
        return unquoted(span.attributes.get(f"mlflow.{key}"))

    kind = _KINDS.get(str(value("spanType")), Kind.OTHER)
    observation = functions.read(span, kind, NAME, value("spanInputs"), value("spanOutputs"), value("chat.tokenUsage"))
    observation.is_aside = value("spanType") in ("GUARDRAIL", "EVALUATOR", "RERANKER")
    return observation
