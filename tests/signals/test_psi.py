from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.signals.psi.detector import PsiDetector
from driftkeel.signals.psi.metrics import JUST_UNDER_LIMIT, psi_entries
from driftkeel.signals.signal import Reason, State
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.tally import Counts
from driftkeel.verdict.judge import judge, withdrawn
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import DAY, HOUR, NOW, WEEK, calibrated, reading, spread_over

HELD_OUT, HELD_OUT_LABELS = calibrated(np.random.default_rng(0), 4000)
BASELINE = Baseline.from_predictions(HELD_OUT, HELD_OUT_LABELS)
INTENTS = Baseline.from_distribution({"a": 0.5, "b": 0.3, "c": 0.2})


@pytest.fixture
def random():
    return np.random.default_rng(1)


def verdict(*rows, baseline=BASELINE, rules=None, **options):
    return judge("m", Evidence(baseline, reading(baseline, *rows, **options), NOW), rules or VerdictSettings())


@pytest.mark.parametrize(("shift", "state"), [(0, State.STABLE), (0.5, State.WATCH), (1, State.DRIFT)])
def test_psi_is_what_a_notebook_computes(random, shift, state):
    scores, _ = calibrated(random, 5000, shift)
    edges = np.quantile(HELD_OUT, np.arange(1, 10) / 10)
    e, a = (np.bincount(np.searchsorted(edges, side), minlength=10) / side.size + 1e-4 for side in (HELD_OUT, scores))
    psi = verdict(scores).psi
    assert (psi.state, psi.score) == (state, pytest.approx(((a - e) * np.log(a / e)).sum()))
    assert sum(part.psi for part in psi.bins) == pytest.approx(psi.score)


@given(st.integers(1, 600), st.floats(0, 3), st.floats(0.05, 1))
def test_the_score_passes_the_threshold_exactly_when_the_state_is_drift(rows, shift, threshold):
    psi = verdict(
        calibrated(np.random.default_rng(rows), rows, shift)[0], rules=VerdictSettings((PsiDetector(threshold),))
    ).psi
    assert (psi.score is not None and psi.score > threshold) == (psi.state is State.DRIFT)


@pytest.mark.parametrize(("rows", "reason"), [(0, Reason.NO_DATA), (29, Reason.TOO_FEW), (60, Reason.NOISY)])
def test_too_little_data_has_no_score(random, rows, reason):
    psi = verdict(calibrated(random, rows)[0]).psi
    assert (psi.state, psi.reason, psi.score) == (State.INSUFFICIENT, reason, None)


@pytest.mark.parametrize(("rows", "reason"), [(100, Reason.NOISY), (4000, None)], ids=["noise floor", "threshold"])
def test_only_the_last_tenth_before_drift_is_just_under_the_limit(rows, reason):
    baseline = Baseline.from_distribution({"0": 0.5, "1": 0.5})
    ones = range(rows // 2, rows, rows // 100)
    signals = [verdict((np.arange(rows) < count).astype(int), baseline=baseline).psi for count in ones]
    drift = next(at for at, one in enumerate(signals) if one.state is State.DRIFT)
    near = [one for one in signals if (JUST_UNDER_LIMIT, 1) in psi_entries(one)]
    assert near == signals[drift - len(near) : drift]
    assert {one.reason for one in near} == {reason}
    assert 0.9 < near[0].estimate / max(0.2, near[0].noise_floor) <= 1


def test_few_rows_drift_when_chance_cannot_explain_them(random):
    assert verdict(random.uniform(0.9, 1, 60)).psi.state is State.DRIFT


def test_many_classes_need_many_rows(random):
    baseline = Baseline.from_distribution({str(name): 1 / 150 for name in range(150)})
    few, many = (verdict(random.integers(150, size=rows), baseline=baseline).psi for rows in (500, 20_000))
    assert (few.state, few.estimate > 0.2, many.state) == (State.INSUFFICIENT, True, State.STABLE)


def test_rescored_customers_count_once(random):
    scores = np.tile(calibrated(random, 50)[0], 40)
    assert verdict(scores, distinct_ids=50).psi.reason is Reason.NOISY
    assert verdict(scores).psi.known


def test_a_value_that_many_rows_share_has_its_own_bin_in_any_precision(random):
    baseline = Baseline.from_predictions(np.full(1000, 0.3))
    assert verdict(np.full(1000, 0.3, np.float32), baseline=baseline).psi.score == 0
    assert verdict(random.choice([0.1, 0.3], 1000), baseline=baseline).psi.state is State.DRIFT


def test_scores_beyond_the_baselines_range_count(random):
    psi = verdict(np.append(calibrated(random, 500)[0], np.ones(500))).psi
    assert (psi.state, psi.samples) == (State.DRIFT, 1000)


def test_an_unseen_class_is_named(random):
    found = verdict(random.choice(["a", "b", "c", "new"], 2000, p=[0.45, 0.27, 0.18, 0.1]), baseline=INTENTS)
    assert [part.name for part in found.psi.bins if part.unseen] == ["new"]
    assert "Never seen in training: new (" in found.explanation


def test_no_class_in_common_is_a_mistake_and_not_drift(random):
    psi = verdict(random.choice(["x", "y"], 500), baseline=INTENTS).psi
    assert (psi.state, psi.score) == (State.ERROR, None)
    assert "columns.class" in psi.detail


def test_ids_mistaken_for_classes_are_not_quoted():
    assert "user-" not in verdict([f"user-{row}" for row in range(100)], baseline=INTENTS).explanation


def test_classes_against_a_baseline_of_scores_are_an_error():
    counts = Counts.of(WEEK.buckets[0], [0], 100, names=["a"])
    psi = judge(
        "m", Evidence(BASELINE, Reading(predictions=PredictionSummary(WEEK, counts)), NOW), VerdictSettings()
    ).psi
    assert (psi.state, psi.reason) == (State.ERROR, Reason.BAD_BASELINE)


def test_a_histograms_buckets_are_the_bins(random):
    bounds, scores = (0.1, 0.237, 0.5, 0.8), calibrated(random, 5000, 1)[0]
    counts = Counts.of(WEEK.buckets[-1], np.searchsorted(bounds, scores) + 1, 1)
    psi = judge(
        "m", Evidence(BASELINE, Reading(predictions=PredictionSummary(WEEK, counts, bounds)), NOW), VerdictSettings()
    ).psi
    shares = np.bincount(np.searchsorted(bounds, HELD_OUT)) / HELD_OUT.size
    assert [part.baseline for part in psi.bins] == pytest.approx(shares, abs=0.002)
    assert psi.state is State.DRIFT


def test_the_onset_starts_the_training_window(random):
    before, after = calibrated(random, 5000), calibrated(random, 2000, 2.5)
    found = verdict(*np.concatenate([before, after], axis=1))
    assert found.psi.onset == pytest.approx(NOW - 2 * DAY, abs=HOUR)
    window = found.train_window
    assert (window.start, window.end) == (found.psi.onset + 3600, NOW)
    assert window.rows == (spread_over(7000) > window.start).sum()


def test_a_remembered_onset_counts_the_labels_since_then(random):
    assert verdict(*calibrated(random, 7000)).train_window_since(NOW - DAY).rows == 1000


@pytest.mark.parametrize(("age", "reason"), [(DAY, Reason.WARMING_UP), (8 * DAY, Reason.TOO_FEW)])
def test_a_new_baseline_warms_up_for_one_window(random, age, reason):
    found = verdict(*calibrated(random, 10), baseline=replace(BASELINE, effective_from=NOW - age))
    assert (found.psi.reason, found.outcome.reason) == (reason, reason)


def test_a_failed_signal_leaves_the_other_alone_and_is_not_healthy(random):
    half = Reading(reading(BASELINE, calibrated(random, 2000)[0]), outcomes=Failure("labels.csv: no such file"))
    found = judge("m", Evidence(BASELINE, half, NOW), VerdictSettings())
    assert (found.psi.state, found.outcome.state, found.state) == (State.STABLE, State.ERROR, State.ERROR)
    assert "labels.csv" in found.explanation


def test_a_withdrawn_verdict_has_no_scores(random):
    stale = withdrawn(verdict(*calibrated(random, 2000)), NOW, "stuck")
    assert (stale.psi.score, stale.outcome.ratio, stale.outcome.reason) == (None, None, Reason.STALE)
    assert stale.baseline_id == BASELINE.identity


def through_histogram(held_out, scores, bounds, task="binary"):
    baseline = Baseline.from_predictions(held_out, task=task)
    summary = PredictionSummary(WEEK, Counts.of(WEEK.buckets[0], np.searchsorted(bounds, scores) + 1, 1), bounds)
    return judge("m", Evidence(baseline, Reading(predictions=summary), NOW), VerdictSettings()).psi


TENTHS = tuple(np.arange(1, 11) / 10)


@pytest.mark.parametrize(
    ("bounds", "state"), [((0.5, 1.0), "insufficient"), ((0.35, 0.5, 0.7), "insufficient"), (TENTHS, "stable")]
)
@pytest.mark.parametrize(("task", "scale"), [("binary", 1), ("regression", 300)])
def test_a_histogram_with_the_bulk_in_one_wide_bucket_is_never_stable(random, bounds, state, task, scale):
    held_out, scores = scale * random.beta(2, 5, (2, 20_000))
    psi = through_histogram(held_out, scores, tuple(scale * bound for bound in bounds), task)
    assert (psi.state, "too coarse to see drift" in psi.detail) == (state, state == "insufficient")


@pytest.mark.parametrize("centre", [-3, -4.5, -6])
@pytest.mark.parametrize("shift", [0, -1.5, -0.9, 0.9, 1.5])
def test_a_skewed_score_is_stable_only_while_it_would_be_in_good_buckets(random, centre, shift):
    log_odds = random.normal([[centre], [centre + shift]], 1.5, (2, 100_000))
    held_out, scores = 1 / (1 + np.exp(-log_odds))
    psi = through_histogram(held_out, scores, TENTHS)
    assert psi.state in (("drift", "insufficient") if shift else ("stable",))


def test_a_value_that_most_predictions_share_may_fill_a_wide_bucket(random):
    held_out, scores = random.uniform(0.5, 1, (2, 20_000)) * (random.random((2, 20_000)) < 0.3)
    assert through_histogram(held_out, scores, (0.5, 0.6, 0.7, 0.8, 0.9)).state == "stable"
    assert through_histogram(held_out, scores, (1.0, 2.5)).state == "insufficient"


@pytest.mark.parametrize(("counts", "state"), [([1000, 0], "insufficient"), ([500, 500], "drift")])
def test_a_histogram_with_the_whole_baseline_in_one_bucket_is_never_stable(counts, state):
    summary = PredictionSummary(WEEK, Counts.of(WEEK.buckets[0], [1, 2], counts), (1.0, 2.5))
    found = judge("m", Evidence(BASELINE, Reading(predictions=summary), NOW), VerdictSettings())
    assert (found.state, "too coarse to see drift" in found.explanation) == (state, state == "insufficient")
