"""AppWorld's `logs/environment_io.md`: each piece of code that the agent ran, and what it printed."""

import re
from collections.abc import Iterator

from mast_monitor.inputs.readers.records import Draft, records
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import Message, ToolCall

_INTERACTION = r"^#+ (?:Environment Interaction|Execution) (?P<number>\d+) *$"
_EVALUATION = r"^[─-]+ Overall Stats [─-]+ *$"
_HEADER = re.compile(f"{_INTERACTION}|{_EVALUATION}")
SIGNATURE = re.compile(rf"{_INTERACTION}\s+-{{20}}", re.MULTILINE)

_BLOCKS = re.compile(r"-+\s+```python *\n(?P<code>.*?)\n``` *\n\s*``` *\n(?P<rest>.*)", re.DOTALL)


def read(source: Source) -> Iterator[Found]:
    run = Draft("appworld")
    for record in records(source, _HEADER):
        if record.header["number"] in ("1", None):
            yield from run.finish(source)
            run = Draft("appworld")
        if record.header["number"] is None:  # the benchmark's verdict, which the agent never saw
            continue
        if not (blocks := _BLOCKS.match(record.text)) or "```" not in blocks["rest"]:
            source.problem(record.line, "the interaction is cut off: it needs a block of code and a block of output")
            continue
        output = blocks["rest"].rpartition("```")[0].strip()
        call = ToolCall("execute", blocks["code"].strip(), f"interaction-{record.header['number']}")
        failed = output.startswith("Execution failed")
        run.add(
            record,
            Message("assistant", "", calls=(call,)),
            Message("tool", output, call_id=call.id, tool=call.name, failed=failed),
        )
        if "supervisor.complete_task(" in blocks["code"] and not failed:
            run.end_reason = "answer"
    yield from run.finish(source)
