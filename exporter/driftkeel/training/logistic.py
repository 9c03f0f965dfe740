"""The built-in estimator. Saved models may name this module and its class in a pickle, so neither can move."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftkeel.stats.logistic_fit import fit_logistic
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Floats, Ints

_CLIP = 5.0


@dataclass(eq=False)
class LogisticRegression:
    """Ridge logistic regression on standardised inputs, clipped at ±5. A missing value counts as the mean.

    >>> model = LogisticRegression().fit(np.arange(100.0)[:, None], np.arange(100) >= 50)
    >>> model.predict_proba(np.array([[10.0], [90.0]]))[:, 1].round(1)
    array([0., 1.])
    """

    centres: Floats = field(default_factory=lambda: np.zeros(0))
    # One over each input's standard deviation, or 0 for an input that never varied.
    scales: Floats = field(default_factory=lambda: np.zeros(0))
    # The intercept comes first.
    weights: Floats = field(default_factory=lambda: np.zeros(1))

    def fit(self, X: Floats, y: Ints) -> Self:
        known = np.isfinite(X)
        rows = np.maximum(known.sum(axis=0), 1)
        self.centres = np.where(known, X, 0).sum(axis=0) / rows
        spread = np.sqrt((np.where(known, X - self.centres, 0) ** 2).sum(axis=0) / rows)
        varies = spread > 1e-12 * np.abs(self.centres)
        self.scales = varies / np.where(varies, spread, 1)
        # More inputs get less weight each, so that a thin window with many columns is not learnt by heart.
        penalty = np.concatenate([[1e-3], np.full(X.shape[1], 2 + varies.sum() / 2)])
        labels = np.asarray(y, np.float64)
        self.weights, _ = fit_logistic(self._design(X), labels, np.ones(len(X)), 0, penalty, least_gain=0.01)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        positive = sigmoid(self._design(X) @ self.weights)
        return np.column_stack([1 - positive, positive])

    def _design(self, X: Floats) -> Floats:
        # Each step of the fit scales whole columns, which is faster where they are contiguous.
        design = np.ones((len(X), X.shape[1] + 1), order="F")
        standard = np.where(np.isfinite(X), X - self.centres, 0) * self.scales
        np.clip(standard, -_CLIP, _CLIP, out=design[:, 1:])
        return design
