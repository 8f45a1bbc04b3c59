"""AG2 1.x. A run is the outermost turn of an agent, or a channel of a network."""

import asyncio
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from mast_tracer.content import as_text
from mast_tracer.findings import RunStoppedError
from mast_tracer.history import BoundedDict
from mast_tracer.patching import HookedCall, Hooks, wrap
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, current_framework, current_run, framework_run, open_run

hooks = Hooks()
_HUB = "ag2.network.hub.core:Hub"

# Whom the agent at work answers. None in a channel, where the hub's log holds the question and the answer.
_asker: ContextVar[str | None] = ContextVar("mast_tracer.ag2.asker", default=None)
_channel_turn: ContextVar[bool] = ContextVar("mast_tracer.ag2.channel_turn", default=False)


def _parts_text(parts: Iterable[Any]) -> str:
    return "\n".join(as_text(getattr(part, "content", None) or getattr(part, "data", part)) for part in parts)


def _turn(call: HookedCall) -> Iterator[None]:
    agent, context = call.instance.agent, call.arg(3, "context")
    question = _parts_text(getattr(call.arg(2, "event"), "parts", ()))
    run = call.enter_run("ag2", question, context.stream.id, worker=agent)
    run.role_prompt(agent, "\n".join(context.prompt))
    call.set(_asker, None if _channel_turn.get() else current_agent.get() or "user")
    if not _channel_turn.get():
        run.assignment(question, to=agent)
    call.set(_channel_turn, False)
    call.set(current_agent, agent)
    yield
    call.end_as(run, "answer")


def _call_model(call: HookedCall) -> Iterator[None]:
    run = call.take_turn()
    if run is None:
        return
    if any(type(event).__name__ == "ModelResponse" for event in call.arg(2, "events")):
        run.mark_resumed()
    call.enter_model_call()
    yield
    agent, response = call.instance.agent, call.result
    if call.error is not None:
        run.model_call(agent, None, None, None, error=call.error, started_ns=call.started_ns)
        return
    used = (int(count or 0) for count in (response.usage.prompt_tokens, response.usage.completion_tokens))
    run.model_call(agent, response.model, next(used), next(used), started_ns=call.started_ns)
    if requests := [ToolRequest(tool.id, tool.name, tool.arguments) for tool in response.tool_calls.calls]:
        run.message(agent, response.content, requests=requests)
    elif _asker.get() is not None:
        run.message(agent, response.content, to=_asker.get())


def _execute_tool(call: HookedCall) -> Iterator[None]:
    yield
    if (run := framework_run()) is not None:
        tool = call.arg(2, "event")
        error = call.error or getattr(call.result, "error", None)
        result = None if error else _parts_text(getattr(getattr(call.result, "result", None), "parts", ()))
        request = ToolRequest(tool.id, tool.name, tool.arguments)
        run.tool(call.instance.agent, request, result, error=error, started_ns=call.started_ns)


def _ask_human(call: HookedCall) -> Iterator[None]:
    yield
    if (run := framework_run()) is not None and call.error is None:
        run.message("user", call.result.content, to=call.instance.agent, role="user")


class _Middleware:
    """AG2's own way to see a turn, with a hook around each method."""

    def __init__(self, agent: str) -> None:
        self.agent = agent

    async def _pass_on(self, call_next: Any, event: Any, context: Any) -> Any:
        return await call_next(event, context)

    on_turn = wrap(_pass_on, _turn)
    on_llm_call = wrap(_pass_on, _call_model)
    on_tool_execution = wrap(_pass_on, _execute_tool)
    on_human_input = wrap(_pass_on, _ask_human)


@hooks.on("ag2.agent:Agent._turn_scope")
def _add_middleware(call: HookedCall) -> None:
    middleware = _Middleware(call.instance.name)
    call.kwargs["additional_middleware"] = (*call.kwargs.get("additional_middleware", ()), lambda *_: middleware)


class _Channel:
    def __init__(self, hub: Any, task: str) -> None:
        joined = open_run()
        self.hub = hub
        self.owns_run = joined is None
        self.run = joined or Run(task, framework="ag2")
        self.run.framework = self.run.framework or "ag2"
        self.closing: asyncio.Future[object] | None = None

    def end(self, reason: EndReason | None) -> None:
        self.run.end_reason = reason
        if self.owns_run:
            self.run.end()


_channels: BoundedDict[str, _Channel] = BoundedDict()


@hooks.on(f"{_HUB}._wal_append")
def _post(call: HookedCall) -> None:
    hub, envelope = call.instance, call.arg(1, "envelope")
    if envelope.event_type not in ("ag2.msg.text", "ag2.packet"):
        return
    data = envelope.event_data
    text = data.get("text") or data.get("body")
    opening = envelope.channel_id not in _channels
    channel = _channels[envelope.channel_id] = _channels.get(envelope.channel_id) or _Channel(hub, text)
    members = [member.agent_id for member in hub._channels[envelope.channel_id].participants]
    handed_to = (data.get("routing") or {}).get("target")
    audience = [handed_to] if handed_to else envelope.audience or members
    to = ", ".join(hub.name_for(member) for member in audience if member != envelope.sender_id)
    channel.run.message(hub.name_for(envelope.sender_id), text, to=to, role="user" if opening else "assistant")


@hooks.on("ag2.network.client.handlers:_process_substantive")
def _answer_in_channel(call: HookedCall) -> Iterator[None]:
    channel_id = call.arg(0, "envelope").channel_id
    channel = _channels.get(channel_id)
    if channel is None:  # the hub is in another process
        return
    call.set(current_run, channel.run)
    call.set(current_framework, "ag2")
    call.set(_channel_turn, True)
    yield
    # The network logs a failed turn and waits for ever, so a stop must close the channel.
    if channel.run.was_stopped and channel.closing is None:
        channel.closing = asyncio.ensure_future(channel.hub.close_channel(channel_id, reason="stopped_by_mast_monitor"))


@hooks.on(f"{_HUB}._transition_channel")
def _close_channel(call: HookedCall) -> None:
    channel = _channels.get(call.arg(1, "channel_id"))
    state, reason = call.arg(2, "new_state").name, call.arg(3, "reason")
    if channel is not None and state in ("CLOSED", "EXPIRED"):
        channel.end("limit" if state == "EXPIRED" or reason == "max_turns" else "answer")


@hooks.on(f"{_HUB}.close")
def _close_hub(call: HookedCall) -> None:
    for channel_id, channel in list(_channels.items()):
        if channel.hub is call.instance:
            del _channels[channel_id]
            channel.end(channel.run.end_reason)


@hooks.on(
    "ag2.network.client.agent_client:AgentClient.wait_for_channel_event",
    "ag2.network.client.human_client:HumanClient.wait_for_channel_event",
)
def _wait_for_channel(call: HookedCall) -> Iterator[None]:
    yield
    channel = _channels.get(call.kwargs["channel_id"])
    if channel is not None and channel.run.was_stopped and channel.run.stopped_by is not None:
        raise RunStoppedError(channel.run.stopped_by)
