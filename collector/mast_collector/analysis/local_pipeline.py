"""The pipeline of a single collector: the spans table is the queue, and one thread follows it."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from mast_collector.analysis.analyser import DUE_AT_ONCE, SPANS_AT_ONCE, Analyser, ConflictError
from mast_collector.analysis.handover import Handover
from mast_collector.ingest.shared_commits import SharedCommits
from mast_collector.metrics import Metrics
from mast_collector.store.database import Database
from mast_collector.store.packing.format import PackedSpan
from mast_collector.store.spans import (
    StoredSpan,
    analysed_up_to,
    count_after,
    last_seq,
    note_analysed,
    spans_after,
    store_spans,
)

log = logging.getLogger(__name__)

_BYTES_AT_ONCE = 4 * 2**20
# Under load, a pause lets several batches gather, and each run is then written once for them all.
_PAUSE_SECONDS = 0.1
_RETRY_SECONDS = 1.0


class LocalPipeline:
    def __init__(self, database: Database, analyser: Analyser, metrics: Metrics, key: bytes | None = None) -> None:
        self.pseudonym_key = key
        self._is_failing = False
        self._database = database
        self._analyser = analyser
        self._metrics = metrics
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="analysis")
        self._analysed = 0
        self._handover = Handover()
        self._commits = SharedCommits(self._store)
        with database.read() as connection:
            self._cursor = analysed_up_to(connection)
            self._stored = count_after(connection, self._cursor)

    @property
    def backlog(self) -> int:
        return max(0, self._stored - self._analysed) + self._analyser.backlog

    def accept(self, spans: Sequence[PackedSpan]) -> None:
        self._commits.add(spans)

    def _store(self, spans: Sequence[PackedSpan]) -> None:
        receipt = store_spans(self._database, spans)
        if receipt.new.total() == len(spans) <= SPANS_AT_ONCE:
            self._handover.put([StoredSpan.of(span, receipt.received_ns) for span in spans], receipt.last_seq)
        self._stored += receipt.new.total()
        for service, count in receipt.new.items():
            self._metrics.count_spans(service, count)

    def is_ready(self) -> bool:
        return self._thread.is_alive() and not (self._stopping.is_set() or self._is_failing)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _follow(self) -> None:
        while True:
            is_last = self._stopping.is_set()
            try:
                has_more, self._is_failing = self._work(), False
                if has_more:
                    continue
                pause = _PAUSE_SECONDS
            except ConflictError:
                continue
            except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
                log.error("The analysis waits for the store: %s", getattr(error, "orig", error))
                pause, self._is_failing = _RETRY_SECONDS, True
            except Exception:
                log.exception("The analysis failed, and will try again")
                pause, self._is_failing = _RETRY_SECONDS, True
            if is_last:
                return
            self._stopping.wait(pause)

    def _work(self) -> bool:
        """Returns whether more is waiting."""
        now_ns, stored_before = time.time_ns(), self._stored
        spans, position = self._next_spans()
        if is_behind := _is_full(spans):
            now_ns = spans[-1].received_ns  # a run is not silent while its spans wait in the backlog
        due = self._analyser.due(now_ns)
        if spans or due:
            self._analyser.take(spans, now_ns, partial(note_analysed, self._database, seq=position), due)
            self._cursor = position
            self._analysed += len(spans)
        if not is_behind:  # spans that were deleted while they waited are no backlog
            self._analysed = max(self._analysed, stored_before)
        return len(due) == DUE_AT_ONCE or is_behind or self._analyser.is_busy

    def _next_spans(self) -> tuple[list[StoredSpan], int]:
        """With the position of the last. The store has the last word: a run that was deleted must not come back."""
        with self._database.read() as connection:
            stored_up_to = last_seq(connection)
            spans, position = self._handover.take(self._cursor, SPANS_AT_ONCE, _BYTES_AT_ONCE)
            count = count_after(connection, self._cursor, position)
            if len(spans) == count == position - self._cursor and (position >= stored_up_to or _is_full(spans)):
                return spans, position
            # If it can, this ends where a commit does, so that the handover is of use again next time.
            most = min(max(count, SPANS_AT_ONCE), 2 * SPANS_AT_ONCE)
            return spans_after(connection, self._cursor, most, _BYTES_AT_ONCE)


def _is_full(spans: Sequence[StoredSpan]) -> bool:
    return len(spans) >= SPANS_AT_ONCE or sum(stored.size for stored in spans) >= _BYTES_AT_ONCE
