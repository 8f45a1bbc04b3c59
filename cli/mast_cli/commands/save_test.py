"""`mast-monitor save-test`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mast_cli.options import DataDir, Format, Selection
from mast_monitor.common.errors import UserError

if TYPE_CHECKING:
    from mast_monitor.engine.replay import Replayed


def save_test(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(readable=False, help="Files, folders, or - for standard input. With none: the store."),
    ] = None,
    run_ids: Annotated[
        list[str] | None,
        typer.Option("--run", help="A run's id; may be repeated.", show_default="each flagged run of the files"),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write into.")] = Path(),
    format: Format = None,
    data_dir: DataDir = None,
) -> None:
    """Save flagged runs, redacted, as regression tests for pytest."""
    from mast_cli.terminal import note, write
    from mast_monitor.evaluation.regression_tests import regression_test

    saved = refused = 0
    for run in _chosen(paths, run_ids or [], format, data_dir):
        try:
            test = regression_test(run.stored or run.result, run.steps)
            _create(output / test.file_name, test.source)
        except UserError as error:
            note(str(error))
            refused += 1
        else:
            write(f"{output / test.file_name}\n")
            saved += 1
    if refused:
        raise typer.Exit(2)
    if not saved:
        raise UserError("no run has an alarm, so there is nothing to save")


def _chosen(
    paths: list[Path] | None, run_ids: list[str], format: str | None, data_dir: Path | None
) -> Iterator["Replayed"]:
    from mast_cli.runs import replay_paths, replay_store

    if not paths:
        if not run_ids:
            raise UserError("name a stored run with --run, or files that hold runs")
        yield from replay_store(Selection(data_dir, run_ids))
        return
    missing = set(run_ids)
    for run in replay_paths(paths, format):
        if run.result.run_id in run_ids if run_ids else run.result.alarms:
            missing.discard(run.result.run_id)
            yield run
    if missing:
        raise UserError(f"no run in the files has the id {', '.join(sorted(missing))}")


def _create(path: Path, source: str) -> None:
    if path.is_file():
        raise UserError(f"{path} exists, and may have been edited; delete it to save the run anew")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    except OSError as error:
        raise UserError(f"can't write {path}: {error.strerror}") from error


def register(app: typer.Typer) -> None:
    app.command()(save_test)
