"""smolagents. A run is the outermost agent's `run`. The code of a `CodeAgent` is a call of `python_interpreter`."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks import tool_loop
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run

hooks = Hooks()
_AGENTS = "smolagents.agents"
_FINAL = "final_answer"


def _name(agent: Any) -> str:
    return str(agent.name or type(agent).__name__)


@hooks.on(f"{_AGENTS}:MultiStepAgent._run_stream")
def _run(call: HookedCall) -> Iterator[None]:
    agent, name = call.instance, _name(call.instance)
    run = tool_loop.start(call, "smolagents", name, call.arg(1, "task"), resumed=len(agent.memory.steps) > 1)
    run.role_prompt(name, agent.instructions)
    yield
    is_cut_off = any(type(field_of(step, "error")).__name__ == "AgentMaxStepsError" for step in agent.memory.steps[-1:])
    if type(call.result).__name__ == "FinalAnswerStep":
        run.message(name, str(call.result.output))
    call.end_as(run, "limit" if is_cut_off else "answer")


@hooks.on(f"{_AGENTS}:ToolCallingAgent._step_stream", f"{_AGENTS}:CodeAgent._step_stream")
def _step(call: HookedCall) -> Iterator[None]:
    if (run := call.take_turn()) is None:
        return
    agent, step = _name(call.instance), call.arg(1, "memory_step")
    waiting: list[ToolRequest] = []

    def take(item: Any) -> None:
        if type(item).__name__ == "ToolCall" and item.name != _FINAL:
            waiting.append(ToolRequest(item.id, item.name, item.arguments))
            tool_loop.reply(run, agent, "" if waiting[1:] or step.code_action else step.model_output, waiting[-1:])
        elif type(item).__name__ == "ToolOutput":
            tool_loop.result(run, item.id, item.observation)

    call.on_item = take
    yield
    _count(run, agent, call, step)
    for request in waiting:
        tool_loop.result(run, request.id, str(call.error or step.observations or ""), failed=call.error)
    if call.error is not None and step.model_output and not waiting:  # a reply that could not be parsed
        run.message(agent, step.model_output)


def _count(run: Run, agent: str, call: HookedCall, step: Any) -> None:
    used = (field_of(step.token_usage, name) for name in ("input_tokens", "output_tokens"))
    error = None if step.model_output_message else call.error
    run.model_call(agent, call.instance.model.model_id, next(used), next(used), error=error, started_ns=call.started_ns)
