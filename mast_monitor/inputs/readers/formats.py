"""The known formats, and how a file's content tells them apart."""

import re
from collections.abc import Iterator
from typing import Any, Protocol

import msgspec

from mast_monitor.common.errors import UserError
from mast_monitor.inputs.readers import (
    ag2,
    ag2_console,
    appworld,
    atif,
    autogen,
    autogen_console,
    chatdev,
    claude_code,
    codex,
    hyperagent,
    jaeger,
    langfuse,
    magentic_one,
    metagpt,
    mini_swe_agent,
    openmanus,
    otlp,
    span_dump,
    transcript,
)
from mast_monitor.inputs.readers.json_documents import documents
from mast_monitor.inputs.readers.source import Found, Recording, ShapeError, Source
from mast_monitor.inputs.readers.wrappers import ANY_PREFIX, by_sender, wrapper_of


class JsonFormat(Protocol):
    SIGNATURE: re.Pattern[str]

    def recognises(self, document: Any) -> bool: ...
    def convert(self, document: Any, source: Source, line: int) -> Iterator[Recording]: ...


class LogFormat(Protocol):
    SIGNATURE: re.Pattern[str]

    def read(self, source: Source) -> Iterator[Found]: ...


# The first to recognise a document reads it.
JSON_FORMATS: dict[str, JsonFormat] = {
    "otlp": otlp,
    "jaeger": jaeger,
    "langfuse": langfuse,
    "adk": span_dump,
    "atif": atif,
    "mini-swe-agent": mini_swe_agent,
    "autogen": autogen,
    "ag2": ag2,
    "transcript": transcript,
    "openai": transcript,
    "anthropic": transcript,
}
# The one whose signature comes first in the file reads it: agents quote logs too.
LOG_FORMATS: dict[str, LogFormat] = {
    "claude-code": claude_code,
    "codex": codex,
    "chatdev": chatdev,
    "metagpt": metagpt,
    "hyperagent": hyperagent,
    "appworld": appworld,
    "openmanus": openmanus,
    "magentic-one": magentic_one,
    "autogen-console": autogen_console,
    "ag2-console": ag2_console,
}
NAMES = (*JSON_FORMATS, *LOG_FORMATS)
KNOWN = f"Known formats: {', '.join(NAMES)}"

_OPENS_JSON = re.compile(r'\s*(?:\{|\[\s*[\[{\]"])')
_CONSOLES: dict[str, LogFormat] = {"ag2": ag2_console, "autogen": autogen_console}

_MISTAKES = {
    rb"PK\x03\x04|.{257}ustar": "an archive: unpack it, and name its folder",
    rb"SQLite format 3": "a database: for a collector's store, give its folder as --data-dir",
}


def checked_name(name: str) -> str:
    if name.lower() not in NAMES:
        raise UserError(f"unknown format {name!r}. {KNOWN}")
    return name.lower()


def why_unknown(source: Source) -> str:
    hints = (hint for mark, hint in _MISTAKES.items() if re.match(mark, source.head, re.DOTALL))
    return f"{next(hints, 'unknown format')}. {KNOWN}"


def reader(source: Source, name: str | None, *, guess: bool) -> Iterator[Found] | None:
    """What reads `source`, if anything does. With `guess`, any JSON is tried, so as to say what is wrong."""
    if name in (None, "otlp") and otlp.is_binary(source.head):
        return otlp.read_binary(source)
    logs = _unwrapped_logs(source)
    if name in LOG_FORMATS:
        return LOG_FORMATS[name].read(source) if guess or logs else None
    if logs and (name is None or _CONSOLES.get(name) in logs.values()):
        return (_CONSOLES[name] if name else logs[min(logs)]).read(source)
    if _holds_json_runs(source.opening) or (guess and (name or _OPENS_JSON.match(source.opening))):
        return _read_json(source, JSON_FORMATS[name] if name else None)
    return None


def _unwrapped_logs(source: Source) -> dict[int, LogFormat]:
    """The logs whose signatures show, by position. A prefix on the first one's line is taken off every line."""
    for text in by_sender(source.opening):
        bare = ANY_PREFIX.sub("", text)
        if logs := _logs_in(bare):
            number = bare.count("\n", 0, min(logs))
            if wrapper := wrapper_of(text.split("\n", number + 1)[number], logs[min(logs)].SIGNATURE):
                source.unwrap(wrapper)
            return _logs_in(source.opening)
    return {}


def _logs_in(opening: str) -> dict[int, LogFormat]:
    return {at.start(): log for log in reversed(LOG_FORMATS.values()) if (at := log.SIGNATURE.search(opening))}


def _holds_json_runs(opening: str) -> bool:
    """The JSON may begin a few lines down: below a title, or the end of a record that `tail -c` left."""
    first_lines = opening.lstrip().split("\n", 8)[:8]
    begins = any(line.startswith(("{", "[")) for line in first_lines)
    return begins and any(known.SIGNATURE.search(opening) for known in JSON_FORMATS.values())


def _read_json(source: Source, forced: JsonFormat | None) -> Iterator[Found]:
    for line, document in _runs(source):
        reading = forced or next((f for f in JSON_FORMATS.values() if f.recognises(document)), None)
        if reading is None:
            if isinstance(document, dict) and document.keys() >= {"context", "parent_id", "start_time"}:
                source.problem(line, "a span as ConsoleSpanExporter prints it, which is not OTLP; use an OTLP exporter")
            else:
                source.problem(line, f"JSON, but no run in a known format. {KNOWN}")
            continue
        try:
            for recording in reading.convert(document, source, line):
                yield line, recording
        except (ShapeError, UserError, msgspec.ValidationError) as error:
            source.problem(line, str(error))
        except RecursionError:
            source.problem(line, "the JSON is nested too deeply")


def _runs(source: Source) -> Iterator[tuple[int, Any]]:
    """Messages that stand one a line make one run, and a list of runs makes many."""
    loose: list[Any] = []
    first_line = 0
    for line, document in documents(source):
        if (transcript.is_message(document) or autogen.is_message(document)) and not langfuse.recognises(document):
            first_line = first_line if loose else line
            loose.append(document)
        elif isinstance(document, list) and document and _is_run(document[0]):
            yield from ((line, run) for run in document)
        else:
            yield line, document
    if loose:
        yield first_line, loose


def _is_run(item: Any) -> bool:
    return isinstance(item, list) or (isinstance(item, dict) and any(f.recognises(item) for f in JSON_FORMATS.values()))
