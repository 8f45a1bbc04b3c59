"""Strands Agents. A run is the outermost agent's, swarm's or graph's call."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.content import as_text, field_of
from mast_tracer.frameworks import tool_loop
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, current_framework, framework_run

hooks = Hooks()
_ENDINGS: dict[str, EndReason] = {"interrupt": "paused", "cancelled": "cancelled"}


def _text(blocks: Any) -> str:
    if isinstance(blocks, str):
        return blocks
    said = (field_of(block, "text") or field_of(block, "json") for block in blocks or ())
    return "\n".join(map(as_text, filter(None, said)))


def _task(given: Any) -> str | None:
    """None for a member of a team, whose prompt only relays the task and what the others said."""
    is_member = current_framework.get() == "strands" and current_agent.get() is None
    return None if is_member else _text(given)


@hooks.on("strands.agent.agent:Agent.stream_async")
def _run_agent(call: HookedCall) -> Iterator[None]:
    agent = call.instance
    task = _task(call.arg(1, "prompt"))
    run = tool_loop.start(call, "strands", agent.name, task, resumed=bool(agent.messages))
    run.role_prompt(agent.name, agent.system_prompt)
    if agent._interrupt_state.activated:
        asked = [_text(message["content"]) for message in agent.messages if message["role"] == "user"]
        tool_loop.carry_on(run, next(filter(None, reversed(asked)), None), _requests(agent.messages[-1]))
    yield
    reason = str(field_of(field_of(call.result, "result"), "stop_reason"))
    call.end_as(run, _ENDINGS.get(reason, "limit" if "limit" in reason else "answer"))


@hooks.on("strands.multiagent.swarm:Swarm.stream_async", "strands.multiagent.graph:Graph.stream_async")
def _run_team(call: HookedCall) -> Iterator[None]:
    task = _task(call.arg(1, "task"))
    run = call.enter_run("strands", task)
    run.assignment(task)
    yield
    call.end_as(run, "answer")


@hooks.on("strands.hooks.registry:HookRegistry.invoke_callbacks_async")
def _announce(call: HookedCall) -> None:
    run, event = framework_run(), call.arg(1, "event")
    if run is None:
        return
    if type(event).__name__ == "BeforeModelCallEvent":
        call.take_turn()
    elif type(event).__name__ == "MessageAddedEvent":
        _report(run, event.agent, event.message)


def _report(run: Run, agent: Any, message: dict[str, Any]) -> None:
    blocks = message["content"]
    for outcome in filter(None, (block.get("toolResult") for block in blocks)):
        tool_loop.result(run, outcome["toolUseId"], _text(outcome["content"]), failed=outcome.get("status") == "error")
    if message["role"] == "assistant":
        usage = field_of(message.get("metadata"), "usage") or {}
        cached = usage.get("cacheReadInputTokens")
        model = field_of(agent.model.get_config(), "model_id")
        run.model_call(agent.name, model, usage.get("inputTokens"), usage.get("outputTokens"), cached)
        tool_loop.reply(run, agent.name, _text(blocks), _requests(message))


def _requests(message: dict[str, Any]) -> list[ToolRequest]:
    uses = filter(None, (block.get("toolUse") for block in message["content"]))
    return [ToolRequest(use["toolUseId"], use["name"], use["input"]) for use in uses]
