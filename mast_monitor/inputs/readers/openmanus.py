"""OpenManus' console, and its `logs/*.log`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mast_monitor.inputs.readers.records import LOGURU_HEADER, Draft, Record, logged_time, records
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import Message, ToolCall

_HEADER = re.compile(rf"{LOGURU_HEADER}|^(?P<prompt>Enter your prompt[^:]*): (?!\d{{4}}-)")
SIGNATURE = re.compile(r"^[-\d :.]{24}\| [A-Z]+ *\| app\.(?:agent|flow)\.", re.MULTILINE)

_STEP = re.compile(r"Executing step (\d+)/(\d+)")
_THOUGHTS = re.compile(r"\W*(?P<agent>\w[^'\n]*)'s thoughts:(?P<text>.*)", re.DOTALL)
_TOOLS = re.compile(r"\W*Tools being prepared: \[(.*)\]")
_ARGUMENTS = re.compile(r"\W*Tool arguments:(.*)", re.DOTALL)
_RESULT = re.compile(r"\W*Tool '(?P<tool>[^']*)' completed its mission! Result:(?P<text>.*)", re.DOTALL)
_FINISHED = re.compile(r"\W*Special tool '[^']*' has completed the task")
_FAILED = re.compile(r"(?:Observed output of cmd `[^`]*` executed:\s*)?Error\b")
_TOKENS = re.compile(r"Token usage: Input=(\d{1,9})(?:, Completion=(\d{1,9}))?")


def read(source: Source) -> Iterator[Found]:
    agent = _Agent("openmanus", task="")
    for record in records(source, _HEADER):
        if record.header["prompt"] or (record.text.startswith("Processing your request") and agent.has_acted):
            yield from agent.finish(source)
            agent = _Agent("openmanus", task="")
        if not record.header["prompt"]:
            agent.take(record)
        elif (task := record.text.partition("\n")[0].strip()).lower() not in ("", "exit", "quit"):
            agent.add_task(record, task)
    yield from agent.finish(source)


@dataclass(slots=True)
class _Agent(Draft):
    has_acted: bool = False
    unanswered: list[ToolCall] = field(default_factory=list)
    tokens: int = 0

    def take(self, record: Record) -> None:
        text, time_ns = record.text, logged_time(record.header["time"])
        if step := _STEP.match(text):
            self.end_reason = "limit" if step[1] == step[2] else None
        elif tokens := _TOKENS.match(text):
            self.tokens += int(tokens[1]) + int(tokens[2] or 0)
        elif thoughts := _THOUGHTS.match(text):
            said = "" if thoughts["text"].strip() == "None" else thoughts["text"].strip()
            self.add(record, Message("assistant", said, thoughts["agent"], time_ns=time_ns, tokens=self.tokens))
            self.has_acted, self.tokens = True, 0
            self.end_reason = None if self.end_reason == "error" else self.end_reason  # the model answered after all
        elif result := _RESULT.match(text):
            call_id = self.unanswered.pop(0).id if self.unanswered else None
            output = result["text"].strip()
            failed = bool(_FAILED.match(output))
            self.add(
                record, Message("tool", output, call_id=call_id, tool=result["tool"], failed=failed, time_ns=time_ns)
            )
        elif _FINISHED.match(text):
            self.end_reason = "answer"
        elif text.startswith("Operation interrupted"):
            self.end_reason = "cancelled"
        elif "Token limit error" in text[:30] or text.startswith("Request processing timed out"):
            self.end_reason = "limit"
        elif record.header["level"] == "ERROR" and record.header["module"] == "app.llm":
            self.end_reason = "error"
        elif self.has_acted and self.messages[-1].role == "assistant":
            self._take_calls(text)

    def _take_calls(self, text: str) -> None:
        if tools := _TOOLS.match(text):
            names = enumerate(re.findall(r"'([^']*)'", tools[1]))
            self.unanswered = [ToolCall(name, None, f"call-{len(self.messages)}-{n}") for n, name in names]
        elif (arguments := _ARGUMENTS.match(text)) and self.unanswered:
            self.unanswered[0] = replace(self.unanswered[0], arguments=arguments[1].strip())  # it logs no others
        else:
            return
        self.messages[-1].calls = tuple(self.unanswered)
