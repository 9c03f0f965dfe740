from functools import partial

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.neighbors import KNeighborsClassifier

from driftkeel import Baseline
from driftkeel.stats.odds import sigmoid
from driftkeel.training.candidate import Current, Promotion, Rejection, train
from driftkeel.training.cross_fit import CrossFit
from driftkeel.training.estimator import Labeled, built_in
from driftkeel.training.logistic import LogisticRegression
from driftkeel.training.trial import Trial


def drawn(weights, features=3, held=1):
    """Rows whose label follows the first feature by each row's weight, and repeats `held` times."""
    random = np.random.default_rng(0)
    X = random.normal(size=(len(weights) // held, features)).repeat(held, axis=0)
    chance = random.random(len(weights) // held).repeat(held)
    return Labeled(X, (chance < sigmoid(weights * X[:, 0])).astype(int)), Current(sigmoid(2 * X[:, 0]))


def test_after_a_reversal_only_changed_rows_are_learnt_from():
    result = train(LogisticRegression, *drawn(np.repeat([2, -2], [2000, 300])), onset=2000)
    assert (result.window[0], result.scores.size, result.provisional) == (2000, 300, True)


def test_an_onset_that_is_too_early_is_corrected():
    assert train(LogisticRegression, *drawn(np.repeat([2, -2], [2300, 700])), onset=2000).window[0] == 2300


def test_earlier_rows_are_used_where_they_still_hold():
    rows, _ = drawn(np.full(3000, 2), features=30)
    assert train(LogisticRegression, rows, Current(np.full(3000, 0.5)), onset=2800).window[0] <= 2200


def test_rows_that_echo_each_other_need_a_longer_window():
    rows, _ = drawn(np.full(6000, 2), held=10)
    assert train(LogisticRegression, rows, Current(np.full(6000, 0.5)), onset=5000).window[0] < 4000


def test_a_step_in_the_current_models_errors_is_no_echo():
    rows, _ = drawn(np.repeat([2, -2], [2000, 400]))
    assert train(LogisticRegression, rows, Current(np.repeat([0.05, 0.5], [2200, 200])), onset=2000).window[0] >= 2000


def test_an_ample_window_is_not_provisional():
    result = train(LogisticRegression, *drawn(np.full(5000, -2)), onset=0)
    assert isinstance(result, Promotion)
    assert not result.provisional


def test_a_candidate_that_does_not_beat_the_current_model_is_rejected():
    result = train(LogisticRegression, *drawn(np.full(300, 2), features=20), onset=0)
    assert isinstance(result, Rejection)
    assert "on the latest 180 rows" in result.detail


@pytest.mark.parametrize("labels", [np.arange(59) % 2, np.arange(500) < 2])
def test_too_little_to_learn_from_is_rejected(labels):
    result = train(
        LogisticRegression, Labeled(np.zeros((labels.size, 1)), labels), Current(np.full(labels.size, 0.9)), 0
    )
    assert result.detail.endswith("60 and 3 are needed")


def test_a_model_that_learns_by_heart_gains_nothing_out_of_sample():
    rows, _ = drawn(np.zeros(1000))
    scores = CrossFit.of(lambda: KNeighborsClassifier(1), rows).scores_like(KNeighborsClassifier(1).fit(rows.X, rows.y))
    assert (scores == rows.y).mean() == pytest.approx(0.5, abs=0.06)


def test_the_built_in_estimator_agrees_with_scikit_learn():
    rows, _ = drawn(np.full(500, 2), features=4)
    standard = (rows.X - rows.X.mean(axis=0)) / rows.X.std(axis=0)
    expected = linear_model.LogisticRegression(C=1 / 4, tol=1e-8).fit(standard, rows.y).predict_proba(standard)
    X = rows.X * [1e-6, 1, 1e9, 5] + 7
    assert LogisticRegression().fit(X, rows.y).predict_proba(X) == pytest.approx(expected, abs=1e-4)


def test_a_lead_that_may_be_chance_is_enough_only_for_a_refinement():
    rows, _ = drawn(np.full(1000, 2))
    nearly = Current(sigmoid(2 * rows.X[:, 0] + 0.45 * rows.X[:, 1]))
    assert train(LogisticRegression, rows, nearly, onset=0).detail.endswith("which may be chance")
    assert isinstance(train(LogisticRegression, rows, nearly, onset=0, refining=True), Promotion)


def test_the_true_probabilities_are_not_replaced_where_positives_are_rare():
    for seed in range(200):
        random = np.random.default_rng(seed)
        X = random.normal(size=(1000, 3))
        truth = sigmoid(X[:, 0] - 5)
        rows = Labeled(X, 1 * (random.random(1000) < truth))
        assert isinstance(train(LogisticRegression, rows, Current(truth), onset=0), Rejection)


def test_a_bet_against_a_rare_label_is_no_clear_win():
    rows = Labeled(np.zeros((300, 1)), np.zeros(300, int))
    served, lower = (rows.losses(np.random.default_rng(0).uniform(0, top, 300)) for top in (0.02, 0.002))
    assert not Trial([np.arange(300)], rows).beats(lower, served, 2.5)


def test_rows_of_one_id_are_scored_by_a_model_that_never_saw_it():
    once, _ = drawn(np.zeros(300))
    ids = np.tile(np.arange(300), 5)
    rows = Labeled(once.X[ids], once.y[ids], groups=ids)
    assert (CrossFit.of(lambda: KNeighborsClassifier(1), rows).scores == rows.y).mean() == pytest.approx(0.5, abs=0.1)


def test_class_weights_count_against_neither_model_where_both_have_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 2))
    y = random.logistic(size=8000) < X[:, 0] + X[:, 1] * (np.arange(8000) >= 4000) - 3
    weighted = partial(linear_model.LogisticRegression, class_weight="balanced")
    assert isinstance(train(weighted, Labeled(X, 1 * y), Current(sigmoid(X[:, 0])), onset=4000), Promotion)


def test_a_new_baseline_does_not_rank_backwards_where_the_rate_swings():
    random = np.random.default_rng(0)
    rates = np.repeat([0.05, 0.2, 0.7, 0.3, 0.6, 0.4], 500)
    rows = Labeled(random.normal(size=(rates.size, 1)), (random.random(rates.size) < rates).astype(int))
    assert CrossFit.of(built_in(rows.target), rows[500:]).ranks_backwards
    promotion = train(built_in(rows.target), rows, Current(np.full(rates.size, 0.05)), 500)
    assert Baseline.from_predictions(promotion.scores, rows.y[-promotion.scores.size :]).outcomes.fault is None
