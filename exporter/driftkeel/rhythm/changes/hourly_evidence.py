"""Whether each hour still shows a change that has been found."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from driftkeel.rhythm.changes.usual_mix import Variation, distances
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.volume.trials import filled_buckets
from driftkeel.summaries.arrays import Bools, Floats, Ints

# An hour is normal once less than this share of the change is left in it.
_LEFT_WHEN_NORMAL = 0.4
# An hour is wholly normal, or wholly changed, at this log likelihood ratio.
_SURE = 4.0
# An hour whose normality is nearer to 0 says nothing.
_TELLING = 0.25
# So many normal hours end an incident.
NORMAL_HOURS = 3
# Hours are alike only if their usual volumes are within this factor, since the time zone may not be set.
_LIKE_VOLUME = 1.5
# A day's predictions are a batch if they amount to no more busy hours than this.
_BATCH_HOURS = 4


@dataclass(frozen=True, eq=False)
class HourlyEvidence:
    """Each hour against what it was usually like before the change, along the change's own direction."""

    own: Floats
    usual: Floats
    usual_volume: Floats
    is_weekend: Bools
    variation: Variation
    threshold: float
    # What the change adds to each group's log share.
    direction: Floats = field(default_factory=lambda: np.zeros(0))
    # The share of a group that had no rows before the change.
    least_share: float = 0.0

    @cached_property
    def normality(self) -> Floats:
        """From -1 for an hour that surely shows the change, to 1 for a normal one. A batch counts for more."""
        dividing = self._between @ self.direction
        size = (dividing - self.usual @ self.direction) / _LEFT_WHEN_NORMAL
        # Not that of the usual mix, in which a new class has none: any quiet hour without it would surely be normal.
        variance = np.maximum((self._between * (self.direction - dividing[:, None]) ** 2).sum(axis=1), 1e-9)
        evidence = (self.own.sum(axis=1) * dividing - self.own @ self.direction) * size / variance
        volume = self.own.sum(axis=1)
        day = np.convolve(np.maximum(volume, self.usual_volume), np.ones(DAY_HOURS))[: volume.size]
        day = np.minimum(day, _daily_batch(volume))
        most = np.maximum(1, np.round(NORMAL_HOURS * volume / np.maximum(day, 1)))
        # An hour that is off in another way, as in a second fault on top of the first, is not normal either.
        each = np.arange(volume.size)
        limit = np.hypot(self.variation.limit(np.maximum(volume, 1)), self.threshold)
        is_off = distances(self.own + 1e-9, self.usual, each, each) > limit
        normality: Floats = np.clip(evidence / max(self.variation.burstiness, 1) / _SURE, -most, most * ~is_off)
        return normality

    @cached_property
    def _between(self) -> Floats:
        """Each hour's mix at the line between normal and changed."""
        changed = np.maximum(self.usual, self.least_share) * np.exp(self.direction)
        mixes: Floats = self.usual + _LEFT_WHEN_NORMAL * (changed / changed.sum(axis=1, keepdims=True) - self.usual)
        return mixes

    def along(self, hours: Ints) -> "HourlyEvidence":
        """With the direction that the change has in these hours."""
        counts = self.own[hours]
        actual, normal = counts.sum(axis=0) + 1, counts.sum(axis=1) @ self.usual[hours] + 1
        return replace(self, direction=np.log(actual / normal), least_share=1 / normal.sum())

    def showed_at(self, hour: int, first: int, last: int, strictly: bool = False) -> bool | None:
        """Whether the change showed when this hour of the day last came in `first` to `last`, if that is known.

        The same hours of the week before come first, since a change may show only on some days.
        """
        if first <= (before := hour - WEEK_HOURS) <= last:
            around = self.normality[max(before - 2, first) : min(before + 2, last) + 1].sum()
            if abs(around) > _TELLING:
                return bool(around < 0)
        earlier = [
            at
            for at in range(hour - DAY_HOURS, first - 1, -DAY_HOURS)
            if at <= last and abs(self.normality[at]) > _TELLING
        ]
        volume = self.usual_volume[hour] + 1
        alike = [at for at in earlier if 1 / _LIKE_VOLUME < (self.usual_volume[at] + 1) / volume < _LIKE_VOLUME]
        alike = [at for at in alike if self.is_weekend[at] == self.is_weekend[hour]]
        # Where the change began in the first week of the past, it is already the usual on some weekdays.
        if alike and (self.usual[hour] - self._between[alike[0]]) @ self.direction > 0:
            return False
        chosen = alike if strictly else alike or earlier
        return bool(self.normality[chosen[0]] < 0) if chosen else None


def _daily_batch(volume: Floats) -> float:
    """Its usual size, so that a rerun weighs as much as the next night's run. Infinite for steady traffic."""
    days = [day for day in volume[volume.size % DAY_HOURS :].reshape(-1, DAY_HOURS) if day.any()]
    is_batch = days and np.median([filled_buckets(day) for day in days]) <= _BATCH_HOURS
    return float(np.median(np.sum(days, axis=1))) if is_batch else np.inf
