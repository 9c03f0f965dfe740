"""Three ways in which labeled predictions can change. Each has one parameter, tried on a grid of values.

Each gives a period's log likelihood for every value. These add up over periods, so any stretch is a sum.
"""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from driftkeel.stats.odds import logit, sigmoid, softplus
from driftkeel.stats.periods import Periods
from driftkeel.stats.quality import weighted_quantiles
from driftkeel.summaries.arrays import Floats, Ints, sum_by

_STRATA = 12
# The most extreme scores are pulled in, so that a confidently wrong row weighs no more than its neighbours.
_TAIL = 0.005
_TINY = 1e-12
# Both grids are finest where nothing has changed.
_SHIFTS = np.sinh(np.linspace(-3.5, 3.5, 141))
_SLOPES = 1 + np.sinh(np.linspace(-2.7, 1.8, 16)) / 2.5


class Likelihood(Protocol):
    values: ClassVar[Floats]

    def of(self, periods: Periods) -> Floats:
        """By period and value."""
        ...


@dataclass(frozen=True, eq=False)
class Strata:
    """A binary model's scores in bands of their log odds."""

    # For each cell of a tally: twice its stratum, plus its label.
    columns: Ints
    log_odds: Floats
    # By stratum, of all rows.
    rates: Floats

    @classmethod
    def of(cls, log_odds: Floats, rows: Floats) -> "Strata":
        """`log_odds` are by cell of the grid, and `rows` by that and label."""
        totals = rows.sum(axis=1)
        low, high = weighted_quantiles(log_odds, totals, np.array([_TAIL, 1 - _TAIL]))
        clipped = np.clip(log_odds, low, high)
        strata = ((clipped - low) / (high - low + 1e-9) * _STRATA).astype(np.int64)
        sums = [sum_by(strata, part, _STRATA) for part in (totals, totals * clipped, rows[:, 1])]
        return cls((2 * strata[:, None] + np.arange(2)).ravel(), *(part / (sums[0] + _TINY) for part in sums[1:]))

    def count(self, periods: Periods) -> tuple[Floats, Floats]:
        """The rows and the positives, by period and stratum."""
        counts = periods.counts(self.columns, 2 * _STRATA).reshape(-1, _STRATA, 2)
        return counts.sum(axis=2), counts[:, :, 1]


@dataclass(frozen=True, eq=False)
class Slope:
    """How steeply the label's log odds rise with the score's: 1 as calibrated, 0 for no skill, -1 inverted.

    Each period has an intercept of its own, which takes up a storm, the time of day, or one class's late labels.
    """

    values: ClassVar[Floats] = _SLOPES
    strata: Strata

    def of(self, periods: Periods) -> Floats:
        rows, positives = self.strata.count(periods)
        total, found = rows.sum(axis=1, keepdims=True), positives.sum(axis=1, keepdims=True)
        wanted, shares = logit(found / total), (rows / total)[:, :, None]
        sloped = np.outer(self.values, self.strata.log_odds)
        intercepts = wanted - shares[:, :, 0] @ sloped.T
        # Newton's method on the log odds of the mean rate, which is nearly linear in the intercept.
        for _ in range(3):
            chance = sigmoid(intercepts[:, :, None] + sloped)
            rate, gain = (chance @ shares)[:, :, 0], (chance * (1 - chance) @ shares)[:, :, 0]
            intercepts += (wanted - logit(rate)) * np.minimum(rate * (1 - rate) / (gain + _TINY), 10).clip(1)
        normaliser = (softplus(intercepts[:, :, None] + sloped) @ rows[:, :, None])[:, :, 0]
        # A period with one kind of label says nothing about ranking.
        mixed = (found > 0) & (found < total)
        likelihoods: Floats = mixed * (intercepts * found + positives @ sloped.T - normaliser)
        return likelihoods


@dataclass(frozen=True, eq=False)
class Rate:
    """What is added to the log odds of a positive, at every score."""

    values: ClassVar[Floats] = _SHIFTS
    strata: Strata

    def of(self, periods: Periods) -> Floats:
        rows, positives = self.strata.count(periods)
        usual = logit(self.strata.rates, _TINY)[:, None]
        return np.outer(positives.sum(axis=1), self.values) - rows @ softplus(usual + self.values)


@dataclass(frozen=True, eq=False)
class LossSize:
    """How far the losses' own distribution is tilted towards large ones. It assumes no shape."""

    values: ClassVar[Floats] = _SHIFTS
    # By cell. The size is logarithmic, so that errors without a variance can be judged.
    sizes: Floats
    shares: Floats

    @classmethod
    def of_losses(cls, losses: Floats, rows: Floats) -> "LossSize":
        shares = rows / rows.sum()
        sizes = np.log1p(losses / max(float(shares @ losses), _TINY))
        return cls(sizes / max(float(sizes.max()), _TINY), shares)

    def of(self, periods: Periods) -> Floats:
        counts = periods.losses.counts
        normaliser = np.log(self.shares @ np.exp(np.outer(self.sizes, self.values)))
        sizes = periods.sums(counts * self.sizes[periods.losses.cells])
        return np.outer(sizes, self.values) - np.outer(periods.sums(counts), normaliser)
