"""Microsoft AutoGen (`autogen-agentchat`), Magentic-One included. A run is the outermost `run` of a team or agent."""

import ast
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mast_tracer.content import digest, field_of
from mast_tracer.frameworks.chat_format import tokens
from mast_tracer.history import BoundedDict
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, current_framework, current_run, framework_run

hooks = Hooks()
_TEAMS = "autogen_agentchat.teams._group_chat"
_ORCHESTRATOR = f"{_TEAMS}._magentic_one._magentic_one_orchestrator:MagenticOneOrchestrator"
_AGENT = "autogen_agentchat.agents._base_chat_agent:BaseChatAgent"
_LEDGER = "Progress Ledger: "
_LIMITS = ("Maximum number of", "Max rounds reached", "Token usage limit", "Timeout of")
_run_of_team: dict[str, Run] = {}


class _MessageLog:
    """One message passes several hooks, and each team around its own. Its id keeps it to one span."""

    def __init__(self) -> None:
        self._reported: BoundedDict[str, None] = BoundedDict()
        self._requests: BoundedDict[str, ToolRequest] = BoundedDict()
        self.people = {"user"}
        self.typed_tasks: Counter[str] = Counter()  # reported before the framework makes messages of them
        self.members: list[str] = []
        self.addressee: str | None = None  # of the orchestrator's next message

    def report(self, run: Run, message: Any, to: str | None = None) -> None:
        kind = type(message).__name__
        if not hasattr(message, "source") or kind == "ModelClientStreamingChunkEvent" or message.id in self._reported:
            return
        self._reported[message.id] = None
        if kind == "UserInputRequestedEvent":
            self.people.add(message.source)
        elif kind == "ToolCallRequestEvent":
            requests = [ToolRequest(call.id, call.name, call.arguments) for call in message.content]
            for request in requests:
                self._requests[request.id or ""] = request
            run.message(message.source, "", requests=requests)
        elif kind == "ToolCallExecutionEvent":
            for result in message.content:
                request = self._requests.pop(result.call_id, ToolRequest(result.call_id, result.name, None))
                run.tool(message.source, request, result.content, error=bool(result.is_error))
        elif kind in ("CodeGenerationEvent", "CodeExecutionEvent"):
            run.message(message.source, message.to_text())
        elif hasattr(message, "to_model_text") and kind != "ToolCallSummaryMessage":  # which repeats the results
            self._report_chat(run, message, to)

    def _report_chat(self, run: Run, message: Any, to: str | None) -> None:
        text = _text(message)
        if message.source == "user" and self.typed_tasks[text]:
            self.typed_tasks -= Counter([text])
            return
        others = ", ".join(member for member in self.members if member != message.source)
        to = getattr(message, "target", None) or to or others
        run.message(message.source, text, to=to, role="user" if message.source in self.people else "assistant")


def _text(message: Any) -> str:
    content = getattr(message, "content", None)
    if not isinstance(content, list):
        return str(message.to_text())
    return "\n".join(part if isinstance(part, str) else f"[image {digest(part.to_base64())}]" for part in content)


def _end_reason(result: Any) -> EndReason:
    reason = field_of(result, "stop_reason") or ""
    if reason.startswith("External termination"):
        return "cancelled"
    # Conditions met together are joined by commas, as are a limit's own lower-case details.
    conditions = [part for part in reason.split(", ") if part[:1].isupper()]
    return "limit" if conditions and all(part.startswith(_LIMITS) for part in conditions) else "answer"


@hooks.on(f"{_TEAMS}._base_group_chat:BaseGroupChat.run_stream", f"{_AGENT}.run", f"{_AGENT}.run_stream")
def _run(call: HookedCall) -> Iterator[None]:
    task, team = call.kwargs.get("task"), call.instance
    given = [] if task is None or isinstance(task, str) else task if isinstance(task, list) else [task]
    magentic = any(kind.__name__ == "MagenticOneGroupChat" for kind in type(team).__mro__)
    framework = "magentic-one" if magentic else "autogen"
    run = call.enter_run(framework, _text(given[-1]) if given else task, worker=team.name)
    log = run.state(_MessageLog)
    members = getattr(team, "_participant_names", [team.name])
    if call.guarded_run is run:
        log.members = members
    if isinstance(task, str):
        log.typed_tasks[task] += 1
        run.assignment(task, to=", ".join(members))
    for message in given:
        log.report(run, message)
    call.on_item = lambda message: log.report(run, message)
    if team_id := getattr(team, "_team_id", None):
        _run_of_team[team_id] = run
    yield
    _run_of_team.pop(team_id or "", None)
    for message in field_of(call.result, "messages") or ():
        log.report(run, message)
    call.end_as(run, _end_reason(call.result))


@hooks.on(f"{_TEAMS}._sequential_routed_agent:SequentialRoutedAgent.on_message_impl")
def _deliver(call: HookedCall) -> None:
    """A runtime that the program started itself works in tasks that are older than the run."""
    run = _run_of_team.get(call.instance.id.key)
    if run is not None and run is not framework_run():
        call.set(current_run, run)
        call.set(current_framework, run.framework)


@hooks.on(f"{_TEAMS}._chat_agent_container:ChatAgentContainer._log_message")
def _agent_said(call: HookedCall) -> None:
    """At the source too, since the program may read the team's stream late."""
    if (run := framework_run()) is not None:
        run.state(_MessageLog).report(run, call.arg(1, "message"))


@hooks.on("autogen_agentchat.agents._assistant_agent:AssistantAgent.on_messages_stream")
def _assistant_turn(call: HookedCall) -> None:
    if (run := call.take_turn(call.instance.name)) is not None:
        run.role_prompt(call.instance.name, [prompt.content for prompt in call.instance._system_messages])
        call.on_item = lambda item: run.state(_MessageLog).report(run, getattr(item, "chat_message", item))


@hooks.on("autogen_agentchat.agents._assistant_agent:AssistantAgent._call_llm")
def _call_model(call: HookedCall) -> Iterator[None]:
    call.take_turn()
    if (run := call.enter_model_call()) is not None:
        speakers = {getattr(message, "source", "user") for message in call.arg(4, "model_context")._messages}
        if speakers - run.state(_MessageLog).people:
            run.mark_resumed()
        yield
        model = field_of(getattr(call.arg(1, "model_client"), "_create_args", None), "model")
        used = tokens(field_of(call.result, "usage"))
        run.model_call(current_agent.get(), model, *used, error=call.error, started_ns=call.started_ns)


@hooks.on(
    f"{_TEAMS}._base_group_chat_manager:BaseGroupChatManager._transition_to_next_speakers",
    f"{_ORCHESTRATOR}._orchestrate_step",
)
def _next_turn(call: HookedCall) -> None:
    call.take_turn()


@hooks.on(f"{_ORCHESTRATOR}._log_message")
def _orchestrator_noted(call: HookedCall) -> None:
    """The ledger reaches only the orchestrator's log. It is worded here as Magentic-One's own transcripts word it."""
    run, note, name = framework_run(), call.arg(1, "log_message"), call.instance._name
    if run is not None and note.startswith(_LEDGER):
        ledger = ast.literal_eval(note.removeprefix(_LEDGER))
        run.message(name, f"Updated Ledger:\n{json.dumps(ledger, indent=2, ensure_ascii=False)}", to=name)
        run.state(_MessageLog).addressee = ledger["next_speaker"]["answer"]


@hooks.on(f"{_ORCHESTRATOR}._reenter_outer_loop")
def _plan(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        run.state(_MessageLog).addressee = call.instance._name


@hooks.on(f"{_ORCHESTRATOR}._prepare_final_answer")
def _answer(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        run.state(_MessageLog).addressee = "user"


@hooks.on(f"{_ORCHESTRATOR}.update_message_thread")
def _orchestrator_said(call: HookedCall) -> None:
    if (run := framework_run()) is not None:
        log = run.state(_MessageLog)
        for message in call.arg(1, "messages"):
            log.report(run, message, log.addressee if message.source == call.instance._name else None)
