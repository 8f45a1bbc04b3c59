"""Spans that have just been stored, kept so that the analysis need not read them back."""

import threading
from collections import deque
from typing import NamedTuple

from mast_collector.store.spans import StoredSpan

_MOST_BYTES = 4 * 2**20  # past this the analysis is behind, and the receiver has the time to read them back


class _Commit(NamedTuple):
    spans: list[StoredSpan]
    last_seq: int
    size: int


class Handover:
    """Thread-safe. It may lack any commit, so compare what it gives with the store's count."""

    def __init__(self) -> None:
        self._commits: deque[_Commit] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def put(self, spans: list[StoredSpan], last_seq: int) -> None:
        commit = _Commit(spans, last_seq, sum([span.size for span in spans]))
        with self._lock:
            if self._bytes + commit.size <= _MOST_BYTES:
                self._commits.append(commit)
                self._bytes += commit.size

    def take(self, after_seq: int, enough: int, enough_bytes: int) -> tuple[list[StoredSpan], int]:
        """Whole commits, and the `seq` of their last span."""
        spans: list[StoredSpan] = []
        position = after_seq
        with self._lock:
            while self._commits and len(spans) < enough and enough_bytes > 0:
                commit = self._commits.popleft()
                self._bytes -= commit.size
                if commit.last_seq - len(commit.spans) >= after_seq:  # else some were read from the store already
                    spans += commit.spans
                    position, enough_bytes = commit.last_seq, enough_bytes - commit.size
        return spans, position
