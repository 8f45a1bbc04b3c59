"""`mast-monitor taxonomy`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mast_cli.options import DataDir, Format, Runs, Selection, Service, Since, Until
from mast_monitor.common.errors import UserError

if TYPE_CHECKING:
    from mast_monitor.judge.codebook import Codebook


def list_modes(context: typer.Context) -> None:
    """List the 14 MAST failure modes, or learn a system's own codes."""
    from rich.text import Text

    from mast_cli.terminal import indented, show, use_utf8
    from mast_monitor.taxonomy import CATEGORIES, MODES

    use_utf8()
    if context.invoked_subcommand:
        return
    for category in CATEGORIES.values():
        show(Text(category, "bold underline"))
        for mode in MODES.values():
            if mode.category == category:
                show(indented(Text(f"{mode.code} {mode.name}", "bold")), indented(mode.definition, 6))


def show_file(path: Annotated[Path, typer.Argument(help="A taxonomy.json, ours or AdaMAST's.")]) -> None:
    """List the codes of a learned taxonomy."""
    from mast_monitor.judge.codebook import read_codebook

    _list_codes(read_codebook(path))


def learn(
    paths: Annotated[list[Path] | None, typer.Argument(help="Files or folders of runs. With none: the store.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("taxonomy.json"),
    sample_size: Annotated[int, typer.Option(min=1, help="How many runs to read.")] = 30,
    start_from: Annotated[Path | None, typer.Option(help="A taxonomy.json to refine, in place of a draft.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the stated cost without asking.")] = False,
    format: Format = None,
    data_dir: DataDir = None,
    run_ids: Runs = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Learn failure codes from runs, with the judge's model. Run it again to resume."""
    from mast_cli.judging import chosen_runs
    from mast_cli.learning import Lesson, sample
    from mast_cli.terminal import show
    from mast_monitor.judge.codebook import read_codebook
    from mast_monitor.judge.learning.learner import COVERAGE_TARGET, FEWEST_ERRORS, KAPPA_TARGET

    start = read_codebook(start_from) if start_from else None
    if output.exists() and not (start_from and output.samefile(start_from)):
        raise UserError(f"{output} exists: refine it with --start-from {output}, or name another --output")
    try:
        lesson = Lesson(output)
        runs = sample(chosen_runs(paths, format, Selection(data_dir, run_ids, service, since, until)), sample_size)
        codebook = lesson.learn(runs, start, service, is_agreed=yes)
    except OSError as error:
        raise UserError(f"can't write {output}: {error.strerror}") from error
    _list_codes(codebook)
    if codebook.status == "accepted":
        show(f"To judge with it, set MAST_JUDGE_TAXONOMY={output}")
    else:
        targets = f"kappa {KAPPA_TARGET}, coverage {COVERAGE_TARGET:.2f} and {FEWEST_ERRORS} errors"
        show(f'It takes {targets} to be accepted. To use {output} anyway, check it and set "status" to "accepted".')


def _list_codes(codebook: "Codebook") -> None:
    from rich.text import Text

    from mast_cli.terminal import counted, indented, plain, show
    from mast_monitor.judge.codebook import AXES

    show(Text(f"{counted(len(codebook.codes), 'code')}: {plain(codebook.status).replace('_', ' ')}", "bold"))
    for code in codebook.codes:
        notes = [AXES.get(code.category, code.category), code.mast_mode and f"nearest mode {code.mast_mode}"]
        title = Text.assemble((plain(f"{code.id} {code.name}"), "bold"), "  ", plain(", ".join(filter(None, notes))))
        show(indented(title), indented(plain(code.description, 1000), 6))


def register(app: typer.Typer) -> None:
    group = typer.Typer(callback=list_modes, invoke_without_command=True)
    group.command()(learn)
    group.command("show")(show_file)
    app.add_typer(group, name="taxonomy")
