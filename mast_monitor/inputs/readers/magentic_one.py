"""The console of Magentic-One's first release, `autogen-magentic-one`. Later ones print with AgentChat's `Console`."""

import re
from collections.abc import Iterator

from mast_monitor.inputs.readers import autogen_console
from mast_monitor.inputs.readers.records import Draft, logged_time, records
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import EndReason, Message

_HEADER = re.compile(
    r"^\[(?P<time>\d{4}-\d\d-\d\dT[\d:.]+)\], (?P<source>[^:(\n]*[^:( \n])(?: \((?P<aside>[^)\n]*)\))?:(?P<inline> \S)?"
    r"|^-{75} *$"
)
SIGNATURE = re.compile(r"^-{75} *\s\s?\[\d{4}-\d\d-\d\dT[\d:.]+\], ", re.MULTILINE)

_ENDINGS: dict[str, EndReason] = {"Request satisfied": "answer", "No agent selected": "answer", "Max ": "limit"}


def read(source: Source) -> Iterator[Found]:
    if not SIGNATURE.search(source.opening):
        yield from autogen_console.read(source)
        return
    run = Draft("magentic-one")
    for record in records(source, _HEADER):
        name, aside, time_ns = record.header["source"], record.header["aside"], logged_time(record.header["time"])
        if not name or record.header["inline"]:  # a rule, or the web surfer's note to the operator
            continue
        if aside == "termination condition":
            run.end_reason = run.end_reason or next(
                (why for start, why in _ENDINGS.items() if record.text.startswith(start)), None
            )
        elif name == "UserProxy" and (run.end_reason or not run.messages):
            yield from run.finish(source)
            run = Draft("magentic-one")
            run.add_task(record, record.text, time_ns)
        elif aside != "thought" or not record.text.startswith("Next speaker"):
            to = name if aside == "thought" else aside[3:] if aside and aside.startswith("-> ") else None
            run.add(record, Message("assistant", record.text, name, to, time_ns=time_ns))
    yield from run.finish(source)
