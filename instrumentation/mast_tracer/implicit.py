"""Runs that nobody opened, for code that is traced outside any run. They end when idle, or at exit."""

import threading
import time
from collections.abc import Hashable
from contextvars import ContextVar

from mast_tracer.history import ChatMessage, History
from mast_tracer.losses import after_fork, contained
from mast_tracer.runs import Run

IDLE_SECONDS = 120.0
_MAX_RUNS = 1000

_latest: ContextVar[Run | None] = ContextVar("mast_tracer.implicit_run", default=None)


class ImplicitRuns:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._runs: dict[Run, None] = {}
        self._reaping = False
        self.whole_program: Run | None = None

    def latest(self) -> Run | None:
        run = _latest.get()
        return None if run is None or run.ended else run

    def for_context(self) -> Run:
        """The run of this thread or task."""
        return self.latest() or self._open(None)

    def for_request(self, messages: list[ChatMessage], key: Hashable) -> Run:
        """The run whose conversation this model request continues, else a new one.

        Never just the thread's: a server's thread serves one user after another, and their likeness is no loop.
        """
        latest = _latest.get()
        own = [latest] if latest is not None and not latest.ended else []
        with self._lock:
            candidates = (run for run in (*own, *reversed(self._runs)) if run.state(History).claim(key))
            run = next(candidates, None) if key else None
        if run is None:
            run = next((run for run in own if run.state(History).is_continued_by(messages)), None)
        if run is None:
            task = next((message.text for message in reversed(messages) if message.role == "user"), None)
            return self._open(task)
        _latest.set(run)
        return run

    def end_all(self, error: BaseException | None = None) -> None:
        """An exception that ends the program belongs to the main thread's latest run only."""
        for run in list(self._runs):
            self._retire(run, error if run is _latest.get() else None, is_idle=False)
        if self.whole_program is not None:
            self.whole_program.end(error)

    def _open(self, task: str | None) -> Run:
        run = Run(task)
        _latest.set(run)
        with self._lock:
            self._runs[run] = None
            if len(self._runs) > _MAX_RUNS:
                self._retire(min(self._runs, key=lambda run: run.latest_ns))
            if not self._reaping:
                self._reaping = True
                threading.Thread(target=self._reap, name="mast_tracer.idle", daemon=True).start()
        return run

    def _retire(self, run: Run, error: BaseException | None = None, *, is_idle: bool = True) -> None:
        self._runs.pop(run, None)
        run.end_reason = run.state(History).ending(is_idle=is_idle)
        run.end(error)

    def _reap(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 10)
            idle_since = time.time_ns() - IDLE_SECONDS * 1e9
            with self._lock, contained:
                for run in [run for run in self._runs if run.latest_ns < idle_since]:
                    self._retire(run)


runs = ImplicitRuns()
after_fork(runs.reset)
