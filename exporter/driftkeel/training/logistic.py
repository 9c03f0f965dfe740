"""The built-in estimators. Saved models may name this module and its classes in a pickle, so neither can move."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftkeel.stats.logistic_fit import fit_logistic
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Floats, Ints

_CLIP = 5.0
_LEAST_GAIN = 0.01
_MOST_STEPS = 500


@dataclass(eq=False)
class _Linear:
    """A ridge model on standardised inputs, clipped at ±5. A missing value counts as the mean."""

    centres: Floats = field(default_factory=lambda: np.zeros(0))
    # One over each input's standard deviation, or 0 for an input that never varied.
    scales: Floats = field(default_factory=lambda: np.zeros(0))
    # The intercept comes first. With more than two classes, each has a column.
    weights: Floats = field(default_factory=lambda: np.zeros(1))

    def _standardise(self, X: Floats) -> Floats:
        """Learn each input's centre and scale, and return the penalty on each weight."""
        known = np.isfinite(X)
        rows = np.maximum(known.sum(axis=0), 1)
        self.centres = np.where(known, X, 0).sum(axis=0) / rows
        spread = np.sqrt((np.where(known, X - self.centres, 0) ** 2).sum(axis=0) / rows)
        varies = spread > 1e-12 * np.abs(self.centres)
        self.scales = varies / np.where(varies, spread, 1)
        # More inputs get less weight each, so that a thin window with many columns is not learnt by heart.
        return np.concatenate([[1e-3], np.full(X.shape[1], 2 + varies.sum() / 2)])

    def _design(self, X: Floats) -> Floats:
        # Each step of the fit scales whole columns, which is faster where they are contiguous.
        design = np.ones((len(X), X.shape[1] + 1), order="F")
        standard = np.where(np.isfinite(X), X - self.centres, 0) * self.scales
        np.clip(standard, -_CLIP, _CLIP, out=design[:, 1:])
        return design


class LogisticRegression(_Linear):
    """For labels from 0 up.

    >>> model = LogisticRegression().fit(np.arange(100.0)[:, None], np.arange(100) >= 50)
    >>> model.predict_proba(np.array([[10.0], [90.0]]))[:, 1].round(1)
    array([0., 1.])
    """

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        penalty, labels = self._standardise(X), np.asarray(y, np.float64)
        rows = row_weights(len(X), sample_weight)
        if labels.max(initial=0) > 1:
            self.weights = _fit_softmax(self._design(X), np.equal.outer(y, range(max(y) + 1)), rows, penalty)
        else:
            self.weights, _ = fit_logistic(self._design(X), labels * rows, rows, 0, penalty, _LEAST_GAIN)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        odds = self._design(X) @ self.weights
        if odds.ndim > 1:
            return softmax(odds)
        positive = sigmoid(odds)
        return np.column_stack([1 - positive, positive])


class LinearRegression(_Linear):
    """Least squares.

    >>> LinearRegression().fit(np.arange(1000.0)[:, None], 5 + np.arange(1000.0)).predict(np.array([[400.0]])).round()
    array([405.])
    """

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        # A label that is a number says far more than a yes or no, and needs less of a prior.
        penalty, design, mean = self._standardise(X) / 10, self._design(X), np.average(y, 0, sample_weight)
        weighted = design.T * row_weights(len(X), sample_weight)
        self.weights = np.linalg.solve(weighted @ design + np.diag(penalty), weighted @ (y - mean)).astype(float)
        self.weights[0] += mean
        return self

    def predict(self, X: Floats) -> Floats:
        return self._design(X) @ self.weights


def row_weights(rows: int, sample_weight: Floats | None) -> Floats:
    return np.ones(rows) if sample_weight is None else sample_weight


def softmax(odds: Floats) -> Floats:
    chances: Floats = np.exp(odds - odds.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _fit_softmax(design: Floats, hits: Floats, rows: Floats, penalty: Floats) -> Floats:
    """Steps with momentum under Böhning's bound on the curvature. Newton's would cost the cube of the classes."""
    weighted = design.T * rows
    inverse = np.linalg.inv(weighted @ design / 2 + np.diag(penalty))
    weights = ahead = np.zeros((design.shape[1], hits.shape[1]))
    for count in range(_MOST_STEPS):
        slope = weighted @ (hits - softmax(design @ ahead)) - penalty[:, None] * ahead
        step = inverse @ slope
        earlier, weights = weights, ahead + step
        ahead = weights + count / (count + 3) * (weights - earlier)
        if (slope * step).sum() < _LEAST_GAIN**2:
            break
    return weights
