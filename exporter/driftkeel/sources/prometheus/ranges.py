"""Numbers that were counted in ranges: a histogram's buckets, or a Recorder's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.precision import TOLERANCE


@dataclass(frozen=True, eq=False)
class Ranges:
    """`counted` has a row for each range `(low, high]`, and a column for each time bucket. Ranges may overlap."""

    lows: Floats
    highs: Floats
    counted: Floats

    @classmethod
    def between(cls, bounds: tuple[float, ...], counted: Floats) -> "Ranges":
        return cls(np.array([-np.inf, *bounds]), np.array([*bounds, np.inf]), counted)

    @cached_property
    def totals(self) -> Floats:
        totals: Floats = self.counted.sum(axis=1)
        return totals

    @property
    def middles(self) -> Floats:
        return self.lows / 2 + self.highs / 2

    @property
    def are_probabilities(self) -> bool:
        """Whether next to all may lie between 0 and 1."""
        highest = np.where(np.isinf(self.highs), np.nextafter(self.lows, np.inf), self.highs)
        return bool(self.totals[(highest > 1) | (self.highs < 0)].sum() <= 0.01 * self.totals.sum())

    def where(self, keep: Bools) -> "Ranges":
        return Ranges(self.lows[keep], self.highs[keep], self.counted[keep])

    def clipped(self, low: float, high: float) -> "Ranges":
        return replace(self, lows=self.lows.clip(low, high), highs=self.highs.clip(low, high))

    def closed(self) -> "Ranges":
        """With an end for the open ranges, which are taken to be as wide as the widest other."""
        widths = self.highs - self.lows
        width = widths[np.isfinite(widths)].max(initial=0) or 1.0
        lows = np.where(np.isinf(self.lows), self.highs - width, self.lows)
        return replace(self, lows=lows, highs=np.where(np.isinf(self.highs), self.lows + width, self.highs))

    def shares_up_to(self, edges: Floats) -> Floats:
        """By edge and closed range, as if its numbers were spread evenly."""
        widths, edge = self.highs - self.lows, edges[:, None]
        inside = ((edge - self.lows) / np.where(widths > 0, widths, np.inf)).clip(0, 1)
        return np.where(edge >= self.highs, 1.0, inside)

    def bounds_near(self, cuts: Floats) -> Floats:
        """Each cut, moved to the nearer end of the ranges that it would split."""
        order = np.argsort(self.lows, kind="stable")
        lows, reach = self.lows[order], np.maximum.accumulate(self.highs[order])
        first = np.flatnonzero(lows >= np.append(-np.inf, reach[:-1]))
        starts, ends = lows[first], reach[np.append(first[1:], lows.size) - 1]
        at = np.maximum(np.searchsorted(starts, cuts) - 1, 0)
        start, end = starts[at], ends[at]
        nearer = np.where(cuts - start < end - cuts, start, end)
        return np.unique(np.where((start < cuts) & (cuts < end) & np.isfinite(nearer), nearer, cuts))

    def up_to(self, bounds: Floats) -> Floats:
        """The counts up to each bound and past the last, by time bucket. No bound may split a range."""
        counted = np.zeros((bounds.size + 1, self.counted.shape[1]))
        np.add.at(counted, np.searchsorted(bounds + np.abs(bounds) * TOLERANCE, self.highs), self.counted)
        return counted
