"""Labeled predictions in periods of time that each hold enough of them to be judged on their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints, sum_by
from driftkeel.summaries.tally import Losses

_PERIOD_ROWS = 20


@dataclass(frozen=True, eq=False)
class Periods:
    """A period is one bucket, or several that have few labels."""

    losses: Losses
    # Each row counts as so many independent ones.
    weight: float = 1.0

    @cached_property
    def first_buckets(self) -> Ints:
        return self._buckets[np.diff(self._period_of_bucket, prepend=-1) > 0]

    def counts(self, column_of_cell: Ints, columns: int) -> Floats:
        """Rows by period and column."""
        slots = self._period_of_entry * columns + column_of_cell[self.losses.cells]
        return sum_by(slots, self.losses.counts * self.weight, self.first_buckets.size * columns).reshape(-1, columns)

    def sums(self, entries: Floats) -> Floats:
        """By period, of a figure for each of the tally's entries."""
        return sum_by(self._period_of_entry, entries * self.weight)

    def by_bucket(self, by_period: Floats, buckets: range) -> Floats:
        """Each period's row at its first bucket, and zeros at the others."""
        dense = np.zeros((len(buckets), *by_period.shape[1:]))
        inside = (self.first_buckets >= buckets.start) & (self.first_buckets < buckets.stop)
        dense[self.first_buckets[inside] - buckets.start] = by_period[inside]
        return dense

    @cached_property
    def _bucket_of_entry(self) -> Ints:
        return np.cumsum(np.diff(self.losses.buckets, prepend=self.losses.buckets[:1]) > 0)

    @cached_property
    def _buckets(self) -> Ints:
        return self.losses.buckets[np.diff(self._bucket_of_entry, prepend=-1) > 0]

    @cached_property
    def _period_of_bucket(self) -> Ints:
        # Counted from the newest, so that the running bucket is never alone with a few rows.
        rows = sum_by(self._bucket_of_entry, self.losses.counts)
        steps = (rows.sum() - rows.cumsum()) // _PERIOD_ROWS
        return np.cumsum(np.diff(steps, prepend=steps[:1]) < 0)

    @cached_property
    def _period_of_entry(self) -> Ints:
        return self._period_of_bucket[self._bucket_of_entry]
