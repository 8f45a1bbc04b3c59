"""What the stacks share in which an agent is given a task, and calls tools until it answers."""

from collections.abc import Iterable

from mast_tracer.history import BoundedDict
from mast_tracer.patching import HookedCall
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, in_model_call


class _Requests(BoundedDict[str | None, tuple[str, ToolRequest]]):
    """The calls that wait for a result, each with its agent."""


def start(
    call: HookedCall, framework: str, agent: str, task: object, *, session: object = None, resumed: bool = False
) -> Run:
    """Opens a run, or joins the one whose agent has called on this one. The stack's hook counts the model calls."""
    run = call.enter_run(framework, task, session, worker=agent)
    if resumed:
        run.mark_resumed()
    run.assignment(task, to=agent)
    call.set(current_agent, agent)
    call.set(in_model_call, True)
    return run


def reply(
    run: Run, agent: str, text: object, requests: Iterable[ToolRequest] = (), finish_reason: object = None
) -> None:
    requests = tuple(requests)
    for request in requests:
        run.state(_Requests)[request.id] = agent, request
    run.message(agent, text, requests=requests, finish_reason=finish_reason)


def result(run: Run, call_id: str | None, content: object, *, failed: object = False) -> None:
    """A result is reported once, and only if this run saw its call."""
    if waiting := run.state(_Requests).pop(call_id, None):
        run.tool(*waiting, content, error=bool(failed))


def carry_on(run: Run, task: object, requests: Iterable[ToolRequest]) -> None:
    """A run that resumes a paused one has its task, and the results of the calls that waited."""
    run.carry_on(task)
    for request in requests:
        run.state(_Requests)[request.id] = current_agent.get() or "agent", request
