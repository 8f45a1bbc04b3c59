"""The limits that depend on what spans hold, or on what is stored already."""

import logging
from collections import Counter
from collections.abc import Callable
from itertools import islice

from mast_collector.ingest.refusals import RefusalError
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.packing.format import encode
from mast_collector.store.room import room_on_disk
from mast_collector.store.runs import active_runs, large_runs, long_runs
from mast_collector.store.spans import with_spans
from mast_monitor.inputs.otlp.batch import Batch
from mast_monitor.inputs.spans import Span

log = logging.getLogger(__name__)


class Admission:
    """Works from a recent look at the store, so a burst can pass a limit by a second's spans plus the backlog."""

    def __init__(self, database: Database, settings: CollectorSettings, backlog: Callable[[], int]) -> None:
        self._backlog = backlog
        self._database = database
        self._settings = settings
        self._open_runs = 0
        self._long_runs: dict[str, int] = {}
        self._large_runs: dict[str, int] = {}
        self.disk_is_full = False

    def refresh(self) -> None:
        room = room_on_disk(self._database, self._settings)
        if room.disk_is_full and not self.disk_is_full:
            log.error("The disk is full: spans are refused until there is room")
        self.disk_is_full = room.disk_is_full
        with self._database.read() as connection:
            self._open_runs = sum(active_runs(connection).values())
            self._long_runs = long_runs(connection, self._settings.max_run_spans // 2)
            self._large_runs = large_runs(connection, room.for_one_run)

    def check_room(self) -> None:
        """Before a request is decoded, so that an overload does not feed itself. A fleet's backlog is NATS's."""
        if not self._settings.nats_url and self._backlog() >= self._settings.max_backlog_spans:
            raise RefusalError(503, "busy", "the analysis is behind")
        self.check_store()

    def check_store(self) -> None:
        if self._database.is_damaged:
            raise RefusalError(503, "store unavailable", "the store is damaged, and is being repaired")
        if self.disk_is_full:
            raise RefusalError(503, "disk full", "the collector's disk is full")

    def limit_attributes(self, batch: Batch, body_bytes: int) -> None:
        limit = self._settings.max_attribute_bytes
        if body_bytes > limit:
            _refuse(batch, "attribute too large", lambda span: _largest_attribute(span) > limit)

    def limit_runs(self, batch: Batch) -> None:
        if self._open_runs + len(batch.spans) > self._settings.max_open_runs:
            self._limit_open_runs(batch)
        if self._long_runs or len(batch.spans) > self._settings.max_run_spans // 2:
            self._limit_run_lengths(batch)
        if self._large_runs:
            _refuse(batch, "the run is too large", self._is_past_size)

    def _is_past_size(self, span: Span) -> bool:
        return span.run_id in self._large_runs and not _could_end_run(span)

    def _limit_open_runs(self, batch: Batch) -> None:
        named = dict.fromkeys(span.run_id for span in batch.spans)
        with self._database.read() as connection:
            known = with_spans(connection, named)
        room = max(0, self._settings.max_open_runs - self._open_runs)
        admitted = known.union(islice((run_id for run_id in named if run_id not in known), room))
        _refuse(batch, "too many open runs", lambda span: span.run_id not in admitted)

    def _limit_run_lengths(self, batch: Batch) -> None:
        limit, added = self._settings.max_run_spans, Counter[str]()

        def is_past_limit(span: Span) -> bool:
            added[span.run_id] += 1
            length = self._long_runs.get(span.run_id, 0) + added[span.run_id]
            return length > limit and not (_could_end_run(span) and self._long_runs.get(span.run_id, 0) < 2 * limit)

        _refuse(batch, "too many spans in the run", is_past_limit)


def _could_end_run(span: Span) -> bool:
    return span.parent_id is None or span.attributes.get("mast.span.kind") == "run"


def _refuse(batch: Batch, reason: str, is_refused: Callable[[Span], bool]) -> None:
    kept = [span for span in batch.spans if not is_refused(span)]
    if len(kept) < len(batch.spans):
        batch.refused[reason] += len(batch.spans) - len(kept)
        batch.spans = kept


def _largest_attribute(span: Span) -> int:
    of_events = (value for event in span.events for value in (event.body, *event.attributes.values()))
    return max(len(encode(value)) for value in (span.name, span.error, *span.attributes.values(), *of_events))
