import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftkeel
from driftkeel.stats.noise import noise_floor
from driftkeel.stats.psi import psi_terms
from tests.stats.false_alarms import SHAPES, false_alarm_rate

counts = st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 10**6), min_size=1)


def test_it_follows_the_formula_over_the_classes_of_both_sides():
    pairs = [(0.5, 0.25), (0.5, 0.5), (0, 0.25)]
    by_hand = sum((a - e) * math.log((a + 1e-4) / (e + 1e-4)) for e, a in pairs)
    assert driftkeel.psi({"a": 0.5, "b": 0.5}, {"a": 10, "b": 20, "new": 10}) == pytest.approx(by_hand)


@given(counts, counts)
def test_it_is_symmetric_never_negative_and_blind_to_scale(one, other):
    score = driftkeel.psi(one, other)
    assert score >= 0
    assert driftkeel.psi(other, {name: 7 * rows for name, rows in one.items()}) == pytest.approx(score)
    assert driftkeel.psi(one, one) == 0


def test_a_class_is_the_same_however_it_is_typed():
    assert driftkeel.psi({0: 8, 1: 2}, {"0.0": 80, 1.0: 20}) == 0


@pytest.mark.parametrize("actual", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": math.nan}])
def test_an_empty_or_impossible_side_has_no_score(actual):
    with pytest.raises(ValueError, match="actual needs"):
        driftkeel.psi({"a": 1}, actual)


@pytest.mark.parametrize("rows", [30, 200, 5000])
@pytest.mark.parametrize("shape", SHAPES)
def test_about_one_window_in_a_million_passes_the_floor(shape, rows):
    assert false_alarm_rate(SHAPES[shape], rows, windows=3000) < 2e-6


@pytest.mark.parametrize(
    ("shape", "rows", "baseline_rows", "quantile_bins"),
    [("10 even", 50, 300, True), ("5 uneven", 400, 200, False), ("1 common, 30 rare", 100, 1000, False)],
)
def test_the_floor_allows_for_a_baseline_that_is_a_sample_too(shape, rows, baseline_rows, quantile_bins):
    assert false_alarm_rate(SHAPES[shape], rows, baseline_rows, quantile_bins, windows=600) < 3e-6


@pytest.mark.parametrize(("shape", "rows"), [("10 even", 100), ("1 common, 30 rare", 500)])
def test_plain_simulation_finds_the_floor_no_higher_than_it_must_be(shape, rows):
    shares = SHAPES[shape]
    scores = psi_terms(shares, np.random.default_rng(1).multinomial(rows, shares, 100_000) / rows, 1e-4).sum(axis=1)
    floor = noise_floor(shares, shares * rows, exact=True, epsilon=1e-4, rate=1e-3)
    assert 1 <= floor / np.quantile(scores, 1 - 1e-3) < 1.25
