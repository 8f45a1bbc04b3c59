"""`mast-monitor judge`."""

from pathlib import Path
from typing import Annotated

import typer

from mast_cli.options import AsJson, DataDir, Format, Runs, Selection, Service, Since, Suspects, Until

_Paths = Annotated[list[Path] | None, typer.Argument(help="Files or folders of runs. With none: the store.")]


def export(
    paths: _Paths = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.", show_default="standard output")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Include the stored runs that have a verdict.")] = False,
    suspects: Suspects = False,
    max_tokens: Annotated[
        int | None, typer.Option(min=4000, help="The most input tokens in one file: your limit on enqueued tokens.")
    ] = None,
    format: Format = None,
    data_dir: DataDir = None,
    run_ids: Runs = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write the judge's requests as an OpenAI Batch input file. No model is called."""
    from mast_cli.batches import export_requests
    from mast_cli.judging import chosen_runs
    from mast_cli.runs import protect_input

    selection = Selection(data_dir, run_ids, service, since, until)
    protect_input(output, paths, selection)
    runs = chosen_runs(paths, format, selection)
    export_requests(runs, output, again=again, suspects=suspects, max_tokens=max_tokens)


def import_answers(
    answers: Annotated[Path, typer.Argument(help="The batch's output file.")],
    paths: _Paths = None,
    as_json: AsJson = False,
    format: Format = None,
    data_dir: DataDir = None,
) -> None:
    """Read a Batch output file. The verdicts are reported; for stored runs they are also stored."""
    from mast_cli.batches import Import
    from mast_cli.outputs import present
    from mast_cli.runs import Problems, replay_paths

    problems = Problems()
    batch = Import(answers, problems)
    runs = batch.onto(replay_paths(paths, format)) if paths else batch.into_store(Selection(data_dir))
    present(runs, problems, as_json=as_json)


def try_check(
    check: Annotated[str, typer.Argument(help="The name of a check in the settings, or a failure in plain words.")],
    paths: _Paths = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to read.")] = 50,
    yes: Annotated[bool, typer.Option("--yes", help="Spend the tokens without asking.")] = False,
    as_json: AsJson = False,
    format: Format = None,
    data_dir: DataDir = None,
    run_ids: Runs = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Try a check of your own on past runs. It says first what that costs, and stores nothing."""
    from mast_cli.judging import chosen_runs
    from mast_cli.outputs import present
    from mast_cli.trial import tried

    runs = chosen_runs(paths, format, Selection(data_dir, run_ids, service, since, until))
    present(tried(check, runs, limit, is_agreed=yes), as_json=as_json)


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Judge a backlog at the batch price, or try a check of your own.", no_args_is_help=True)
    group.command()(export)
    group.command("import")(import_answers)
    group.command("try")(try_check)
    app.add_typer(group, name="judge")
