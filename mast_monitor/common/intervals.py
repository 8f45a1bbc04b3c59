"""Figures with their 95% intervals."""

import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import TypeVar

from msgspec import Struct

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 400

T = TypeVar("T")


class Figure(Struct, frozen=True):
    value: float
    low: float
    high: float
    n: int  # how many cases it rests on

    def __str__(self) -> str:
        return f"{self.value:.2f} [{self.low:.2f}, {self.high:.2f}]"


def wilson(hits: int, n: int) -> Figure:
    """A share with Wilson's interval, which stays honest when all or none are hits."""
    middle = (hits + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * math.sqrt(hits * (n - hits) / n + _Z**2 / 4) / (n + _Z**2)
    return Figure(hits / n, max(0.0, middle - margin), min(1.0, middle + margin), n)


def share(hits: Iterable[bool]) -> Figure | None:
    hits = list(hits)
    return wilson(sum(hits), len(hits)) if hits else None


def resampled(cases: Sequence[T], measure: Callable[[Sequence[T]], float | None]) -> Figure | None:
    """With a percentile bootstrap. The seed is fixed, so the same runs give the same interval."""
    if not cases or (value := measure(cases)) is None:
        return None
    draw = random.Random(0).choices
    samples = (measure(draw(cases, k=len(cases))) for _ in range(_RESAMPLES))
    values = sorted(each for each in samples if each is not None) or [value]
    return Figure(value, values[len(values) // 40], values[-1 - len(values) // 40], len(cases))


def auroc(failed: Sequence[float], succeeded: Sequence[float]) -> float:
    """The chance that a failed run scores above a successful one."""
    ordered = sorted(succeeded)
    wins = sum(bisect_left(ordered, score) + bisect_right(ordered, score) for score in failed) / 2
    return wins / (len(failed) * len(ordered))
