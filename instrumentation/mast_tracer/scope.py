"""The stretch of the program during which a run, an agent or a framework is current."""

from collections.abc import Hashable
from contextvars import ContextVar
from typing import Any, TypeVar

from opentelemetry import context as otel_context
from opentelemetry import trace

from mast_tracer import host_provider
from mast_tracer.branches import MAIN_BRANCH, CopiesAtWork, WorkerCopy, current_branch
from mast_tracer.findings import RunStopped, RunStoppedError
from mast_tracer.losses import contained
from mast_tracer.otlp import span_context
from mast_tracer.runs import Run, current_run

_Value = TypeVar("_Value")


class Scope:
    """Sets context variables, and can take them off and put them back, as around each step of a generator."""

    def __init__(self) -> None:
        self.owned_run: Run | None = None
        self.guarded_run: Run | None = None  # a stop of it leaves this scope as an ordinary exception
        self._values: dict[ContextVar[Any], Any] = {}
        self._outer_values: dict[ContextVar[Any], Any] = {}
        self._otel_context: otel_context.Context | None = None
        self._otel_token: Any = None
        self._copy: tuple[CopiesAtWork, WorkerCopy] | None = None

    def set(self, variable: ContextVar[_Value], value: _Value) -> None:
        self._outer_values.setdefault(variable, variable.get())
        self._values[variable] = value
        variable.set(value)

    def own(self, run: Run) -> Run:
        """Makes the run current, and ends it with this scope."""
        self.owned_run = self.guarded_run = run
        self.set(current_run, run)
        self.set(current_branch, MAIN_BRANCH)
        if not host_provider.stamp_run_ids() and run.identity.parent_id is None:
            # So that the run's trace id reaches the services that it calls.
            root = trace.NonRecordingSpan(span_context(run.identity.trace_id, run.identity.span_id))
            self._otel_context = trace.set_span_in_context(root)
            self._otel_token = otel_context.attach(self._otel_context)
        return run

    def work_as(self, run: Run, worker: Hashable) -> None:
        """Moves to a branch of its own if another copy of the worker is at work beside this one."""
        branch = current_branch.get()
        if worker not in branch.workers:
            copy = run.copies.take(branch, worker)
            self._copy = run.copies, copy
            self.set(current_branch, branch.fork(worker, copy.number))

    def resume(self) -> None:
        for variable, value in self._values.items():
            self.set(variable, value)
        if self._otel_context is not None:
            self._otel_token = otel_context.attach(self._otel_context)

    def suspend(self) -> None:
        # Set, not reset: the caller may be another task than the one that entered.
        while self._outer_values:
            variable, value = self._outer_values.popitem()
            variable.set(value)
        if self._otel_token is not None:
            token, self._otel_token = self._otel_token, None
            if otel_context.get_current() is self._otel_context:
                otel_context.detach(token)

    def close(self, error: BaseException | None) -> None:
        """Raises only where the guard stopped the run and the program swallowed or disguised that."""
        with contained:
            self.suspend()
            if self._copy is not None:
                (copies, copy), self._copy = self._copy, None
                copies.leave(copy)
            if self.owned_run is not None:
                self.owned_run.end(error)
        run = self.guarded_run
        if run is None or not run.was_stopped or run.stopped_by is None or isinstance(error, RunStoppedError):
            return
        if error is None or isinstance(error, Exception | RunStopped):
            raise RunStoppedError(run.stopped_by) from None
