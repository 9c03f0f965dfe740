"""Keeps a model, and corrects only the level and the spread of its outputs."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.outcomes import log_loss
from driftkeel.training.estimator import Estimator
from driftkeel.training.logistic import LinearRegression, LogisticRegression, row_weights, softmax
from driftkeel.training.target import Target

_MOST_STEPS = 100
_LONGEST_STEP = 0.3
# Below this, the model no longer ranks, and recalibrating only flattens or reverses it.
_LEAST_SLOPE = 0.2


@dataclass(eq=False)
class Recalibrated:
    """`slope * output + offsets`: of a regression's outputs as they are, and of a classifier's log probabilities."""

    base: Estimator
    slope: float = 1.0
    offsets: Floats = field(default_factory=lambda: np.zeros(1))

    def __post_init__(self) -> None:
        if isinstance(self.base, Recalibrated):
            self.base = self.base.base

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        rows = row_weights(len(y), sample_weight)
        if hasattr(self.base, "predict_proba"):
            self._fit_classes(self._logs(X), y, rows)
        else:
            outputs = np.ravel(self.base.predict(X))
            variance, covariance = np.cov(outputs, y, ddof=0, aweights=rows)[0]
            self.slope = float(covariance / (variance or 1))
            self.offsets = np.array([np.average(y - self.slope * outputs, weights=rows)])
        return self

    def predict_proba(self, X: Any) -> Floats:
        return softmax(self.slope * self._logs(X) + self.offsets)

    def predict(self, X: Any) -> Floats:
        values: Floats = self.slope * np.ravel(self.base.predict(X)) + self.offsets
        return values

    @property
    def keeps_ranking(self) -> bool:
        return self.slope >= _LEAST_SLOPE

    def _logs(self, X: Any) -> Floats:
        return -log_loss(np.asarray(self.base.predict_proba(X), np.float64))

    def _fit_classes(self, logs: Floats, y: Any, rows: Floats) -> None:
        """Maximum likelihood, by turns: the offsets match each class's count, and the slope takes a Newton step."""
        centres = logs.mean(axis=0)
        logs, offsets = logs - centres, centres.copy()
        for _ in range(_MOST_STEPS):
            shifts = level_shifts(softmax(self.slope * logs + offsets), y, rows)
            offsets += shifts
            chances = softmax(self.slope * logs + offsets)
            spread = logs - (chances * logs).sum(axis=1, keepdims=True)
            curvature = (rows @ (chances * spread**2)).sum() + 1
            step = (rows @ spread[np.arange(len(y)), y] + 1 - self.slope) / curvature
            self.slope += float(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
            if abs(step) + np.ptp(shifts) < 1e-4:
                break
        self.offsets = offsets - self.slope * centres


def level_shifts(chances: Floats, labels: Any, rows: Floats) -> Floats:
    """For each class, the log of how much more often it comes than is expected."""
    return np.log((np.bincount(labels, rows, minlength=chances.shape[1]) + 0.5) / (rows @ chances + 0.5))


def by_class(scores: Floats) -> Floats:
    """With a column for each class, also where there is only the positive one's probability."""
    return scores if scores.ndim > 1 else np.column_stack([1 - scores, scores])


def logged_model(target: Target) -> Estimator:
    """Stands for a model that is not at hand. Its inputs are that model's outputs."""
    return _LoggedValues() if target.task == "regression" else _LoggedChances()


class _LoggedValues:
    def predict(self, X: Floats) -> Floats:
        return X


class _LoggedChances:
    def predict_proba(self, X: Floats) -> Floats:
        return by_class(X)


def linear_copy(X: Floats, outputs: Floats, target: Target) -> Estimator:
    """The built-in estimator that comes nearest to these outputs. Where a linear model gave them, it is that model."""
    copy = LinearRegression().fit(X, target.linear(outputs))
    return copy if target.task == "regression" else LogisticRegression(**vars(copy))
