"""Each dialect turns the spans that it knows into `Observation`s. The first to know a span reads it."""

import logging

from mast_monitor.inputs.dialects import (
    adk,
    audience,
    autogen,
    claude_code,
    codex,
    content_settings,
    gemini_cli,
    genai,
    genai_events,
    langfuse,
    mast,
    mlflow,
    openinference,
    openllmetry,
    tool_definitions,
    usage,
    vercel,
)
from mast_monitor.inputs.dialects.attributes import fields, string
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.otlp.batch import MAX_NAME_LENGTH
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import session_id_of

log = logging.getLogger(__name__)

# Programs whose spans and log records are known by how the scope begins.
_PROGRAMS = {claude_code.SCOPE: claude_code.read, codex.NAME: codex.read, gemini_cli.NAME: gemini_cli.read}
_PROGRAM_SCOPES = tuple(_PROGRAMS)
_READERS = (
    mast.read,
    openinference.read,
    openllmetry.read,
    autogen.read,
    adk.read,
    vercel.read,
    langfuse.read,
    mlflow.read,
    genai.read,
)
# By instrumentation, the frameworks whose stop words and notices the engine knows.
_FRAMEWORKS = {
    "opentelemetry.instrumentation.ag2": "ag2",
    "openinference.instrumentation.ag2": "ag2",
    "openinference.instrumentation.autogen": "ag2",
    "openinference.instrumentation.autogen_agentchat": "autogen",
    "openinference.instrumentation.crewai": "crewai",
    "opentelemetry.instrumentation.crewai": "crewai",
}


def observe(span: Span) -> Observation:
    """A span that can't be read still holds its place in the trace."""
    try:
        observation = _read(span)
    except Exception:
        log.exception("Span %s of trace %s could not be read", span.span_id, span.trace_id)
        return observation_of(span, Kind.OTHER, "")
    attributes = span.attributes
    if session := attributes.get("gen_ai.conversation.id") or attributes.get("session.id") or observation.session:
        observation.session = session_id_of(str(session))
    if "litellm.call_id" in attributes:  # which it also writes on the program's own span, around its calls
        observation.scope = content_settings.LITELLM
    audience.read(observation, attributes)
    if observation.tokens or observation.kind is Kind.MODEL:
        usage.read(observation, attributes)
    if service := string(attributes, mast.SERVICE):
        observation.service = service[:MAX_NAME_LENGTH]
    observation.framework = string(attributes, mast.FRAMEWORK) or observation.framework or _FRAMEWORKS.get(span.scope)
    if observation.error is not None:
        observation.error = _described(span)
    return observation


def _read(span: Span) -> Observation:
    if span.scope.startswith(_PROGRAM_SCOPES):
        return next(read for scope, read in _PROGRAMS.items() if span.scope.startswith(scope))(span)
    if span.about:
        return _record(span)
    # Logfire announces a span that is still open with a copy of it.
    if span.attributes.get("logfire.span_type") != "pending_span":
        for read in _READERS:
            if (observation := read(span)) is not None:
                if observation.kind in (Kind.MODEL, Kind.TOOL):
                    tool_definitions.read(observation, span.attributes)
                return observation
    return observation_of(span, Kind.OTHER, "")


def _record(span: Span) -> Observation:
    observation = observation_of(span, Kind.RECORD, genai.NAME)
    observation.parent_id = span.about
    for event in span.events:
        genai.read_messages(observation, fields(event.body) | event.attributes)
        genai_events.read(observation, event)
    return observation


def _described(span: Span) -> str:
    """The error with its type, which the status message often leaves out."""
    types = (string(event.attributes, "exception.type") for event in span.events)
    kind = string(span.attributes, "error.type") or next(filter(None, types), "")
    messages = (string(event.attributes, "exception.message") for event in span.events)
    message = span.error or next(filter(None, messages), "")
    return message if message.startswith(kind) else f"{kind}: {message}".removesuffix(": ")
