"""MetaGPT. A run is `Team.run`, or else the outermost `Environment.run` or `Role.run`."""

from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from mast_tracer.frameworks.chat_format import tokens
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import current_agent, framework_run, reason_for

hooks = Hooks()
_ENVIRONMENT = "metagpt.environment.base_env:Environment"
_usage: ContextVar[object] = ContextVar("mast_tracer.metagpt.usage", default=None)


class _RunState:
    def __init__(self) -> None:
        self.unread_by: set[str] = set()
        self.swallowed: BaseException | None = None


def _name(role: Any) -> str:
    return str(role.name or role.profile or type(role).__name__)


def _content(message: Any) -> object:
    return getattr(message, "content", message) or getattr(message, "instruct_content", None)


@hooks.on("metagpt.team:Team.run")
def _run_team(call: HookedCall) -> Iterator[None]:
    idea = call.arg(2, "idea")
    run = call.enter_run("metagpt", idea or call.instance.idea)
    if not idea:  # `run_project` published it before the run began
        run.assignment(call.instance.idea)
    progress = run.state(_RunState)
    yield
    call.end_as(run, reason_for(progress.swallowed) or ("limit" if progress.unread_by else "answer"))


@hooks.on(f"{_ENVIRONMENT}.run")
def _run_round(call: HookedCall) -> Iterator[None]:
    run = call.enter_run("metagpt", None)
    yield
    run.state(_RunState).swallowed = call.error  # the team logs it and returns


@hooks.on("metagpt.team:Team._check_balance")
def _check_budget(call: HookedCall) -> Iterator[None]:
    yield
    if (run := framework_run()) is not None:
        run.state(_RunState).swallowed = call.error


@hooks.on("metagpt.roles.role:Role.run")
def _run_role(call: HookedCall) -> Iterator[None]:
    role, question = call.instance, _content(call.arg(1, "with_message"))
    name = _name(role)
    run = call.enter_run("metagpt", question)
    run.assignment(question, to=name)
    run.state(_RunState).unread_by.discard(name)
    call.set(current_agent, name)
    yield
    if call.result is not None and role.rc.env is None:
        run.message(name, _content(call.result))
    call.end_as(run, "answer")


@hooks.on("metagpt.roles.role:Role.react")
def _react(call: HookedCall) -> None:
    if (run := call.take_turn()) is not None:
        run.role_prompt(_name(call.instance), call.instance._get_prefix())


@hooks.on("metagpt.provider.base_llm:BaseLLM.aask")
def _ask_model(call: HookedCall) -> Iterator[None]:
    if (run := call.enter_model_call()) is not None:
        run.checkpoint()  # it insists, since actions retry any `Exception` for a minute
        call.set(_usage, None)
        yield
        model, used = call.instance.config.model, tokens(_usage.get())
        run.model_call(current_agent.get(), model, *used, error=call.error, started_ns=call.started_ns)


@hooks.on("metagpt.provider.base_llm:BaseLLM._update_costs")
def _count_tokens(call: HookedCall) -> None:
    """The provider's figures or, for a stream that has none, MetaGPT's estimate."""
    _usage.set(call.arg(1, "usage"))


@hooks.on(f"{_ENVIRONMENT}.publish_message")
def _publish(call: HookedCall) -> None:
    run, message = framework_run(), call.arg(1, "message")
    if run is None:
        return
    # A message goes to every inbox by default, but only those who watch its cause or are named in it read it.
    readers = [
        _name(role)
        for role, addresses in call.instance.member_addrs.items()
        if role.name in message.send_to
        or (message.cause_by in role.rc.watch and message.send_to & {"<all>", *addresses})
    ]
    sender = current_agent.get()
    readers = [reader for reader in readers if reader != sender]
    run.state(_RunState).unread_by.update(readers)
    run.message(sender or "user", _content(message), to=", ".join(readers), role="assistant" if sender else "user")


@hooks.on("metagpt.utils.file_repository:FileRepository.save")
def _save_file(call: HookedCall) -> Iterator[None]:
    """The stock roles write their work to files, and publish only the names."""
    yield
    if (run := framework_run()) is not None and (agent := current_agent.get()):
        path = Path(call.instance.root_path, call.arg(1, "filename"))
        request = ToolRequest(None, "write_file", {"path": str(path), "content": call.arg(2, "content")})
        run.tool(agent, request, None if call.error else f"Saved {path}", error=call.error, started_ns=call.started_ns)
