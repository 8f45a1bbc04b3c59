"""`compare`, and the statistics behind it."""

import random
from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mast_monitor.common.intervals import wilson
from mast_monitor.evaluation.comparison import ANY_MODE, Tally, compare, fisher, holm
from mast_monitor.taxonomy import MODES
from tests.support.cli import mast_monitor
from tests.support.transcripts import healthy, jsonl, looping


def test_wilson_intervals():
    assert (wilson(5, 10).low, wilson(5, 10).high) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert (wilson(0, 20).low, wilson(0, 20).high) == pytest.approx((0, 0.1611), abs=1e-4)


@given(*[st.integers(0, 30)] * 4)
def test_fisher_agrees_with_exact_arithmetic(a, b, c, d):
    ways = [comb(a + b, k) * comb(c + d, a + c - k) for k in range(a + c + 1)]
    exact = Fraction(sum(way for way in ways if way <= ways[a]), sum(ways))
    assert fisher(a, a + b, c, c + d) == pytest.approx(float(exact))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_like_groups_seldom_differ_beyond_noise_however_many_modes_they_show():
    chance = random.Random(1)

    def group():
        tally = Tally([], "warning")
        for _ in range(60):
            modes = [mode for mode in MODES if chance.random() < 0.2]
            tally.runs += 1
            tally.flagged.update([*modes, ANY_MODE] if modes else [])
        return tally

    false_verdicts = sum(any(change.verdict != "noise" for change in compare(group(), group())) for _ in range(200))
    assert false_verdicts <= 10


@pytest.mark.parametrize(("loops_after", "verdict", "code"), [(1, "better", 0), (8, "noise", 0), (19, "worse", 1)])
def test_two_files(tmp_path, loops_after, verdict, code):
    for name, loops in ("before", 10), ("after", loops_after):
        (tmp_path / name).write_bytes(jsonl(*[looping()] * loops, *[healthy()] * (20 - loops)))
    groups = tmp_path / "before", tmp_path / "after"
    outcome = mast_monitor("compare", *groups, "--json", "--fail-if-worse")
    change = outcome.results[0]["modes"][0]
    assert (outcome.code, change["mode"], change["verdict"]) == (code, "1.3", verdict)
    assert (change["before"]["rate"], change["after"]["flagged"]) == (0.5, loops_after)
    [row] = [
        line for line in mast_monitor("compare", *groups).out.splitlines() if line.startswith("1.3 Step repetition")
    ]
    assert "50.0% (29.9-70.1)" in row
    assert row.endswith(verdict)


def test_a_group_with_no_runs_is_refused():
    outcome = mast_monitor("compare", "1.4", "1.5")
    assert (outcome.code, "add --versions" in outcome.err) == (2, True)
