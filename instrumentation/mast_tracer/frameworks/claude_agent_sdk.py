"""The Claude Agent SDK. A run is a `query()`, or a client's `receive_response()`."""

import asyncio
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from mast_tracer import tracer
from mast_tracer.branches import current_branch
from mast_tracer.content import field_of, message_text
from mast_tracer.frameworks import tool_loop
from mast_tracer.frameworks.chat_format import tokens
from mast_tracer.losses import contained
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run

hooks = Hooks()
_CLIENT = "claude_agent_sdk.client:ClaudeSDKClient"
_PROMPTS = "_mast_tracer_prompts"  # on a client: how many it has been given, and the latest
_NUDGER = "_mast_tracer_nudger"  # on a client
_AGENT = "claude"


class _Nudger:
    """The model is called by another process, which takes advice only as context for a tool's result."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.given: dict[str | None, str] = {}  # by call: it is reported once that call's result is

    def added_to(self, options: Any) -> Any:
        if tracer.active is None or not tracer.active.config.nudge_on:
            return options
        own, ours = options.hooks or {}, sys.modules["claude_agent_sdk"].HookMatcher(hooks=[self._advise])
        after_tools = {event: [*own.get(event, ()), ours] for event in ("PostToolUse", "PostToolUseFailure")}
        return dataclasses.replace(options, hooks=own | after_tools)

    async def _advise(self, event: dict[str, Any], call_id: str | None, context: object) -> dict[str, Any]:
        with contained:
            if self.run is not None and (advice := self.run.take_nudge(None)):
                self.given[call_id] = advice
                return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": advice}}
        return {}


@hooks.on("claude_agent_sdk._internal.client:InternalClient.process_query")
def _query(call: HookedCall) -> Iterator[None]:
    nudger = _Nudger()
    options = call.kwargs["options"] = nudger.added_to(call.kwargs["options"])
    resumed = bool(options.resume or options.continue_conversation)
    return _run(call, call.arg(1, "prompt"), options, nudger, resumed=resumed)


@hooks.on(f"{_CLIENT}.connect")
def _connect(call: HookedCall) -> None:
    if _NUDGER not in vars(call.instance):
        nudger = vars(call.instance)[_NUDGER] = _Nudger()
        call.instance.options = nudger.added_to(call.instance.options)


@hooks.on(f"{_CLIENT}.query")
def _prompt(call: HookedCall) -> None:
    count, _ = vars(call.instance).get(_PROMPTS, (0, None))
    vars(call.instance)[_PROMPTS] = count + 1, call.arg(1, "prompt")


@hooks.on(f"{_CLIENT}.receive_response")
def _respond(call: HookedCall) -> Iterator[None]:
    count, prompt = vars(call.instance).get(_PROMPTS, (0, None))
    options, nudger = call.instance.options, vars(call.instance).get(_NUDGER) or _Nudger()
    return _run(call, prompt, options, nudger, resumed=count > 1 or bool(options.resume))


def _run(call: HookedCall, prompt: object, options: Any, nudger: _Nudger, *, resumed: bool) -> Iterator[None]:
    run = tool_loop.start(
        call, "claude-agent-sdk", _AGENT, prompt if isinstance(prompt, str) else None, resumed=resumed
    )
    run.role_prompt(_AGENT, options.system_prompt if isinstance(options.system_prompt, str) else None)
    nudger.run = run
    counted: set[object] = set()
    interrupts: list[asyncio.Future[None]] = []

    def take(message: Any) -> None:
        run.session = run.session or field_of(message, "session_id")
        if type(message).__name__ == "AssistantMessage" and (message.message_id or id(message)) not in counted:
            counted.add(message.message_id or id(message))
            run.model_call(_AGENT, message.model, *tokens(message.usage), error=message.error)
        if type(message).__name__ == "ResultMessage":
            call.end_as(run, "limit" if "_max_" in message.subtype else "error" if message.is_error else "answer")
            return
        _report(run, message, nudger)
        if not hasattr(call.instance, "interrupt"):
            run.checkpoint(insist=False)
        elif run.stopped_by is not None and not interrupts:  # a client's process would work on, and be read next turn
            run.was_stopped = True
            interrupts.append(asyncio.ensure_future(call.instance.interrupt()))

    call.on_item = take
    yield


def _report(run: Run, message: Any, nudger: _Nudger) -> None:
    blocks = field_of(message, "content")
    if not isinstance(blocks, list):
        return
    branch, caller = current_branch.get(), message.parent_tool_use_id
    outer = current_branch.set(branch.fork(caller, 1) if caller else branch)
    try:
        for block in (block for block in blocks if hasattr(block, "tool_use_id")):
            tool_loop.result(run, block.tool_use_id, message_text(block.content), failed=field_of(block, "is_error"))
            if advice := nudger.given.pop(block.tool_use_id, None):
                run.report_nudge(_AGENT, advice)
        text = "\n".join(block.text for block in blocks if hasattr(block, "text"))
        requests = [ToolRequest(block.id, block.name, block.input) for block in blocks if hasattr(block, "input")]
        if type(message).__name__ == "AssistantMessage" and (text or requests):
            tool_loop.reply(run, "sub-agent" if caller else _AGENT, text, requests, message.stop_reason)
    finally:
        current_branch.reset(outer)
