"""`mast-monitor export`."""

import gzip
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from mast_cli.options import DataDir, Runs, Selection, Service, Since, Until
from mast_monitor.common.errors import UserError
from mast_monitor.inputs.spans import Span

_SPANS_A_LINE = 200
_BYTES_A_LINE = 4 * 2**20


def export(
    format: Annotated[
        Literal["otlp", "transcript"], typer.Option("--format", case_sensitive=False, help="What to write.")
    ] = "otlp",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write; .gz compresses.", show_default="stdout")
    ] = None,
    data_dir: DataDir = None,
    run_ids: Runs = None,
    service: Service = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write stored runs as JSON Lines that `replay` reads."""
    from mast_cli.runs import protect_input, read_store
    from mast_cli.terminal import json_line, use_utf8, write

    selection = Selection(data_dir, run_ids, service, since, until)
    protect_input(output, None, selection)
    runs = (spans for _, spans in read_store(selection))
    lines = map(json_line, _requests(runs) if format == "otlp" else _transcripts(runs))
    if (first := next(lines, None)) is None:  # before the file is opened, so that a mistake costs no earlier export
        raise UserError("no stored run matches")
    if output and output != Path("-"):
        _write_file(output, chain([first], lines))
        return
    use_utf8()
    for line in chain([first], lines):
        write(line)


def _requests(runs: Iterable[Iterator[Span]]) -> Iterator[dict[str, Any]]:
    from mast_monitor.inputs.otlp.encode import logs_request, traces_request

    for spans in runs:
        for some in _lines(spans):
            yield from (request for request in (logs_request(some), traces_request(some)) if any(request.values()))


def _lines(spans: Iterable[Span]) -> Iterator[list[Span]]:
    some, size = [], 0
    for span in spans:
        some.append(span)
        if (size := size + len(msgspec.msgpack.encode(span))) >= _BYTES_A_LINE or len(some) == _SPANS_A_LINE:
            yield some
            some, size = [], 0
    yield some


def _transcripts(runs: Iterable[Iterator[Span]]) -> Iterator[dict[str, Any]]:
    from mast_monitor.engine.analysis import Engine
    from mast_monitor.engine.replay import transcript_of
    from mast_monitor.inputs.readers.transcript import to_json

    engine = Engine()
    return (to_json(transcript) for spans in runs if (transcript := transcript_of(spans, engine)))


def _write_file(path: Path, lines: Iterable[str]) -> None:
    try:
        with gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
            file.writelines(line.encode() for line in lines)
    except OSError as error:
        raise UserError(f"can't write {path}: {error.strerror}") from error


def register(app: typer.Typer) -> None:
    app.command()(export)
