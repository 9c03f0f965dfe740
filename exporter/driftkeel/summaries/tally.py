"""Sums per time bucket and cell: all that is kept of the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.summaries.arrays import Bools, Floats, Ints, floats, sum_by


@dataclass(frozen=True, eq=False)
class Tally:
    """One entry per bucket and cell that has rows, sorted by both. Build it with `of`; tallies add with `+`.

    `sums` has a row per measure, and the first measure counts rows. Cells are those of a `Grid`, or index `names`.
    """

    MEASURES: ClassVar[int] = 1

    buckets: Ints
    cells: Ints
    sums: Floats
    names: tuple[str, ...] = ()

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((cls.MEASURES, 0)))

    @classmethod
    def of(cls, buckets: ArrayLike, cells: ArrayLike, *measures: ArrayLike, names: Sequence[str] = ()) -> Self:
        """Add up entries in any order. A bucket or measure may be one number for all; names may repeat."""
        cell = np.asarray(cells, np.int64)
        if not cell.size:
            return cls.empty()
        distinct = sorted(set(names))
        if distinct != list(names):
            position = {name: index for index, name in enumerate(distinct)}
            cell = np.array([position[name] for name in names])[cell]
        bucket = np.asarray(buckets, np.int64)
        first, stride = int(bucket.min()), int(cell.max()) + 1
        slots, keys = bucket - first, None
        slots *= stride
        slots += cell
        if (int(bucket.max()) - first + 1) * stride > 32 * cell.size + 1024:
            keys, slots = np.unique(slots, return_inverse=True)
        totals = [_totals(slots, np.asarray(measure, np.float64)) for measure in measures]
        used = (totals[0] != 0).nonzero()[0]
        sums = np.zeros((cls.MEASURES, used.size))
        for row, total in enumerate(totals):
            sums[row] = total[used]
        bucket, cell = np.divmod(used if keys is None else keys[used], stride)
        return cls(bucket + first, cell, sums, tuple(distinct))

    @classmethod
    def total(cls, tallies: Iterable[Self]) -> Self:
        """The sum of many tallies, in one pass."""
        parts = [part for part in tallies if part.cells.size]
        if len(parts) <= 1:
            return parts[0] if parts else cls.empty()
        offsets = np.cumsum([0] + [len(part.names) for part in parts])
        return cls.of(
            np.concatenate([part.buckets for part in parts]),
            np.concatenate([part.cells + offset for part, offset in zip(parts, offsets, strict=False)]),
            *np.concatenate([part.sums for part in parts], axis=1),
            names=[name for part in parts for name in part.names],
        )

    def __add__(self, other: Self) -> Self:
        return self.total([self, other])

    def same_as(self, other: Self) -> bool:
        columns = zip((self.sums, self.buckets, self.cells), (other.sums, other.buckets, other.cells), strict=True)
        return self is other or (self.names == other.names and all(np.array_equal(*pair) for pair in columns))

    @property
    def counts(self) -> Floats:
        return self._measure(0)

    @cached_property
    def rows(self) -> float:
        return float(self.sums[0].sum())

    def within(self, buckets: range) -> Self:
        start, stop = self.buckets.searchsorted((buckets.start, buckets.stop))
        return self if stop - start == self.buckets.size else self.where(slice(start, stop))

    def where(self, keep: Bools | slice) -> Self:
        """Only the chosen entries."""
        return type(self)(self.buckets[keep], self.cells[keep], self.sums[:, keep], self.names)

    def pooled(self) -> Self:
        """The same sums with time forgotten: all in bucket 0."""
        return self.of(0, self.cells, *self.sums, names=self.names)

    def _measure(self, row: int) -> Floats:
        measure: Floats = self.sums[row]
        return measure


def _totals(slots: Ints, weights: Floats) -> Floats:
    """The weights may be one number for all."""
    return sum_by(slots, weights) if any(weights.strides) else floats(np.bincount(slots) * weights.flat[0])


class Counts(Tally):
    """How predictions, or a feature's values, were spread. Measures: rows, and for numbers their sum."""

    MEASURES = 2

    @property
    def value_sums(self) -> Floats:
        return self._measure(1)

    def by_name(self) -> dict[str, float]:
        """Rows per class."""
        totals = np.bincount(self.cells, self.counts, len(self.names))
        return {name: float(total) for name, total in zip(self.names, totals, strict=True) if total}


class Losses(Tally):
    """How labeled predictions fared. Measures: rows, loss, score and squared error; `outcomes.py` defines them.

    An entry's cell is `2 * grid cell + hit`. All rows of an entry have nearly the same loss.
    """

    MEASURES = 4

    @property
    def grid_cells(self) -> Ints:
        return self.cells >> 1

    @property
    def hits(self) -> Bools:
        return (self.cells & 1).astype(bool)

    @property
    def loss_sums(self) -> Floats:
        return self._measure(1)

    @property
    def score_sums(self) -> Floats:
        return self._measure(2)

    @property
    def squared_error_sums(self) -> Floats:
        return self._measure(3)

    @property
    def mean_loss(self) -> float:
        return float(self.loss_sums.sum()) / self.rows


class Waits(Tally):
    """How long labels took. Measures: rows, seconds, their squares and their cubes.

    Odd cells have the hits or, for a regression, the larger errors. Cells 2 and 3 have labels that correct another.
    """

    MEASURES = 4
