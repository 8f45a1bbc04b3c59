"""Lets requests that arrive together share one commit, and so one wait for the disk."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from mast_collector.store.packing.format import PackedSpan


class SharedCommits:
    def __init__(self, store: Callable[[Sequence[PackedSpan]], None]) -> None:
        """`store` is called by one thread at a time."""
        self._store = store
        self._waiting: deque[tuple[Sequence[PackedSpan], Future[None]]] = deque()
        self._storing = threading.Lock()

    def add(self, spans: Sequence[PackedSpan]) -> None:
        """Returns once the spans are stored, by this thread or another, or raises what `store` raised."""
        stored: Future[None] = Future()
        self._waiting.append((spans, stored))
        with self._storing:
            if not stored.done():
                self._store_waiting()
        stored.result()

    def _store_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            self._store([span for spans, _ in taken for span in spans])
        except Exception as error:
            for _, stored in taken:
                stored.set_exception(error)
        else:
            for _, stored in taken:
                stored.set_result(None)
