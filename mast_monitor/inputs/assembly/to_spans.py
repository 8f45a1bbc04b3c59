"""A transcript as the spans that our tracer would have sent. `TracedRun` gives the same steps back."""

import hashlib
from typing import Any

from mast_monitor.inputs.dialects import audience, genai, mast, usage
from mast_monitor.inputs.json_text import as_text
from mast_monitor.inputs.spans import RUN_ID, UNKNOWN_SERVICE, Attributes, Span
from mast_monitor.steps import Message, Transcript, Usage

_TICK_NS = 1000  # steps are ordered by their end, so no two may share one


def to_spans(transcript: Transcript, start_ns: int) -> list[Span]:
    """The run begins at `start_ns` and keeps its recorded pace. Ids follow from the run's, so a resend adds nothing."""
    run = transcript.run
    trace_id, root_id = _digest(run.id, 16), _digest(f"{run.id}/run", 8)

    def span(key: object, name: str, start: int, end: int, attributes: Attributes, error: str | None = None) -> Span:
        span_id = _digest(f"{run.id}/{key}", 8)
        parent_id = None if span_id == root_id else root_id
        given = {RUN_ID: run.id, mast.FRAMEWORK: run.framework} | attributes
        present = {key: value for key, value in given.items() if value is not None}
        service = run.service or UNKNOWN_SERVICE
        return Span(trace_id, span_id, parent_id, name, start, end, present, service, scope="mast_monitor", error=error)

    about_run: Attributes = {mast.TASK: run.task, mast.RESUMED: run.resumed or None}
    about_run |= {audience.USER: run.user_id, audience.TAGS: list(run.tags) or None, "session.id": run.session_id}
    if run.past:
        about_run |= {mast.EARLIER_TOOLS: as_text(run.past.tools), mast.EARLIER_CALLS_SHOWN: run.past.is_certain}
    spans = [span("start", "start", start_ns, start_ns, {mast.KIND: "start"} | about_run)]
    first_ns = next((message.time_ns for message in transcript.messages if message.time_ns), 0)
    now = start_ns
    open_calls: dict[str | None, int] = {}  # each one's branch
    for index, message in enumerate(transcript.messages):
        now = max(now + _TICK_NS, start_ns + (message.time_ns or first_ns) - first_ns)
        for number, call in enumerate(message.usage):
            spans.append(span(f"{index}/{number}", f"chat {call.model}", now, now, _model_call(call)))
            now += _TICK_NS
        is_answer = open_calls.pop(message.call_id, None) == message.branch and message.tool is not None
        open_calls.update((call.id, message.branch) for call in message.calls if call.id)
        attributes = _common(message) | (_tool_result(message) if is_answer else _message(message))
        name = f"{attributes[genai.OPERATION]} {message.tool if is_answer else message.name or message.role}"
        spans.append(span(index, name, now, now, attributes, "" if message.failed else None))
    ending = {mast.KIND: "run", genai.OPERATION: "invoke_workflow", mast.END_REASON: transcript.end_reason}
    return [*spans, span("run", "invoke_workflow", start_ns, now + _TICK_NS, ending | about_run)]


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def _common(message: Message) -> Attributes:
    return {
        "gen_ai.agent.name": message.name,
        "gen_ai.usage.output_tokens": max(message.tokens - sum(call.tokens for call in message.usage), 0) or None,
        mast.RECIPIENT: message.to,
        mast.BRANCH: message.branch or None,
        mast.CONTENT: "fingerprint" if message.opaque else None,
        mast.MISSING: message.text is None or None,
        mast.TRUNCATED: message.truncated or None,
    }


def _model_call(call: Usage) -> Attributes:
    given = {
        usage.MODEL: call.model,
        usage.PROVIDER: call.provider,
        usage.INPUT: call.input,
        usage.OUTPUT: call.output,
        usage.CACHE_READ: call.cache_read,
        usage.CACHE_WRITE: call.cache_write,
    }
    return {mast.KIND: "model", genai.OPERATION: "chat"} | {key: value for key, value in given.items() if value}


def _tool_result(message: Message) -> Attributes:
    return {
        mast.KIND: "tool",
        genai.OPERATION: "execute_tool",
        "gen_ai.tool.name": message.tool,
        "gen_ai.tool.call.id": message.call_id,
        "gen_ai.tool.call.result": message.text,
    }


def _message(message: Message) -> Attributes:
    parts: list[dict[str, Any]]
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.call_id, "name": message.tool, "response": message.text}]
    else:
        parts = [{"type": "text", "content": message.text}] if message.text else []
        for call in message.calls:
            described = {"description": call.description} if call.description else {}
            parts.append(
                {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments} | described
            )
    finish = {"finish_reason": message.finish_reason} if message.finish_reason else {}
    output = as_text([{"role": message.role, "parts": parts} | finish])
    return {mast.KIND: "message", genai.OPERATION: "invoke_agent", "gen_ai.output.messages": output}
