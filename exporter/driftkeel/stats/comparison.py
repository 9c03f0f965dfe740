"""A baseline and a window, lined up on the same bins."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.stats.noise import FALSE_ALARM_RATE, noise_floor
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats, Ints, sum_by
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import MISSING, as_known
from driftkeel.summaries.precision import TOLERANCE
from driftkeel.summaries.tally import Counts


@dataclass(frozen=True, eq=False)
class Comparison:
    """Bin 0 holds missing values. The others are score ranges between `cuts`, or else `classes`."""

    expected: Floats
    exact: bool
    current: Counts
    # The bin of each of `current`'s entries.
    entry_bins: Ints
    cuts: Floats | None = None
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, baseline: Distribution, current: Counts, bounds: tuple[float, ...] | None = None) -> "Comparison":
        """With `bounds`, the window comes from a histogram whose buckets replace the baseline's bins."""
        held_out, grid = baseline.counts, baseline.grid
        if grid is None:
            names = as_known(current.names, held_out.names)
            index = {name: at for at, name in enumerate(dict.fromkeys((MISSING, *held_out.names, *names)))}
            before, now = (np.array([index[name] for name in side], np.int64) for side in (held_out.names, names))
            expected = sum_by(before[held_out.cells], held_out.counts, len(index))
            return cls(expected, baseline.exact, current, now[current.cells], classes=tuple(index))
        if bounds is None or bounds == tuple(grid.cuts.tolist()):
            expected = sum_by(grid.bin_of_cell[held_out.cells], held_out.counts, grid.cuts.size + 2)
            bins = grid.bin_of_cell[current.cells] if bounds is None else current.cells
            return cls(expected, baseline.exact, current, bins, cuts=grid.cuts)
        cuts = np.array(bounds, np.float64)
        running = np.cumsum(sum_by(held_out.cells, held_out.counts, grid.size)[MISSING_CELL + 1 :])
        up_to = np.interp(cuts + np.abs(cuts) * TOLERANCE + 1e-30, grid.edges, running[:-1], left=0, right=running[-1])
        expected = np.diff(up_to, prepend=[0, 0], append=running[-1]).round(3)
        return cls(expected, baseline.exact, current, current.cells, cuts=cuts)

    @cached_property
    def actual(self) -> Floats:
        return sum_by(self.entry_bins, self.current.counts, self.expected.size)

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """The baseline's and the window's. The window must have rows."""
        return self.expected / self.expected.sum(), self.actual / self.actual.sum()

    def terms(self, epsilon: float) -> Floats:
        return psi_terms(*self.shares, epsilon)

    def noise_floor(self, epsilon: float, independent_share: float = 1.0, among: int = 1) -> float:
        """`independent_share` is distinct ids over rows. `among` comparisons share one false-alarm budget."""
        actual = self.actual * independent_share
        return noise_floor(self.expected, actual, exact=self.exact, epsilon=epsilon, rate=FALSE_ALARM_RATE / among)

    def tilted(self, factors: Floats) -> "Comparison":
        """With each bin's expected share changed by a factor."""
        expected = self.expected * factors
        return replace(self, expected=expected * self.expected.sum() / expected.sum())

    def since(self, bucket: int) -> "Comparison":
        """With only the window's later buckets, or its last if it has none so late."""
        later = self.current.buckets >= min(bucket, self.current.buckets[-1])
        return replace(self, current=self.current.where(later), entry_bins=self.entry_bins[later])

    def by_bucket(self, buckets: range) -> Floats:
        """Counts with a row per time bucket and a column per bin."""
        size = self.expected.size
        slots = (self.current.buckets - buckets.start) * size + self.entry_bins
        return sum_by(slots, self.current.counts, len(buckets) * size).reshape(len(buckets), size)
