"""The statistics from summaries, against scipy and scikit-learn on the rows themselves."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import NOW, calibrated, reading

OUTPUTS = {
    "normal": lambda random, rows: random.normal(100, 15, rows),
    "heavy tail": lambda random, rows: random.lognormal(3, 1.5, rows),
    "whole numbers": lambda random, rows: random.poisson(4, rows).astype(float),
    "mostly zero": lambda random, rows: random.exponential(50, rows) * (random.random(rows) < 0.3),
    "far from zero": lambda random, rows: random.normal(1.7e9, 5, rows),
}
SCORES = {
    "as they are": lambda scores: scores,
    "rounded": lambda scores: scores.round(1),
    "squeezed": lambda scores: 0.49 + scores / 50,
    "tiny": lambda scores: scores**3 / 100,
}


def insight(baseline, *rows):
    return judge("m", Evidence(baseline, reading(baseline, *rows), NOW), VerdictSettings()).insight


@pytest.mark.parametrize("shift", [0, 0.1, 1, 20])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_distances(kind, shift):
    random = np.random.default_rng(len(kind))
    before, now = OUTPUTS[kind](random, 3000), OUTPUTS[kind](random, 5000)
    now += shift * before.std()
    found = insight(Baseline.from_predictions(before, task="regression"), now)
    assert found.ks == pytest.approx(stats.ks_2samp(before, now).statistic, abs=0.01)
    assert found.wasserstein == pytest.approx(stats.wasserstein_distance(before, now), rel=0.03)


@pytest.mark.parametrize("shift", [-2, 0, 1])
@pytest.mark.parametrize("kind", SCORES)
def test_quality(kind, shift):
    random = np.random.default_rng(len(kind))
    (before, labels_before), (scores, labels) = calibrated(random, 3000), calibrated(random, 6000, shift)
    before, scores = SCORES[kind](before), SCORES[kind](scores)
    quality = insight(Baseline.from_predictions(before, labels_before), scores, labels).quality
    top = np.lexsort((random.random(scores.size), -scores))[: int(labels.sum())]
    assert quality.auc == pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.002)
    assert quality.precision_at_k == pytest.approx(labels[top].mean(), abs=0.015)
    assert quality.accuracy == pytest.approx(metrics.accuracy_score(labels, scores > 0.5))
    assert quality.brier == pytest.approx(metrics.brier_score_loss(labels, scores))
    assert quality.mean_loss == pytest.approx(metrics.log_loss(labels, scores.clip(1e-6, 1 - 1e-6)))
    assert (quality.predicted_rate, quality.observed_rate) == pytest.approx((scores.mean(), labels.mean()))


def test_calibration_curve():
    from sklearn.calibration import calibration_curve

    random = np.random.default_rng(0)
    baseline, (scores, labels) = Baseline.from_predictions(*calibrated(random, 2000)), calibrated(random, 5000)
    curve = insight(baseline, scores, labels).calibration
    observed, predicted = calibration_curve(labels, scores, n_bins=10)
    assert [point.observed for point in curve] == pytest.approx(observed)
    assert [point.predicted for point in curve] == pytest.approx(predicted)


@pytest.mark.parametrize("class_weight", [1, 6])
@pytest.mark.parametrize("shift", [-1, 1])
def test_estimates_hold_under_input_shift_even_for_uncalibrated_scores(shift, class_weight):
    def weighted(scores, labels):
        return class_weight * scores / (class_weight * scores + 1 - scores), labels

    random = np.random.default_rng(3)
    baseline = Baseline.from_predictions(*weighted(*calibrated(random, 20_000)))
    scores, labels = weighted(*calibrated(random, 50_000, shift))
    expected = insight(baseline, scores).expected
    assert expected.auc == pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.012)
    assert expected.accuracy == pytest.approx(metrics.accuracy_score(labels, scores > 0.5), abs=0.012)
    assert expected.mean_loss == pytest.approx(metrics.log_loss(labels, scores), rel=0.03)
