"""Small hand-built traces in the GenAI conventions."""

import json

from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.otlp.decode import decode_traces
from mast_monitor.inputs.spans import Event, Span
from tests.support.paths import CAPTURES

ENGINE = Engine()
TRACE_ID = "ab" * 16
ROOT = "f" * 16
EPOCH_NS = 1_800_000_000 * 10**9
MS = 10**6
# Never empty: pytest would skip a test that has no cases.
CAPTURE_FILES = sorted(CAPTURES.glob("*.otlp.jsonl")) or [CAPTURES]

TASK = "Where is my order A-1042?"
ANSWER = "Order A-1042 is at the Lyon depot."
NOT_FOUND = "Error: no such order"


def system(text="You answer customers' questions."):
    return {"role": "system", "parts": [{"type": "text", "content": text}]}


def user(text=TASK):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text=ANSWER):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def calls(call_id, name="lookup", **arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}]}


def returns(call_id, text):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": text}]}


class Trace:
    """Each span follows the one before it, unless `at` gives its start and end in milliseconds."""

    def __init__(self):
        self.spans = []
        self.now = 0

    def span(self, attributes, name="span", at=None, id=None, parent=ROOT, **fields):
        start, end = at or (self.now + 10, self.now + 100)
        self.now = max(self.now, end)
        present = {key: value for key, value in attributes.items() if value is not None}
        span_id = id or f"{len(self.spans) + 1:016x}"
        span = Span(TRACE_ID, span_id, parent, name, EPOCH_NS + start * MS, EPOCH_NS + end * MS, present, **fields)
        self.spans.append(span)
        return span

    def model(self, history, reply, agent=None, tokens=10, more=None, **fields):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.name": agent,
            "gen_ai.input.messages": history and json.dumps(history),
            "gen_ai.output.messages": reply and json.dumps([reply]),
            "gen_ai.usage.input_tokens": tokens,
        }
        return self.span(attributes | (more or {}), **fields)

    def tool(self, call_id, result, tool="lookup", arguments=None, **fields):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": result,
        }
        return self.span(attributes, **fields)

    def agent(self, agent, history=None, reply=None, tokens=None, **fields):
        return self.model(history, reply, agent, tokens, {"gen_ai.operation.name": "invoke_agent"}, **fields)

    def root(self, agent="support", history=None, reply=None, **fields):
        return self.agent(agent, history, reply, at=(0, self.now + 10), id=ROOT, parent=None, **fields)

    def record(self, about, name, body):
        record = self.span({}, parent=about, about=about)
        record.events = (Event(name, record.end_ns, {}, body),)

    def loop(self, times=6, tool_spans=True, window=1000):
        """The same failing call, with the history cut to the task and the last `window` messages."""
        history = []
        for index in range(times):
            request = calls(f"c{index}", order="Z-9")
            self.model([system(), user(), *history[-window:]], request)
            if tool_spans:
                self.tool(f"c{index}", NOT_FOUND)
            history += [request, returns(f"c{index}", NOT_FOUND)]
        self.model([system(), user(), *history[-window:]], says("There is no order Z-9."))
        return self

    def read(self, status="finished"):
        return read(self.spans, status)


def read(spans, status="finished"):
    """The result and its steps."""
    run = TracedRun(TRACE_ID, ENGINE)
    run.add(spans)
    return run.result(status), run.steps


def told(steps):
    """Each step but the role prompts, as its agent and either its text or the tools that it calls."""
    return [(step.agent, [call.name for call in step.calls] or step.text) for step in steps if step.role != "system"]


def modes(result):
    return [finding.mode for finding in result.alarms]


def capture(path):
    """The spans of the capture's largest trace."""
    spans = [span for line in path.read_bytes().splitlines() for span in decode_traces(line, "json").spans]
    return [span for span in spans if span.trace_id == spans[-1].trace_id]
