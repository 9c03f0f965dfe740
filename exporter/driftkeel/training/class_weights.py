"""Class weights raise all of a model's log odds alike. Its cutoff was chosen for that, so a successor keeps it."""

from typing import Any, Self

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.stats.logistic_fit import fit_logistic
from driftkeel.stats.odds import logit
from driftkeel.stats.quality import Ranking
from driftkeel.summaries.arrays import Floats
from driftkeel.training.estimator import Estimator, Factory, Labeled
from driftkeel.training.logistic import row_weights
from driftkeel.training.recalibration import Recalibrated
from driftkeel.training.target import BINARY, is_known

# Odds that are twice too high, or too low, on held-out rows are so by design.
_LEAST_BIAS = 0.7
_FEWEST_OF_A_CLASS = 10


def built_in_bias(baseline: Baseline | None, logged: Labeled, onset: int) -> float:
    """By how much the current model's log odds are meant to be too high. `logged` has its scores as `X`.

    The log must agree with the baseline, which may be that of an earlier model.
    """
    known = np.flatnonzero(is_known(logged.X))
    if not (baseline and baseline.outcomes and baseline.outcomes.calibration and logged.target == BINARY):
        return 0.0
    earlier, bias = logged[known[known < onset]], _bias(baseline.outcomes.ranking)
    rows = earlier if earlier.rarer_class_rows >= _FEWEST_OF_A_CLASS else logged[known]
    return bias if abs(bias) > _LEAST_BIAS and _bias_of(rows.X, rows) / bias > 0.5 else 0.0


def with_bias(estimator: Estimator, bias: float) -> Recalibrated:
    own = estimator if isinstance(estimator, Recalibrated) else Recalibrated(estimator)
    return Recalibrated(own.base, own.slope, own.offsets + np.array([0, bias]))


class Unbiased(Recalibrated):
    """A new model, less what any class weights of its own add."""

    @classmethod
    def of(cls, factory: Factory) -> Self:
        return cls(factory())

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        rows = Labeled(X, y, weights=sample_weight)
        self.offsets = np.array([0, -_bias_of(rows.scored_by(rows.teach(self.base)), rows)])
        return self


def _bias_of(scores: Floats, rows: Labeled) -> float:
    weights = row_weights(len(rows), rows.weights)
    return _bias(Ranking(scores, weights, weights * rows.y))


def _bias(rows: Ranking) -> float:
    ones = np.ones((rows.scores.size, 1))
    return -float(fit_logistic(ones, rows.positives, rows.rows, logit(rows.scores), ones[0] / 10, 1e-3)[0][0])
