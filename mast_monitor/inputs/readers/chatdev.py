"""ChatDev 1's log, as in `WareHouse/*/*.log`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mast_monitor.inputs.readers.records import Draft, Record, logged_time, records
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import Message, ToolCall

_HEADER = re.compile(r"^\[(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) [A-Z]+\] ")
_EARLY_OPENING = r"(?:AgentTech|ChatDev) Starts"
_DAY_BEFORE_MONTH = "%Y-%d-%m %H:%M:%S"
SIGNATURE = re.compile(rf"{_HEADER.pattern}(?:(?:[^:\n]+: )?\*\*(?:\[|.*<->)|{_EARLY_OPENING})", re.MULTILINE)

_TITLE = re.compile(r"(?:(?P<speaker>[^:\n]+): )?\*\*(?P<title>[^*\n]+)\*\*:?")
_TURN = re.compile(r"(?P<assistant>[^<]+)<->(?P<instructor>[^:]+) on : ")
_TASK = re.compile(r"^\*\*task_prompt\*\*: (.*?)(?:^\*\*project_name\*\*|\Z)", re.MULTILINE | re.DOTALL)
_ASSISTANT = re.compile(r"^\| \*\*assistant_role_name\*\* \| (.*) \|", re.MULTILINE)
_ROLE_PROMPT = re.compile(r"\[(.*?)\] *(?:\n *\n|\Z)", re.DOTALL)
_TOKENS = re.compile(r"^total_tokens: (\d{1,9})", re.MULTILINE)
_EARLY_TURN = re.compile(r"\[\d+\] AI (?:Assistant|User) \((?P<speaker>[^)\n]+)\):")
_EARLY_TASK = re.compile(r"Here is a new customer\\?'s task: (.{1,5000}?)\.?\\+n")
_PROMPT_ENGINEER = "Prompt Engineer"  # with `self_improve`; the one reply that is logged without a title
_TESTS_PASSED = "The software run successfully"


def read(source: Source) -> Iterator[Found]:
    company = _Company("chatdev")
    for record in records(source, _HEADER):
        if title := _TITLE.match(record.text):
            if title["title"] == "[Preprocessing]":
                yield from company.finish(source)
                company = _Company("chatdev")
            company.take(record, title["speaker"], title["title"], record.text[title.end() :].strip())
        elif record.text.startswith(f"{_PROMPT_ENGINEER}: "):
            company.take_reworded_task(record)
        elif re.match(_EARLY_OPENING, record.text):
            yield from company.finish(source)
            company = _Company("chatdev")
        else:
            company.take_early(record)
    yield from company.finish(source)


@dataclass(slots=True)
class _Company(Draft):
    assistant: str | None = None  # who is instructed in the present phase
    briefed: set[str] = field(default_factory=set)
    tokens: int = 0  # logged ahead of the reply that they paid for

    def take(self, record: Record, speaker: str | None, title: str, body: str) -> None:
        time_ns = logged_time(record.header["time"], _DAY_BEFORE_MONTH)
        match title:
            case "[Preprocessing]" if task := _TASK.search(body):
                self.add_task(record, task[1].strip(), time_ns)
            case "[chatting]" | "[RolePlaying]" if assistant := _ASSISTANT.search(body):
                self.assistant = assistant[1]
            case "[OpenAI_Usage_Info Receive]" if tokens := _TOKENS.search(body):
                self.tokens += int(tokens[1])
            case "[Start Chat]":
                # The program writes a phase's opening from a template: it is a prompt, and no agent's doing.
                self._say(record, Message("system", body, speaker, self.assistant, time_ns=time_ns))
            case "[Test Reports]":
                call = ToolCall("run_tests", "{}", f"test-{len(self.messages)}")
                failed = not body.startswith(_TESTS_PASSED)
                self.add(
                    record,
                    Message("assistant", "", "Software Test Engineer", calls=(call,), time_ns=time_ns),
                    Message("tool", body, call_id=call.id, tool=call.name, failed=failed, time_ns=time_ns),
                )
            case "[User Provided Comments]":
                self.add(record, Message("user", body.partition("\n")[2].strip(), time_ns=time_ns))
            case "[Post Info]":
                self.end_reason = "answer"
            case _ if turn := _TURN.match(title):
                to = turn["instructor"] if speaker == turn["assistant"] else turn["assistant"]
                self._reply(record, speaker, to, body, time_ns)

    def take_reworded_task(self, record: Record) -> None:
        time_ns = logged_time(record.header["time"], _DAY_BEFORE_MONTH)
        self._reply(record, _PROMPT_ENGINEER, None, record.text.partition(": ")[2], time_ns)

    def take_early(self, record: Record) -> None:
        """The first releases log no titles, and the task only inside their requests to the model."""
        if turn := _EARLY_TURN.match(record.text):
            time_ns = logged_time(record.header["time"], _DAY_BEFORE_MONTH)
            self.add(record, Message("assistant", record.text[turn.end() :].strip(), turn["speaker"], time_ns=time_ns))
        elif not self.messages and (task := _EARLY_TASK.search(record.text)):
            self.add_task(record, task[1], logged_time(record.header["time"], _DAY_BEFORE_MONTH))

    def _reply(self, record: Record, speaker: str | None, to: str | None, text: str, time_ns: int | None) -> None:
        self._say(record, Message("assistant", text, speaker, to, time_ns=time_ns, tokens=self.tokens))
        self.tokens = 0

    def _say(self, record: Record, message: Message) -> None:
        """The log puts the recipient's role prompt, in brackets, before every message."""
        if message.text and (prompt := _ROLE_PROMPT.match(message.text)):
            message.text = message.text[prompt.end() :].strip()
            if message.to and message.to not in self.briefed:
                self.briefed.add(message.to)
                self.add(record, Message("system", prompt[1], message.to, time_ns=message.time_ns))
        self.add(record, message)
