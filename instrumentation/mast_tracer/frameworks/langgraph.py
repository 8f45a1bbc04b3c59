"""LangGraph. A run is the outermost graph's `invoke` or `stream`, and an agent is a node.

A node says what it writes to the state: its new messages or, if it called a model and wrote none, its other changes.
What a model tells a node in private, such as a grade or a route, is no step. A task of the functional API is
likewise a node, except that its other results are those of a tool, since only its arguments tell two calls apart.
"""

import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from mast_tracer.branches import current_branch
from mast_tracer.content import field_of, message_text
from mast_tracer.frameworks.chat_format import chat_message, tokens
from mast_tracer.history import BoundedDict, ChatMessage, note_earlier_turns
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.propagation import carried
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, framework_run

hooks = Hooks()
_MODEL = "langchain_core.language_models.chat_models:BaseChatModel"
_ROLES = {"human": "user", "ai": "assistant", "function": "tool"}
_NODES_BEFORE_TOOLS = 8  # middleware may stand between a reply and its tools
_ROUTE = "branch:to:"
_RESULTS = ("__return__", "__end__")  # where the functional API writes what a task and an entrypoint return
_PARTS_OF_AN_AGENT = ("agent", "model", "tools")  # the nodes of the prebuilt agents

# For each node around this point, the keys of the messages that graphs inside it have reported.
_reported_inside: ContextVar[tuple[set[int], ...]] = carried("mast_tracer.langgraph.reported_inside", ())


class _RunState:
    def __init__(self) -> None:
        self.requests: BoundedDict[str | None, tuple[str, ToolRequest]] = BoundedDict()
        self.answered: BoundedDict[str | None, None] = BoundedDict()
        self.latest_calls: list[str | None] = []
        self.results_written: set[str | None] = set()
        self.nodes_since_stop = 0
        self.paused = False
        self.has_begun = False


def _as_message(item: Any) -> ChatMessage | None:
    """A message in any of the forms that a state takes."""
    if hasattr(item, "content") and isinstance(getattr(item, "type", None), str):
        calls = getattr(item, "tool_calls", ())
        requests = tuple(ToolRequest(call.get("id"), call["name"], call["args"]) for call in calls)
        content = item.content
        if isinstance(content, list):  # without the blocks that hold reasoning, or repeat the tool calls
            content = [part for part in content if isinstance(part, str) or part.get("type") in ("text", "image_url")]
        role = "assistant" if item.type.startswith("AI") else getattr(item, "role", item.type)
        turn = ChatMessage(role, message_text(content), requests, getattr(item, "tool_call_id", None), item.name)
    elif isinstance(item, dict) and "role" in item and "content" in item:
        turn = chat_message(item)
    elif isinstance(item, tuple) and len(item) == 2 and item[0] in ("user", "human", "assistant", "ai", "system"):
        turn = ChatMessage(item[0], message_text(item[1]))
    else:
        return None
    return turn._replace(role=_ROLES.get(turn.role, turn.role))


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fields(state: object) -> Mapping[str, Any]:
    return state if isinstance(state, Mapping) else getattr(state, "__dict__", {"__root__": state})


def _note_reported(turn: ChatMessage) -> None:
    for keys in _reported_inside.get():
        keys.add(turn.key)


@hooks.on("langgraph.pregel.main:Pregel.stream", "langgraph.pregel.main:Pregel.astream")
def _run_graph(call: HookedCall) -> Iterator[None]:
    given = call.arg(1, "input")
    is_command = hasattr(given, "goto")
    state = {"resume": given.resume} if is_command else _fields(given)
    for turn in _turns(state):
        _note_reported(turn)
    question = _question(state)
    thread = field_of(field_of(call.arg(2, "config"), "configurable"), "thread_id")
    run = call.enter_run("langgraph", None if is_command else question, thread, worker=id(call.instance))
    if call.guarded_run is run:
        run.state(_RunState).paused = False
        run.assignment(question)
    if call.instance.name != "LangGraph":
        call.set(current_agent, call.instance.name)
    yield
    call.end_as(run, "paused" if run.state(_RunState).paused else "answer")


def _turns(state: Mapping[str, Any]) -> list[ChatMessage]:
    return [turn for value in state.values() for turn in map(_as_message, _items(value)) if turn]


def _question(state: Mapping[str, Any]) -> str:
    texts = [turn.text for turn in _turns(state) if turn.role == "user"][-1:]
    return "\n".join(texts or [value for value in state.values() if isinstance(value, str) and value])


@hooks.on("langgraph.pregel._loop:PregelLoop._first")
def _resume_graph(call: HookedCall) -> None:
    """The task comes from the checkpoint, since the run may have paused in another process."""
    run, loop = framework_run(), call.instance
    if run is None or loop.is_nested or not (loop.input is None or hasattr(loop.input, "goto")):
        return
    versions = loop.checkpoint["channel_versions"]
    state = {key: channel.get() for key, channel in loop.channels.items() if channel.is_available()}
    if not versions:  # a new thread, which a command's update starts
        run.name_task(_question(_fields(field_of(loop.input, "update"))))
        return
    oldest = min((versions[key] for key in state if key in versions), default=None)  # the input, if no node changed it
    texts = {key: value for key, value in state.items() if not isinstance(value, str) or versions.get(key) == oldest}
    run.carry_on(_question(texts) or _question(_fields(state.get("__start__"))))


@hooks.on("langgraph.pregel._loop:PregelLoop._suppress_interrupt")
def _leave_graph(call: HookedCall) -> None:
    if (run := framework_run()) is not None and "Interrupt" in type(call.arg(2, "exc_value")).__name__:
        run.state(_RunState).paused = True


@hooks.on("langgraph.pregel._runner:run_with_retry", "langgraph.pregel._runner:arun_with_retry")
def _run_node(call: HookedCall) -> Iterator[None]:
    task = call.arg(0, "task")
    is_part = task.name in _PARTS_OF_AN_AGENT or "." in task.name  # a dot marks an agent's middleware
    agent = (current_agent.get() or "agent") if is_part else task.name
    if (run := framework_run()) is None:
        return
    # Copied, since a node may change the state in place.
    before = {key: list(_items(value)) for key, value in _fields(task.input).items()}
    if not _awaits_tools(run):  # a checkpoint with an unanswered call would make every later turn fail
        call.take_turn()
    call.set(current_agent, agent)
    if task.name == "__start__":
        return
    _place_node(call, run, task, before)
    model_calls, inside = run.model_calls, set[int]()
    call.set(_reported_inside, (*_reported_inside.get(), inside))
    yield
    run.state(_RunState).paused |= "Interrupt" in type(call.error).__name__  # a stream may be left before it ends
    routes = [key.removeprefix(_ROUTE) for key, _ in task.writes if key.startswith(_ROUTE)]
    to = ", ".join(route for route in routes if not (is_part and (route in _PARTS_OF_AN_AGENT or "." in route)))
    # An entrypoint returns what its tasks have said, often with the whole history.
    changes = _changes([write for write in task.writes if not (inside and write[0] == "__end__")], before)
    messages = [(item, turn) for items in changes.values() for item in items if (turn := _as_message(item))]
    for item, turn in [(item, turn) for item, turn in messages if turn.key not in inside]:
        _report(run, agent, to, item, turn)
    texts = [item for items in changes.values() for item in items if item not in routes]
    if not texts or messages or inside or run.model_calls == model_calls:
        return
    turn = ChatMessage("assistant", message_text(texts))
    if "__return__" in changes:
        _note_reported(turn)
        run.tool(agent, ToolRequest(None, task.name, task.input), turn.text, started_ns=call.started_ns)
    else:
        _report(run, agent, to, None, turn)


def _awaits_tools(run: Run) -> bool:
    """For a few nodes at most, as a graph need not ever run the calls."""
    progress = run.state(_RunState)
    if run.stopped_by is None:
        return False
    progress.nodes_since_stop += 1
    waiting = [call_id for call_id in progress.latest_calls if call_id not in progress.results_written]
    return bool(waiting) and progress.nodes_since_stop <= len(progress.latest_calls) + _NODES_BEFORE_TOOLS


def _place_node(call: HookedCall, run: Run, task: Any, state: dict[str, list[Any]]) -> None:
    """Notes the replies that the first node inherits, and gives each `Send` of a fan-out its own branch."""
    progress = run.state(_RunState)
    if not progress.has_begun:
        progress.has_begun = True
        note_earlier_turns(run, [turn for items in state.values() for turn in map(_as_message, items) if turn])
    kind, position = task.path[:2]
    if kind == "__pregel_push" and isinstance(position, int) and task.name != "tools":
        call.set(current_branch, current_branch.get().fork(task.name, position))


def _changes(writes: Any, before: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """What a node wrote, without what it only passed on."""
    known = {id(item) for items in before.values() for item in items if not isinstance(item, str)}
    changes: dict[str, list[Any]] = {}
    for key, value in writes:
        if key.startswith((_ROUTE, "__", "join:")) and key not in ("__root__", *_RESULTS):
            continue
        items, earlier = _items(value)[-1:] if key == "__end__" else _items(value), before.get(key, [])
        if isinstance(value, list) and len(items) > len(earlier) and _same(items[: len(earlier)], earlier):
            items = items[len(earlier) :]
        elif _same(items, earlier):
            continue
        # Counters and flags would make each turn of a loop look new.
        fresh = [item for item in items if id(item) not in known and not isinstance(item, int | float | None)]
        changes.setdefault(key, []).extend(fresh)
    return changes


def _same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(this is that for this, that in zip(these, those, strict=True))


def _report(run: Run, agent: str, to: str, item: object, turn: ChatMessage) -> None:
    progress = run.state(_RunState)
    _note_reported(turn)
    if turn.requests:
        progress.latest_calls, progress.results_written = [request.id for request in turn.requests], set()
    if turn.role == "tool":
        progress.results_written.add(turn.call_id)
        if turn.call_id in progress.requests and turn.call_id not in progress.answered:
            run.tool(*progress.requests[turn.call_id], turn.text, error=field_of(item, "status") == "error")
    elif turn.role in ("assistant", "user"):
        for request in turn.requests:
            progress.requests[request.id] = turn.name or agent, request
        # A request is late where its node has already run the tool.
        requests = [request for request in turn.requests if request.id not in progress.answered]
        metadata = field_of(item, "response_metadata")
        finish_reason = field_of(metadata, "finish_reason") or field_of(metadata, "stop_reason")
        if requests or not turn.requests:
            run.message(turn.name or agent, turn.text, to=to, requests=requests, finish_reason=finish_reason)


@hooks.on("langchain_core.tools.base:BaseTool.run", "langchain_core.tools.base:BaseTool.arun")
def _run_tool(call: HookedCall) -> Iterator[None]:
    if framework_run() is not None and (call_id := call.kwargs.get("tool_call_id")):
        answer = sys.modules["langchain_core.messages"].ToolMessage
        call.result_if_stopped = lambda stop: answer(
            f"Not run: {stop}", tool_call_id=call_id, name=call.instance.name, status="error"
        )
    yield
    run = framework_run()
    if run is None or any(kind.__name__ == "GraphBubbleUp" for kind in type(call.error).__mro__):
        return
    progress, call_id = run.state(_RunState), call.kwargs.get("tool_call_id")
    unrequested = current_agent.get(), ToolRequest(call_id, call.instance.name, call.arg(1, "tool_input"))
    agent, request = progress.requests.get(call_id, unrequested)
    progress.answered[call_id] = None
    result = call.result
    if hasattr(result, "goto"):  # a Command holds the whole history
        result = f"Handed over to {result.goto}" if isinstance(result.goto, str) else "Updated the state"
    failed = call.error or field_of(result, "status") == "error"
    run.tool(agent, request, getattr(result, "content", result), error=failed, started_ns=call.started_ns)


@hooks.on(f"{_MODEL}._generate_with_cache", f"{_MODEL}._agenerate_with_cache")
def _call_model(call: HookedCall) -> Iterator[None]:
    call.take_turn()
    if (run := call.enter_model_call()) is not None:
        _report_prompt(run, call.arg(1, "messages"))
        yield
        _report_usage(call, run, [call.result.generations[0].message] if call.error is None else [])


@hooks.on(f"{_MODEL}.stream", f"{_MODEL}.astream")
def _stream_model(call: HookedCall) -> Iterator[None]:
    call.take_turn()
    if (run := call.enter_model_call()) is not None:
        _report_prompt(run, call.instance._convert_input(call.arg(1, "input")).to_messages())
        chunks: list[object] = []
        call.on_item = chunks.append
        yield
        _report_usage(call, run, chunks)


def _report_prompt(run: Run, messages: list[Any]) -> None:
    prompts = (message.content for message in messages if message.type == "system")
    run.role_prompt(current_agent.get() or "agent", next(prompts, None))


def _report_usage(call: HookedCall, run: Run, pieces: list[object]) -> None:
    """The pieces of a streamed reply each hold a part of its usage."""
    counts = [tokens(usage) for piece in pieces if (usage := field_of(piece, "usage_metadata"))]
    used = [sum(count[kind] or 0 for count in counts) if counts else None for kind in range(3)]
    model = field_of(call.instance, "model_name") or field_of(call.instance, "model")
    error = None if isinstance(call.error, GeneratorExit) else call.error
    run.model_call(current_agent.get(), model, *used, error=error, started_ns=call.started_ns)
