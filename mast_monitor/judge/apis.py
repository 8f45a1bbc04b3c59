"""The wire formats of OpenAI's chat completions, which most servers speak, and of Anthropic's messages."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from mast_monitor.judge.requests import Fault, Reply, Request, Usage, likely_tokens

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)] | None
_CUT_OFF = "the reply was cut off; raise MAST_JUDGE_OUTPUT_TOKENS"
_REFUSED = "the model refused to answer"


@dataclass(frozen=True, slots=True)
class Quirks:
    """What one server takes and another refuses. No temperature is sent at all, as reasoning models refuse it."""

    takes_schema: bool = True
    limit_key: str = "max_completion_tokens"  # Ollama ignores it; OpenAI's reasoning models refuse `max_tokens`


class _Block(Struct):
    type: str = ""
    text: str = ""


class _ChatMessage(Struct):
    content: str | list[_Block] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _ChatMessage
    finish_reason: str | None = None


class _ChatUsage(Struct):
    prompt_tokens: _Count = None
    completion_tokens: _Count = None
    total_tokens: _Count = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _ChatUsage | None = None


class _MessageUsage(Struct):
    input_tokens: _Count = None
    cache_creation_input_tokens: _Count = None
    cache_read_input_tokens: _Count = None
    output_tokens: _Count = None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _MessageUsage | None = None


class OpenAI:
    path = "/chat/completions"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, request: Request[Any], model: str, quirks: Quirks) -> dict[str, Any]:
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}]
        body = {"model": model, "messages": messages, quirks.limit_key: request.output_tokens}
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        return body | (
            {"response_format": {"type": "json_schema", "json_schema": schema}} if quirks.takes_schema else {}
        )

    def reply(self, body: bytes, likely_input: int) -> Reply:
        completion: _Completion = _decoded(body, _Completion)
        choice, counts = completion.choices[0], completion.usage or _ChatUsage()
        content = choice.message.content or ""
        text = content if isinstance(content, str) else _text(content)
        # Some servers count reasoning in the total alone.
        output = max(counts.completion_tokens or 0, (counts.total_tokens or 0) - (counts.prompt_tokens or 0))
        usage = Usage(counts.prompt_tokens or likely_input, output or likely_tokens(text))
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise Fault("refusal", _REFUSED, usage)
        if choice.finish_reason == "length":
            raise Fault("cut_off", _CUT_OFF, usage)
        return Reply(text, usage)


class Anthropic:
    path = "/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, request: Request[Any], model: str, quirks: Quirks) -> dict[str, Any]:
        messages = [{"role": "user", "content": request.user}]
        body = {"model": model, "system": request.system, "messages": messages, "max_tokens": request.output_tokens}
        output = {"format": {"type": "json_schema", "schema": request.schema}}
        return body | ({"output_config": output} if quirks.takes_schema else {})

    def reply(self, body: bytes, likely_input: int) -> Reply:
        message: _Message = _decoded(body, _Message)
        counts, text = message.usage or _MessageUsage(), _text(message.content)
        read = (counts.input_tokens, counts.cache_creation_input_tokens, counts.cache_read_input_tokens)
        usage = Usage(sum(filter(None, read)) or likely_input, counts.output_tokens or likely_tokens(text))
        if message.stop_reason == "refusal":
            raise Fault("refusal", _REFUSED, usage)
        if message.stop_reason == "model_context_window_exceeded":
            raise Fault("too_long", "the reply ran into the end of the window; set MAST_JUDGE_WINDOW", usage)
        if message.stop_reason == "max_tokens":
            raise Fault("cut_off", _CUT_OFF, usage)
        return Reply(text, usage)


def _decoded(body: bytes, kind: type) -> Any:
    try:
        return msgspec.json.decode(body, type=kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise Fault("invalid", f"the reply is not in the API's format: {str(error)[:200]}", None) from None


def _text(blocks: list[_Block]) -> str:
    return "".join(block.text for block in blocks if block.type == "text")
