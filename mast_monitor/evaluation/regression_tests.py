"""Writes a flagged run as a pytest file for the `mast` fixture. The run's text enters it only as string literals."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mast_monitor.common.errors import UserError
from mast_monitor.findings import Finding, RunResult
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.steps import Fact, Step
from mast_monitor.taxonomy import MODES

_SOURCE = '''\
"""Fails while this recurs: {failures}.

mast-monitor saved it from a real run, and redacted it. Read it before you commit it.
Your own `mast_agent` fixture starts your agent with the recording's task and tools.
"""

RECORDING = {{
{fields}
}}


def {name}(mast, mast_agent):
    mast_agent(mast.recording(**RECORDING))
'''


class RegressionTest(NamedTuple):
    file_name: str
    source: str


def why_no_test(run: RunResult) -> str | None:
    if not run.alarms:
        return "it has no alarm"
    if not _repeatable(run):
        return "only the judge found its failure, and the `mast` fixture has no judge"
    if not (run.task or "").strip():
        return "its task was not captured"
    return None


def regression_test(run: RunResult, steps: Sequence[Step]) -> RegressionTest:
    """Redacted whatever the settings say, since the file is meant for a repository."""
    if cause := why_no_test(run):
        raise UserError(f"run {run.run_id} can't be saved as a test: {cause}")
    redact, findings = Redactor().text, _repeatable(run)
    task, turns = run.task or "", [step.legible for step in steps if step.kind == "person" and step.legible]
    if turns and task in turns[0]:
        opening = turns.pop(0)
        task = opening if opening.startswith(task) else task  # a result's task is cut short
    # Without the judge, what it confirmed is a suspicion again.
    kinds = dict.fromkeys((one.mode, one.detector, "info" if one.opinion else "warning") for one in findings)
    fields = {
        "run_id": redact(run.run_id),
        "task": redact(task),
        "later_turns": list(map(redact, turns)),
        "findings": [dict(zip(("mode", "detector", "severity"), kind, strict=True)) for kind in kinds],
        "tool_results": list(_tool_results(steps, redact)),
    }
    modes = {one.mode: MODES[one.mode].name for one in findings}
    words = re.sub(r"[^a-z]+", "_", next(iter(modes.values())).lower())
    name = f"test_{words}_{hashlib.blake2b(run.run_id.encode(errors='replace'), digest_size=4).hexdigest()}"
    failures = ", ".join(f"{mode} {title}" for mode, title in modes.items())
    return RegressionTest(f"{name}.py", _SOURCE.format(failures=failures, fields="\n".join(_lines(fields)), name=name))


def _repeatable(run: RunResult) -> list[Finding]:
    return [alarm for alarm in run.alarms if alarm.source == "detector" and alarm.mode in MODES]


def _tool_results(steps: Sequence[Step], redact: Callable[[str], str]) -> Iterator[dict[str, object]]:
    for step in steps:
        if (call := step.answers) and step.text is not None and not step.opaque:
            flags = {"raised": step.has(Fact.MARKED_FAILED), "truncated": step.truncated}
            texts = {"tool": call.name, "arguments": call.arguments, "result": step.text}
            yield {key: text and redact(text) for key, text in texts.items()} | {
                key: True for key in flags if flags[key]
            }


def _lines(fields: Mapping[str, object]) -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, list) and value:
            yield from (f"    {key!r}: [", *(f"        {item!r}," for item in value), "    ],")
        else:
            yield f"    {key!r}: {value!r},"
