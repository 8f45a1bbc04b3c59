"""Replayed runs to their outputs: the report or JSON, JUnit, and the exit code."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import typer

from mast_cli.junit import JUnitFile
from mast_cli.masking import masked
from mast_cli.report import Report
from mast_cli.runs import Problems
from mast_cli.terminal import json_line, use_utf8, write
from mast_monitor.common.errors import UserError
from mast_monitor.engine.replay import Replayed, at_least, why_unchecked
from mast_monitor.findings import Severity
from mast_monitor.inputs.readers.source import Problem
from mast_monitor.inputs.redaction import RedactionSettings


def present(
    runs: Iterable[Replayed],
    problems: Problems | None = None,
    *,
    as_json: bool = False,
    every_run: bool = False,
    fail_on: Severity | None = None,
    junit: Path | None = None,
) -> None:
    """A `UserError` from `runs` is raised once the runs before it are reported."""
    use_utf8()
    problems = problems or Problems()
    report = None if as_json else Report(every_run=every_run)
    junit_file = junit and JUnitFile(junit)
    has_failed, stop, checked = False, None, 0
    redact = RedactionSettings().redact
    try:
        for run in runs:
            checked += 1
            if fail_on and (cause := why_unchecked(run)):
                problems.add(Problem(run.origin, None, f"nothing in this run could be checked. {cause}"))
            shown = masked(run) if redact and (report or junit_file) else run
            failing = at_least(fail_on or "warning", shown.result.findings)
            has_failed |= bool(fail_on and failing)
            if junit_file:
                junit_file.add(shown, failing)
            if report:
                report.add(shown)
            else:
                write(json_line(_json(masked(run, verbatim_quotes=True) if redact else run)))
    except UserError as error:
        stop = error
    if fail_on and not (checked or stop or problems.count):
        stop = UserError("--fail-on checked nothing: the input holds no run")
    if junit_file:
        junit_file.finish([*problems.first, *([Problem("replay", None, str(stop))] if stop else [])])
    if report:
        report.finish(is_complete=not (stop or problems.count))
    if stop:
        raise stop
    problems.raise_if_any()
    if has_failed:
        raise typer.Exit(1)


def _json(run: Replayed) -> Any:
    if run.stored is None:
        return run.result
    return msgspec.to_builtins(run.result) | {"appeared": run.appeared, "vanished": run.vanished}
