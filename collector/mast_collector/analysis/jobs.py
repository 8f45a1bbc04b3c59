"""What the collector and its analysis process say to each other."""

from typing import IO

import msgspec
from msgspec import Struct

from mast_collector.store.packing.format import Packed
from mast_monitor.engine.turns import Place
from mast_monitor.findings import RunResult


class Job(Struct, array_like=True, gc=False):
    run_id: str
    payloads: list[bytes]  # of its spans, as they are stored
    size: int  # of these, with the messages that they added
    revision: int  # the run's, before this job
    is_whole: bool  # the spans are all that the run has; else they add to the run in memory
    finish: bool  # if its root has come
    abandon: bool  # if not
    was_closed: bool = False
    earlier: list[bytes] | None = None  # the summaries of its session's turns before it. None: not known yet
    checkpoint: bytes | None = None  # it stands for the spans that a whole job lacks


class Request(Struct, array_like=True):
    jobs: list[Job]
    forget: list[str]  # runs whose last results were never stored
    max_cached_bytes: int


class Outcome(Struct, array_like=True, gc=False, tag=1):
    result: RunResult | None = None  # None for a trace that is no run, and while there is no newer one yet
    has_ended: bool = False
    is_stale: bool = False
    is_behind: bool = False  # its turn was too short, and it needs another
    faults: list[str] = []  # the detectors that raised
    first_step: int = 0
    steps: list[Packed] = []  # of a long run: those from `first_step` on that are new or changed
    words: bytes = b""  # the digests of those that are new to the index
    place: Place | None = None  # in its session
    summary: bytes | None = None  # for the next turn, once this one knows those before it
    checkpoint: bytes | None = None


class NotInMemory(Struct, array_like=True, tag=2):
    needs_all: bool = False  # the run's checkpoint is not enough


class Broke(Struct, array_like=True, tag=3):
    """The analysis raised, or its process died or ran out of time."""


class Wanted(Struct, array_like=True, tag=4):
    """The process needs these messages' bodies before it can go on."""

    digests: list[bytes]


Answer = Outcome | NotInMemory | Broke

encode = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Outcome | NotInMemory | Broke | Wanted).decode
decode_bodies = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


def write_frame(pipe: IO[bytes], frame: bytes) -> None:
    pipe.write(len(frame).to_bytes(8))
    pipe.write(frame)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes:
    header = pipe.read(8)
    frame = pipe.read(size := int.from_bytes(header))
    if len(header) < 8 or len(frame) < size:
        raise EOFError
    return frame
