import numpy as np
import pytest
from scipy.stats import chi2_contingency

from driftkeel.signals.outcome.questions import Cells
from driftkeel.stats.likelihoods import LossSize, Rate, Slope
from driftkeel.stats.periods import Periods
from driftkeel.stats.stretches import burstiness, evidence
from driftkeel.stats.swings import Swings
from driftkeel.summaries.tally import Counts
from tests.support.simulated.outcomes import binary, classes


def periods_of(baseline, rows, count):
    periods = Periods(rows.graded().tally(baseline.grid, np.arange(len(rows.labels)) * count // len(rows.labels)))
    return periods, Cells(baseline, periods.losses, None, Counts.empty())


@pytest.mark.parametrize(("centre", "spread"), [(-1, 1.2), (-6, 1.5), (0, 4)])
@pytest.mark.parametrize("skill", [1, 0.5, 0])
def test_the_slope_is_the_skill_whatever_each_periods_rate(centre, spread, skill):
    random = np.random.default_rng(0)
    rows = binary(random, 200_000, centre, spread, skill, lift=random.normal(0, 1, 100).repeat(2000))
    periods, cells = periods_of(binary(random, 200_000, centre, spread).baseline(), rows, 100)
    assert Slope.values[Slope(cells.strata).of(periods).sum(axis=0).argmax()] == pytest.approx(skill, abs=0.2)


@pytest.mark.parametrize("centre", [-1, -3])
def test_periods_of_few_rows_do_not_overstate_the_slope(centre):
    random = np.random.default_rng(0)
    periods, cells = periods_of(binary(random, 200_000, centre).baseline(), binary(random, 400_000, centre), 20_000)
    near = np.abs(Slope.values - 1) < 0.2
    curvature, tilt, _ = np.polyfit(Slope.values[near], Slope(cells.strata).of(periods).sum(axis=0)[near], 2)
    assert -tilt / curvature / 2 == pytest.approx(1, abs=0.03)


def test_the_rhythm_of_a_day_and_a_half_is_a_third_of_that_of_its_last_half():
    random, crest = np.random.default_rng(0), np.arange(144_000) // 1000 % 24 < 12
    periods, cells = periods_of(binary(random, 50_000).baseline(), binary(random, crest.size, lift=crest - 0.5), 144)
    swings = Swings(Rate(cells.strata), periods, 1.0, 24)
    half, longer = (swings.rhythm(range(144, 144 + hours), 144)[0] for hours in (12, 36))
    assert (half, longer) == pytest.approx((0.5, 0.5 / 3), abs=0.07)


def test_the_rate_is_not_moved_by_scores_that_move():
    random = np.random.default_rng(0)
    rows = binary(random, 50_000) + binary(random, 50_000, centre=0) + binary(random, 50_000, lift=0.5)
    periods, cells = periods_of(binary(random, 5000).baseline(), rows, 3)
    first, *others = Rate.values[Rate(cells.strata).of(periods).argmax(axis=1)]
    assert others - first == pytest.approx([0, 0.5], abs=0.11)


def test_on_errors_the_evidence_is_that_of_the_g_test():
    random = np.random.default_rng(0)
    before, after = classes(random, 1000), classes(random, 1000, error_rate=0.18)
    periods, cells = periods_of(before.baseline(), before + after, 2)
    table = [np.bincount(rows.output == rows.labels) for rows in (before, after)]
    statistic = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert evidence(*LossSize.of_losses(cells.losses, cells.rows).of(periods)) == pytest.approx(statistic / 2, rel=0.02)


@pytest.mark.parametrize(("repeats", "low", "high"), [(1, 1, 1), (6, 3, 6)])
def test_repeated_rows_count_for_less(repeats, low, high):
    random = np.random.default_rng(0)
    rows = binary(random, 20_000, lift=0.2 * np.sin(np.arange(20_000) / 455))[np.arange(20_000).repeat(repeats)]
    periods, cells = periods_of(binary(random, 5000).baseline(), rows, 168)
    assert low <= burstiness(Rate(cells.strata).of(periods)) <= high
