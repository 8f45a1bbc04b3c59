"""The bounded summary that a turn of a session leaves for the later ones."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as replace_field
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from mast_monitor.findings import RunResult
from mast_monitor.meaning.text import ends
from mast_monitor.steps import Message, Step

TURNS_REMEMBERED = 8
_STEPS = 12
_LOOK_BACK = 200  # steps
_CALLS = 8
_TEXT = 2000


class Place(NamedTuple):
    """Runs with one service and session id are a session, in the order in which they began."""

    service: str
    session_id: str
    started_ns: int


class Raised(Struct, frozen=True):
    """A finding that a later turn may grow."""

    kind: str
    run_id: str
    id: str
    is_alarm: bool
    later_turns: int = 0
    idle_turns: int = 0


class Turn(Struct, frozen=True, omit_defaults=True):
    """It is stored, so a new field needs a default. `tools` and `raised` also cover all turns before it."""

    run_id: str
    messages: dict[int, Message] = {}  # by step
    is_whole: bool = False  # nothing of this turn, or of one before it, is left out or unknown
    tools: tuple[str, ...] | None = None  # that have succeeded. None: not known
    raised: tuple[Raised, ...] = ()
    paused_task: str | None = None  # None unless the turn paused
    lineage: tuple[str, ...] = ()  # so that it changes whenever one of the turns that are read with it does


Earlier = tuple[Turn, ...]
"""The last turns before a run, the oldest first."""

UNKNOWN: Earlier = (Turn(""),)


def lineage_after(earlier: Earlier) -> tuple[str, ...]:
    if not earlier:
        return ()
    content = msgspec.msgpack.encode((earlier[-1].run_id, earlier[-1].messages))
    return (*earlier[-1].lineage, hashlib.blake2b(content, digest_size=6).hexdigest())[1 - TURNS_REMEMBERED :]


def places_read(count: int) -> list[int]:
    """By `kept_of`, among these many steps."""
    return [*range(count)[:_STEPS], *range(count)[-_LOOK_BACK:]]


def kept_of(steps: Sequence[Step]) -> tuple[dict[int, Message], bool]:
    """A turn's request and its last steps, and whether that is all of it."""
    request = next((step for step in steps[:_STEPS] if step.kind == "person"), None)
    last = list(islice(_conversation(steps[-_LOOK_BACK:][::-1]), _STEPS))[::-1]
    while last and last[0].kind == "result" and len(last) > _STEPS // 2:
        del last[0]  # its call is gone
    kept = {step.index: _message(step) for step in (*([request] if request else ()), *last)}
    is_all = len(steps) <= _LOOK_BACK and len(kept) == sum(step.role != "system" for step in steps)
    return kept, is_all and not any(message.truncated for message in kept.values())


def _conversation(steps: Sequence[Step]) -> Iterator[Step]:
    return (step for step in steps if step.role != "system" and not step.branch)


def _message(step: Step) -> Message:
    text = step.text and ends(step.text, _TEXT)
    calls = tuple(
        replace_field(call, arguments=call.arguments and call.arguments[:_TEXT], description=call.description[:200])
        for call in step.calls[:_CALLS]
    )
    is_cut = step.truncated or (text, calls) != (step.text, step.calls)
    message = Message(step.role, text, step.name, step.to, calls, is_cut, step.opaque, span_id=step.span_id)
    message.failed = step.failed
    if step.answers:
        message.call_id, message.tool = step.answers.id, step.answers.name
    return message


def grow(result: RunResult, later_turns: Mapping[str, int]) -> None:
    """Adds to a fresh result in how many later turns each of its findings went on."""
    result.findings = [
        replace(each, later_turns=count, summary=f"{each.summary} It went on in {count} later turn{'s' * (count > 1)}.")
        if (count := later_turns.get(each.id))
        else each
        for each in result.findings
    ]
