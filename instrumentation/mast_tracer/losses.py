"""Counts what the tracer could not record or deliver, and keeps its own faults away from the program."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from types import TracebackType
from typing import Literal

from mast_tracer.findings import RunStopped

log = logging.getLogger("mast_tracer")

Reason = Literal["queue_full", "rejected", "hook_error", "shutdown"]


def after_fork(reset: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


class Losses:
    """Drops by reason, held until the collector has been told of them."""

    def __init__(self) -> None:
        self.is_guest = False  # `mast-trace` reached this process through its parent, so it gives no advice
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._unreported: Counter[str] = Counter()
        self._logged: set[str] = set()

    def warn_once(self, topic: str, text: str, cause: BaseException | None = None) -> None:
        with self._lock:
            if topic in self._logged:
                return
            self._logged.add(topic)
        log.warning("mast_tracer: %s", text)
        if cause is not None:
            log.debug("mast_tracer: the cause", exc_info=cause)

    def count(self, reason: Reason, number: int, text: str, cause: BaseException | None = None) -> None:
        with self._lock:
            self._unreported[reason] += number
        self.warn_once(reason, text, cause)

    def unreported(self) -> Counter[str]:
        with self._lock:
            return self._unreported.copy()

    def mark_reported(self, reported: Counter[str]) -> None:
        with self._lock:
            self._unreported -= reported


class Contained:
    """`with contained:` goes around the tracer's own code, never around the program's."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or isinstance(error, RunStopped):
            return False
        text = f"a hook failed with {type(error).__name__}, so a span may be missing; the program is not affected"
        losses.count("hook_error", 1, text, error)
        return True


losses = Losses()
contained = Contained()
after_fork(losses.reset)
