"""What a stream's own past excuses: its daily and weekly rhythm, and swings such as storms."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.likelihoods import Likelihood
from driftkeel.stats.periods import Periods
from driftkeel.stats.stretches import SURE, burstiness, evidence
from driftkeel.summaries.arrays import Floats

# A change is plainly no swing from so many times the largest one.
_DWARFS = 4


class SwingSize(NamedTuple):
    # The standard deviation between days, beyond chance, and the furthest that a day or a quarter of one has strayed.
    spread: float
    largest: float

    def is_dwarfed_by(self, change: float) -> bool:
        return bool(change >= _DWARFS * max(self.largest, self.spread))


@dataclass(frozen=True, eq=False)
class Swings:
    likelihood: Likelihood
    past: Periods
    burstiness: float
    # In buckets.
    day: int
    _sizes: dict[int, SwingSize] = field(default_factory=dict)
    _earlier: dict[int, "_Cycles"] = field(default_factory=dict)

    def before(self, bucket: int) -> SwingSize:
        """By the whole days before the one that holds this bucket."""
        if (stop := max((bucket - self._first) // self.day, 0)) not in self._sizes:
            values, buckets = self.likelihood.values, self._buckets[: stop * self.day]
            quarters = _Cycles(_in_blocks(buckets, self._quarter), values, self.day // self._quarter).but_the_largest()
            # The first day is cut short.
            days = _Cycles(self._days[1:stop], values, 1).but_the_largest()
            self._sizes[stop] = SwingSize(days.spread, max(days.largest, quarters.largest))
        return self._sizes[stop]

    def rhythm(self, buckets: range, before: int) -> list[float]:
        """What these hours added to the mean before some bucket: on all days and on their weekday, beyond chance."""
        earlier = _Cycles(self._buckets[: max(before - self._first, 0)], self.likelihood.values, self.day)
        earlier = self._earlier.setdefault(before, earlier)
        everything, added = earlier.pools[0].sum(axis=0), []
        for pool in earlier.pools:
            hours = pool[(np.array(buckets) - self._first) % len(pool)]
            # Whole cycles add nothing, so it is the hours left over that must differ from the others.
            if evidence(own := hours[: len(hours) % len(pool)].sum(axis=0), everything - own) > SURE / 2:
                added.append(earlier.values[hours.sum(axis=0).argmax()] - earlier.values[everything.argmax()])
        return added

    @property
    def _quarter(self) -> int:
        return self.day // 4 if self.day % 4 == 0 else self.day

    @cached_property
    def _first(self) -> int:
        """Days begin at the quietest hour, so that none cuts through a working day."""
        losses = self.past.losses
        quietest = np.bincount(losses.buckets % self.day, losses.counts, self.day).argmin()
        return int(losses.buckets[0] - (losses.buckets[0] - quietest) % self.day)

    @cached_property
    def _buckets(self) -> Floats:
        return self._dense(self.past, self._first)

    @cached_property
    def _days(self) -> Floats:
        """Each day is one period, so that a ranking is seen across its hours, as the baseline's is."""
        losses = self.past.losses
        return self._dense(
            replace(self.past, losses=replace(losses, buckets=(losses.buckets - self._first) // self.day)), 0
        )

    def _dense(self, periods: Periods, first: int) -> Floats:
        return periods.by_bucket(
            self.likelihood.of(periods) / self.burstiness, range(first, periods.first_buckets[-1] + 1)
        )


@dataclass(frozen=True, eq=False)
class _Cycles:
    """Spans of equal length, each beside the same span of all other days, and of its own weekday."""

    # By span and value.
    likelihoods: Floats
    values: Floats
    per_day: int

    def but_the_largest(self) -> "_Cycles":
        """What has happened once may have been a fault."""
        rest = self.likelihoods.copy()
        run = heaviest_run(self._sure_strays - self.largest / 2)
        # It begins and ends inside a span.
        rest[max(run.start - 1, 0) : run.stop + 1] = 0
        return replace(self, likelihoods=rest) if self.largest else self

    @cached_property
    def largest(self) -> float:
        """How far a span has surely strayed from both."""
        return float(self._sure_strays.max(initial=0))

    @property
    def spread(self) -> float:
        """The standard deviation beyond chance, by the steps between neighbours. A slow decay makes none."""
        spans = self.likelihoods[self.likelihoods.any(axis=1)]
        if len(spans) < 2:
            return 0.0
        steps = np.diff(self.values[spans.argmax(axis=1)])
        return float(np.sqrt(np.mean(steps**2) / 2 * (1 - 1 / burstiness(spans, largest=0))))

    @cached_property
    def pools(self) -> list[Floats]:
        cycles = self.per_day, 7 * self.per_day
        return [self._weeks.reshape(-1, cycle, self.values.size).sum(axis=0) for cycle in cycles]

    @cached_property
    def _sure_strays(self) -> Floats:
        own, distances = self._weeks, []
        for pool in self.pools:
            others = np.tile(pool, (len(own) // len(pool), 1)) - own
            apart = np.abs(self.values[own.argmax(axis=1)] - self.values[others.argmax(axis=1)])
            distances.append(np.where(np.ptp(others, axis=1) > 1e-6, apart * (evidence(own, others) > SURE), np.inf))
        nearest: Floats = np.nan_to_num(np.min(distances, axis=0), posinf=0)
        return nearest

    @cached_property
    def _weeks(self) -> Floats:
        return np.pad(self.likelihoods, ((0, -len(self.likelihoods) % (7 * self.per_day)), (0, 0)))


def _in_blocks(by_bucket: Floats, length: int) -> Floats:
    """The sums of so many buckets each, from the first on."""
    return np.add.reduceat(by_bucket, np.arange(0, len(by_bucket), length))
