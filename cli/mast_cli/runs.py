"""Where the commands get their runs: from paths, or from the store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mast_cli.masking import mask
from mast_cli.options import Selection, moment_ns
from mast_cli.terminal import counted, note, progress
from mast_monitor.common.errors import UserError
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay import Replayed, analyse, whole_runs
from mast_monitor.engine.replay_sessions import analyse_all
from mast_monitor.engine.turns import grow
from mast_monitor.findings import RunResult
from mast_monitor.inputs.readers import formats
from mast_monitor.inputs.readers.files import Reader, total_bytes
from mast_monitor.inputs.readers.source import Problem, Recording
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Transcript

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from mast_collector.settings import StoreSettings

_PROBLEMS_SHOWN = 100

T = TypeVar("T")


class Problems:
    """Input that can't be read. Each is told at once, and the command fails when it has done all else."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[Problem] = []

    def add(self, problem: Problem) -> None:
        self.count += 1
        if self.count <= _PROBLEMS_SHOWN:
            problem = replace(problem, cause=mask(problem.cause))
            self.first.append(problem)
            note(str(problem))

    def raise_if_any(self) -> None:
        if self.count:
            shown = f"the first {_PROBLEMS_SHOWN} are named" if self.count > _PROBLEMS_SHOWN else "see"
            raise UserError(f"{counted(self.count, 'problem')} with the input; {shown} above")


def replay_paths(paths: list[Path], format: str | None = None) -> Iterator[Replayed]:
    """Raises `UserError` after the last run if any input was unreadable."""
    problems = Problems()
    yield from replay_recordings(read_paths(paths, problems, format))
    problems.raise_if_any()


def replay_store(selection: Selection) -> Iterator[Replayed]:
    """With today's detectors and settings. Nothing stored changes."""
    from mast_collector.store.turns import earlier_turns

    engine = Engine()
    for stored, spans, connection in _stored_runs(selection):
        earlier = earlier_turns(connection, stored.run_id) if stored.session_id else ()
        if replayed := analyse(spans, engine, "the store", stored, earlier):
            grow(replayed.result, {finding.id: finding.later_turns for finding in stored.findings})
            yield replayed


def read_paths(
    paths: list[Path], problems: Problems, format: str | None, service: str | None = None, *, global_ids: bool = False
) -> Iterator[tuple[str, Recording]]:
    """`service` is given to the transcripts that name none."""
    with progress("Reading", total_bytes(paths), of_bytes=True) as advance:
        reader = Reader(problems.add, format and formats.checked_name(format), advance, global_ids)
        for origin, recording in reader.read(paths):
            if service and isinstance(recording, Transcript) and not recording.run.service:
                recording.run = replace(recording.run, service=service)
            yield origin, recording
    if reader.skipped:
        note(
            f"skipped {counted(len(reader.skipped), 'file')} with no run in a known format, such as {reader.skipped[0]}"
        )


def replay_recordings(recordings: Iterable[tuple[str, Recording]]) -> Iterator[Replayed]:
    engine = Engine()
    runs = other_traces = 0
    for replayed in analyse_all(whole_runs(recordings, lambda total: progress("Analysing", total)), engine):
        if replayed:
            runs += 1
            yield replayed
        else:
            other_traces += 1
    if other_traces and not runs:
        note(f"no run in {counted(other_traces, 'trace')}: none has an agent, model or tool span")


def read_store(selection: Selection) -> Iterator[tuple[RunResult, Iterator[Span]]]:
    """Each run's stored result and spans, newest first. Raises `UserError` at the end if an id is not stored.

    The spans are read as they are used, since each holds its whole history again. Use them before the next run.
    """
    return ((result, spans) for result, spans, _ in _stored_runs(selection))


def _stored_runs(selection: Selection) -> Iterator[tuple[RunResult, Iterator[Span], "Connection"]]:
    from sqlalchemy.exc import DBAPIError

    from mast_collector.store.database import Database
    from mast_collector.store.runs import RunFilter, all_runs
    from mast_collector.store.spans import spans_of

    def read(items: Callable[[], Iterator[T]]) -> Iterator[T]:
        try:
            yield from items()
        except DBAPIError as error:
            raise UserError(f"can't read the store: {error.orig}") from error

    wanted = RunFilter(
        run_ids=selection.runs or None,
        service=selection.service,
        version=selection.version,
        since_ns=moment_ns(selection.since),
        until_ns=moment_ns(selection.until),
    )
    missing = set(selection.runs or ())
    with (
        closing(Database(store_settings(selection), create=False)) as database,
        database.read() as connection,
        progress("Stored runs", len(missing) or None) as advance,
    ):
        for result in read(lambda: all_runs(connection, wanted)):
            missing.discard(result.run_id)
            yield result, read(partial(spans_of, connection, result.run_id)), connection
            advance(1)
    if missing:
        raise UserError(f"no stored run matches the id {', '.join(sorted(missing))}")


def protect_input(output: Path | None, paths: list[Path] | None, selection: Selection) -> None:
    """Refuses an output file that would overwrite the runs that are read."""
    if not (output and output.is_file()):
        return
    target = output.resolve()
    if paths:
        named = {path.resolve() for path in paths}
        # The last JUnit report may be replaced in a folder of runs.
        is_input = target in named or (target.suffix != ".xml" and not named.isdisjoint(target.parents))
    else:
        from mast_collector.store.database import FILE_NAME

        is_input = target.parent == store_settings(selection).data_dir.resolve() and target.name.startswith(FILE_NAME)
    if is_input:
        raise UserError(f"{output} is among the runs to read; name another file to write")


def store_settings(selection: Selection) -> "StoreSettings":
    from mast_collector.settings import StoreSettings

    given: dict[str, Any] = {"data_dir": selection.data_dir} if selection.data_dir else {}
    return StoreSettings(**given)
