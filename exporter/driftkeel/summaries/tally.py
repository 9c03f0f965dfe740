"""Sums per time bucket and cell: all that is kept of the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.summaries.arrays import Bools, Floats, Ints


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
        keys = cell + (bucket - first) * stride
        if (last := int(keys.max())) < 8 * keys.size + 1024:
            slots, slot_keys = keys, np.arange(last + 1)
        else:
            slot_keys, slots = np.unique(keys, return_inverse=True)
        sums = np.zeros((cls.MEASURES, slot_keys.size))
        for row, measure in enumerate(measures):
            weights = np.asarray(measure, np.float64)
            sums[row] = np.bincount(slots, weights) if any(weights.strides) else np.bincount(slots) * weights.flat[0]
        used = np.flatnonzero(sums[0])
        bucket, cell = np.divmod(slot_keys[used], stride)
        return cls(bucket + first, cell, sums.take(used, axis=1), tuple(distinct))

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
        columns = zip((self.buckets, self.cells, self.sums), (other.buckets, other.cells, other.sums), strict=True)
        return self is other or (self.names == other.names and all(np.array_equal(*pair) for pair in columns))

    @property
    def counts(self) -> Floats:
        return self._measure(0)

    @cached_property
    def rows(self) -> float:
        return float(self.sums[0].sum())

    def within(self, buckets: range) -> Self:
        return self.where(slice(*np.searchsorted(self.buckets, [buckets.start, buckets.stop])))

    def where(self, keep: Bools | slice) -> Self:
        """Only the chosen entries."""
        return type(self)(self.buckets[keep], self.cells[keep], self.sums[:, keep], self.names)

    def pooled(self) -> Self:
        """The same sums with time forgotten: all in bucket 0."""
        return self.of(0, self.cells, *self.sums, names=self.names)

    def _measure(self, row: int) -> Floats:
        measure: Floats = self.sums[row]
        return measure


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
