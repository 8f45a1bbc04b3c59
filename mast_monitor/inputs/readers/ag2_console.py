"""What AG2 classic prints: `sender (to recipient):`, the message, and a rule."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mast_monitor.inputs.readers.records import Draft, Record, records
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import EndReason, Message, ToolCall

_SPEAKS = r"^(?P<sender>\w[\w .-]{0,99}) \(to (?P<to>\w[\w .-]{0,99})\): *$"
_HEADER = re.compile(rf"{_SPEAKS}|^>{{8}} TERMINATING RUN \([^)]*\):")
SIGNATURE = re.compile(_SPEAKS, re.MULTILINE)

_RULE = re.compile(r"^-{80} *$", re.MULTILINE)
_BANNER = re.compile(
    r"^\*{5} (?:Suggested (?:tool|function) call(?: \((?P<id>[^)\n]*)\))?: (?P<tool>\S+)"
    r"|Response from calling (?P<kind>tool|function) \((?P<answers>[^)\n]*)\)) \*{5} *$",
    re.MULTILINE,
)
_ENDINGS: dict[str, EndReason] = {"Maximum": "limit", "Termination message": "answer", "User requested": "cancelled"}


def read(source: Source, framework: str = "ag2") -> Iterator[Found]:
    """A nested chat ends with a notice too, so only the opener's next chat starts a new run."""
    run, opener = Draft(framework), None
    for record in records(source, _HEADER):
        if not record.header["sender"]:
            run.end_reason = next((why for start, why in _ENDINGS.items() if record.text.startswith(start)), None)
            continue
        pair = record.header["sender"], record.header["to"]
        if run.end_reason and pair == opener:
            yield from run.finish(source)
            run = Draft(framework)
        messages = list(_messages(record))
        if not run.messages and messages[0].role != "tool":
            opener, run.task, messages[0].role = pair, messages[0].text, "user"
        run.end_reason = None
        run.add(record, *messages)
    yield from run.finish(source)


def _messages(record: Record) -> Iterator[Message]:
    rules = list(_RULE.finditer(record.text))
    text = record.text[: rules[-1].start()] if rules else record.text  # the rest is AG2's own chatter
    banners = list(_BANNER.finditer(text))
    said = text[: banners[0].start()] if banners else text
    message = Message("assistant", said.strip(), record.header["sender"], record.header["to"])
    for banner, end in zip(banners, [*(later.start() for later in banners[1:]), len(text)], strict=False):
        body = text[banner.end() : end].partition("\n" + "*" * len(banner[0].rstrip()))[0].strip()
        if banner["tool"]:
            call = ToolCall(banner["tool"], body.removeprefix("Arguments:").strip(), banner["id"])
            message = replace(message, calls=(*message.calls, call))
        else:
            call_id = banner["answers"] if banner["kind"] == "tool" else None
            yield Message("tool", body, call_id=call_id)
    if message.calls or not banners:
        yield message
