"""What the text logs share: records that begin with a header, and a run that grows record by record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec

from mast_monitor.common.times import nanoseconds
from mast_monitor.inputs.readers.json_documents import documents
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import EndReason, Message, Run, Transcript

# Not anchored: a streamed reply may leave its last line open.
LOGURU_HEADER = (
    r"(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}) \| (?P<level>[A-Z]+) *\| (?P<module>[\w.]+):[\w<>]+:\d+ - "
)


@dataclass(slots=True)
class Record:
    line: int
    header: re.Match[str]
    text: str


def records(source: Source, header: re.Pattern[str]) -> Iterator[Record]:
    """Each header with the text up to the next one. What stands before the first is left out."""
    record, parts = None, []
    for number, line in source.lines():
        line = line.lstrip("\ufeff")
        found = header.search(line)
        if record:
            parts.append(line[: found.start()] if found else line)
        if found:
            if record:
                yield _closed(record, parts)
            record, parts = Record(number, found, ""), [line[found.end() :]]
    if record:
        yield _closed(record, parts)


def _closed(record: Record, parts: list[str]) -> Record:
    record.text = "".join(parts).strip()
    return record


def logged_time(text: str | None, layout: str | None = None) -> int | None:
    """Logs name no time zone, so their times are taken as UTC."""
    try:
        time_ns = nanoseconds(datetime.strptime(text or "", layout) if layout else text or "")  # noqa: DTZ007
    except ValueError:
        return None
    return time_ns if 0 < time_ns < 2**63 else None


@dataclass(slots=True)
class Draft:
    """A run while its log is being read."""

    framework: str
    line: int | None = None
    task: str | None = None
    end_reason: EndReason | None = None
    messages: list[Message] = field(default_factory=list)

    def add(self, record: Record, *messages: Message) -> None:
        self.line = self.line or record.line
        self.messages.extend(messages)

    def add_task(self, record: Record, task: str, time_ns: int | None = None) -> None:
        self.task = task
        self.add(record, Message("user", task, time_ns=time_ns))

    def finish(self, source: Source) -> Iterator[Found]:
        if self.messages:
            run = Run(source.run_id(), task=self.task, framework=self.framework)
            yield self.line, Transcript(run, self.messages, self.end_reason)


@dataclass(slots=True)
class JsonLog(Draft):
    """One run, written as a JSON object for each event."""

    def take(self, document: dict[str, Any]) -> None:
        raise NotImplementedError

    def read(self, source: Source) -> Iterator[Found]:
        for line, document in documents(source):
            self.line = self.line or line
            try:
                for event in msgspec.convert(
                    document if isinstance(document, list) else [document], list[dict[str, Any]]
                ):
                    self.take(event)
            except (msgspec.ValidationError, RecursionError) as error:
                source.problem(line, f"not an event of {self.framework}: {error}")
        yield from self.finish(source)
