"""Three ways in which labeled predictions can change. Each has one parameter, tried on a grid of values.

Each gives a period's log likelihood for every value. These add up over periods, so any stretch is a sum.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from driftkeel.stats.odds import logit, softplus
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
    _counts: dict[Periods, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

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
        if periods not in self._counts:
            counts = periods.counts(self.columns, 2 * _STRATA).reshape(-1, _STRATA, 2)
            self._counts[periods] = counts.sum(axis=2), counts[:, :, 1]
        return self._counts[periods]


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
        wanted, shares = logit(found / total), rows / total
        sloped = np.outer(self.values, self.strata.log_odds)
        intercepts, factors = wanted - shares @ sloped.T, np.exp(sloped)
        # Newton's method on the log odds of the mean rate, which is nearly linear in the intercept.
        for _ in range(3):
            misses = 1 / (1 + np.exp(intercepts)[:, :, None] * factors)
            missed, squared = ((part @ shares[:, :, None])[:, :, 0] for part in (misses, misses**2))
            steepness = (missed * (1 - missed) / (missed - squared + _TINY)).clip(1, 10)
            intercepts = (intercepts + (wanted + logit(missed)) * steepness).clip(-200, 200)
        odds = np.exp(intercepts)[:, :, None] * factors
        normaliser, variance = (
            (part @ rows[:, :, None])[:, :, 0] for part in (np.log1p(odds), odds / (1 + odds) / (1 + odds))
        )
        # Given its number of positives. An intercept that is merely fitted to few rows overstates slope and evidence.
        normaliser -= periods.weight * np.log(variance + _TINY) / 2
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
        return np.outer(positives.sum(axis=1), self.values) - rows @ self._normalisers

    @cached_property
    def _normalisers(self) -> Floats:
        return softplus(logit(self.strata.rates, _TINY)[:, None] + self.values)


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
        sizes = periods.sums(counts * self.sizes[periods.losses.cells])
        return np.outer(sizes, self.values) - np.outer(periods.sums(counts), self._normaliser)

    @cached_property
    def _normaliser(self) -> Floats:
        return np.log(self.shares @ np.exp(np.outer(self.sizes, self.values)))
