"""Which runs are judged, and what those few say about all."""

import math
from statistics import NormalDist
from typing import NamedTuple

from mast_monitor.findings import RunResult
from mast_monitor.judge.requests import digest
from mast_monitor.judge.settings import JudgeSettings

HOUR_NS = 3600 * 10**9
DAY_NS = 24 * HOUR_NS
# A spent budget still lets this share of itself be planned, so that no run's chance is zero. Those runs wait a day.
_LEAST_BUDGET_LEFT = 0.02
_Z = NormalDist().inv_cdf(0.975)


def draw(run_id: str, *, is_open: bool = False) -> float:
    """Uniform in [0, 1). An open run has a draw of its own: its review changes the closed run's chance."""
    return (int(digest("open" if is_open else "closed", run_id), 16) >> 11) / 2**53


def rate(result: RunResult, settings: JudgeSettings) -> float:
    """The run's chance if the budget were endless."""
    if result.judge:  # it was read while open, and that verdict is to be completed
        return 1.0
    if result.alarms or result.risk >= settings.judge_risk:
        return max(settings.judge_rate, settings.judge_flagged_rate)
    return settings.judge_rate


class Pacer:
    """Scales the rates so that, if demand stays as it was in the last hour, the budget lasts until 1 a.m. (UTC).

    Demand is the sum of the runs' rates. `budget_left` and `review_cost` are shares of one day's budget.
    The hour past midnight keeps a reserve for a rush in the day's last minutes.
    """

    def __init__(
        self, now_ns: int, budget_left: float, review_cost: float, demand_last_hour: float, demand_this_hour: float
    ) -> None:
        self._hours_left = (DAY_NS - now_ns % DAY_NS) / HOUR_NS + 1
        self._budget_left = budget_left
        self._review_cost = review_cost
        self._demand = demand_this_hour + demand_last_hour * (1 - now_ns % HOUR_NS / HOUR_NS)

    def offer(self, run_id: str, rate: float) -> tuple[float, bool]:
        """A closed run's chance, in which its own draw plays no part, and whether it is picked."""
        self._demand += rate
        chance = rate * self._pace()
        return chance, self._picks(draw(run_id), chance)

    def offer_open(self, run_id: str, rate: float) -> bool:
        """An open run is offered again and again, so it adds nothing to the demand."""
        return self._picks(draw(run_id, is_open=True), rate * self._pace())

    def _pace(self) -> float:
        reviews_an_hour = max(self._budget_left, _LEAST_BUDGET_LEFT) / self._review_cost / self._hours_left
        return reviews_an_hour / max(self._demand, reviews_an_hour)

    def _picks(self, drawn: float, chance: float) -> bool:
        if drawn < chance:
            self._budget_left -= self._review_cost
        return drawn < chance


class Weights(NamedTuple):
    """Of a set of picked runs, each of which stands for 1 / chance runs."""

    total: float = 0.0
    squares: float = 0.0


class Estimate(NamedTuple):
    share: float
    low: float
    high: float


def estimate(flagged: Weights, judged: float, picked: float, runs: int, least_chance: float) -> Estimate:
    """Horvitz and Thompson's estimate, with a 95% gamma interval, which also holds when few or none are flagged.

    `picked` and `judged` are sums of weights: the judged runs stand in for those that wait or have failed.
    """
    stand_in = picked / judged
    count = flagged.total * stand_in
    variance = max(0.0, flagged.squares * stand_in**2 - count)
    # The upper bound allows for one more flagged run of the greatest weight.
    unseen = stand_in / least_chance - 1
    low = _gamma_quantile(count, variance, -_Z)
    high = _gamma_quantile(count + unseen, variance + unseen * (unseen + 1), _Z)
    share = min(1.0, count / runs)
    return Estimate(share, min(share, low / runs), min(1.0, max(share, high / runs)))


def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """By Wilson and Hilferty's cube root."""
    if mean <= 0:
        return 0.0
    spread = min(variance / mean**2, 1.0) / 9
    return mean * max(0.0, 1 - spread + z * math.sqrt(spread)) ** 3
