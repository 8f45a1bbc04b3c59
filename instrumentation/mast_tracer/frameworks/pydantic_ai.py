"""Pydantic AI. A run is the outermost `Agent.iter`, which `run`, `run_sync` and `run_stream` go through."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

from mast_tracer.frameworks import tool_loop
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, framework_run

hooks = Hooks()
_REQUEST = "pydantic_ai._agent_graph:ModelRequestNode"


@hooks.on("pydantic_ai.agent:Agent.iter")
def _iterate(call: HookedCall) -> Iterator[None]:
    yield
    call.result = _traced(call.result, call)


@asynccontextmanager
async def _traced(block: Any, made_by: HookedCall) -> AsyncIterator[Any]:
    call = HookedCall(_run, made_by.args, made_by.kwargs)
    try:
        async with block as call.result:
            yield call.result
    except BaseException as error:
        call.finish(error)
        raise
    call.finish()


def _run(call: HookedCall) -> Iterator[None]:
    task, session = call.arg(1, "user_prompt"), call.kwargs.get("conversation_id")
    resumed = bool(call.kwargs.get("message_history") or call.kwargs.get("conversation"))
    run = tool_loop.start(call, "pydantic-ai", call.instance.name or "agent", task, session=session, resumed=resumed)
    if call.kwargs.get("deferred_tool_results") and (history := call.kwargs.get("message_history")):
        asked = [part.content for message in history for part in message.parts if part.part_kind == "user-prompt"]
        waiting = next(filter(None, map(_requests, reversed(history))), ())
        tool_loop.carry_on(run, asked[-1] if asked else None, waiting)
    yield
    if call.result is not None:  # the results of the last calls go to no model
        for message in call.result.new_messages()[-1:]:
            _report_results(run, message)
    outcome = getattr(getattr(call.result, "result", None), "output", None)
    call.end_as(run, "paused" if type(outcome).__name__ == "DeferredToolRequests" else "answer")


def _report_results(run: Run, message: Any) -> None:
    for part in message.parts:
        if part.part_kind != "tool-call" and hasattr(part, "tool_call_id"):
            failed = part.part_kind != "tool-return" or getattr(part, "outcome", "success") != "success"
            tool_loop.result(run, part.tool_call_id, getattr(part, "content", None), failed=failed)


@hooks.on(f"{_REQUEST}._prepare_request")
def _ask_model(call: HookedCall) -> Iterator[None]:
    if (run := framework_run()) is not None:
        _report_results(run, call.instance.request)
        yield
        request = call.arg(1, "ctx").state.message_history[-1]
        prompts = (part.content for part in request.parts if part.part_kind == "system-prompt")
        run.role_prompt(current_agent.get() or "agent", getattr(request, "instructions", None) or next(prompts, None))
        call.take_turn()  # only now are the tools' results in the history that the program may save


@hooks.on(f"{_REQUEST}._append_response")
def _model_replied(call: HookedCall) -> None:
    if (run := framework_run()) is None:
        return
    agent, response = current_agent.get() or "agent", call.arg(2, "response")
    usage = response.usage
    run.model_call(agent, response.model_name, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
    text = "".join(part.content for part in response.parts if part.part_kind == "text")
    tool_loop.reply(run, agent, text, _requests(response), response.finish_reason)


def _requests(message: Any) -> list[ToolRequest]:
    calls = (part for part in message.parts if part.part_kind == "tool-call")
    return [ToolRequest(part.tool_call_id, part.tool_name, part.args or {}) for part in calls]
