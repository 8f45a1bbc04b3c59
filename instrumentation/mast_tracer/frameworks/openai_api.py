"""OpenAI's Chat Completions and Responses, which LiteLLM speaks too."""

from collections.abc import Iterator
from typing import Any

from mast_tracer.content import field_of
from mast_tracer.frameworks.chat_format import chat_message, chat_messages, response_messages
from mast_tracer.frameworks.exchange import Exchange
from mast_tracer.history import ChatMessage


class OpenAIExchange(Exchange):
    @staticmethod
    def messages_of(request: dict[str, Any]) -> list[ChatMessage]:
        messages = chat_messages(request.get("messages") or []) or response_messages(request.get("input"))
        prompt = request.get("instructions")
        return [ChatMessage("system", prompt), *messages] if isinstance(prompt, str) else messages

    @staticmethod
    def tools_of(request: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        for tool in request.get("tools") or ():
            function = field_of(tool, "function") or tool
            yield field_of(function, "name"), field_of(function, "description")

    @staticmethod
    def append(request: dict[str, Any], text: str) -> None:
        key = "messages" if "messages" in request else "input"
        earlier = request.get(key) or []
        items = [{"role": "user", "content": earlier}] if isinstance(earlier, str) else earlier
        request[key] = [*items, {"role": "user", "content": text}]

    def read_body(self, body: object) -> None:
        self._usage = field_of(body, "usage")
        if self._messages is None:
            return
        for choice in (field_of(body, "choices") or ())[:1]:
            self._reply(
                chat_message(field_of(choice, "message"))._replace(finish_reason=field_of(choice, "finish_reason"))
            )
        for message in response_messages(field_of(body, "output"))[-1:]:
            reason = field_of(field_of(body, "incomplete_details"), "reason")
            self._reply(message._replace(finish_reason=reason), field_of(body, "id"))

    def read_chunk(self, chunk: object) -> None:
        self._usage = field_of(chunk, "usage") or self._usage
        kind = field_of(chunk, "type")
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self.read_body(field_of(chunk, "response"))
            self.finish()
        elif self._messages is not None and kind == "response.output_text.delta":
            self._text.append(field_of(chunk, "delta"))
        elif self._messages is not None:
            for choice in field_of(chunk, "choices") or ():
                if not field_of(choice, "index"):
                    self._read_choice(choice)

    def _read_choice(self, choice: object) -> None:
        delta = field_of(choice, "delta")
        self._text.append(field_of(delta, "content") or "")
        for piece in field_of(delta, "tool_calls") or ():
            call = self._calls.setdefault(field_of(piece, "index"), {"id": None, "name": None, "arguments": []})
            function = field_of(piece, "function")
            call["id"] = call["id"] or field_of(piece, "id")
            call["name"] = call["name"] or field_of(function, "name")
            call["arguments"].append(field_of(function, "arguments") or "")
        if reason := field_of(choice, "finish_reason"):  # many loops stop reading here
            self._reply_from_pieces(reason)
