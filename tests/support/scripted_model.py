"""A model server on loopback whose replies come from a function. It speaks the APIs of OpenAI, Anthropic and Gemini."""

import itertools
import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
_numbers = itertools.count(1)


@dataclass
class Call:
    """A reply that calls a tool. A script may also return text, or an HTTP status to fail with."""

    name: str
    arguments: dict
    text: str = ""


class Request:
    def __init__(self, body, number):
        self.body, self.number = body, number
        given = body.get("messages") or body.get("input") or body.get("contents") or []
        self.messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        offered = (tool.get("functionDeclarations") or [tool.get("function", tool)] for tool in body.get("tools") or ())
        self.tools = [tool.get("name") for tools in offered for tool in tools]
        prompts = [_text(message) for message in self.messages if message.get("role") in ("system", "developer")]
        prompts += [_text({"content": body.get("system")}), _text(body.get("systemInstruction") or {})]
        self.system = "\n".join([body.get("instructions") or "", *prompts]).strip()
        self.last = _text(self.messages[-1]) if self.messages else ""
        self.text = "\n".join(map(_text, self.messages))


def _text(message):
    content = message.get("content") or message.get("output") or message.get("parts") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or _text(part) or str(part.get("functionResponse", "")) for part in content)


def in_order(*replies):
    """A script that gives these replies, and then the last one for ever."""
    return lambda request: replies[min(request.number, len(replies) - 1)]


class ScriptedModel:
    def __init__(self, script, delay=0.0):
        self.script, self.delay, self.requests = script, delay, []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "sk-scripted"}
        self.env |= {"ANTHROPIC_BASE_URL": self.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "sk-scripted"}
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.url.removesuffix("/v1"), "GEMINI_API_KEY": "scripted"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), len(model.requests))
        if re.search("count_?tokens", self.path, re.IGNORECASE):
            return self._send(200, "application/json", json.dumps({"input_tokens": 1, "totalTokens": 1}))
        model.requests.append(request)
        reply = model.script(request)
        time.sleep(model.delay)
        if isinstance(reply, int):
            return self._send(reply, "application/json", json.dumps({"error": {"message": "scripted failure"}}))
        apis = {"/responses": _response, "/messages": _anthropic, "enerateContent": _gemini, "": _completion}
        api = next(api for ending, api in apis.items() if self.path.partition("?")[0].endswith(ending))
        whole, events = api(request, reply)
        if request.body.get("stream") or ":stream" in self.path:
            names = [f"event: {event['type']}\n" if api is _anthropic else "" for event in events]
            lines = [f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)]
            end = "data: [DONE]\n\n" if api in (_response, _completion) else ""
            return self._send(200, "text/event-stream", "".join(lines) + end)
        return self._send(200, "application/json", json.dumps(whole))

    def _send(self, status, content_type, text):
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _completion(request, reply):
    number = next(_numbers)
    text = reply.text if isinstance(reply, Call) else reply
    message = {"role": "assistant", "content": text or None}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    if isinstance(reply, Call):
        call, arguments = {"id": f"call_{number}", "type": "function"}, json.dumps(reply.arguments)
        message["tool_calls"] = [call | {"function": {"name": reply.name, "arguments": arguments}}]
        deltas.append({"tool_calls": [call | {"index": 0, "function": {"name": reply.name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in _pieces(arguments)]
    finish = {"index": 0, "finish_reason": "tool_calls" if isinstance(reply, Call) else "stop"}
    total = INPUT_TOKENS + OUTPUT_TOKENS
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
    usage["prompt_tokens_details"] = {"cached_tokens": 1}
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": request.body["model"]}
    chunk = head | {"object": "chat.completion.chunk"}
    chunks = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append(chunk | {"choices": [finish | {"delta": {}}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        chunks.append(chunk | {"choices": [], "usage": usage})
    return head | {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage}, chunks


def _response(request, reply):
    number = next(_numbers)
    item = {"id": f"item_{number}", "status": "completed"}
    if isinstance(reply, Call):
        arguments = json.dumps(reply.arguments)
        item |= {"type": "function_call", "call_id": f"call_{number}", "name": reply.name, "arguments": arguments}
    else:
        part = {"type": "output_text", "text": reply, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": request.body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = head | {"status": "completed", "output": [item], "usage": usage}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    events.append({"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}})
    if not isinstance(reply, Call):
        events.append({"type": "response.content_part.added", **place, "part": part | {"text": ""}})
        events += [
            {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []} for piece in _pieces(reply)
        ]
    events.append({"type": "response.output_item.done", "output_index": 0, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": index} for index, event in enumerate(events)]


def _anthropic(request, reply):
    number = next(_numbers)
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": reply.arguments}
        empty = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(json.dumps(reply.arguments))]
    else:
        block, empty = {"type": "text", "text": reply}, {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(reply)]
    stop = {"stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request.body["model"]}
    return head | stop | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _gemini(request, reply):
    def candidate(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **more}]}

    is_call = isinstance(reply, Call)
    part = {"functionCall": {"name": reply.name, "args": reply.arguments}} if is_call else {"text": reply}
    *first, last = [part] if is_call else [{"text": piece} for piece in _pieces(reply)]
    usage = {"usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}}
    chunks = [*(candidate([piece]) for piece in first), candidate([last], finishReason="STOP") | usage]
    return candidate([part], finishReason="STOP") | usage, chunks
