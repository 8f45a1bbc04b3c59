"""AG2 classic (PyPI `autogen`). A run is the outermost `initiate_chat`, which every other way to chat goes through."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks.chat_format import tokens, tool_requests
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.propagation import carried
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run, current_agent, open_run

hooks = Hooks()
_AGENT = "autogen.agentchat.conversable_agent:ConversableAgent"
_GROUP = "autogen.agentchat.groupchat:GroupChat"


@dataclass
class _Chat:
    run: Run
    nested: bool
    opened: bool = False
    end_reason: EndReason | None = None
    answered_calls: set[str] = field(default_factory=set)


_chat: ContextVar[_Chat | None] = carried("mast_tracer.ag2_classic.chat", None)
_choosing_speaker: ContextVar[bool] = carried("mast_tracer.ag2_classic.choosing_speaker", False)


def _open_chat() -> _Chat | None:
    chat = _chat.get()
    return None if chat is None or chat.run is not open_run() or _choosing_speaker.get() else chat


@hooks.on(f"{_AGENT}.initiate_chat", f"{_AGENT}.a_initiate_chat")
def _initiate_chat(call: HookedCall) -> Iterator[None]:
    if _choosing_speaker.get():
        return
    opening = call.arg(8, "message")
    task = field_of(opening, "content") if isinstance(opening, dict) else None if callable(opening) else opening
    chat = _Chat(call.enter_run("ag2", task), nested=_open_chat() is not None)
    if call.arg(2, "clear_history") is False and call.instance.chat_messages.get(call.arg(1, "recipient")):
        chat.run.mark_resumed()
    call.set(_chat, chat)
    yield
    call.end_as(chat.run, chat.end_reason or "answer")


@hooks.on(f"{_GROUP}._auto_select_speaker", f"{_GROUP}.a_auto_select_speaker")
def _choose_speaker(call: HookedCall) -> None:
    """The manager's private chat about who speaks next is no part of the conversation."""
    call.set(_choosing_speaker, True)


@hooks.on(f"{_AGENT}.generate_reply", f"{_AGENT}.a_generate_reply")
def _take_turn(call: HookedCall) -> None:
    if _choosing_speaker.get():
        return
    history = call.arg(1, "messages") or call.instance.chat_messages.get(call.arg(2, "sender")) or [{}]
    if tool_requests(history[-1]):  # a history that ends in an unanswered call could not be carried on
        call.set(current_agent, call.instance.name)
    else:
        call.take_turn(call.instance.name)


@hooks.on(f"{_AGENT}._process_received_message")
def _receive(call: HookedCall) -> None:
    """Not `send`: a chat is a recursion through it, which our frames would bring to Python's limit sooner."""
    chat = _open_chat()
    if chat is None:
        return
    recipient, message, sender = call.instance, call.arg(1, "message"), call.arg(2, "sender")
    opening, chat.opened = not chat.opened, True
    if not opening and _is_broadcast(sender, recipient):
        return
    if not isinstance(message, dict):
        message = {"content": message}
    if opening:
        chat.run.name_task(message.get("content"))
    if getattr(sender, "llm_config", None):
        chat.run.role_prompt(sender.name, getattr(sender, "system_message", None))
    if message.get("role") in ("tool", "function"):
        _report_unexecuted_results(chat, sender, message)
        return
    from_user = (opening and not chat.nested) or getattr(sender, "human_input_mode", None) == "ALWAYS"
    role = "user" if from_user else "assistant"
    chat.run.message(sender.name, message.get("content"), to=recipient.name, role=role, requests=tool_requests(message))


def _is_broadcast(sender: Any, recipient: Any) -> bool:
    group = getattr(sender, "groupchat", None)
    return group is not None and recipient in group.agents


def _report_unexecuted_results(chat: _Chat, sender: Any, message: dict[str, Any]) -> None:
    """Results that a reply function or a person gave in place of the tool."""
    for response in message.get("tool_responses") or ():
        call_id = response.get("tool_call_id")
        if call_id and call_id not in chat.answered_calls:
            chat.run.tool(
                sender.name, ToolRequest(call_id, response.get("name", "tool"), None), response.get("content")
            )
    chat.answered_calls.clear()


@hooks.on(f"{_AGENT}.execute_function", f"{_AGENT}.a_execute_function")
def _execute_tool(call: HookedCall) -> Iterator[None]:
    chat = _open_chat()
    if chat is None:
        return
    function, call_id = call.arg(1, "func_call"), call.arg(2, "call_id")
    yield
    succeeded, response = call.result or (False, None)
    chat.answered_calls.add(call_id)
    content = field_of(response, "content")
    chat.run.tool(
        call.instance.name,
        ToolRequest(call_id, function.get("name"), function.get("arguments")),
        str(content) if hasattr(content, "target") else content,  # a ReplyResult shows the model only its message
        error=call.error or not succeeded,
        started_ns=call.started_ns,
    )


@hooks.on("autogen.oai.client:OpenAIWrapper.create")
def _call_model(call: HookedCall) -> Iterator[None]:
    run = call.enter_model_call()
    if run is None:
        return
    yield
    agent = getattr(call.kwargs.get("agent"), "name", None)
    if agent is None or _choosing_speaker.get():
        agent = current_agent.get()
    used = tokens(field_of(call.result, "usage"))
    run.model_call(agent, field_of(call.result, "model"), *used, error=call.error, started_ns=call.started_ns)


@hooks.on("autogen.events.agent_events:TerminationEvent.__init__")
def _terminate(call: HookedCall) -> None:
    """The first reason holds: those that follow only pass the end outwards."""
    chat = _open_chat()
    if chat is not None and chat.end_reason is None:
        reason = call.kwargs.get("termination_reason", "")
        chat.end_reason = "answer"
        if reason.startswith("Maximum"):
            chat.end_reason = "limit"
        elif reason.startswith("User requested"):
            chat.end_reason = "cancelled"
