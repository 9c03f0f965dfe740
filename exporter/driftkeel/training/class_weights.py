"""Class weights raise each class's log odds by a constant. Decisions rest on that scale, so a successor keeps it."""

from typing import Any, Self

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.outcomes import LossKind, log_loss
from driftkeel.training.estimator import Estimator, Factory, Labeled
from driftkeel.training.logistic import row_weights, softmax
from driftkeel.training.recalibration import Recalibrated, by_class, level_shifts
from driftkeel.training.target import is_known

# Odds that are twice too high, or too low, on held-out rows are so by design.
_LEAST_BIAS = 0.7
_FEWEST_OF_A_CLASS = 10
_MOST_STEPS = 200
_LOSS_BANDS = 8
# A log likelihood ratio. In doubt the scale is kept, since that changes no decision.
_SURELY = 3.0


def built_in_bias(baseline: Baseline | None, logged: Labeled, onset: int) -> Floats | None:
    """By how much each class's log odds are meant to be too high. `logged` has the current model's scores as `X`.

    The log must agree with the baseline, which may be that of an earlier model.
    """
    held_out, known = baseline and baseline.outcomes, np.flatnonzero(is_known(logged.X))
    if not held_out or held_out.kind is not logged.target.kind or not known.size:
        return None
    earlier = logged[known[known < onset]]
    rows = earlier if earlier.rarer_class_rows >= _FEWEST_OF_A_CLASS else logged[known]
    by_kind = {LossKind.BINARY: _of_two_classes, LossKind.PROBABILITIES: _of_many_classes}.get(held_out.kind)
    bias = by_kind(held_out, rows) if by_kind else None
    return bias if bias is not None and np.ptp(bias) > _LEAST_BIAS else None


def _of_two_classes(held_out: BaselineOutcomes, rows: Labeled) -> Floats | None:
    if held_out.calibration is None:
        return None
    cells = held_out.ranking
    labels = np.repeat([0, 1], cells.scores.size)
    bias = _bias(np.tile(cells.scores, 2), labels, np.append(cells.rows - cells.positives, cells.positives))
    return bias if _bias(rows.X, rows.y, rows.weights) @ bias > bias @ bias / 2 else None


def _of_many_classes(held_out: BaselineOutcomes, rows: Labeled) -> Floats | None:
    """Weights favour the rarer classes. The opposite bias is that of an overconfident model."""
    bias, counts = _bias(rows.X, rows.y, rows.weights), np.bincount(rows.y, rows.weights, rows.X.shape[1])
    favours_rare = np.cov(bias, np.log(counts + 0.5))[0, 1] < 0
    is_real = np.sum(rows.losses(rows.X) - rows.losses(shifted(rows.X, -bias))) > bias.size + _SURELY
    return bias if favours_rare and is_real and _evidence_of_calibration(held_out, rows) < _SURELY else None


def _evidence_of_calibration(held_out: BaselineOutcomes, rows: Labeled) -> float:
    """A baseline has only its losses: how much likelier are they if its scores were right, than if like the log's?"""
    losses, weights = held_out.losses, row_weights(len(rows), rows.weights)[:, None]
    band_of = np.arange(held_out.grid.size) * _LOSS_BANDS // held_out.grid.size
    bands = band_of[held_out.grid.cells(log_loss(rows.X).ravel())]
    as_logged, if_calibrated = (
        np.bincount(bands, (weights * labels).ravel(), _LOSS_BANDS) / weights.mean() + 0.5
        for labels in (rows.target.ideal(rows.y), rows.X)
    )
    return float(losses.counts @ np.log(if_calibrated / as_logged)[band_of[losses.grid_cells]])


def shifted(scores: Floats, bias: Floats) -> Floats:
    chances = softmax(bias - log_loss(by_class(scores)))
    return chances if scores.ndim > 1 else chances[:, 1]


def with_bias(estimator: Estimator, bias: Floats) -> Recalibrated:
    own = estimator if isinstance(estimator, Recalibrated) else Recalibrated(estimator)
    return Recalibrated(own.base, own.slope, own.offsets + bias)


class Unbiased(Recalibrated):
    """A new model, less what any class weights of its own add."""

    @classmethod
    def of(cls, factory: Factory) -> Self:
        return cls(factory())

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        taught = Labeled(X, y, weights=sample_weight).teach(self.base)
        self.offsets = -_bias(np.asarray(taught.predict_proba(X), np.float64), y, sample_weight)
        return self


def _bias(scores: Floats, labels: Any, weights: Floats | None) -> Floats:
    """What must be taken off each class's log odds, so that it is expected as often as it comes."""
    logs, rows = -log_loss(by_class(scores)), row_weights(len(labels), weights)
    bias = np.zeros(logs.shape[1])
    for _ in range(_MOST_STEPS):
        bias -= (shifts := level_shifts(softmax(logs - bias), labels, rows))
        if np.ptp(shifts) < 1e-4:
            break
    centred: Floats = bias - bias.mean()
    return centred
