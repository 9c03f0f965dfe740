import math
from dataclasses import replace

import numpy as np
import pytest

from driftkeel.signals.outcome.diagnosis import diagnose
from driftkeel.signals.outcome.signal import Cause
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.odds import logit, sigmoid
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.window import Window
from tests.benchmarks.detection_budget import STABLE, peak_evidence
from tests.support.simulated.outcomes import (
    HOUR,
    WEEK,
    Rows,
    binary,
    classes,
    probabilities,
    regression,
    summary,
    verdict,
)

WORSE = {
    "inverted scores": (binary, {}, {"skill": -1}),
    "more positives": (binary, {"centre": -2}, {"lift": 1.5}),
    "fewer positives": (binary, {"centre": 1.5}, {"lift": -1.8}),
    "uncalibrated and inverted": (binary, {"centre": -2, "bias": 2}, {"skill": -1}),
    "probabilities": (probabilities, {}, {"skill": 0.2}),
    "classes": (classes, {}, {"error_rate": 0.3}),
    "regression": (regression, {}, {"scale": 1.8}),
    "regression with heavy tails": (regression, {"freedom": 2}, {"scale": 2}),
}


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize(("draw", "usual", "change"), WORSE.values(), ids=WORSE)
def test_a_recent_change_is_found_and_dated(random, draw, usual, change):
    baseline, before = draw(random, 2000, **usual).baseline(), draw(random, 154 * 40, **usual)

    assert verdict(baseline, before + draw(random, 14 * 40, **usual)).state is State.STABLE
    signal = verdict(baseline, before + draw(random, 14 * 40, **usual | change))

    assert signal.state is State.DRIFT
    assert signal.evidence >= 1
    assert signal.ratio < 1.3
    assert signal.ratio < signal.ratio_since_onset
    assert signal.onset == pytest.approx(154 * HOUR, abs=2 * HOUR)


def test_a_change_older_than_the_window_starts_with_it(random):
    signal = verdict(binary(random, 2000).baseline(), binary(random, 5000, skill=-1))
    assert (signal.state, signal.onset) == (State.DRIFT, 0)


def test_lost_skill_is_drift_below_the_threshold(random):
    signal = verdict(binary(random, 3000).baseline(), binary(random, 5000, skill=0.3))
    assert signal.state is State.DRIFT
    assert 1.1 < signal.ratio < 1.3


def test_a_certain_but_trivial_decay_is_not(random):
    signal = verdict(binary(random, 100_000).baseline(), binary(random, 200_000, skill=0.82))
    assert signal.interval[0] > 1.01
    assert signal.state is State.STABLE


def test_a_wild_row_cannot_make_a_trivial_decay_matter(random):
    rows = regression(random, 100_000, scale=1.04)
    rows.labels[50_000] = 1e5
    signal = verdict(regression(random, 100_000).baseline(), rows)
    assert signal.ratio > 2
    assert signal.state is State.WATCH


def test_a_higher_threshold_raises_the_size_that_matters(random):
    baseline, rows = binary(random, 3000).baseline(), binary(random, 5000, lift=0.7, skill=0.6)
    assert verdict(baseline, rows).state is State.DRIFT
    assert verdict(baseline, rows, threshold=2.5).state is State.STABLE


def test_scores_that_have_stopped_saying_anything_are_drift_although_they_are_calibrated(random):
    signal = verdict(binary(random, 20_000, spread=0.8).baseline(), binary(random, 20_000, spread=0.1))
    assert (signal.state, signal.diagnosis.cause, signal.ratio < 1.1) == (State.DRIFT, Cause.RANKING, True)
    assert signal.skill_ratio == pytest.approx(0.13, abs=0.06)


def test_a_model_that_improved_is_stable(random):
    assert verdict(binary(random, 2000).baseline(), binary(random, 5000, skill=3)).state is State.STABLE


def test_one_confidently_wrong_row_is_not_drift(random):
    rows = binary(random, 99, centre=-3) + Rows(LossKind.BINARY, np.zeros(1), np.ones(1, int))
    signal = verdict(binary(random, 20_000, centre=-3).baseline(), rows)
    assert signal.ratio > 1.3
    assert signal.state is State.WATCH


def test_scores_that_move_to_harder_cases_are_watched_until_the_threshold(random):
    baseline = binary(random, 20_000, centre=-1.8).baseline()
    moved, far = (verdict(baseline, binary(random, 50_000, centre=centre)) for centre in (-1.25, -0.3))
    assert 1.15 < moved.ratio < 1.3 < far.ratio
    assert (moved.state, far.state, far.remedy) == (State.WATCH, State.DRIFT, None)


def test_a_bad_spell_that_is_over_is_not_drift(random):
    baseline, before, spell = binary(random, 5000).baseline(), binary(random, 8000), binary(random, 2000, skill=-1)
    assert verdict(baseline, before + spell).state is State.DRIFT
    assert verdict(baseline, before + spell + binary(random, 6000)).state is not State.DRIFT


def test_repeated_ids_count_once(random):
    baseline, unlucky = classes(random, 2000).baseline(), np.arange(60) % 5 == 0
    rows = Rows(LossKind.CLASSES, np.tile(unlucky, 50).astype(int), np.zeros(3000, int))
    as_rows, as_ids = verdict(baseline, rows), verdict(baseline, rows, distinct_ids=60)
    assert (as_rows.state, as_ids.state) == (State.DRIFT, State.WATCH)
    assert (as_ids.samples, as_ids.effective_samples, as_ids.ratio) == (3000, 60, as_rows.ratio)
    assert as_ids.interval[0] < as_rows.interval[0]


@pytest.mark.parametrize(("draw", "setting"), [(classes, "error_rate"), (regression, "scale")])
def test_a_perfect_baseline_gives_finite_figures(random, draw, setting):
    baseline = draw(random, 500, **{setting: 0}).baseline()
    same, worse = (verdict(baseline, draw(random, 1000, **{setting: value})) for value in (0, 0.2))
    assert (same.state, same.ratio, worse.state) == (State.STABLE, 1, State.DRIFT)
    assert all(map(math.isfinite, (*same.interval, worse.ratio, *worse.interval, worse.evidence)))


@pytest.mark.parametrize("score", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(("baseline_rows", "state"), [(1, State.INSUFFICIENT), (30, State.STABLE), (500, State.STABLE)])
@pytest.mark.filterwarnings("error")
def test_rows_that_are_all_alike_have_not_drifted(score, label, baseline_rows, state):
    rows = Rows(LossKind.BINARY, np.full(500, score), np.full(500, label))
    for times in (None, np.full(500, WEEK)):
        signal = verdict(rows[:baseline_rows].baseline(), rows, times)
        assert (signal.state, signal.ratio) == (state, pytest.approx(1))


def test_too_few_labels_give_no_ratio(random):
    baseline, rows = binary(random, 500).baseline(), binary(random, 300)
    none, few, ids = verdict(baseline, rows[:0]), verdict(baseline, rows[:29]), verdict(baseline, rows, distinct_ids=9)
    assert [signal.reason for signal in (none, few, ids)] == [Reason.NO_DATA, Reason.TOO_FEW, Reason.TOO_FEW]
    assert (few.state, few.ratio, few.detail) == (State.INSUFFICIENT, None, "29 labels, and 30 are needed")
    assert verdict(baseline, rows[:30]).ratio is not None


def test_the_feed_is_described(random):
    baseline, rows = binary(random, 500).baseline(), binary(random, 400)
    signal = verdict(baseline, rows, labeled=np.arange(400) % 4 == 0, newest_label=5.0, mature_until=WEEK)
    assert (signal.label_coverage, signal.newest_label, signal.feed_stalled) == (0.25, 5.0, True)


@pytest.mark.parametrize("draw", [binary, classes, probabilities, regression])
def test_the_interval_covers_the_truth_95_times_in_100(random, draw):
    intervals = [verdict(draw(random, 400).baseline(), draw(random, 400)).interval for _ in range(200)]
    assert 0.9 <= np.mean([low <= 1 <= high for low, high in intervals]) <= 0.99


def test_stable_models_do_not_page_in_a_year_of_checks():
    peaks = [peak_evidence(model, seed) for model in STABLE for seed in range(2)]
    assert sum(peak >= 1 for peak in peaks) <= 1
    # Far less would mean that the limit wastes the budget, and changes are found late.
    assert np.quantile(peaks, 0.75) > 0.5


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("error")
def test_any_history_gives_a_verdict_whose_figures_are_finite(seed):
    random = np.random.default_rng(seed)
    draw, usual, change = list(WORSE.values())[seed % len(WORSE)]
    usual = usual | ({"spread": random.choice([0, 1, 8])} if draw is binary else {})
    parts = [draw(random, random.choice([3, 60, 2000]), **usual | random.choice([{}, change])) for _ in range(3)]
    rows, now = parts[0] + parts[1] + parts[2], 6 * WEEK
    ages = random.choice([HOUR, WEEK / 3, 5 * WEEK]) * np.sort(random.random(len(rows.labels)))[::-1]
    times = now - ages // (step := random.choice([1, WEEK / 7, WEEK])) * step
    known_at = times + random.choice([0, HOUR, WEEK], 2)[(rows.labels > 0).astype(int)] * random.random(times.size)
    baseline, signal = draw(random, random.choice([40, 3000]), **usual).baseline(), None
    for moment in now + WEEK * np.array([-0.3, 0, 0.1, 0.8]):
        earlier = signal if signal and signal.state is State.DRIFT else None
        signal = verdict(baseline, rows, times, moment, earlier=earlier, labeled=known_at <= moment)
        assert all(math.isfinite(figure or 0) for figure in (signal.ratio, signal.evidence, signal.skill_ratio))
        assert (signal.onset is not None) == (signal.state is State.DRIFT) == ((signal.evidence or 0) >= 1)


def test_a_drift_ends_when_the_labels_that_showed_it_are_withdrawn(random):
    baseline, now, states = binary(random, 20_000).baseline(), 6 * WEEK, set()
    times = np.linspace(now - WEEK, now, 168 * 20)
    is_late = times > now - WEEK / 7
    for _ in range(25):
        rows = binary(random, times.size)
        found = verdict(baseline, replace(rows, labels=np.where(is_late, 1 - rows.labels, rows.labels)), times, now)
        left = times < found.onset + 2 * HOUR
        states.add((found.state, verdict(baseline, rows, times, now, earlier=found, labeled=left).state is State.DRIFT))
    assert states == {(State.DRIFT, False)}


BENDS = {
    "a root": np.sqrt,
    "too sure": lambda scores: sigmoid(2.5 * logit(scores)),
    "too sure about the mean": lambda scores: sigmoid(3 * logit(scores) + 1.5),
    "too unsure": lambda scores: sigmoid(logit(scores) / 5),
    "shifted": lambda scores: sigmoid(logit(scores) + 1.5),
}


@pytest.mark.parametrize("bend", BENDS.values(), ids=BENDS)
def test_scores_that_were_bent_are_neither_a_base_rate_nor_harder_cases(random, bend):
    held_out, live = binary(random, 20_000), binary(random, 20_000)
    signal = verdict(held_out.baseline(), replace(live, output=bend(live.output)))
    assert (signal.diagnosis.cause, signal.diagnosis.base_rate_moved) == (Cause.CALIBRATION, False)
    assert signal.remedy == "recalibrate"


def test_a_diagnosis_counts_accuracy_at_the_cutoff(random):
    held_out, live = binary(random, 20_000), binary(random, 20_000, lift=1.5)
    baseline, window = held_out.baseline(), Window.ending(WEEK, WEEK)
    found = diagnose(baseline, summary(baseline, live, np.full(20_000, WEEK), window), 0.2, False, None)
    assert found.cause is Cause.BASE_RATE
    for quality, rows in ((found.quality, live), (found.baseline_quality, held_out)):
        assert quality.accuracy == pytest.approx(np.mean((rows.output > 0.2) == rows.labels), abs=0.005)
