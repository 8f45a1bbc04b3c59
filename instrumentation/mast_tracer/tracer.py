"""The one object that `init()` sets up: the settings, and where spans go."""

from opentelemetry.sdk.trace.export import SpanExporter

from mast_tracer.config import Config
from mast_tracer.content import Privacy
from mast_tracer.export import Exporter
from mast_tracer.losses import contained
from mast_tracer.otlp import Span, to_sdk
from mast_tracer.transport import Connection

_GLANCE_SECONDS = 0.2


class Tracer:
    def __init__(self, config: Config) -> None:
        self.exporter = Exporter(Connection(config.endpoint, config.token))
        self.diverted_to: SpanExporter | None = None
        self.has_seen_run = False
        self._is_fork = self._was_away = False
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self.privacy = Privacy(config.redact, config.fingerprint, config.fingerprint_key)
        self.exporter.connection = Connection(config.endpoint, config.token)

    def restart_in_child(self) -> None:
        """A fork copies no thread, and the buffered spans are the parent's to send."""
        self._is_fork, self._was_away = True, self.exporter.is_away or not self.exporter.keeps_up
        self.exporter = Exporter(Connection(self.config.endpoint, self.config.token))

    def send(self, span: Span) -> None:
        if self.diverted_to is not None:
            self.diverted_to.export([to_sdk(span)])
            return
        self.exporter.add(span)
        if self.config.span_processor is not None:
            with contained:
                self.config.span_processor.on_end(to_sdk(span))

    def flush(self, timeout: float) -> bool:
        delivered = self.exporter.flush(timeout)
        self._flush_copies(timeout)
        return delivered

    def _flush_copies(self, timeout: float) -> None:
        """The program's processor may belong to no provider, and then nothing else flushes it."""
        if self.config.span_processor is not None:
            with contained:
                self.config.span_processor.force_flush(int(timeout * 1000))

    def close(self, timeout: float) -> None:
        """A fork is often one of many short jobs, so it does not wait for a collector that is away."""
        self.exporter.close(min(timeout, _GLANCE_SECONDS) if self._was_away else timeout, retry=not self._is_fork)
        self._flush_copies(timeout)


active: Tracer | None = None
