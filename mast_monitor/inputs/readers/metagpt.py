"""MetaGPT's `logs/DATE.txt`, which holds every published message, and its console, which streams the replies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from mast_monitor.inputs.readers.json_documents import parse
from mast_monitor.inputs.readers.records import LOGURU_HEADER, Draft, Record, logged_time, records
from mast_monitor.inputs.readers.source import Found, ShapeError, Source
from mast_monitor.steps import Message

_HEADER = re.compile(LOGURU_HEADER)
SIGNATURE = re.compile(r"^[-\d :.]{24}\| [A-Z]+ *\| metagpt\.", re.MULTILINE)

_OPENINGS = ("Package root set to", "PROJECT_ROOT set", "Config loading done", "Investment: $")
# A program without a budget logs nothing before its task.
_NEW_TASK = re.compile(r'publish_message: .*UserRequirement", ?"sent_from": ?""')
_ACTION = re.compile(r"[^(:\n]+\((?P<profile>[^)\n]+)\): (?:to do|ready to) ")
_PROFILE = re.compile(r"[^(]+\((.+)\)")
_TOKENS = re.compile(r"prompt_tokens[:=] ?(\d{1,9}), completion_tokens[:=] ?(\d{1,9})")
# These roles replace the method that logs who acts.
_UNANNOUNCED = {
    "metagpt.actions.write_code": "Engineer",
    "metagpt.actions.write_code_review": "Engineer",
    "metagpt.roles.qa_engineer": "QaEngineer",
}


class _Published(msgspec.Struct):
    content: str
    role: str = "user"
    cause_by: str = ""
    sent_from: str = ""
    send_to: list[str] = []


def read(source: Source) -> Iterator[Found]:
    team = _Team("metagpt")
    for record in records(source, _HEADER):
        if record.text.startswith(_OPENINGS) or (team.has_worked and _NEW_TASK.match(record.text)):
            yield from team.finish(source)
            team = _Team("metagpt")
        try:
            team.take(record)
        except (ShapeError, msgspec.ValidationError) as error:
            source.problem(record.line, f"published message: {error}")
    yield from team.finish(source)


@dataclass(slots=True)
class _Team(Draft):
    published: bool = False  # the log has the messages themselves, so the streamed replies are not needed
    streamed: list[list[str]] = field(default_factory=list)  # for each message
    tokens: int = 0  # logged ahead of the published message that they paid for

    @property
    def has_worked(self) -> bool:
        return self.published and bool(self.messages) and self.messages[-1].role == "assistant"

    def take(self, record: Record) -> None:
        first, _, rest = record.text.partition("\n")
        time_ns = logged_time(record.header["time"])
        if first.startswith("publish_message: "):
            self._publish(record, msgspec.convert(parse(first.partition(" ")[2]), _Published), time_ns)
        elif first.startswith("All roles are idle"):
            self.end_reason = "answer"
        elif first.startswith("There is a exception in role's execution") or "Exception occurs" in first:
            self.end_reason = "limit" if "NoMoneyException" in rest else "error"
        elif first.startswith("KeyboardInterrupt"):
            self.end_reason = "cancelled"
        elif not self.published:
            self._stream(record, first, rest.strip(), time_ns)
        if record.header["level"] == "INFO" and (tokens := _TOKENS.search(first)):
            self.tokens += int(tokens[1]) + int(tokens[2])
        if self.streamed:
            self.messages[-1].tokens, self.tokens = self.messages[-1].tokens + self.tokens, 0

    def finish(self, source: Source) -> Iterator[Found]:
        for message, parts in zip(self.messages, self.streamed, strict=False):
            message.text = "\n".join(parts) or None
        return Draft.finish(self, source)

    def _publish(self, record: Record, message: _Published, time_ns: int | None) -> None:
        if not self.published:
            self.published, self.messages, self.streamed = True, [], []
        if not message.sent_from and message.cause_by.endswith("UserRequirement"):
            self.add_task(record, message.content, time_ns)
            return
        named = _PROFILE.fullmatch(message.role)
        sender = message.sent_from.rpartition(".")[2]
        if sender in ("", "Role"):  # roles that are made from the base class differ only in their profile
            sender = named[1] if named else message.role
        recipients = [name.rpartition(".")[2] for name in message.send_to if not name.startswith("<")]
        # An empty message stands for work that went into the project's files.
        text = message.content or None
        to = recipients[0] if len(recipients) == 1 else None
        self.add(record, Message("assistant", text, sender, to, time_ns=time_ns, tokens=self.tokens))
        self.tokens = 0

    def _stream(self, record: Record, first: str, rest: str, time_ns: int | None) -> None:
        action = _ACTION.match(first)
        if agent := action["profile"] if action else _UNANNOUNCED.get(record.header["module"]):
            self.add(record, Message("assistant", None, agent, time_ns=time_ns))
            self.streamed.append([])
        if first.startswith("New requirement detected: "):
            self.task = first.partition(": ")[2]
        if rest and self.streamed and record.header["level"] == "INFO":
            self.streamed[-1].append(rest)
