"""ChatDev 2. A run is the outermost graph. Nodes that only route, count or hold a fixed prompt give no message."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import framework_run

hooks = Hooks()
_GRAPH = "workflow.graph:GraphExecutor"
_AGENT = "runtime.node.executor.agent_executor:AgentNodeExecutor"
_SPEAKERS = ("agent", "human", "python")


class _RunState:
    model_failed = False  # in the latest turn: ChatDev turns that into a message and goes on


def _requests(calls: list[Any]) -> list[ToolRequest]:
    return [ToolRequest(call.id, call.function_name, call.arguments) for call in calls]


def _next_speakers(node: Any) -> str:
    """Who may speak next, looking past the silent nodes."""
    seen, frontier, speakers = {node.id}, [node], []
    while frontier:
        for edge in frontier.pop(0).iter_outgoing_edges():
            if edge.trigger and edge.target.id not in seen:
                seen.add(edge.target.id)
                if edge.target.node_type in _SPEAKERS:
                    speakers.append(edge.target.id)
                else:
                    frontier.append(edge.target)
    return ", ".join(speakers)


@hooks.on(f"{_GRAPH}.run")
def _run_graph(call: HookedCall) -> Iterator[None]:
    task = call.arg(1, "task_prompt")
    if not isinstance(task, str):
        task = "\n".join(message.text_content() for message in call.instance._normalize_task_input(task))
    run = call.enter_run("chatdev", task)
    if call.guarded_run is run:
        run.assignment(task)
    yield
    call.end_as(run, "error" if run.state(_RunState).model_failed else "answer")


@hooks.on(f"{_GRAPH}._process_result")
def _run_node(call: HookedCall) -> Iterator[None]:
    node = call.arg(1, "node")
    run = call.take_turn(node.id)
    if run is None or node.node_type not in _SPEAKERS:
        return
    run.role_prompt(node.id, getattr(node.config, "role", None))
    yield
    role = "user" if node.node_type == "human" else "assistant"
    for message in call.result or ():
        if not message.tool_calls and not run.was_stopped:
            run.message(node.id, message.text_content(), to=_next_speakers(node), role=role)


@hooks.on(f"{_AGENT}._invoke_provider")
def _call_model(call: HookedCall) -> Iterator[None]:
    if (run := call.take_turn()) is not None:
        yield
        run.state(_RunState).model_failed = call.error is not None
        if call.error is None and (message := call.result.message).tool_calls:
            run.message(call.arg(7, "node").id, message.text_content(), requests=_requests(message.tool_calls))


@hooks.on(f"{_AGENT}._execute_tool_batch")
def _execute_tools(call: HookedCall) -> Iterator[None]:
    yield
    run = framework_run()
    if run is None or call.error is not None:
        return
    requests = {request.id: request for request in _requests(call.arg(2, "tool_calls"))}
    for message in call.result[0]:
        if request := requests.get(message.tool_call_id):
            text = message.text_content()
            failed = text.startswith((f"Tool {request.name} error", "Error: "))
            run.tool(call.arg(1, "node").id, request, text, error=failed, started_ns=call.started_ns)
