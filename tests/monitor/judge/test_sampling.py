from statistics import fmean, stdev

import pytest

from benchmarks.judge_sampling import BUDGET, simulate
from mast_monitor.findings import RunResult
from mast_monitor.judge.sampling import DAY_NS, Pacer, Weights, draw, estimate, rate
from mast_monitor.judge.settings import JudgeSettings


def test_the_draw_is_fixed_by_the_run_id_and_uniform():
    assert draw("r1") == pytest.approx(0.90089191)
    assert sum(draw(f"run-{number}") < 0.05 for number in range(20_000)) == pytest.approx(1000, abs=90)


def test_a_risky_run_has_the_higher_rate():
    rates = [rate(RunResult(run_id="r", status="finished", risk=risk), JudgeSettings()) for risk in (0.1, 0.9)]
    assert rates == [0.05, 0.5]


def test_a_run_keeps_a_chance_when_the_budget_is_spent():
    chance, _ = Pacer(DAY_NS - 1, -3.0, 0.01, 1e6, 1e6).offer("r", 0.05)
    assert 0 < chance < 1e-5


def test_a_census_is_exact_and_an_empty_sample_is_not_sure():
    assert estimate(Weights(3, 3), 10, 10, 10, 1.0) == (0.3, 0.3, 0.3)
    share, low, high = estimate(Weights(), 1000, 1000, 1000, 0.05)
    assert (share, low) == (0, 0) and 0.05 < high < 0.09  # none in 50


def test_runs_without_a_verdict_do_not_count_as_clean():
    assert estimate(Weights(5, 5), judged=5, picked=10, runs=10, least_chance=1.0).share == 1


@pytest.mark.parametrize("jump", [pytest.param(1, marks=pytest.mark.slow), 10])
def test_the_estimate_is_unbiased_and_the_budget_lasts_the_day(jump):
    days = [simulate(seed, jump, runs_an_hour=60 if jump == 1 else 20) for seed in range(60)]
    errors = [day.estimate.share - day.truth for day in days]
    assert abs(fmean(errors)) < 2.5 * stdev(errors) / len(days) ** 0.5
    assert fmean(day.plain_share - day.truth for day in days) > 0.1  # so the weights are what puts it right
    assert fmean(day.estimate.low <= day.truth <= day.estimate.high for day in days) >= 0.93
    assert all(0.7 * BUDGET < sum(day.picks_by_hour) <= BUDGET + 2 for day in days)
    assert fmean(day.picks_by_hour[23] for day in days) > BUDGET / 24 / 2
