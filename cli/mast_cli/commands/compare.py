"""`mast-monitor compare`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mast_cli.options import AsJson, DataDir, Format, Selection, Service, Since, Until
from mast_monitor.common.errors import UserError
from mast_monitor.findings import Severity

if TYPE_CHECKING:
    from mast_monitor.evaluation.comparison import Change, Rate

_VERDICTS = {"better": ("better", "bold green"), "worse": ("worse", "bold red"), "noise": ("within noise", "dim")}


def compare(
    before: Annotated[str, typer.Argument(help="A file or folder of runs, or with --versions a service.version.")],
    after: Annotated[str, typer.Argument(help="The same, after the change.")],
    versions: Annotated[bool, typer.Option("--versions", help="Compare the stored runs of two versions.")] = False,
    min_severity: Annotated[Severity, typer.Option(case_sensitive=False, help="The least that counts.")] = "warning",
    fail_if_worse: Annotated[bool, typer.Option("--fail-if-worse", help="Exit 1 if a mode got worse.")] = False,
    as_json: AsJson = False,
    format: Format = None,
    data_dir: DataDir = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Set two groups of runs side by side, to learn whether a fix worked."""
    from mast_cli import runs, terminal
    from mast_monitor.evaluation import comparison

    problems = runs.Problems()
    selection = Selection(data_dir, None, service, since, until)
    if (since or until) and not versions:
        raise UserError("--since and --until pick stored runs; they need --versions")

    def tally(group: str) -> comparison.Tally:
        if versions:
            replayed = runs.replay_store(replace(selection, version=group))
        else:
            replayed = runs.replay_recordings(runs.read_paths([Path(group)], problems, format, service))
        counted = comparison.Tally((run.result for run in replayed if run.result.status != "running"), min_severity)
        if not counted.runs:
            hint = "" if versions or Path(group).exists() else "; if it is a service.version, add --versions"
            raise UserError(f"there are no runs in {group}{hint}")
        return counted

    changes = comparison.compare(tally(before), tally(after))
    terminal.use_utf8()
    if as_json:
        terminal.write(terminal.json_line({"before": before, "after": after, "modes": changes}))
    else:
        _show(before, after, changes)
    problems.raise_if_any()
    if fail_if_worse and any(change.verdict == "worse" for change in changes):
        raise typer.Exit(1)


def _show(before: str, after: str, changes: list["Change"]) -> None:
    from rich.table import Table
    from rich.text import Text

    from mast_cli.terminal import counted, plain, show
    from mast_monitor.evaluation.comparison import ANY_MODE

    table = Table("Mode", "Before", "After", "p", "Change", box=None, pad_edge=False, header_style="dim")
    for change in changes:
        mode = change.name if change.mode == ANY_MODE else f"{change.mode} {change.name}"
        p_value = f"{change.p_value:.3f}" if change.p_value >= 0.001 else "<0.001"
        table.add_row(mode, _rate(change.before), _rate(change.after), p_value, Text(*_VERDICTS[change.verdict]))
    unclear = "No change is beyond noise. That is no proof that nothing changed: more runs narrow the intervals."
    show(
        f"Before: {plain(before)}, {counted(changes[0].before.runs, 'run')}",
        f"After:  {plain(after)}, {counted(changes[0].after.runs, 'run')}\n",
        table,
        Text("\nShares of runs, with 95% intervals. p is adjusted for the number of modes.", "dim"),
        *([unclear] if all(change.verdict == "noise" for change in changes) else []),
    )


def _rate(rate: "Rate") -> str:
    return f"{rate.rate:.1%} ({rate.low * 100:.1f}-{rate.high * 100:.1f})"


def register(app: typer.Typer) -> None:
    app.command()(compare)
