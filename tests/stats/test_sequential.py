import numpy as np
import pytest
from scipy.stats import hypergeom

from driftkeel.stats.sequential import StratifiedCounts
from driftkeel.stats.sequential_dispersion import dispersion


def evidence(earlier, later):
    errors = np.array([[0.0, 1.0]])
    return StratifiedCounts(np.array([[earlier], [later]], float), errors, errors[None]).evidence(np.array([1]))[0, 0]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [((900, 100), (150, 50)), ((4990, 10), (92, 8)), ((200, 0), (9500, 500)), ((50, 50), (3000, 7000))],
)
def test_evidence_is_a_little_below_that_of_fishers_exact_test(earlier, later):
    exact = -hypergeom.logsf(later[1] - 1, sum(earlier + later), earlier[1] + later[1], sum(later))
    assert 0.7 * exact <= evidence(earlier, later) <= exact


def test_fewer_errors_are_no_evidence():
    assert evidence((900, 100), (990, 10)) == pytest.approx(0, abs=1e-6)


def test_one_row_adds_at_most_the_log_of_its_odds_of_being_late():
    assert 0 < evidence((9900, 0), (99, 1)) <= np.log(100)


def test_dispersion_is_one_for_independent_periods_and_follows_bursts_and_cycles():
    noise, days = np.random.default_rng(0).normal(size=(200, 168)), np.arange(168) / 24

    def typical(sums):
        return np.median(dispersion(sums, np.ones_like(sums), days, np.array([162])))

    assert typical(noise) == 1
    assert typical(3 * noise) == pytest.approx(9, rel=0.15)
    # Six periods on the crest add up to 5.4 times its height of 0.7.
    assert typical(noise + 0.7 * np.sin(2 * np.pi * days)) == pytest.approx(1 + (5.4 * 0.7) ** 2 / 6, rel=0.15)
