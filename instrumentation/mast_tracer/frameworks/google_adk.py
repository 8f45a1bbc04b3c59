"""Google's Agent Development Kit. A run is a `Runner`'s `run_async`, and its events are the steps."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks import tool_loop
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, framework_run

hooks = Hooks()


def _text(content: Any) -> str:
    return "".join(part.text or "" for part in field_of(content, "parts") or () if not part.thought)


class _Progress:
    def __init__(self) -> None:
        self.models: dict[str, object] = {}  # by agent
        self.is_paused = self.resumes = False


@hooks.on("google.adk.runners:Runner.run_async")
def _run(call: HookedCall) -> Iterator[None]:
    task, agent = _text(call.kwargs.get("new_message")), call.instance.agent.name
    run = tool_loop.start(call, "adk", agent, task, session=call.kwargs.get("session_id"), resumed=not task)
    run.state(_Progress).is_paused, run.state(_Progress).resumes = False, not task
    call.on_item = lambda event: _report(run, event)
    yield
    call.end_as(run, "paused" if run.state(_Progress).is_paused else "answer")


@hooks.on("google.adk.runners:Runner._new_invocation_context")
def _load_session(call: HookedCall) -> None:
    if (run := framework_run()) is None or not run.state(_Progress).resumes:
        return
    events = call.arg(1, "session").events
    if asked := [n for n, event in enumerate(events) if event.author == "user" and _text(event.content)]:
        waiting = (request for event in events[asked[-1] :] for request in _requests(event))
        tool_loop.carry_on(run, _text(events[asked[-1]].content), waiting)


def _requests(event: Any) -> list[ToolRequest]:
    """Without those by which the kit itself asks a person."""
    calls = (each for each in event.get_function_calls() if not each.name.startswith("adk_request_"))
    return [ToolRequest(each.id, each.name, each.args or {}) for each in calls]


def _report(run: Run, event: Any) -> None:
    if event.partial or event.author == "user":
        return
    if event.long_running_tool_ids or _text(event.content):
        run.state(_Progress).is_paused = bool(event.long_running_tool_ids)
    if usage := event.usage_metadata:
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        model = run.state(_Progress).models.get(event.author)
        run.model_call(event.author, model, usage.prompt_token_count, written, usage.cached_content_token_count)
    for answer in event.get_function_responses():
        if answer.id in event.actions.requested_tool_confirmations:  # it only says that the call waits
            continue
        response = answer.response or {}
        content = response["result"] if response.keys() == {"result"} else response
        tool_loop.result(run, answer.id, content, failed=response.get("error") or response.get("status") == "error")
    requests = _requests(event)
    if (text := _text(event.content)) or requests:
        tool_loop.reply(run, event.author, text, requests, field_of(event.finish_reason, "value"))


@hooks.on("google.adk.plugins.plugin_manager:PluginManager.run_before_model_callback")
def _ask_model(call: HookedCall) -> None:
    if (run := call.take_turn()) is not None:
        agent, request = call.kwargs["callback_context"].agent_name, call.kwargs["llm_request"]
        run.state(_Progress).models[agent] = request.model
        run.role_prompt(agent, request.config.system_instruction)
        if any(content.role == "model" for content in request.contents):
            run.mark_resumed()
