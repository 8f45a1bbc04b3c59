"""Two groups of runs side by side: how often each mode occurs, and whether the change is beyond noise."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from mast_monitor.common.intervals import wilson
from mast_monitor.engine.replay import at_least
from mast_monitor.findings import RunResult, Severity
from mast_monitor.taxonomy import MODES

ANY_MODE = "any"
SIGNIFICANCE = 0.05

Verdict = Literal["better", "worse", "noise"]


class Rate(Struct):
    flagged: int
    runs: int
    rate: float
    low: float
    high: float


class Change(Struct):
    mode: str
    name: str
    before: Rate
    after: Rate
    p_value: float  # adjusted for the number of rows
    verdict: Verdict


class Tally:
    """How many runs show each mode, at `severity` or above."""

    def __init__(self, results: Iterable[RunResult], severity: Severity) -> None:
        self.runs = 0
        self.flagged: Counter[str] = Counter()
        for result in results:
            self.runs += 1
            if modes := {finding.mode for finding in at_least(severity, result.findings)}:
                self.flagged.update([*modes, ANY_MODE])


def compare(before: Tally, after: Tally) -> list[Change]:
    modes = [*sorted((before.flagged + after.flagged).keys() - {ANY_MODE}), ANY_MODE]
    rates = [(_rate(before.flagged[mode], before.runs), _rate(after.flagged[mode], after.runs)) for mode in modes]
    p_values = [fisher(old.flagged, old.runs, new.flagged, new.runs) for old, new in rates]
    # With one mode, the last row is the same test again.
    adjusted = p_values if len(modes) <= 2 else holm(p_values)
    return [
        Change(mode, MODES[mode].name if mode in MODES else "Any mode", old, new, p, _verdict(old, new, p))
        for mode, (old, new), p in zip(modes, rates, adjusted, strict=True)
    ]


def _rate(flagged: int, runs: int) -> Rate:
    share = wilson(flagged, runs)
    return Rate(flagged, runs, share.value, share.low, share.high)


def fisher(flagged_before: int, runs_before: int, flagged_after: int, runs_after: int) -> float:
    """Fisher's exact test, two-sided: the chance of a split of the flagged runs that is no likelier than this one."""
    flagged = flagged_before + flagged_after
    all_splits = _log_choose(runs_before + runs_after, flagged)

    def chance(in_before: int) -> float:
        return math.exp(_log_choose(runs_before, in_before) + _log_choose(runs_after, flagged - in_before) - all_splits)

    seen = chance(flagged_before) * (1 + 1e-7)  # equal chances may differ by rounding
    chances = map(chance, range(max(0, flagged - runs_after), min(flagged, runs_before) + 1))
    return min(1.0, sum(each for each in chances if each <= seen))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, which bounds the chance of even one false verdict, however the modes depend on each other."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(1.0, max(highest, p_values[index] * (len(p_values) - rank)))
    return adjusted


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _verdict(before: Rate, after: Rate, p_value: float) -> Verdict:
    if p_value >= SIGNIFICANCE:
        return "noise"
    return "better" if after.rate < before.rate else "worse"
