"""A scripted model server that speaks OpenAI's and Anthropic's APIs."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLEAN = {"summary": "All went well.", "failures": [], "succeeded": True, "mistake": None}


@dataclass
class Raw:
    """A reply as it goes on the wire."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def lines(self):
        return [json.loads(line) for line in self.user.splitlines() if line.startswith("{")]


def completion(content, finish_reason="stop", usage=(900, 100), **message):
    content = content if content is None or isinstance(content, str) else json.dumps(content)
    return {
        "model": "scripted",
        "choices": [{"message": {"role": "assistant", "content": content} | message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)},
    }


def anthropic_message(text, stop_reason="end_turn"):
    return {
        "type": "message",
        "content": [{"type": "thinking", "thinking": "{hm}", "signature": "x"}, {"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 700, "cache_read_input_tokens": 200, "output_tokens": 100},
    }


def flags(phrase, mode="2.6", **extra):
    """A script that flags the first step that holds `phrase`."""

    def script(seen):
        for line in seen.lines[1:]:
            if phrase in json.dumps(line, ensure_ascii=False):
                cited = {"step": line["step"], "quote": phrase, "reason": "It never happened.", "agent": line["agent"]}
                failures = [cited | {"mode": mode, "event": 1, "harm": "outcome"} | extra]
                return {"summary": "It failed.", "failures": failures, "succeeded": False, "mistake": cited}
        return CLEAN

    return script


def decides(confirmed):
    """A script that gives every suspicion the same second opinion, and finds whole runs clean."""

    def script(seen):
        asked = [line["id"] for line in seen.lines if "suspicion" in line]
        opinions = [{"id": one, "reason": "The steps show it.", "confirmed": confirmed} for one in asked]
        return {"opinions": opinions} if asked else CLEAN

    return script


class ScriptedJudge:
    """`script(seen)` gives the answer as a dict, or a `Raw`. Whatever is put in `first` is replied before that."""

    def __init__(self, script=lambda seen: CLEAN, port=0):
        self.script, self.first, self.seen = script, [], []
        judge = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = judge._reply(Seen(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
                content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
                self.send_response_only(reply.status)
                for name, value in ({"Content-Length": len(content)} | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler, bind_and_activate=False)
        self._server.request_queue_size = 64
        self._server.handle_error = lambda *_: None  # a client that timed out has hung up
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.settings = {"judge_url": self.url, "judge_model": "scripted"}

    def _reply(self, seen):
        self.seen.append(seen)
        answer = self.first.pop(0) if self.first else self.script(seen)
        if isinstance(answer, Raw):
            return answer
        return Raw(200, anthropic_message(json.dumps(answer)) if "/messages" in seen.path else completion(answer))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
