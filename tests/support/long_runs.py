"""A coding agent's run, in which every model span carries the whole history."""

import json
import random

from mast_monitor.inputs.spans import Event, Span
from tests.support.runs import ROOT_ID, START_NS, trace_id

_WORDS = ["".join(random.Random(number).choices("etaoinshrdlucm", k=2 + number % 9)) for number in range(5000)]


def _genai(message):
    if message["role"] == "tool":
        part = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        return {"role": "tool", "parts": [part]}
    calls = [{"type": "tool_call", "id": call["id"]} | call["function"] for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}, *calls]}


def _flat(prefix, messages, inner="", call_prefix=""):
    flat = {}
    for number, message in enumerate(messages):
        fields = {key: value for key, value in message.items() if key != "tool_calls"}
        for call in message.get("tool_calls", ()):
            named = {"id": call["id"]} | {f"function.{key}": value for key, value in call["function"].items()}
            fields |= {f"tool_calls.0.{call_prefix}{key}": value for key, value in named.items()}
        flat |= {f"{prefix}.{number}.{inner}{key}": value for key, value in fields.items()}
    return flat


_CHAT = {"gen_ai.operation.name": "chat"}
# From a history and a reply, the model span's attributes.
DIALECTS = {
    "genai": lambda history, reply: (
        _CHAT
        | {"gen_ai.input.messages": json.dumps([*map(_genai, history)])}
        | {"gen_ai.output.messages": json.dumps([_genai(reply)])}
    ),
    "structured": lambda history, reply: (
        _CHAT | {"gen_ai.input.messages": [*map(_genai, history)], "gen_ai.output.messages": [_genai(reply)]}
    ),
    "openinference": lambda history, reply: (
        {"openinference.span.kind": "LLM"}
        | _flat("llm.input_messages", history, "message.", "tool_call.")
        | _flat("llm.output_messages", [reply], "message.", "tool_call.")
    ),
    "request": lambda history, reply: {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps({"model": "m", "messages": history, "stream": False}, indent=1, ensure_ascii=False),
        "output.value": json.dumps({"choices": [{"message": reply}]}),
    },
    "openllmetry": lambda history, reply: (
        {"llm.request.type": "chat"} | _flat("gen_ai.prompt", history) | _flat("gen_ai.completion", [reply])
    ),
    "vercel": lambda history, reply: {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.prompt.messages": json.dumps(history, separators=(",", ":"), ensure_ascii=False),
        "ai.response.text": reply["content"],
        "ai.response.toolCalls": json.dumps(reply["tool_calls"]),
    },
    "events": lambda history, reply: _CHAT | {"gen_ai.output.messages": json.dumps([_genai(reply)])},
}


class Coder:
    """Every tenth result is large. Past `window` bytes, the older half of the history is dropped."""

    def __init__(self, name, dialect="genai", service="coder", window=600_000, large=(20_000, 100_000)):
        self.run_id, self.calls, self.distinct_bytes = trace_id(name), 0, 0
        self._dialect, self._service, self._window, self._large = dialect, service, window, large
        self._random = random.Random(str(name))
        self._opening = [
            {"role": "system", "content": " ".join(_WORDS[:850])},
            {"role": "user", "content": f"Fix {self._words(14)}"},
        ]
        self._history = []

    def work(self, calls):
        return [span for _ in range(calls) for span in self._call()]

    def root(self):
        attributes = {"gen_ai.operation.name": "invoke_agent"}
        end_ns = START_NS + (2 * self.calls + 3) * 10**6
        return Span(self.run_id, ROOT_ID, None, "agent", START_NS, end_ns, attributes, self._service)

    def _call(self):
        self.calls += 1
        call_id, tool = f"call_{self.calls}", self._random.choice(["read_file", "grep", "edit_file"])
        arguments = json.dumps({"path": f"src/{self._words(2, '/')}.py"})
        size = self._random.randint(*((300, 3000) if self.calls % 10 else self._large))
        result = "".join(f"    {self._words(1)} = {self._words(2, '.')}({self._words(1)})\n" for _ in range(size // 33))
        call = {"id": call_id, "function": {"name": tool, "arguments": arguments}}
        reply = {"role": "assistant", "content": self._words(28), "tool_calls": [call]}
        sent = self._opening + self._history
        model = self._span(0, DIALECTS[self._dialect](sent, reply))
        if self._dialect == "events":
            model.events = tuple(Event(f"gen_ai.{one['role']}.message", model.start_ns, dict(one)) for one in sent)
        ran = {"name": tool, "call.id": call_id, "call.arguments": arguments, "call.result": result}
        ran = {"gen_ai.operation.name": "execute_tool"} | {f"gen_ai.tool.{key}": value for key, value in ran.items()}
        self._history += [reply, {"role": "tool", "tool_call_id": call_id, "content": result}]
        self.distinct_bytes += len(result) + len(reply["content"]) + len(arguments)
        if sum(len(message["content"]) for message in self._history) > self._window:
            del self._history[: len(self._history) // 4 * 2]
        return model, self._span(1, ran)

    def _span(self, offset, attributes):
        number = 2 * self.calls + offset
        start_ns = START_NS + number * 10**6
        return Span(
            self.run_id, f"{number:016x}", ROOT_ID, "step", start_ns, start_ns + 1000, attributes, self._service
        )

    def _words(self, count, between=" "):
        return between.join(self._random.choices(_WORDS, k=count))
