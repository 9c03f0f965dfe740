import re

import numpy as np
import pytest

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.signals.input.broken_input import BrokenCause
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import DAY, HOUR, NOW, calibrated, reading

BASELINE = Baseline.from_predictions(
    calibrated(np.random.default_rng(0), 4000)[0], features={"tenure": np.arange(4000.0)}
)


def scores(rows=7000, shift=0):
    return calibrated(np.random.default_rng(1), rows, shift)[0]


def verdict(*rows, baseline=BASELINE, **options):
    return judge("m", Evidence(baseline, reading(baseline, *rows, **options), NOW), VerdictSettings())


@pytest.mark.parametrize(("fault", "cause"), [(np.nan, BrokenCause.MISSING_VALUES), (0.5, BrokenCause.CONSTANT_OUTPUT)])
def test_a_fault_is_found_while_it_lasts_and_explains_the_drift_once_mended(fault, cause):
    still, mended = scores(), scores()
    still[5000:], mended[3000:5000] = fault, fault
    assert (verdict(still).broken_input.cause, verdict(still).broken_input.ongoing) == (cause, True)
    found = verdict(mended)
    assert found.drifting == ("psi",)
    assert (found.broken_input.ongoing, found.broken_input.drift_remains) == (False, False)
    assert found.broken_input.start == pytest.approx(NOW - 4 * DAY, abs=HOUR)


def test_two_outages_are_both_left_out():
    twice = scores()
    twice[500:1000], twice[5000:5500] = np.nan, np.nan
    assert verdict(twice).broken_input.drift_remains is False


def test_real_drift_outlasts_a_fault_and_trains_on_what_follows_it():
    shifted = scores(shift=1.5)
    shifted[2000:3000] = np.nan
    found = verdict(shifted)
    assert found.broken_input.drift_remains is True
    assert NOW - 4 * DAY <= found.train_window.start <= NOW - 4 * DAY + HOUR


def test_a_feature_that_goes_missing_is_named():
    random = np.random.default_rng(2)
    tenure = random.uniform(0, 4000, 7000)
    tenure[6000:][random.random(1000) < 0.4] = np.nan
    found = verdict(scores(), features={"tenure": tenure})
    assert found.broken_input.ongoing
    assert re.search(r"The input looks broken: tenure is [34]\d% missing, normally 0%", found.explanation)


def test_a_router_stuck_on_one_class_is_broken_and_one_that_shifted_is_not():
    random, baseline = np.random.default_rng(2), Baseline.from_distribution({"a": 0.4, "b": 0.6})
    assert verdict(["a"] * 1000, baseline=baseline).broken_input.cause is BrokenCause.CONSTANT_OUTPUT
    assert verdict(random.choice(["a", "b"], 1000, p=[0.9, 0.1]), baseline=baseline).broken_input is None


@pytest.mark.parametrize("shift", [0, 1, -3, 3])
def test_ordinary_drift_is_not_broken(shift):
    assert verdict(scores(shift=shift)).broken_input is None


def test_regression_outputs_beyond_the_baseline_are_not_constant():
    baseline = Baseline.from_predictions(np.arange(1000.0), task="regression")
    assert verdict(np.random.default_rng(0).normal(5000, 100, 3000), baseline=baseline).broken_input is None


def test_replicas_that_fall_back_to_one_score_are_broken():
    partly = scores()
    partly[4000::2] = 0.5
    found = verdict(partly)
    assert (found.drifting, found.broken_input.drift_remains) == (("psi",), False)
    assert "of the output is stuck at about 0.5" in found.explanation


def test_scores_that_narrow_or_come_in_steps_are_not_stuck():
    random, leaves = np.random.default_rng(3), np.linspace(0.02, 0.9, 20)
    assert verdict(random.normal(0.4, 0.01, 7000)).broken_input is None
    tree = Baseline.from_predictions(random.choice(leaves, 4000))
    assert verdict(random.choice([*leaves, *[leaves[7]] * 20], 7000), baseline=tree).broken_input is None


@pytest.mark.parametrize(
    ("filler", "rows"), [(0, slice(6000, None)), (1999.5, slice(6000, None)), (0, slice(None)), (-1, slice(None))]
)
def test_a_feature_that_is_filled_with_one_value_is_named(filler, rows):
    tenure = np.random.default_rng(2).uniform(0, 4000, 7000)
    tenure[rows] = filler
    found = verdict(scores(), features={"tenure": tenure})
    assert (found.broken_input.cause, found.broken_input.ongoing) == (BrokenCause.CONSTANT_FEATURE, True)
    assert f"tenure is stuck at {filler:.3g}" in found.explanation


@pytest.mark.parametrize("days", [1, 7])
def test_a_feature_that_changes_only_by_the_day_is_not_stuck(days):
    assert verdict(scores(), features={"tenure": 500.0 * (1 + np.arange(7000) // (1000 * days))}).broken_input is None


CLOCKS = {
    "the hour with its minutes": lambda hours: hours % 24,
    "the hour": lambda hours: hours % 24 // 1,
    "the hour of a zone half an hour off": lambda hours: (hours + 5.5) % 24 // 1,
    "its cosine": lambda hours: np.cos(hours // 1 * np.pi / 12).round(6),
    "the weekday": lambda hours: hours // 24 % 7,
    "the weekday of that zone": lambda hours: (hours + 5.5) // 24 % 7,
    "the weekend": lambda hours: 1.0 * (hours // 24 % 7 >= 5),
    "the month": lambda hours: (hours + 5.5) // 730 % 12 + 1,
    "the temperature": lambda hours: 10 + 8 * np.sin(hours / 4) + 5 * np.sin(hours / 50),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("hours", [1, 2, 5, 24, 168])
def test_a_feature_that_follows_the_clock_is_not_stuck(clock, hours):
    random, start = np.random.default_rng(0), NOW - hours * HOUR
    baseline = Baseline.from_predictions(scores(4000), features={"f": CLOCKS[clock](random.uniform(0, 8760, 4000))})
    times = np.sort(random.uniform(start, NOW, 200 * hours))
    found = verdict(
        scores(times.size), baseline=baseline, times=times, features={"f": CLOCKS[clock]((times - start) / HOUR)}
    )
    assert found.broken_input is None


def test_a_count_that_is_zero_for_days_is_stuck():
    baseline = Baseline.from_predictions(scores(4000), features={"visits": np.arange(4000.0) % 12})
    found = verdict(scores(), baseline=baseline, features={"visits": np.zeros(7000)})
    assert found.broken_input.detail == "visits is stuck at 0"
