"""Tracing by hand: `run`, `agent`, `message` and `tool_call`. Before `init()` they do nothing."""

from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_args, overload
from urllib.parse import urlsplit

from mast_tracer import implicit, tracer
from mast_tracer.content import message_text
from mast_tracer.history import History
from mast_tracer.losses import contained, losses
from mast_tracer.patching import HookedCall, wrap
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, current_framework, in_model_call, open_run
from mast_tracer.scope import Scope

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Block:
    """Serves as `with`, `async with` and a decorator of any kind of function."""

    def _open(self, scope: Scope) -> None:
        raise NotImplementedError

    def _enter(self) -> None:
        self._scope = Scope()
        if tracer.active is not None:
            with contained:
                self._open(self._scope)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._scope.close(error)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.__exit__(kind, error, traceback)


class RunBlock(_Block):
    """What `run` returns. Set `end_reason` to say why the run ended."""

    def __init__(self, task: object, **options: Any) -> None:
        self._task = task
        self._options = options
        self._run: Run | None = None

    @property
    def id(self) -> str | None:
        """The run's id in the collector; None before `init()`."""
        return self._run.id if self._run else None

    @property
    def end_reason(self) -> EndReason | None:
        return self._run.end_reason if self._run else None

    @end_reason.setter
    def end_reason(self, reason: EndReason | None) -> None:
        if reason is not None and reason not in get_args(EndReason):
            losses.warn_once("end_reason", f"end_reason is one of {', '.join(get_args(EndReason))}, not {reason!r}")
        elif self._run is not None:
            self._run.end_reason = reason

    def _start(self, scope: Scope, task: object) -> Run:
        scope.set(current_framework, None)
        scope.set(in_model_call, False)
        return scope.own(Run(task, **self._options))

    def _open(self, scope: Scope) -> None:
        self._run = self._start(scope, self._task)

    def __enter__(self) -> "RunBlock":
        self._enter()
        return self

    async def __aenter__(self) -> "RunBlock":
        return self.__enter__()

    def __call__(self, function: _Function) -> _Function:
        def hook(call: HookedCall) -> Iterator[None]:
            texts = (value for value in (*call.args, *call.kwargs.values()) if isinstance(value, str))
            self._start(call, self._task or next(texts, None))
            yield

        return cast(_Function, wrap(function, hook))


class AgentBlock(_Block):
    """What `agent` returns."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _open(self, scope: Scope) -> None:
        if (current := open_run()) is not None:
            current.checkpoint()
            scope.work_as(current, self._name)
        scope.set(current_agent, self._name)

    def __enter__(self) -> None:
        self._enter()

    async def __aenter__(self) -> None:
        self._enter()

    def __call__(self, function: _Function) -> _Function:
        return cast(_Function, wrap(function, self._open))


@overload
def run(task: _Function) -> _Function: ...  # type: ignore[overload-overlap]
@overload
def run(
    task: object = None,
    *,
    session: str | None = None,
    service: str | None = None,
    version: str | None = None,
    framework: str | None = None,
    resumed: bool = False,
    user_id: str | int | None = None,
    tags: Iterable[str] = (),
) -> RunBlock: ...
def run(
    task: object = None,
    *,
    session: str | None = None,
    service: str | None = None,
    version: str | None = None,
    framework: str | None = None,
    resumed: bool = False,
    user_id: str | int | None = None,
    tags: Iterable[str] = (),
) -> Any:
    """One attempt at one task, as a block or a decorator. Whatever is traced inside, on any thread, belongs to it.

    As a decorator, with or without brackets, the task defaults to the first string argument. `resumed` says that the
    run carries on a conversation whose earlier turns are not in it. Runs can be found by `user_id` and `tags`.
    """
    given = None if callable(task) else task
    block = RunBlock(
        given,
        session=session,
        service=service,
        version=version,
        framework=framework,
        resumed=resumed,
        user_id=user_id,
        tags=tags,
    )
    return block(task) if callable(task) else block


@overload
def agent(name: str) -> AgentBlock: ...
@overload
def agent(name: _Function) -> _Function: ...
def agent(name: str | Callable[..., Any]) -> Any:
    """Names the agent that makes the model calls inside, and gives it a turn at which the guard can stop the run.

    It is a block or a decorator. Without brackets it takes the function's name.
    """
    return AgentBlock(name.__name__)(name) if callable(name) else AgentBlock(str(name))


class RunLink(NamedTuple):
    id: str
    url: str  # of its page


def current_run() -> RunLink | None:
    """The run that the calling code is in, to log a link to it. None outside a run."""
    active, current = tracer.active, open_run() or implicit.runs.latest()
    if active is None or current is None:
        return None
    address = urlsplit(active.config.public_url or active.config.endpoint)
    without_password = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
    return RunLink(current.id, f"{without_password}/runs/{current.id}")


def message(
    sender: str, text: object, *, to: str | None = None, role: Literal["assistant", "user", "system"] | None = None
) -> None:
    """Record that `sender` said `text`. The role is `assistant`, or `user` for a sender of that name."""
    if tracer.active is None:
        return
    with contained:
        current = open_run() or implicit.runs.for_context()
        current.checkpoint()
        text = message_text(text)
        if role == "system" or current.state(History).take_over(text):
            current.message(sender, text, to=to, role=role or ("user" if sender == "user" else "assistant"))


def tool_call(
    agent: str,
    name: str,
    arguments: object = None,
    result: object = None,
    *,
    error: BaseException | str | bool | None = None,
) -> None:
    """Record a finished call of a tool. `error` says that it failed."""
    if tracer.active is None:
        return
    with contained:
        current = open_run() or implicit.runs.for_context()
        request = ToolRequest(current.state(History).take_request(name), name, arguments)
        current.tool(agent, request, result, error=error)
        current.checkpoint()
