"""Finds the predictions whose labels are all in. Those that come first are seldom a fair sample of the rest."""

import math
from dataclasses import dataclass

import numpy as np

from driftkeel.summaries.arrays import Bools, Floats, Ints

# The share of any one class's labels that may still be missing.
_TOLERANCE = 0.05
# In standard errors. It is high because every split is tried.
_UNMISTAKABLE = 4.0
_FEWEST_LABELS = 20


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Predictions in time order, and what has come of their labels."""

    times: Floats
    given: Bools
    # None where the labels carry no time.
    label_times: Floats | None
    # With `absent`, a prediction has a label although none was given.
    labeled: Bools
    # The class of each that has one.
    strata: Ints

    def mature_until(self, now: float) -> float:
        mature = self._mature_rows(now)
        if mature == self.times.size:
            return math.inf
        # Where those rows lack labels too, the flow may only have slowed. The lull must be as long as the flow.
        lull, flow = self.times[mature] - self.times[0], self.times[self.given].max(initial=0) - self.times[mature]
        if lull < flow and (~self.given[:mature]).sum() > _TOLERANCE * self._rarest_share * mature:
            mature = 0
        return float(np.nextafter(self.times[mature], -math.inf))

    @property
    def _rarest_share(self) -> float:
        return float(np.bincount(self.strata).min() / self.strata.size)

    def _mature_rows(self, now: float) -> int:
        if self.label_times is None:
            return rows_with_full_coverage(self.given, self._rarest_share)
        delays, older = np.nan_to_num(self.label_times - self.times).clip(0)[self.labeled], self.strata.size // 2
        awaited = ~self.given & (self.times > now - fair_age(delays[:older], self.strata[:older]))
        # With `absent`, fewer labels may as well be fewer events, so coverage counts only for want of label times.
        return int(np.flatnonzero(awaited).min(initial=rows_with_full_coverage(self.labeled, self._rarest_share)))


def rows_with_full_coverage(labeled: Bools, rarest_share: float) -> int:
    """How many of the predictions, oldest first, come before the share with a label falls.

    A fall matters if it could hide more than the tolerance of the rarest class.

    >>> rows_with_full_coverage(np.concatenate([np.arange(900) % 3 > 0, np.arange(300) % 3 == 2]), 0.5)
    900
    """
    rows = labeled.size
    while 0 < (found := int(labeled[:rows].sum())) < rows:
        older = np.arange(1, rows)
        counts = np.cumsum(labeled[: rows - 1])
        fall = counts / older - (found - counts) / (rows - older)
        strength = fall / np.sqrt(found / rows * (1 - found / rows) * (1 / older + 1 / (rows - older)))
        strength[fall < _TOLERANCE * rarest_share * counts / older] = 0
        if strength.max() < _UNMISTAKABLE:
            break
        rows = int(older[strength.argmax()])
    return rows


def fair_age(delays: Floats, strata: Ints) -> float:
    """The age from which on every class has the same share of its labels in. `delays` are those of old predictions.

    >>> fair_age(np.repeat([1.0, 4.0], 50), np.repeat([1, 0], 50)), fair_age(np.full(100, 4.0), np.arange(100) % 2)
    (4.0, 0.0)
    """
    ages = np.unique(delays)
    classes = [np.sort(delays[strata == one]) for one in np.flatnonzero(np.bincount(strata) >= _FEWEST_LABELS)]
    least, most = np.ones(ages.size), np.zeros(ages.size)
    for own in classes:
        arrived = np.searchsorted(own, ages, side="right") / own.size
        least, most = np.minimum(least, arrived), np.maximum(most, arrived)
    unfair = np.flatnonzero(least < (1 - _TOLERANCE) * most)
    return float(ages[unfair[-1] + 1]) if unfair.size else 0.0
