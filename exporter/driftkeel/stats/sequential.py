"""Evidence that the rows since some moment differ from all rows before it, the baseline's included.

If nothing changed, any row of a stratum is as likely as any other to be among the later ones. The evidence is minus
the logarithm of a Chernoff bound on the chance that such a draw gives the later rows so high a sum of some value:

    max over t of   t * sum(value, later rows) - sum(ln(1 - share + share * exp(t * value)), all rows)

where values are centred in their stratum, and `share` is the part of the stratum that is later. This assumes no
distribution and no calibration, counts the baseline's own noise, and lets no row add more than ln(1 / share).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.stats.sequential_dispersion import dispersion
from driftkeel.summaries.arrays import Floats, Ints

_TINY = 1e-12
_NEWTON_STEPS = 3
_LARGEST_EXPONENT = 200.0


@dataclass(frozen=True, eq=False)
class StratifiedCounts:
    """Rows by period, stratum and level. Period 0 is the baseline, and a start is the first of the later periods."""

    counts: Floats
    # By stratum and level: the mean loss, with wild rows pulled in.
    losses: Floats
    # By direction, stratum and level: values whose sum rises if the model gets worse in that way.
    directions: Floats

    def evidence(self, starts: Ints) -> Floats:
        """In nats, by direction and start."""
        later = self._from_period[starts]
        share = np.minimum(later.sum(axis=2) / (self._totals.sum(axis=1) + _TINY), 1 - _TINY)
        values = self._centred.reshape(len(self.directions), -1)
        observed = np.maximum(values @ later.reshape(starts.size, -1).T, 0)
        return _chernoff(observed, values, self._totals.ravel(), share.repeat(later.shape[2], axis=1))

    def dispersion(self, starts: Ints, days: Floats) -> Floats:
        """What `evidence` is divided by, where rows are not independent. `days` dates the periods from 1 on."""
        periods = self.counts[1:]
        row_variance = (self._centred**2 * self._totals).sum(axis=2) / (self._totals.sum(axis=1) + _TINY)
        sums = self._centred.reshape(len(self.directions), -1) @ periods.reshape(len(periods), -1).T
        variances = row_variance @ periods.sum(axis=2).T + _TINY
        return dispersion(sums, variances, days, starts - 1)

    def loss_rise(self, starts: Ints) -> Floats:
        """The later rows' loss over what earlier rows of the same strata would have had."""
        later = self._from_period[starts]
        earlier = self._totals - later
        rows, loss = earlier.sum(axis=2), (later * self.losses).sum(axis=2)
        usual = (earlier * self.losses).sum(axis=2) / np.maximum(rows, _TINY)
        expected = np.where(rows > 1e-6, usual * later.sum(axis=2), loss)
        rise: Floats = loss.sum(axis=1) / np.maximum(expected.sum(axis=1), _TINY)
        return rise

    @cached_property
    def _from_period(self) -> Floats:
        return np.cumsum(self.counts[::-1], axis=0)[::-1]

    @property
    def _totals(self) -> Floats:
        totals: Floats = self._from_period[0]
        return totals

    @cached_property
    def _centred(self) -> Floats:
        weights = self._totals / (self._totals.sum(axis=1, keepdims=True) + _TINY)
        centred = (self.directions - (self.directions * weights).sum(axis=2, keepdims=True)) * (self._totals > 0)
        scale = np.abs(centred).max(axis=(1, 2), keepdims=True)
        # A direction in which all rows are alike leaves only rounding, which must not be scaled up.
        scaled: Floats = centred / np.where(scale > 1e-9 * np.abs(self.directions).max(), scale, np.inf)
        return scaled


def _chernoff(observed: Floats, values: Floats, rows: Floats, share: Floats) -> Floats:
    """The module's formula for values within ±1. Every `t` gives a valid bound, so a few steps are enough."""
    first, second = rows * values, rows * values**2
    spread = share * (1 - share)
    variance = second @ spread.T + _TINY
    # Start from the answer for a Poisson sum that is as skewed, since rare positives are far from normal.
    skew = np.maximum((second * values) @ (spread * (1 - 2 * share)).T / variance, 1e-6)
    t = np.log1p(skew * observed / variance) / skew
    best = np.zeros_like(t)
    for _ in range(_NEWTON_STEPS):
        t = np.clip(t, 0, _LARGEST_EXPONENT)
        tilted = share * np.exp(t[:, :, None] * values[:, None, :])
        whole = tilted + (1 - share)
        best = np.maximum(best, t * observed - np.log(whole) @ rows)
        chance = tilted / whole
        slope, curve = chance @ first[:, :, None], (chance * (1 - chance)) @ second[:, :, None]
        t = np.clip(t + (observed - slope[:, :, 0]) / (curve[:, :, 0] + _TINY), t / 2, t * 3)
    return best
