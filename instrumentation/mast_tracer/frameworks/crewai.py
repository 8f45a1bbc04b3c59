"""CrewAI. A run is a crew's kickoff, or that of a lone agent."""

import itertools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks.chat_format import tokens
from mast_tracer.history import BoundedDict
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.propagation import carried
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, framework_run, in_model_call

hooks = Hooks()
_AGENT = "crewai.agent.core:Agent"
_task: ContextVar[object] = carried("mast_tracer.crewai.task", None)


class _RunState:
    def __init__(self) -> None:
        self.assigned: BoundedDict[object, None] = BoundedDict()
        self.next_agent: dict[object, str] = {}
        self.forced_to_answer = False  # the latest agent ran out of iterations


def _end(call: HookedCall, run: Run) -> None:
    call.end_as(run, "limit" if run.state(_RunState).forced_to_answer else "answer")


@hooks.on("crewai.crew:Crew._execute_tasks", "crewai.crew:Crew._aexecute_tasks")
def _run_crew(call: HookedCall) -> Iterator[None]:
    """Inside `kickoff`, where the inputs are filled in and a streamed kickoff has found its thread."""
    tasks = call.arg(1, "tasks")
    run = call.enter_run("crewai", "\n".join(task.description.strip() for task in tasks))
    for task, following in itertools.pairwise(tasks):
        if following.agent is not None:
            run.state(_RunState).next_agent[task.id] = following.agent.role.strip()
    yield
    _end(call, run)


@hooks.on(f"{_AGENT}.execute_task", f"{_AGENT}.aexecute_task")
def _execute_task(call: HookedCall) -> Iterator[None]:
    task = call.arg(1, "task")
    if _task.get() is not task:  # else the agent is calling itself, to retry
        call.set(_task, task)
        yield from _work(call, task.id, task.description)


@hooks.on(f"{_AGENT}._execute_and_build_output", f"{_AGENT}._execute_and_build_output_async")
def _run_lone_agent(call: HookedCall) -> Iterator[None]:
    yield from _work(call, object(), call.arg(2, "inputs").get("input"))


def _work(call: HookedCall, task_id: object, description: str) -> Iterator[None]:
    agent, delegator = call.instance.role.strip(), current_agent.get()
    run = call.enter_run("crewai", description, worker=agent)
    progress = run.state(_RunState)
    progress.forced_to_answer = False
    if task_id not in progress.assigned:  # a guardrail sends the same task back
        progress.assigned[task_id] = None
        run.assignment(description, to=agent)
    call.set(current_agent, agent)
    yield
    if call.error is None:
        answer = getattr(call.result, "raw", call.result)
        run.message(agent, answer, to=delegator or progress.next_agent.get(task_id, "user"))
    if delegator:
        progress.forced_to_answer = False
    _end(call, run)


@hooks.on("crewai.agents.agent_executor:handle_max_iterations_exceeded")
def _force_answer(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        run.state(_RunState).forced_to_answer = True


@hooks.on("crewai.events.event_bus:CrewAIEventsBus.emit")
def _emit(call: HookedCall) -> None:
    """Not a listener: the bus calls those on other threads, in no order."""
    run, agent = framework_run(), current_agent.get()
    if run is None or agent is None:
        return
    event = call.arg(2, "event")
    if event.type == "llm_call_started":
        run.checkpoint(insist=False)
        in_model_call.set(True)
        if isinstance(event.messages, list):
            prompts = (message.get("content") for message in event.messages if message.get("role") == "system")
            run.role_prompt(agent, next(prompts, None))
    elif event.type in ("llm_call_completed", "llm_call_failed") and in_model_call.get():
        in_model_call.set(False)
        run.model_call(agent, event.model, *tokens(field_of(event, "usage")), error=field_of(event, "error"))
    elif event.type in ("tool_usage_finished", "tool_usage_error"):
        _report_tool(run, agent, event)


def _report_tool(run: Run, agent: str, event: Any) -> None:
    error = field_of(event, "error") or field_of(event, "failure") is not None
    run.tool(agent, ToolRequest(None, event.tool_name, event.tool_args), field_of(event, "output"), error=error)
