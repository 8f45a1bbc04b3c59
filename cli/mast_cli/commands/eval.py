"""`mast-monitor eval`: how right the detectors and the judge are on labelled runs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mast_cli.options import AsJson, Format, Suspects
from mast_monitor.common.errors import UserError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from mast_monitor.engine.replay import Replayed
    from mast_monitor.evaluation.labels import Label
    from mast_monitor.evaluation.scores import Case, Scores

_OVERALL = {
    "false_alarms": "Clean runs with an alarm",
    "alarms_per_mode": "Alarms for each flagged mode",
    "median_steps_off": "Steps between label and alarm (median)",
    "blame_agent": "Blame: right agent",
    "blame_step": "Blame: right step",
    "risk_auroc": "Failed above successful (AUROC)",
}


def evaluate(
    paths: Annotated[list[Path], typer.Argument(help="The runs: files or folders, in any format that replay reads.")],
    labels: Annotated[Path, typer.Option(help="JSON Lines, with one label for each run.")],
    judge: Annotated[bool, typer.Option("--judge", help="Score the LLM judge too. This spends tokens.")] = False,
    suspects: Suspects = False,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Score the detectors and the judge on labelled runs, with 95% intervals."""
    from mast_cli.terminal import counted, json_line, note, show, write
    from mast_monitor.evaluation.labels import read_labels
    from mast_monitor.evaluation.scores import score

    known = read_labels(labels)
    cases, problem = _cases(paths, format, known, judge=judge, suspects=suspects)
    if not cases["detectors"]:
        raise problem or UserError(f"no run has an id that is in {labels}")
    if unmatched := known.keys() - cases["detectors"].keys():
        note(f"left out {counted(len(unmatched), 'label')} without a run, such as {min(unmatched)}")
    scores = {source: score(list(scored.values())) for source, scored in cases.items() if scored}
    if as_json:
        write(json_line(scores))
    else:
        show(*(part for source, each in scores.items() for part in _report(source, each)))
    if problem:
        raise problem


def _cases(
    paths: list[Path], format: str | None, known: Mapping[str, "Label"], *, judge: bool, suspects: bool
) -> tuple[dict[str, dict[str, "Case"]], UserError | None]:
    """By source and run. What could be read before an error is still scored."""
    from mast_cli.runs import replay_paths
    from mast_monitor.evaluation.scores import by_detectors, by_judge

    cases: dict[str, dict[str, Case]] = {"detectors": {}, "judge": {}, "second_opinions": {}}

    def labelled() -> Iterator["Replayed"]:
        for run in replay_paths(paths, format):
            if (name := run.result.run_id) in known:
                cases["detectors"][name] = by_detectors(known[name], run.result)  # before the judge raises any
                yield run

    runs = labelled()
    if judge or suspects:
        from mast_cli.judging import judged

        runs = judged(runs, suspects=suspects)
    try:
        for run in runs:
            name = run.result.run_id
            if verdict := by_judge(known[name], run.result):
                cases["judge"][name] = verdict
            if suspects and not run.result.judge:
                cases["second_opinions"][name] = by_detectors(known[name], run.result)
    except UserError as error:
        return cases, error
    return cases, None


def _report(source: str, scores: "Scores") -> list["RenderableType"]:
    from rich.table import Table
    from rich.text import Text

    from mast_cli.terminal import counted

    def table(*headings: str) -> Table:
        return Table(*headings, box=None, pad_edge=False, header_style="dim")

    modes = table("Mode", "Labelled", "Precision", "Recall", "F1")
    for name, row in (scores.modes | scores.groups).items():
        modes.add_row(name, str(row.labelled), *(str(figure or "-") for figure in (row.precision, row.recall, row.f1)))
    detectors = table("Detector", "Runs", "Precision")
    for name, precision in scores.detectors.items():
        detectors.add_row(name, str(precision.n), str(precision))
    overall = table("Figure", "Cases", "Value")
    for key, name in _OVERALL.items():
        if figure := getattr(scores, key):
            overall.add_row(name, str(figure.n), str(figure))
    who = "detectors with second opinions" if source == "second_opinions" else source
    title = Text(f"The {who} on {counted(scores.runs, 'labelled run')}, with 95% intervals", style="bold")
    return [title, "", *(part for each in (modes, detectors, overall) if each.rows for part in (each, ""))]


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)
