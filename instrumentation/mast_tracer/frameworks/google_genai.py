"""The `google-genai` client's `generate_content`: sync and async, streamed, in chats and with automatic tools."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mast_tracer.content import as_text, field_of
from mast_tracer.frameworks.chat_format import opening_and_end
from mast_tracer.frameworks.exchange import Chunks, Exchange
from mast_tracer.history import ChatMessage
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest

hooks = Hooks()
_CLIENT = "google.genai._api_client:BaseApiClient"


def _messages(role: str, parts: list[dict[str, Any]]) -> list[ChatMessage]:
    """The tool results among the parts, then what they say. Calls seldom have ids, and are answered in order."""
    requests, results, numbers = [], [], Counter[str]()
    for part in parts:
        if function := part.get("functionCall") or part.get("functionResponse"):
            numbers[name := function["name"]] += 1
            call_id, response = f"{name}-{numbers[name]}", function.get("response") or {}
            if "functionCall" in part:
                requests.append(ToolRequest(call_id, name, function.get("args") or {}))
            else:
                text = as_text(response["result"] if response.keys() == {"result"} else response)
                results.append(ChatMessage("tool", text, call_id=call_id, failed=bool(response.get("error"))))
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    return [*results, ChatMessage(role, text, tuple(requests))] if text or not results else results


class _GeminiExchange(Exchange):
    _parts: tuple[dict[str, Any], ...] = ()

    @staticmethod
    def messages_of(request: dict[str, Any]) -> list[ChatMessage]:
        prompt = field_of(request.get("systemInstruction"), "parts")
        messages = _messages("system", prompt) if prompt else []
        for content in opening_and_end(request["contents"]):
            messages += _messages("assistant" if content.get("role") == "model" else "user", content.get("parts") or [])
        return messages

    @staticmethod
    def tools_of(request: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        functions = (each for tool in request.get("tools") or () for each in tool.get("functionDeclarations") or ())
        return ((field_of(each, "name"), field_of(each, "description")) for each in functions)

    @staticmethod
    def tools_allowed(request: dict[str, Any], offered: int) -> int | None:
        choice = field_of(request.get("toolConfig"), "functionCallingConfig") or {}
        return len(choice.get("allowedFunctionNames") or ()) or offered if choice.get("mode") == "ANY" else None

    @staticmethod
    def append(request: dict[str, Any], text: str) -> None:
        request["contents"] = [*request["contents"], {"role": "user", "parts": [{"text": text}]}]

    def read_chunk(self, chunk: object) -> None:
        body = chunk if isinstance(chunk, dict) else json.loads(field_of(chunk, "body") or "{}")
        if usage := body.get("usageMetadata"):
            written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
            cached = {"cached_tokens": usage.get("cachedContentTokenCount")}
            self._usage = {
                "input_tokens": usage.get("promptTokenCount"),
                "output_tokens": written,
                "input_tokens_details": cached,
            }
        for candidate in body.get("candidates", [])[:1]:
            self._parts += tuple(field_of(candidate.get("content"), "parts") or ())
            if reason := candidate.get("finishReason"):
                self._reply(_messages("assistant", list(self._parts))[-1]._replace(finish_reason=reason))


def _begin(call: HookedCall) -> _GeminiExchange | None:
    resource, _, method = call.arg(2, "path").partition(":")
    if not method.startswith(("generateContent", "streamGenerateContent")):
        return None
    return _GeminiExchange.begin(call, call.arg(3, "request_dict"), resource.rpartition("/")[2])


@hooks.on(f"{_CLIENT}.request", f"{_CLIENT}.async_request")
def _request(call: HookedCall) -> Iterator[None]:
    if exchange := _begin(call):
        yield
        exchange.read_chunk(call.result)
        exchange.finish(call.error)


@hooks.on(f"{_CLIENT}.request_streamed")
def _stream(call: HookedCall) -> Iterator[None]:
    if exchange := _begin(call):
        call.on_item = exchange.read_chunk
        yield
        exchange.finish(None if isinstance(call.error, GeneratorExit) else call.error)


@hooks.on(f"{_CLIENT}.async_request_streamed")
def _open_stream(call: HookedCall) -> Iterator[None]:
    if exchange := _begin(call):
        yield
        if call.error is not None:
            exchange.finish(call.error)
        else:
            exchange.await_stream()
            call.result = Chunks(call.result, exchange)
