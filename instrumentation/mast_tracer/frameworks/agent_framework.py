"""Microsoft Agent Framework. A run is the outermost agent's or workflow's `run`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mast_tracer import host_provider
from mast_tracer.content import field_of
from mast_tracer.frameworks import tool_loop
from mast_tracer.patching import Hook, HookedCall, Hooks, wrap
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, current_framework, framework_run

hooks = Hooks()
_saves_each_call: ContextVar[bool] = ContextVar("mast_tracer.agent_framework.saves_each_call", default=False)


def _deferred(hook: Hook) -> Hook:
    """These methods return at once. The work is done when their result is awaited, or read as a stream."""

    def defer(call: HookedCall) -> Iterator[None]:
        yield
        pending = call.result

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await pending

        if hasattr(pending, "with_pull_context_manager"):
            _Stream(pending, hook, call)
        elif inspect.isawaitable(pending):
            call.result = wrap(awaited, hook)(*call.args, **call.kwargs)

    return defer


class _Stream:
    """Runs a hook from a stream's first pull to its end."""

    def __init__(self, stream: Any, hook: Hook, made_by: HookedCall) -> None:
        self._stream, self._hook, self._made_by = stream, hook, made_by
        self._call: HookedCall | None = None
        stream.with_pull_context_manager(self._pull).with_result_hook(self._finish).with_cleanup_hook(self._end)

    @contextmanager
    def _pull(self) -> Iterator[None]:
        if self._call is None:
            self._call = HookedCall(self._hook, self._made_by.args, self._made_by.kwargs)
        self._call.resume()
        try:
            yield
        finally:
            self._call.suspend()

    def _finish(self, result: Any, error: BaseException | None = None) -> Any:
        call, self._call = self._call, None
        if call is not None:
            call.result = result
            call.resume()
            call.finish(error)
        return result

    def _end(self) -> None:
        if (error := self._stream._stream_error) is not None:
            self._finish(None, error)


def _task(given: Any) -> object:
    last = given[-1] if isinstance(given, list | tuple) and given else given
    return getattr(last, "text", last) if field_of(last, "role") in (None, "user") else None


def _run_agent(call: HookedCall) -> Iterator[None]:
    name, session = call.instance.name or "agent", field_of(call.kwargs.get("session"), "session_id")
    run = tool_loop.start(call, "agent-framework", name, _task(call.arg(1, "messages")), session=session)
    host_provider.adopt_agent_span(run)
    run.role_prompt(name, call.instance.default_options.get("instructions"))
    call.set(_saves_each_call, getattr(call.instance, "require_per_service_call_history_persistence", False))
    yield
    _report_results(field_of(call.result, "messages") or ())
    call.end_as(run, "paused" if field_of(call.result, "user_input_requests") else "answer")


def _run_workflow(call: HookedCall) -> Iterator[None]:
    run = call.enter_run("agent-framework", _task(call.arg(1, "message")))
    yield
    call.end_as(run, "answer")


def _report_results(messages: Any) -> None:
    if (run := framework_run()) is not None:
        for part in (part for message in messages for part in message.contents if part.type == "function_result"):
            tool_loop.result(run, part.call_id, part.result, failed=part.exception)


def _ask_model(call: HookedCall) -> Iterator[None]:
    if (run := framework_run()) is None:
        return
    if any(message.role == "assistant" for message in call.arg(1, "messages")):
        run.mark_resumed()
    if run.was_stopped:
        call.set(current_framework, None)  # or the client's hook would stop the last request
    yield
    agent, response = current_agent.get() or "agent", call.result
    usage = field_of(response, "usage_details") or {}
    used = usage.get("input_token_count"), usage.get("output_token_count"), usage.get("cache_read_input_token_count")
    run.model_call(agent, field_of(response, "model"), *used, error=call.error, started_ns=call.started_ns)
    if response is not None:
        tool_loop.reply(run, agent, response.text, _requests(response.messages), response.finish_reason)


hooks.on("agent_framework._agents:RawAgent.run")(_deferred(_run_agent))
hooks.on("agent_framework._workflows._workflow:Workflow.run")(_deferred(_run_workflow))


@hooks.on("agent_framework.observability:ChatTelemetryLayer.get_response")
def _next_turn(call: HookedCall) -> Iterator[None] | None:
    messages, run = call.arg(1, "messages"), framework_run()
    if run is not None and run.model_calls == 0:
        _carry_on(run, messages)
    _report_results(messages[-1:])
    if run is not None and run.stopped_by is not None and not run.was_stopped and _would_strand_results(call):
        run.was_stopped = True  # after one more reply, with no calls
        call.kwargs["options"] = {**(call.kwargs.get("options") or {}), "tool_choice": "none"}
    else:
        call.take_turn()
    return _deferred(_ask_model)(call)


def _would_strand_results(call: HookedCall) -> bool:
    """Where the history is saved at each model call, the tools' results get there only with the next one."""
    is_saved = _saves_each_call.get() or field_of(call.kwargs.get("options"), "conversation_id")
    return bool(is_saved) and any(message.role == "tool" for message in call.arg(1, "messages")[-1:])


def _carry_on(run: Run, history: Any) -> None:
    asked = [message.text for message in history if message.role == "user" and message.text]
    if asked and history[-1].role == "tool":
        tool_loop.carry_on(run, asked[-1], _requests(history))


def _requests(messages: Any) -> list[ToolRequest]:
    calls = (part for message in messages for part in message.contents if part.type == "function_call")
    return [ToolRequest(part.call_id, part.name, part.arguments or {}) for part in calls]
