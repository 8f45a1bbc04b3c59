"""Living beside the program's own TracerProvider."""

from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider

from mast_tracer.runs import Run, open_run

_stamping: WeakSet[TracerProvider] = WeakSet()


def _stamp(span: Span, run: Run) -> None:
    # The provider may name its service otherwise. The collector would then take the span for another process's work.
    span.set_attributes({"mast.run.id": run.id, "mast.run.service": dict(run.identity.resource)["service.name"]})


def adopt_model_span(run: Run) -> None:
    """An instrumentation that wraps our hook starts its span before the call's run is known."""
    span = trace.get_current_span()
    if not isinstance(span, Span) or not span.is_recording():
        return
    if span.kind is trace.SpanKind.CLIENT or (span.attributes or {}).get("openinference.span.kind") == "LLM":
        _stamp(span, run)


def adopt_agent_span(run: Run) -> None:
    """Likewise a framework's own span of the agent whose call opens the run."""
    span = trace.get_current_span()
    if not isinstance(span, Span) or not span.is_recording() or "mast.run.id" in (attributes := span.attributes or {}):
        return
    if attributes.get("gen_ai.operation.name") == "invoke_agent":
        _stamp(span, run)


class _RunIdStamper(SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if (run := open_run()) is not None:
            _stamp(span, run)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True


def stamp_run_ids() -> bool:
    """Whether the program has a global provider. If so its spans get the id of the run that they start in.

    Should they reach the collector too, they then join that run instead of making a second one.
    """
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        return not isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    if provider not in _stamping:
        _stamping.add(provider)
        provider.add_span_processor(_RunIdStamper())
    return True
