"""Wraps a function so that a hook sees each call, and cannot break it.

A hook takes a `HookedCall`. If it is a generator, the function runs at its `yield`, after which `call.result` or
`call.error` is set. Only the guard reaches the program: by raising `RunStopped`, or by adding advice to a request.
"""

import functools
import inspect
import sys
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from types import ModuleType
from typing import Any

from mast_tracer import tracer
from mast_tracer.findings import RunStopped
from mast_tracer.losses import contained
from mast_tracer.runs import EndReason, Run, current_agent, current_framework, framework_run, in_model_call, open_run
from mast_tracer.scope import Scope

Hook = Callable[["HookedCall"], Iterator[None] | None]
Function = Callable[..., Any]
_LEFT_AT_A_PAUSE = "paused", GeneratorExit


class HookedCall(Scope):
    def __init__(self, hook: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__()
        self.args = args
        self.kwargs = kwargs
        self.started_ns = time.time_ns()
        self.result: Any = None  # of a generator: its latest item
        self.error: BaseException | None = None
        self.on_item: Callable[[Any], None] | None = None  # sees what a generator yields
        # Gives the call a result in place of the guard's stop, which then takes effect at the next turn.
        self.result_if_stopped: Callable[[RunStopped], Any] | None = None
        self._rest: Iterator[None] | None = None
        if tracer.active is None:
            return
        try:
            with contained:
                self._rest = hook(self)
                if self._rest is not None:
                    next(self._rest, None)
        except RunStopped as stop:
            self.close(stop)
            raise

    @property
    def instance(self) -> Any:
        return self.args[0]

    def arg(self, position: int, name: str) -> Any:
        """An argument however it was passed. `self` is at position 0."""
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)

    def enter_run(self, framework: str, task: object, session: object = None, *, worker: Hashable = None) -> Run:
        """Joins the run that this call is in, or opens one that ends with the call.

        Calls of one `worker` that overlap in time are separate branches. It defaults to the framework as a whole.
        """
        outermost = current_framework.get() is None
        run = open_run()
        if run is None:
            run = self.own(Run(task, framework=framework, session=session))
        else:
            run.checkpoint(insist=outermost)
            self.guarded_run = run if outermost else None
            run.name_task(task)
            run.framework = run.framework or framework
            run.session = run.session or session
        self.work_as(run, worker or framework)
        self.set(current_framework, framework)
        self.set(in_model_call, False)
        return run

    def end_as(self, run: Run, reason: EndReason | None) -> None:
        """A chat inside another says nothing of how the run ends."""
        if self.guarded_run is run:
            run.end_reason = reason if self.error is None or (reason, type(self.error)) == _LEFT_AT_A_PAUSE else None

    def take_turn(self, agent: str | None = None) -> Run | None:
        """An agent's turn, and the framework's run if this call is in one. The guard stops a run here."""
        run = framework_run()
        if run is not None:
            run.checkpoint(insist=False)
        if agent:
            self.set(current_agent, agent)
        return run

    def enter_model_call(self) -> Run | None:
        """The run for which this hook should count the call: none if an outer hook does."""
        run = framework_run()
        if run is None or in_model_call.get():
            return None
        self.set(in_model_call, True)
        return run

    def skip_if_stopped(self) -> None:
        if self.result_if_stopped is not None and (run := open_run()) is not None:
            run.checkpoint(insist=False)

    def fail(self, error: BaseException) -> bool:
        """Finishes the call, and says whether the error is to be raised."""
        if self.result_if_stopped is None or not isinstance(error, RunStopped):
            self.finish(error)
            return True
        self.result = self.result_if_stopped(error)
        self.finish()
        return False

    def record_item(self, item: Any) -> None:
        self.result = item
        if self.on_item is not None:
            with contained:
                self.on_item(item)

    def finish(self, error: BaseException | None = None) -> None:
        self.error = error
        try:
            if self._rest is not None:
                with contained:
                    next(self._rest, None)
        except RunStopped as stop:
            self.close(stop)
            raise
        self.close(error)


class Hooks:
    """The hooks of one framework, each declared with its targets as `module:Class.method`."""

    def __init__(self) -> None:
        self.by_target: dict[str, Hook] = {}

    def on(self, *targets: str) -> Callable[[Hook], Hook]:
        def declare(hook: Hook) -> Hook:
            self.by_target.update(dict.fromkeys(targets, hook))
            return hook

        return declare


def _wrap_function(function: Function, hook: Hook) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        call = HookedCall(hook, args, kwargs)
        try:
            call.skip_if_stopped()
            call.result = function(*call.args, **call.kwargs)
        except BaseException as error:
            if call.fail(error):
                raise
        else:
            call.finish()
        return call.result

    return traced


def _wrap_coroutine(function: Function, hook: Hook) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        call = HookedCall(hook, args, kwargs)
        try:
            call.skip_if_stopped()
            call.result = await function(*call.args, **call.kwargs)
        except BaseException as error:
            if call.fail(error):
                raise
        else:
            call.finish()
        return call.result

    return traced


def _wrap_generator(function: Function, hook: Hook) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        items = function(*args, **kwargs)
        call = HookedCall(hook, args, kwargs)
        advance, value = items.send, None
        while True:
            try:
                item = advance(value)
                call.record_item(item)
            except StopIteration as end:
                call.finish()
                return end.value
            except BaseException as error:
                call.finish(error)
                raise
            call.suspend()
            try:
                advance, value = items.send, (yield item)
            except BaseException as thrown:
                advance, value = items.throw, thrown
            call.resume()

    return traced


def _wrap_async_generator(function: Function, hook: Hook) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call = HookedCall(hook, args, kwargs)
        try:
            items = function(*call.args, **call.kwargs)
        except BaseException as error:
            call.finish(error)
            raise
        advance, value = items.asend, None
        while True:
            try:
                item = await advance(value)
                call.record_item(item)
            except StopAsyncIteration:
                call.finish()
                return
            except BaseException as error:
                if isinstance(error, RunStopped):  # a stop at an item leaves the generator open
                    await items.aclose()
                call.finish(error)
                raise
            call.suspend()
            try:
                advance, value = items.asend, (yield item)
            except BaseException as thrown:
                advance, value = items.athrow, thrown
            call.resume()

    return traced


def wrap(function: Function, hook: Hook) -> Function:
    """A plain function of the same kind, which frameworks can inspect, copy and pickle as they did the original."""
    if inspect.isasyncgenfunction(function):
        wrapper = _wrap_async_generator
    elif inspect.isgeneratorfunction(function):
        wrapper = _wrap_generator
    elif inspect.iscoroutinefunction(function):
        wrapper = _wrap_coroutine
    else:
        wrapper = _wrap_function
    return functools.wraps(function)(wrapper(function, hook))


_patches: dict[tuple[object, str], tuple[object, object]] = {}


def replace(owner: Any, name: str, make: Callable[[Function], Function]) -> None:
    """Replaces a function of a class or module, once. Raises AttributeError if there is none."""
    if (owner, name) in _patches:
        return
    original = inspect.getattr_static(owner, name)
    patched: object
    if type(original) in (staticmethod, classmethod):
        patched = type(original)(make(original.__func__))
    else:
        patched = make(getattr(owner, name))  # as the class gives it out: another library's wrapper may be a descriptor
    for holder, alias in [(owner, name), *_imports_of(owner, original)]:
        setattr(holder, alias, patched)
        _patches[holder, alias] = original, patched


def _imports_of(owner: object, function: object) -> list[tuple[object, str]]:
    """Where the program has already run `from package import function`."""
    if not isinstance(owner, ModuleType) or "." in owner.__name__:
        return []
    others = (each for name, each in sys.modules.copy().items() if name.partition(".")[0] != owner.__name__)
    names = ((each, vars(each).copy()) for each in others if type(each) is ModuleType)  # a subclass may load lazily
    return [(each, alias) for each, values in names for alias, value in values.items() if value is function]


def patch(owner: Any, name: str, hook: Hook) -> None:
    replace(owner, name, lambda function: wrap(function, hook))


def remove_all() -> None:
    """A patch that another library has since wrapped stays, and does nothing while the tracer is off."""
    for (owner, name), (original, patched) in list(_patches.items()):
        if inspect.getattr_static(owner, name, None) is patched:
            setattr(owner, name, original)
            del _patches[owner, name]
