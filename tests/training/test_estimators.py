import numpy as np
import pytest
from sklearn import linear_model

from driftkeel.training.logistic import LinearRegression, LogisticRegression, softmax
from driftkeel.training.recalibration import Recalibrated

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 4))
X = (X - X.mean(axis=0)) / X.std(axis=0)
ODDS = X @ RANDOM.normal(size=(4, 5))


def classes(odds, seed=1):
    return (odds + np.random.default_rng(seed).gumbel(size=odds.shape)).argmax(axis=1)


def test_many_classes_agree_with_scikit_learn():
    expected = linear_model.LogisticRegression(C=1 / 4, tol=1e-8).fit(X, classes(ODDS)).predict_proba(X)
    assert LogisticRegression().fit(X, classes(ODDS)).predict_proba(X) == pytest.approx(expected, abs=2e-3)


def test_a_regression_agrees_with_scikit_learn():
    y = 1e6 + ODDS[:, 0] + np.sin(np.arange(4000))
    assert LinearRegression().fit(X, y).predict(X) == pytest.approx(
        linear_model.Ridge(0.4).fit(X, y).predict(X), abs=1e-6
    )


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("slope", [0.4, 2])
def test_a_recalibration_finds_the_true_probabilities(count, slope):
    base = LogisticRegression().fit(X, classes(ODDS[:, :count]))
    truth = slope * np.log(base.predict_proba(X)) + np.linspace(0, 2, count)
    found = Recalibrated(base).fit(X, classes(truth, seed=2))
    assert found.slope == pytest.approx(slope, rel=0.2)
    assert np.abs(found.predict_proba(X) - softmax(truth)).mean() < 0.02
