"""`mast-monitor replay`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mast_cli.options import AsJson, DataDir, Format, Runs, Selection, Service, Since, Suspects, Until
from mast_monitor.common.errors import UserError
from mast_monitor.findings import Severity

if TYPE_CHECKING:
    from mast_monitor.engine.replay import Replayed


def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(readable=False, help="Files, folders, or - for standard input. With none: the store."),
    ] = None,
    as_json: AsJson = False,
    every_run: Annotated[bool, typer.Option("--all", help="List every run, with its info findings in full.")] = False,
    fail_on: Annotated[
        Severity | None, typer.Option(case_sensitive=False, help="Exit 1 on a finding of this severity or above.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML to this file.")] = None,
    judge: Annotated[bool, typer.Option("--judge", help="Have the LLM judge read every run too.")] = False,
    suspects: Suspects = False,
    format: Format = None,
    to: Annotated[str | None, typer.Option(metavar="URL", help="Send the runs to this collector, as spans.")] = None,
    pace: Annotated[bool, typer.Option("--pace", help="With --to: send at the recorded pace.")] = False,
    data_dir: DataDir = None,
    run_ids: Runs = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
    save: Annotated[
        bool, typer.Option("--save", help="Replace the stored results that changed.", rich_help_panel="Stored runs")
    ] = False,
) -> None:
    """Analyse recorded runs: transcripts, traces, native logs, or the collector's store."""
    from mast_cli import runs
    from mast_cli.outputs import present

    selection = Selection(data_dir, run_ids or None, service, since, until)
    _check(bool(paths), selection, to, pace=pace, save=save)
    runs.protect_input(junit, paths, selection)
    problems = runs.Problems()
    if paths:
        recordings = runs.read_paths(paths, problems, format, service, global_ids=bool(to))
    else:
        recordings = (("the store", list(spans)) for _, spans in runs.read_store(selection))
    if to:
        from mast_cli.send import Sender

        recordings = Sender(to, problems.add, paced=pace).send(recordings)
        if not (as_json or every_run or fail_on or junit or judge or suspects):
            for _ in recordings:
                pass
            problems.raise_if_any()
            return
    replayed = runs.replay_recordings(recordings) if paths or to else runs.replay_store(selection)
    if save:
        replayed = _saving(replayed, selection)
    if judge or suspects:
        from mast_cli.judging import judged

        replayed = judged(replayed, suspects=suspects)
    present(replayed, problems, as_json=as_json, every_run=every_run, fail_on=fail_on, junit=junit)


def _check(has_paths: bool, selection: Selection, to: str | None, *, pace: bool, save: bool) -> None:
    from mast_cli.runs import store_settings

    if not has_paths and selection == Selection():
        store = store_settings(selection)
        if not store.database_url and not store.data_dir.exists():
            raise UserError("name files or folders, - for standard input, or a collector's store with --data-dir")
    if pace and not to:
        raise UserError("--pace needs --to URL")
    if has_paths and (selection.runs or selection.since or selection.until or save):
        raise UserError("--run, --since, --until and --save are for stored runs; leave out the paths")
    if save and to:
        raise UserError("--save and --to don't go together")


def _saving(replayed: Iterable["Replayed"], selection: Selection) -> Iterator["Replayed"]:
    from mast_cli.runs import store_settings
    from mast_cli.terminal import counted, note
    from mast_collector.reanalysis import save
    from mast_collector.settings import CollectorSettings

    changed = []
    for run in replayed:
        if run.is_changed:
            changed.append(run.result.run_id)
        yield run
    if save(CollectorSettings(data_dir=store_settings(selection).data_dir), changed) or not changed:
        note(f"saved {counted(len(changed), 'new result')}")
    else:
        note(f"the collector of this store analyses {counted(len(changed), 'run')} again, with its own settings")


def register(app: typer.Typer) -> None:
    app.command()(replay)
