"""What AgentChat's `Console` prints, for Magentic-One and for any other team."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from mast_monitor.inputs.readers.autogen import Item, transcript_of
from mast_monitor.inputs.readers.records import Record, records
from mast_monitor.inputs.readers.source import Found, Source

_HEADER = re.compile(r"^-{10} (?:(?P<type>[\w\[\]]+) \((?P<typed>[^()\n]+)\)|(?P<source>[\w.-]+)) -{10} *$")
SIGNATURE = re.compile(r"^-{10} (?:[\w\[\]]+ \([^()\n]+\)|user|MagenticOneOrchestrator) -{10} *$", re.MULTILINE)

_USAGE = re.compile(r"\n\[Prompt tokens: (?P<prompt_tokens>\d+), Completion tokens: (?P<completion_tokens>\d+)\]\Z")
_FINISH_REASON = re.compile(r"^Finish reason: (.*)", re.MULTILINE)
_PRINTED_LISTS = {"[FunctionCall(": "ToolCallRequestEvent", "[FunctionExecutionResult(": "ToolCallExecutionEvent"}


def read(source: Source) -> Iterator[Found]:
    items: list[Item] = []
    line = None
    for record in records(source, _HEADER):
        if record.header["source"] != "Summary":
            line = line if items else record.line
            items.append(_item(record))
        elif items:
            reason = _FINISH_REASON.search(record.text)
            stop_reason = reason[1] if reason and reason[1] != "None" else None
            yield line, transcript_of(source.run_id(), items, stop_reason)
            items = []
    if items:
        yield line, transcript_of(source.run_id(), items, None)


def _item(record: Record) -> Item:
    item = Item(record.header["type"] or "TextMessage", record.header["typed"] or record.header["source"], record.text)
    if usage := _USAGE.search(record.text):
        item.content, item.models_usage = record.text[: usage.start()].strip(), usage.groupdict()
    if item.type in _PRINTED_LISTS.values():
        item.type = "TextMessage"  # unless its list can be read
    for opening, kind in _PRINTED_LISTS.items():
        if item.content.startswith(opening) and (objects := _printed_objects(item.content)):
            item.type, item.content = kind, objects
            break
    return item


def _printed_objects(text: str) -> list[dict[str, Any]] | None:
    """The keyword arguments of `[Name(key='value'), ...]`. The text is parsed, and never run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            printed: Any = ast.parse(text.partition("\n")[0], mode="eval").body
        return [{str(word.arg): _plain(word.value.value) for word in call.keywords} for call in printed.elts]
    except (SyntaxError, ValueError, AttributeError, RecursionError, MemoryError):
        return None


def _plain(value: object) -> str | bool | None:
    if value is None or isinstance(value, bool):
        return value
    return str(value).encode(errors="replace").decode()  # a literal can spell half an emoji
