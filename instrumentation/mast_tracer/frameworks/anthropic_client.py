"""The `anthropic` client's Messages API: sync and async, streamed and raw."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.content import field_of, message_text
from mast_tracer.frameworks import stainless
from mast_tracer.frameworks.chat_format import opening_and_end
from mast_tracer.frameworks.exchange import Exchange
from mast_tracer.history import ChatMessage
from mast_tracer.patching import HookedCall, Hooks
from mast_tracer.recorder import ToolRequest

hooks = Hooks()
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _messages(message: object) -> list[ChatMessage]:
    """The tool results in it, then what it says."""
    role, content = field_of(message, "role"), field_of(message, "content") or ()
    if isinstance(content, str):
        return [ChatMessage(role, content)]
    said, requests, results = [], [], []
    for block in content:
        kind = field_of(block, "type")
        if kind == "tool_use":
            requests.append(ToolRequest(field_of(block, "id"), field_of(block, "name"), field_of(block, "input")))
        elif kind == "tool_result":
            text, failed = message_text(field_of(block, "content")), bool(field_of(block, "is_error"))
            results.append(ChatMessage("tool", text, call_id=field_of(block, "tool_use_id"), failed=failed))
        elif kind in ("text", "image", "document"):
            said.append(block)
    return [*results, ChatMessage(role, message_text(said), tuple(requests))] if said or not results else results


class _AnthropicExchange(Exchange):
    @staticmethod
    def messages_of(request: dict[str, Any]) -> list[ChatMessage]:
        prompt = [ChatMessage("system", message_text(request["system"]))] if request.get("system") else []
        return prompt + [part for message in opening_and_end(request["messages"]) for part in _messages(message)]

    @staticmethod
    def tools_of(request: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        return ((field_of(tool, "name"), field_of(tool, "description")) for tool in request.get("tools") or ())

    def read_body(self, body: object) -> None:
        self._usage = field_of(body, "usage")
        self._reply(_messages(body)[-1]._replace(finish_reason=field_of(body, "stop_reason")))

    def read_chunk(self, chunk: object) -> None:
        index, block, delta = (field_of(chunk, name) for name in ("index", "content_block", "delta"))
        if usage := field_of(field_of(chunk, "message") or chunk, "usage"):
            self._usage = {name: field_of(usage, name) or field_of(self._usage, name) for name in _COUNTS}
        if field_of(block, "type") == "tool_use":
            self._calls[index] = {"id": field_of(block, "id"), "name": field_of(block, "name"), "arguments": []}
        elif index in self._calls:
            self._calls[index]["arguments"].append(field_of(delta, "partial_json") or "")
        elif reason := field_of(delta, "stop_reason"):
            self._reply_from_pieces(reason)
        else:
            self._text.append(field_of(delta, "text") or "")


@hooks.on("anthropic._base_client:SyncAPIClient.request", "anthropic._base_client:AsyncAPIClient.request")
def _request(call: HookedCall) -> Iterator[None]:
    return stainless.request(call, _AnthropicExchange, ("/v1/messages",))


hooks.on("anthropic._streaming:Stream.__init__", "anthropic._streaming:AsyncStream.__init__")(stainless.open_stream)
