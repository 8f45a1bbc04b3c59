"""Starting and stopping the tracer, also across forks and at exit."""

import atexit
import dataclasses
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, Literal, NoReturn

from opentelemetry.sdk.trace import SpanProcessor

from mast_tracer import frameworks, implicit, patching, propagation, tracer
from mast_tracer.config import Config, read_config
from mast_tracer.findings import Finding
from mast_tracer.guard import Guard
from mast_tracer.losses import after_fork, contained, losses
from mast_tracer.runs import Run, ended_runs, open_runs
from mast_tracer.scope import Scope

_EXIT_SECONDS = 1.5
_lock = threading.RLock()
_options: dict[str, Any] = {}
_guard: Guard | None = None
_has_forked = threading.Event()


def init(
    *,
    endpoint: str | None = None,
    token: str | None = None,
    service: str | None = None,
    version: str | None = None,
    content: Literal["full", "fingerprint"] | None = None,
    redact: Callable[[str], str] | None = None,
    stop_on: Iterable[str] | None = None,
    nudge_on: Iterable[str] | None = None,
    on_finding: Callable[[Finding], object] | None = None,
    span_processor: SpanProcessor | None = None,
) -> None:
    """Trace this process. The text of messages, prompts and tool calls is sent unless `content="fingerprint"`.

    A later call changes only the options that it names. A setting that makes no sense is logged, and the call has no
    effect. docs/tracer.md describes each option.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    with _lock, contained:
        try:
            config = read_config({**_options, **given})
        except ValueError as problem:
            losses.warn_once(str(problem), f"init() had no effect: {problem}")
            if tracer.active is not None and (redact is not None or content not in (None, "full")):
                losses.warn_once("fallback", "that call asked for privacy, so only fingerprints are sent from now on")
                _options["content"] = "fingerprint"
                tracer.active.configure(dataclasses.replace(tracer.active.config, fingerprint=True))
            return
        _options.update(given, stop_on=config.stop_on, nudge_on=config.nudge_on)
        if tracer.active is None:
            tracer.active = tracer.Tracer(config)
            propagation.install()
            frameworks.install()
        else:
            tracer.active.configure(config)
        _replace_guard(config)


def _replace_guard(config: Config | None) -> None:
    global _guard
    if _guard is not None:
        _guard.close()
    _guard = Guard(config) if config is not None and config.guarded else None


def run_until_exit(task: str) -> None:
    """Makes the rest of the process one run."""
    if tracer.active is not None:
        implicit.runs.whole_program = Scope().own(Run(task))


def flush(timeout: float = 5.0) -> bool:
    """Wait until the collector has answered for every span so far. False if `timeout` seconds pass first."""
    return tracer.active is None or tracer.active.flush(timeout)


def shutdown(timeout: float = _EXIT_SECONDS) -> None:
    """Flush, remove the hooks and forget the options. This happens by itself at exit."""
    with _lock, contained:
        closing, tracer.active = tracer.active, None
        if closing is None:
            return
        _options.clear()
        patching.remove_all()
        implicit.runs.end_all(getattr(sys, "last_value", None))
        for run in list(open_runs.values()):
            run.end_reason = "cancelled"
            run.end()
        _replace_guard(None)
        ended_runs.clear()
        closing.close(timeout)


def _restart_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    if tracer.active is not None:
        with contained:
            for run in open_runs.values():
                run.renew_lock()
            ended_runs.clear()
            tracer.active.restart_in_child()
            _replace_guard(tracer.active.config)
            _flush_before_hard_exit()


def _flush_before_hard_exit() -> None:
    """Forked children, those of multiprocessing too, leave by `os._exit`, which runs no exit handler."""
    hard_exit = os._exit

    def flush_and_exit(status: int) -> NoReturn:
        try:
            shutdown()
        finally:
            hard_exit(status)

    os._exit = flush_and_exit


def _exit() -> None:
    if tracer.active is not None and not tracer.active.has_seen_run and _is_main_process():
        advice = "docs/connect.md lists what is traced by itself; report other code with mast_tracer.run and message"
        losses.warn_once("no run", f"this process made no agent or model call that the tracer knows: {advice}")
    shutdown()


def _is_main_process() -> bool:
    """Not a worker, which may well stay idle, nor a server that leaves the work to its forks."""
    processes = sys.modules.get("multiprocessing")
    return not (_has_forked.is_set() or losses.is_guest or (processes and processes.parent_process()))


atexit.register(_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_has_forked.set)
after_fork(_restart_in_child)
