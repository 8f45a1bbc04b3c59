"""Records what the tracer sends. It can stall or refuse, serve findings, or pass everything on to a real collector."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    id: str
    trace_id: str
    parent_id: str
    end: int
    attributes: dict
    error: str | None

    def __getitem__(self, name):
        return self.attributes.get(name)

    @property
    def kind(self):
        return self["mast.span.kind"]

    @property
    def step(self):
        """(agent, what it said or did), or None for a span that is no step or a role prompt."""
        if self.kind == "tool":
            return self["gen_ai.agent.name"], f"{self['gen_ai.tool.name']} -> {self['gen_ai.tool.call.result']}"
        if self.kind != "message" or self.message["role"] == "system":
            return None
        parts = [part["content"] if part["type"] == "text" else f"{part['name']}()" for part in self.message["parts"]]
        return self["gen_ai.agent.name"], " ".join(parts)

    @property
    def message(self):
        return json.loads(self["gen_ai.output.messages"])[0]


def _values(attributes):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}


class Sink:
    def __init__(self, collector=None, port=0):
        self.collector = collector
        self.before_reading = lambda: None
        self.status = 200
        self.answer = b""
        self.flowing = threading.Event()
        self.flowing.set()
        self.findings = []  # given for every run
        self.guard_knows = threading.Event()  # the guard has had a finding of repetition, and has asked again
        self.told_guard = False
        self.bodies, self.headers = [], []
        self._forwarder, self._forwarded = ThreadPoolExecutor(1), []
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.sink = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self._server.shutdown()
        self._server.server_close()
        self._forwarder.shutdown()
        for forwarded in self._forwarded:
            forwarded.result().raise_for_status()

    def forward(self, body):
        """In order, but after the answer: on a loaded machine a program's exit would not wait for the collector."""
        request = {"content": body, "headers": {"Content-Type": "application/x-protobuf"}}
        self._forwarded.append(self._forwarder.submit(self.collector.http.post, "/v1/traces", **request))

    def spans(self, kind=None, run_id=None):
        self.before_reading()
        found = {}
        for body in self.bodies:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                for span in group.scope_spans[0].spans:
                    ids = span.span_id.hex(), span.trace_id.hex(), span.parent_span_id.hex()
                    attributes = _values(group.resource.attributes) | _values(span.attributes)
                    error = span.status.message if span.status.code else None
                    found[ids] = Span(*ids, span.end_time_unix_nano, attributes, error)
        wanted = (
            span for span in found.values() if kind in (None, span.kind) and run_id in (None, span["mast.run.id"])
        )
        return sorted(wanted, key=lambda span: span.end)

    def steps(self, run_id=None):
        return [span.step for span in self.spans(run_id=run_id) if span.step]

    def flag(self, mode="1.3", severity="warning"):
        """Gives every run this finding."""
        finding = {"id": mode, "mode": mode, "name": "Step repetition", "severity": severity, "summary": "It loops."}
        self.findings = [*self.findings, finding]

    def role_prompts(self):
        return [span["gen_ai.agent.name"] for span in self.spans("message") if span.message["role"] == "system"]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        sink = self.server.sink
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sink.flowing.wait()
        status, reply = sink.status, sink.answer
        if sink.collector is not None and self.path == "/v1/traces":
            sink.forward(body)
        elif sink.collector is not None:
            answer = sink.collector.http.post(self.path, json=json.loads(body))
            status, reply = answer.status_code, answer.content
        elif self.path == "/v1/findings":
            reply = json.dumps({"runs": dict.fromkeys(json.loads(body)["run_ids"], sink.findings)}).encode()
        if self.path == "/v1/findings":
            if sink.told_guard:
                sink.guard_knows.set()
            sink.told_guard = b'"1.3"' in reply
        elif status == 200:
            sink.bodies.append(body)
            sink.headers.append(self.headers)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)
