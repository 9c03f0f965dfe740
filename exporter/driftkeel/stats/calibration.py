"""What a score really meant at training time: the chance of a positive, as a smooth function of the score."""

from dataclasses import dataclass

import numpy as np

from driftkeel.stats.logistic_fit import fit_logistic
from driftkeel.stats.odds import logit, sigmoid
from driftkeel.stats.quality import Ranking
from driftkeel.summaries.arrays import Floats

_KNOT_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
# A weak prior keeps the coefficients finite.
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
        prior = np.full(basis.shape[1], _PRIOR_PRECISION)
        fits = [
            fit_logistic(basis[:, :size], held_out.positives, held_out.rows, odds, prior[:size], least_gain=1)
            for size in (2, basis.shape[1])
        ]
        coefficients, _ = max([(np.zeros(0), 0.0), *fits], key=lambda fit: fit[1] - _price(fit[0].size))
        return cls(knots, coefficients)

    def log_odds(self, scores: Floats) -> Floats:
        """Those of a positive, if scores still mean what they did."""
        odds = logit(scores)
        return odds + _basis(odds, self.knots)[:, : self.coefficients.size] @ self.coefficients

    def expected(self, scores: Floats, rows: Floats) -> Ranking:
        """The positives to expect of these score cells."""
        return Ranking(scores, rows, rows * sigmoid(self.log_odds(scores)))


def _price(parameters: int) -> float:
    """The log likelihood that a correction must gain. Noise alone gains half a unit for each parameter."""
    return 2.5 + 0.75 * parameters if parameters else 0.0


def _basis(odds: Floats, knots: Floats) -> Floats:
    return np.column_stack([np.ones(odds.size), odds, np.maximum(odds[:, None] - knots, 0)])
