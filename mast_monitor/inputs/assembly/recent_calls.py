"""Calls that have just been read, among which a second instrumentation's record of the same call is looked for."""

from collections.abc import Iterator
from dataclasses import dataclass

from mast_monitor.inputs.assembly.ledger import Entry
from mast_monitor.inputs.assembly.tree import Context
from mast_monitor.inputs.dialects.observation import Observation

_MOST_CONCURRENT = 128


@dataclass(slots=True)
class RecentCall:
    observation: Observation
    context: Context
    entry: Entry | None = None  # of the reply or the result
    has_reply: bool = False  # for a model call: its reply is known, be it a step or not
    was_requested: bool = True  # for a tool call


def overlapping(calls: list[RecentCall], observation: Observation) -> Iterator[RecentCall]:
    """Latest first. `calls` are in the order in which they ended."""
    for index in range(len(calls) - 1, max(-1, len(calls) - 1 - _MOST_CONCURRENT), -1):
        if calls[index].observation.end_ns < observation.start_ns:
            return
        yield calls[index]
