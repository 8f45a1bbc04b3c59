"""The OpenAI Agents SDK. A run is the outermost `Runner.run`, `run_sync` or `run_streamed`."""

import importlib
import uuid
from collections.abc import Iterator
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks.chat_format import response_messages, tokens
from mast_tracer.history import BoundedDict, note_earlier_turns
from mast_tracer.patching import Hook, HookedCall, Hooks, wrap
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, framework_run, in_model_call

hooks = Hooks()


class _RunState:
    def __init__(self) -> None:
        self.requests: BoundedDict[str | None, ToolRequest] = BoundedDict()
        self.failures: BoundedDict[str | None, BaseException] = BoundedDict()
        self.question: str | None = None
        self.handoff: ToolRequest | None = None
        self.agent: str | None = None  # whose tools are running
        self.awaiting_model: Any = None  # an agent


def _enter(call: HookedCall, agent: Any, given: Any) -> Run:
    state = None if isinstance(given, str | list) else given  # of a paused run
    messages = response_messages(given if state is None else state._original_input)
    question = messages[-1].text if messages and messages[-1].role == "user" else None
    session = (
        field_of(call.kwargs.get("session"), "session_id")
        or call.kwargs.get("conversation_id")
        or field_of(call.kwargs.get("run_config"), "group_id")
        or (state and _session_of_pause(state._model_responses, question))
    )
    run = call.enter_run("openai-agents", question, session, worker=agent.name)
    if state or not messages or call.kwargs.get("previous_response_id") or call.kwargs.get("conversation_id"):
        run.mark_resumed()  # which a paused run's state or the server holds
    if call.guarded_run is not run:
        call.set(current_agent, run.state(_RunState).agent or current_agent.get())
    run.assignment(None if state else question, to=agent.name)
    run.state(_RunState).question = run.state(_RunState).question or question
    call.set(in_model_call, True)  # the SDK reports usage for every provider
    return run


def _session_of_pause(responses: list[Any], question: str | None) -> str | None:
    """Ties a paused run to those that resume it, in any process, by what their saved state has in common."""
    calls = (request.id for each in responses for reply in response_messages(each.output) for request in reply.requests)
    first = next(calls, None)
    return first and f"paused-{uuid.uuid5(uuid.NAMESPACE_OID, ascii((first, question)))}"


@hooks.on("agents.run:AgentRunner.run")
def _run(call: HookedCall) -> Iterator[None]:
    run = _enter(call, call.arg(1, "starting_agent"), call.arg(2, "input"))
    yield
    _leave(call, run, call.result)


@hooks.on("agents.run:start_streaming")
def _run_streamed(call: HookedCall) -> Iterator[None]:
    given = call.kwargs["run_state" if call.kwargs.get("is_resumed_state") else "starting_input"]
    run = _enter(call, call.kwargs["starting_agent"], given)
    yield
    _leave(call, run, call.kwargs["streamed_result"])


def _leave(call: HookedCall, run: Run, result: Any) -> None:
    progress = run.state(_RunState)
    if call.error is not None and (agent := progress.awaiting_model) is not None:  # the SDK has no hook for this
        progress.awaiting_model = None
        run.model_call(agent.name, _model_of(agent), None, None, error=call.error)
    call.end_as(run, _end_reason(result, call.kwargs.get("max_turns")))
    if run.end_reason == "paused" and call.owned_run is run:
        run.session = run.session or _session_of_pause(result.raw_responses, progress.question)


def _model_of(agent: Any) -> object:
    return agent.model if isinstance(agent.model, str) else field_of(agent.model, "model")


def _end_reason(result: Any, max_turns: int | None) -> EndReason:
    if max_turns is not None and (field_of(result, "current_turn") or 0) > max_turns:
        return "limit"
    if field_of(result, "interruptions"):
        return "paused"
    return "cancelled" if field_of(result, "final_output") is None else "answer"


def _model_starts(call: HookedCall) -> None:
    if (run := call.take_turn()) is not None:
        agent = run.state(_RunState).awaiting_model = call.arg(2, "agent")
        run.role_prompt(agent.name, call.arg(3, "system_prompt"))
        if not run.has_worked:
            note_earlier_turns(run, response_messages(call.arg(4, "input_items")))


def _model_ends(call: HookedCall) -> None:
    run = framework_run()
    if run is None:
        return
    agent, response, progress = call.arg(2, "agent"), call.arg(3, "response"), run.state(_RunState)
    progress.awaiting_model = None
    run.model_call(agent.name, _model_of(agent), *tokens(response.usage))
    for reply in response_messages(response.output):
        to = None if reply.requests else current_agent.get() or "user"
        for request in reply.requests:
            progress.requests[request.id] = request
            if target := _handoff_target(agent, request.name):
                to, progress.handoff = target, request
        run.message(agent.name, reply.text, to=to, requests=reply.requests)


def _handoff_target(agent: Any, tool: str) -> str | None:
    default_name = importlib.import_module("agents").Handoff.default_tool_name
    for handoff in agent.handoffs:
        if tool == (getattr(handoff, "tool_name", None) or default_name(handoff)):
            return str(getattr(handoff, "agent_name", None) or handoff.name)
    return None


def _handed_off(call: HookedCall) -> None:
    if (run := framework_run()) is not None and (request := run.state(_RunState).handoff) is not None:
        run.tool(call.arg(2, "from_agent").name, request, {"assistant": call.arg(3, "to_agent").name})


def _tool_starts(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        run.state(_RunState).agent = call.arg(2, "agent").name


def _tool_ends(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        progress, context = run.state(_RunState), call.arg(1, "context")
        call_id, arguments = field_of(context, "tool_call_id"), field_of(context, "tool_arguments")
        request = progress.requests.pop(call_id, ToolRequest(call_id, call.arg(3, "tool").name, arguments))
        run.tool(call.arg(2, "agent").name, request, call.arg(4, "result"), error=progress.failures.pop(call_id, None))


@hooks.on("agents.tool:maybe_invoke_function_tool_failure_error_function")
def _tool_fails(call: HookedCall) -> None:
    """The SDK hands the model a sentence in place of the exception."""
    if (run := framework_run()) is not None:
        run.state(_RunState).failures[getattr(call.kwargs["context"], "tool_call_id", None)] = call.kwargs["error"]


def _observed(method: str, hook: Hook) -> Any:
    async def pass_on(self: "_RunHooks", *args: Any, **kwargs: Any) -> Any:
        return await getattr(self.own, method)(*args, **kwargs)

    return wrap(pass_on, hook)


class _RunHooks:
    """The SDK's lifecycle hooks: ours, then the program's own."""

    def __init__(self, own: Any) -> None:
        self.own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    on_llm_start = _observed("on_llm_start", _model_starts)
    on_llm_end = _observed("on_llm_end", _model_ends)
    on_handoff = _observed("on_handoff", _handed_off)
    on_tool_start = _observed("on_tool_start", _tool_starts)
    on_tool_end = _observed("on_tool_end", _tool_ends)


@hooks.on("agents.run:validate_run_hooks")
def _add_run_hooks(call: HookedCall) -> Iterator[None]:
    yield
    call.result = _RunHooks(call.result)
