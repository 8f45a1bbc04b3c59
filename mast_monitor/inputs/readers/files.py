"""Paths to recordings: files, folders and standard input, read as streams."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from mast_monitor.inputs.readers import formats
from mast_monitor.inputs.readers.repeated_turns import RepeatedTurns
from mast_monitor.inputs.readers.source import Problem, Recording, Source, place
from mast_monitor.steps import Transcript

STANDARD_INPUT = Path("-")


@dataclass(slots=True)
class Reader:
    on_problem: Callable[[Problem], None]
    format: str | None = None
    on_bytes: Callable[[int], None] = lambda count: None
    global_ids: bool = False  # an id made from a file's name must also differ from those of other days' files
    skipped: list[Path] = field(default_factory=list)  # files in folders that hold no runs
    _labels: Counter[str] = field(default_factory=Counter)
    _turns: RepeatedTurns = field(default_factory=RepeatedTurns)

    def read(self, paths: Iterable[Path]) -> Iterator[tuple[str, Recording]]:
        """Each transcript or batch of spans, with its file and line."""
        for path in paths:
            if not os.path.isdir(path):  # noqa: PTH112 - unlike `Path.is_dir`, it never raises
                yield from self._file(path, Path(path.name), named=True)
                continue
            files, skipped = list(files_in(path, self._unlisted)), len(self.skipped)
            for file in files:
                yield from self._file(file, file.relative_to(path), named=False)
            if len(self.skipped) - skipped == len(files):
                self.on_problem(Problem(str(path), None, f"no file in this folder holds runs. {formats.KNOWN}"))

    def _file(self, path: Path, short: Path, *, named: bool) -> Iterator[tuple[str, Recording]]:
        name = "stdin" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")
        try:
            opened = _open(path)
        except OSError as error:
            self.on_problem(Problem(name, None, error.strerror or str(error)))
            return
        with opened as stream:
            source = Source(name, stream, self.on_problem, self.on_bytes)
            found = formats.reader(source, self.format, guess=named)
            is_fruitless = True
            if found is not None:
                source.label = self._label(Path("stdin") if path == STANDARD_INPUT else short, source)
                for line, recording in found:
                    is_fruitless = False
                    if isinstance(recording, Transcript):
                        self._turns.drop_from(recording)
                    yield place(name, line), recording
        if source.fault:
            cut = isinstance(source.fault, EOFError)
            source.problem(None, "the compressed data is cut off" if cut else f"can't be read: {source.fault}")
        elif source.problems or not is_fruitless:
            return
        elif not named:
            self.skipped.append(path)
        elif not source.opening.strip():
            source.problem(None, "the file is empty")
        else:
            source.problem(None, "no run found in it" if found else formats.why_unknown(source))

    def _label(self, short: Path, source: Source) -> str:
        """The file's path within its folder, in a form that fits into a URL's path."""
        unpacked = short.with_suffix("") if short.suffix.lower() in (".gz", ".zst") else short
        label = os.fsencode(".".join((*unpacked.parent.parts, unpacked.stem))).decode(errors="replace")
        if self.global_ids:
            label += f"-{source.digest}"
        self._labels[label] += 1
        return label if self._labels[label] == 1 else f"{label}~{self._labels[label]}"

    def _unlisted(self, error: OSError) -> None:
        self.on_problem(Problem(str(error.filename), None, error.strerror or str(error)))


def _open(path: Path) -> AbstractContextManager[BinaryIO]:
    if path != STANDARD_INPUT:
        return path.open("rb")
    if not sys.stdin:
        raise OSError("it is closed")
    return nullcontext(sys.stdin.buffer)


def files_in(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """The ordinary files at any depth, in order of name, without hidden ones."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def total_bytes(paths: Iterable[Path]) -> int | None:
    """None where that can't be known, as for a pipe."""
    files = [file for path in paths for file in (files_in(path) if os.path.isdir(path) else [path])]  # noqa: PTH112
    return sum(file.stat().st_size for file in files) if all(map(os.path.isfile, files)) else None
