"""A run at a glance: a lane for each agent, and a band for each finding. Positions are percentages of the width."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Literal

from mast_monitor.findings import Finding
from mast_monitor.steps import Step

_MOST_COLUMNS = 120
_MOST_LANES = 10
_MOST_BANDS = 5
_MOST_JOINED = 80


@dataclass(slots=True)
class Dot:
    """One agent's steps in one column. In a long run that is many, and `step` is the most telling."""

    x: float
    lane: int
    step: int
    kind: Literal["message", "tool", "failed"]
    steps: int = 1


@dataclass(frozen=True, slots=True)
class Band:
    finding: Finding
    x: float
    width: float


class Timeline:
    def __init__(self, steps: Sequence[Step], findings: Sequence[Finding], blamed: int | None) -> None:
        self._count = len(steps)
        self.steps_per_column = ceil(len(steps) / _MOST_COLUMNS) or 1
        self._columns = ceil(len(steps) / self.steps_per_column) or 1
        speakers = dict.fromkeys(step.agent for step in steps if step.role != "system")
        self.place = {agent: place for place, agent in enumerate(speakers)}
        self.lanes = list(speakers)[:_MOST_LANES]
        if len(speakers) > _MOST_LANES:
            self.lanes[-1] = f"{len(speakers) - _MOST_LANES + 1} others"
        self.dots = self._dots(steps, blamed)
        self.joins = list(pairwise(self.dots)) if len(steps) <= _MOST_JOINED else []
        banded = sorted(findings[:_MOST_BANDS], key=lambda one: one.step)
        self.bands = [Band(one, *self.extent(one.step, _last_step(one))) for one in banded]

    def x(self, step: int) -> float:
        return round((min(step, self._count - 1) // self.steps_per_column + 0.5) * 100 / self._columns, 2)

    def extent(self, first: int, last: int) -> tuple[float, float]:
        """The left edge and the width of the columns that hold these steps."""
        column = 100 / self._columns
        return round(self.x(first) - column / 2, 2), round(self.x(max(first, last)) - self.x(first) + column, 2)

    @property
    def ticks(self) -> range:
        strides = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
        return range(0, self._count, next(stride for stride in strides if stride * 10 >= self._count))

    def _dots(self, steps: Sequence[Step], blamed: int | None) -> list[Dot]:
        dots: dict[tuple[int, int], Dot] = {}
        for step in steps:
            if step.role == "system":
                continue
            lane = min(self.place[step.agent], _MOST_LANES - 1)
            key = step.index // self.steps_per_column, lane
            if dot := dots.get(key):
                dot.steps += 1
                if dot.kind == "tool" and step.kind != "result":
                    dot.kind = "message"
            else:
                dot = dots[key] = Dot(
                    self.x(step.index), lane, step.index, "tool" if step.kind == "result" else "message"
                )
            if dot.kind != "failed" and step.failed:
                dot.kind = "failed"
                dot.step = dot.step if dot.step == blamed else step.index
            if step.index == blamed:
                dot.step = step.index
        return list(dots.values())


def _last_step(finding: Finding) -> int:
    return max(finding.raised_at, *finding.repeats[-1:], finding.step)
