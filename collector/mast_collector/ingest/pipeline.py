"""The way from a receiver to the analysis."""

from collections.abc import Sequence
from typing import Protocol

from mast_collector.store.packing.format import PackedSpan


class BusyError(Exception):
    """The spans were not taken, and the sender should try again. The message is a fixed reason."""


class Pipeline(Protocol):
    @property
    def backlog(self) -> int:
        """Spans acknowledged and not yet analysed."""

    @property
    def pseudonym_key(self) -> bytes | None:
        """The same for every replica and after a restart. May raise `BusyError`."""

    def accept(self, spans: Sequence[PackedSpan]) -> None:
        """Returns once the spans are on disk, or raises `BusyError` or the store's error. Called from many threads."""

    def is_ready(self) -> bool: ...

    def start(self) -> None: ...

    def stop(self) -> None:
        """Analyses what is left first."""
