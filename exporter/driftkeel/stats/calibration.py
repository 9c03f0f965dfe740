"""What a score really meant at training time: the chance of a positive, as a smooth function of the score."""

from dataclasses import dataclass

import numpy as np

from driftkeel.stats.odds import logit, sigmoid
from driftkeel.stats.quality import Ranking
from driftkeel.summaries.arrays import Floats

_KNOT_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
_PRIOR_PRECISION = 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """A correction to the score's log odds: a line, bent at `knots`. With no coefficients, scores stand as they are."""

    knots: Floats
    coefficients: Floats

    @classmethod
    def fit(cls, held_out: Ranking) -> "Calibration":
        """The simplest of no correction, a line and a bent line that the held-out rows support."""
        odds = logit(held_out.scores)
        knots = np.interp(_KNOT_LEVELS, np.cumsum(held_out.rows) / held_out.rows.sum(), odds)
        basis = _basis(odds, knots)
        fits = [_maximum_likelihood(basis[:, :size], odds, held_out) for size in (2, basis.shape[1])]
        coefficients, _ = max([(np.zeros(0), 0.0), *fits], key=lambda fit: fit[1] - _price(fit[0].size))
        return cls(knots, coefficients)

    def expected(self, scores: Floats, rows: Floats) -> Ranking:
        """The positives to expect of these score cells, if scores still mean what they did."""
        odds = logit(scores)
        if self.coefficients.size:
            odds = odds + _basis(odds, self.knots)[:, : self.coefficients.size] @ self.coefficients
        return Ranking(scores, rows, rows * sigmoid(odds))


def _price(parameters: int) -> float:
    """The log likelihood that a correction must gain. Noise alone gains half a unit for each parameter."""
    return 2.5 + 0.75 * parameters if parameters else 0.0


def _basis(odds: Floats, knots: Floats) -> Floats:
    return np.column_stack([np.ones(odds.size), odds, np.maximum(odds[:, None] - knots, 0)])


def _maximum_likelihood(basis: Floats, odds: Floats, held_out: Ranking) -> tuple[Floats, float]:
    """Coefficients by damped Newton steps, and the log likelihood that they gain. A weak prior keeps them finite."""

    def likelihood(coefficients: Floats) -> float:
        corrected = odds + basis @ coefficients
        fit = held_out.positives @ corrected - held_out.rows @ np.logaddexp(0, corrected)
        return float(fit - _PRIOR_PRECISION * coefficients @ coefficients / 2)

    coefficients = np.zeros(basis.shape[1])
    start = best = likelihood(coefficients)
    for _ in range(30):
        chance = sigmoid(odds + basis @ coefficients)
        gradient = basis.T @ (held_out.positives - held_out.rows * chance) - _PRIOR_PRECISION * coefficients
        curvature = (basis.T * (held_out.rows * chance * (1 - chance))) @ basis
        curvature += _PRIOR_PRECISION * np.eye(coefficients.size)
        step = np.linalg.solve(curvature, gradient)
        while (reached := likelihood(coefficients + step)) < best - 1e-9:
            step /= 2
        coefficients, gain, best = coefficients + step, reached - best, reached
        if gain < 1:
            break
    return coefficients, best - start
