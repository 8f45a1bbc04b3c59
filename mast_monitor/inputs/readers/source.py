"""A file or standard input as a reader sees it: unpacked, with its first bytes known, and a place for problems."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import zstandard

from mast_monitor.inputs.readers.wrappers import Wrapper
from mast_monitor.inputs.spans import Span
from mast_monitor.steps import Transcript

HEAD_BYTES = 256 * 2**10
MAX_RECORD_BYTES = 256 * 2**20
TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB for one line or record"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

Recording = Transcript | list[Span]
Found = tuple[int | None, Recording]  # with the line at which it starts


class ShapeError(ValueError):
    """A record is not what its format promises. The message tells the user why."""


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}: {self.cause}"


def place(file: str, line: int | None) -> str:
    return f"{file}:{line}" if line else file


class _Lookahead(io.RawIOBase):
    """Shows a stream's first bytes without using them up. A fault ends the stream, and keeps what came before."""

    def __init__(self, stream: Any, size: int, on_bytes: Callable[[int], None] = lambda count: None) -> None:
        self.fault: Exception | None = None
        self._stream, self._on_bytes = stream, on_bytes
        self.head = b""
        while len(self.head) < size and (chunk := self._next(size - len(self.head))):
            self.head += chunk
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unread.read(len(buffer)) or self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def _next(self, size: int) -> bytes:
        try:
            chunk = b"" if self.fault else self._stream.read1(size)
        except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
            self.fault, chunk = error, b""
        self._on_bytes(len(chunk))
        return chunk


class Source:
    def __init__(
        self, name: str, stream: BinaryIO, on_problem: Callable[[Problem], None], on_bytes: Callable[[int], None]
    ) -> None:
        self.name = name
        self.label = name  # the id of a run that brings none
        self.problems = 0
        self._on_problem = on_problem
        self._unnamed_runs = 0
        self._wrapper: Wrapper | None = None
        self._packed = _Lookahead(stream, len(ZSTD_MAGIC), on_bytes)
        self._unpacked = _Lookahead(_unpack(self._packed), HEAD_BYTES)
        self.bytes = io.BufferedReader(self._unpacked, 2**16)
        self.head = self._unpacked.head
        self._encoding = json.detect_encoding(self.head)
        self.opening = re.sub(r"\r\n?", "\n", COLOUR_CODE.sub("", self.head.decode(self._encoding, "replace")))

    @property
    def fault(self) -> Exception | None:
        return self._packed.fault or self._unpacked.fault

    @property
    def digest(self) -> str:
        return hashlib.blake2b(self.head, digest_size=4).hexdigest()

    def unwrap(self, wrapper: Wrapper) -> None:
        """From now on, each line is read without its prefix, and those of other containers are left out."""
        own = wrapper.unwrap(enumerate(self.opening.splitlines(keepends=True)), lambda line, cause: None)
        self._wrapper, self.opening = wrapper, "".join(line for _, line in own)

    def lines(self) -> Iterator[tuple[int, str]]:
        return self._wrapper.unwrap(self._lines(), self.problem) if self._wrapper else self._lines()

    def _lines(self) -> Iterator[tuple[int, str]]:
        text = io.TextIOWrapper(self.bytes, self._encoding, "replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_BYTES), ""), 1):
            if len(line) == MAX_RECORD_BYTES:
                self.problem(number, f"{TOO_LARGE}; the rest of the file is not read")
                return
            yield number, COLOUR_CODE.sub("", line) if "\x1b" in line else line

    def problem(self, line: int | None, cause: str) -> None:
        self.problems += 1
        self._on_problem(Problem(self.name, line, cause))

    def run_id(self) -> str:
        """An id for the next run that brings none."""
        self._unnamed_runs += 1
        return self.label if self._unnamed_runs == 1 else f"{self.label}-{self._unnamed_runs}"


def _unpack(packed: _Lookahead) -> Any:
    stream = io.BufferedReader(packed)
    if packed.head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream)
    if packed.head == ZSTD_MAGIC:
        return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    return stream
