"""Carries the current run into threads, and pools of threads or processes, which start with no context of their own."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from multiprocessing.pool import Pool, ThreadPool
from typing import Any, TypeVar

from mast_tracer import tracer
from mast_tracer.branches import current_branch
from mast_tracer.losses import contained
from mast_tracer.patching import Function, replace
from mast_tracer.runs import Run, current_agent, current_framework, current_run, in_model_call, open_run
from mast_tracer.scope import Scope

_Value = TypeVar("_Value")
_carried: list[ContextVar[Any]] = [current_run, current_agent, current_branch, current_framework, in_model_call]
_TASK_FLUSH_SECONDS = 1.0
_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


def carried(name: str, default: _Value) -> ContextVar[_Value]:
    """A hook's context variable that goes wherever the run goes."""
    variable = ContextVar(name, default=default)
    _carried.append(variable)
    return variable


def _carrying(function: Function) -> Function:
    values = [(variable, variable.get()) for variable in _carried]

    def in_context(*args: Any, **kwargs: Any) -> Any:
        scope = Scope()
        for variable, value in values:
            scope.set(variable, value)
        try:
            return function(*args, **kwargs)
        finally:
            scope.suspend()

    return in_context


def _carry_into_thread(start: Function) -> Function:
    @functools.wraps(start)
    def traced(thread: threading.Thread, *args: Any, **kwargs: Any) -> Any:
        if current_run.get() is not None or current_agent.get() is not None:
            with contained:
                _carry_once(thread)
        return start(thread, *args, **kwargs)

    return traced


def _carry_once(thread: threading.Thread) -> None:
    run = _carrying(thread.run)

    def run_and_let_go() -> None:
        vars(thread).pop("run", None)  # a cycle would keep the thread's objects alive
        run()

    vars(thread)["run"] = run_and_let_go


class _InOtherProcess:
    """A pool's task with its run, in a form that pickles."""

    def __init__(self, function: Function) -> None:
        run = open_run()
        self._function = function
        self._identity = run.identity if run else None
        self._framework = run.framework if run else None
        self._agent = current_agent.get()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        active, scope = tracer.active, Scope()
        if active is None:
            return self._function(*args, **kwargs)
        scope.set(current_run, None)
        scope.set(current_agent, self._agent)
        if self._identity is not None:
            scope.own(Run(framework=self._framework, continues=self._identity))
        try:
            return self._function(*args, **kwargs)
        finally:
            scope.close(None)
            # Leaving `with Pool()` kills the workers, with no exit at which to flush.
            active.exporter.flush(_TASK_FLUSH_SECONDS if active.exporter.keeps_up else 0, retry=False)


def _carry_into_task(carry: Callable[[Function], Function], submit: Function) -> Function:
    """Also outside any run, since a pool's worker may have been started inside one."""

    @functools.wraps(submit)
    def traced(pool: object, /, *args: Any, **kwargs: Any) -> Any:
        if args:
            args = (carry(args[0]), *args[1:])
        return submit(pool, *args, **kwargs)

    return traced


def install() -> None:
    to_thread = functools.partial(_carry_into_task, _carrying)
    to_process = functools.partial(_carry_into_task, _InOtherProcess)
    replace(threading.Thread, "start", _carry_into_thread)
    replace(ThreadPoolExecutor, "submit", to_thread)
    replace(ProcessPoolExecutor, "submit", to_process)
    for method in _POOL_METHODS:
        replace(ThreadPool, method, to_thread)  # first, since it inherits these from Pool
        replace(Pool, method, to_process)
