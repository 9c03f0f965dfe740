"""What can be said in a model's first week, when no hour has an earlier one of its own weekday."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.rhythm.changes.usual_mix import Variation, distances, leaning, span_sums
from driftkeel.rhythm.hours import DAY_HOURS, weekend_hours
from driftkeel.rhythm.volume.silence import LONG_WEEKEND
from driftkeel.rhythm.volume.trials import STEADY_HOURS, TRIAL_DAYS
from driftkeel.summaries.arrays import Bools, Floats, Ints

# In thresholds: the PSI that it takes where the past has a day like this one, and where it has none.
AFTER_A_LIKE_DAY, AFTER_NO_LIKE_DAY = 4.0, 15.0
_LIKE_VOLUME = 1.5
# Where the hour of the day moves the mix, the weekday may move it by so many times as much.
_SWINGS = 6.0


def first_steady_hour(volume: Floats) -> int | None:
    """Where a go-live begins: with predictions in several hours of a day, and after any days of trials."""
    busy = np.flatnonzero(volume)
    days = np.cumsum(np.diff(busy // DAY_HOURS, prepend=-1) > 0)
    after_trials = np.flatnonzero((np.diff(busy) > LONG_WEEKEND) & (days[:-1] <= TRIAL_DAYS)) + 1
    first = int(after_trials.max(initial=0))
    busy, days = busy[first:], days[first:]
    steady = busy[: 1 - STEADY_HOURS][busy[STEADY_HOURS - 1 :] - busy[: 1 - STEADY_HOURS] < DAY_HOURS]
    return int(steady[0]) if steady.size and days[busy == steady[0]] <= TRIAL_DAYS + 1 else None


def surges(served: Floats) -> Ints:
    """The hours that have twice as many predictions as any before them."""
    return 1 + np.flatnonzero(served[1:] > 2 * np.maximum.accumulate(served)[:-1])


@dataclass(frozen=True, eq=False)
class FirstWeek:
    """Each hour against the same hour of each earlier day. Row 0 is the model's first hour."""

    past: Floats
    expected: Floats
    # Row 0's hour of the local week, from Monday on.
    hour_of_week: int

    @cached_property
    def mixes(self) -> Floats:
        """By reference, hour and group: the baseline, each earlier day, and last all of those days."""
        earlier = self._earlier_days(self.past)
        return leaning(np.concatenate([np.zeros_like(earlier[:1]), earlier, earlier.sum(axis=0)[None]]), self.expected)

    @cached_property
    def variation(self) -> Variation:
        """From one hour to the next, since there may be no two days to compare. Both hours' noise counts."""
        freedom, rows = max(int(np.count_nonzero(self.expected)) - 1, 1), self.past.sum(axis=1)
        hours = 1 + np.flatnonzero((rows[1:] > 0) & (rows[:-1] > 0))[:DAY_HOURS]
        if not hours.size:
            return Variation(freedom, burstiness=2)
        apart = distances(self.past, leaning(np.roll(self.past, 1, axis=0), self.expected), hours, hours)
        return Variation(freedom, burstiness=max(float(np.median(apart * rows[hours])) / freedom, 2))

    def distance(self, own: Floats, firsts: Ints, lasts: Ints) -> Floats:
        nearest: Floats = distances(own, self.mixes, firsts, lasts).min(axis=0)
        return nearest

    def needed(self, threshold: float, served: Floats, elapsed: float, firsts: Ints, lasts: Ints) -> Floats:
        """The PSI that each span needs, noise aside. A first weekend or holiday may be unlike all before it."""
        is_weekend = weekend_hours(self.hour_of_week, len(served))
        earlier = self._earlier_days(served * self.past.any(axis=1))
        earlier *= self._earlier_days(is_weekend) == is_weekend
        earlier[:, -1] *= elapsed
        usual, actual = (span_sums(one[..., None], firsts, lasts)[..., 0] for one in (earlier, served))
        is_like = (np.maximum(usual, actual) < _LIKE_VOLUME * np.minimum(usual, actual)).any(axis=0)
        return np.hypot(threshold * np.where(is_like, AFTER_A_LIKE_DAY, AFTER_NO_LIKE_DAY), _SWINGS * self._daily_swing)

    @cached_property
    def _daily_swing(self) -> float:
        """The PSI of the first day's hours to that whole day, beyond chance."""
        day = self.past[:DAY_HOURS]
        hours, rows = np.flatnonzero(day.any(axis=1)), day.sum()
        apart = distances(day, day.sum(axis=0) / rows, hours, hours) @ day[hours].sum(axis=1)
        return max(float(apart - hours.size * self.variation.freedom) / rows, 0.0)

    @staticmethod
    def _earlier_days(hourly: Floats | Bools) -> Floats:
        days = np.zeros((7, *hourly.shape))
        for day in range(1, 8):
            days[day - 1, day * DAY_HOURS :] = hourly[: -day * DAY_HOURS]
        return days
