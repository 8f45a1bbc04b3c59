"""The Langfuse SDK's spans."""

from mast_monitor.inputs.dialects import functions
from mast_monitor.inputs.dialects.attributes import first, string
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.inputs.spans import Span

NAME = "langfuse"
TYPE = "langfuse.observation.type"
INPUT = "langfuse.observation.input"
OUTPUT = "langfuse.observation.output"
USAGE = "langfuse.observation.usage_details"

_KINDS = {"generation": Kind.MODEL, "tool": Kind.TOOL, "agent": Kind.AGENT}


def read(span: Span) -> Observation | None:
    attributes = span.attributes
    if (stated := string(attributes, TYPE)) is None:
        return None
    kind = _KINDS.get(stated.lower(), Kind.OTHER)
    observation = functions.read(span, kind, NAME, *(first(attributes, key) for key in (INPUT, OUTPUT, USAGE)))
    observation.is_aside = stated.lower() in ("guardrail", "evaluator")
    return observation
