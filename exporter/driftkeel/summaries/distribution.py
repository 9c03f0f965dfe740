"""How one column was spread at training time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from driftkeel import limits
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.cells import ColumnCells
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import MISSING, OTHER, class_name
from driftkeel.summaries.tally import Counts


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of classes: `names[codes[row]]`, spelled as `class_name` does. Names may repeat."""

    codes: Ints
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: ArrayLike) -> "Coded":
        column = np.asarray(values)
        if column.dtype.kind in "biuf":
            distinct, codes = np.unique(column, return_inverse=True)
            return cls(codes, tuple(map(class_name, distinct)))
        items = column.tolist()
        seen = {value: code for code, value in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(seen.__getitem__, items), np.int64, len(items))
        return cls(codes, tuple(map(class_name, seen)))

    def __len__(self) -> int:
        return len(self.codes)

    def counted(self, buckets: ArrayLike = 0, weights: ArrayLike = 1.0) -> Counts:
        return Counts.of(buckets, self.codes, weights, names=self.names)

    def commonest(self, most: int) -> "Coded":
        """All but the commonest names folded into one, so that ids and rare values are never kept."""
        ranked = sorted(self.counted().by_name().items(), key=lambda item: -item[1])
        kept = {MISSING, *[name for name, rows in ranked if rows >= limits.ROWS_FOR_A_NAME and name != MISSING][:most]}
        return Coded(self.codes, tuple(name if name in kept else OTHER for name in self.names))


@dataclass(frozen=True, eq=False)
class Distribution:
    """Counts on a grid, or by name where there is no grid. With `exact`, they are shares free of sampling noise."""

    counts: Counts
    grid: Grid | None = None
    exact: bool = False

    @cached_property
    def cells(self) -> ColumnCells:
        return ColumnCells(self.grid, self.counts.names)

    @classmethod
    def of_numbers(cls, values: Floats, grid: Grid, weights: ArrayLike = 1.0) -> "Distribution":
        return cls(count_numbers(values, grid, weights=weights), grid)

    @classmethod
    def of_weights(cls, weights: Mapping[str, float]) -> "Distribution":
        """Shares if they sum to about 1 or 100, otherwise counts."""
        total = sum(weights.values())
        exact = any(abs(total / whole - 1) <= 0.05 for whole in (1, 100))
        if not exact and total < 100 and any(weight % 1 for weight in weights.values()):
            raise DataError(f"the distribution's shares sum to {total:g}; make them sum to 1 or 100, or give counts")
        amounts = np.array(list(weights.values())) / (total if exact else 1)
        return cls(Counts.of(0, range(len(weights)), amounts, names=list(map(class_name, weights))), exact=exact)


def count_numbers(values: Floats, grid: Grid, buckets: ArrayLike = 0, weights: ArrayLike = 1.0) -> Counts:
    return Counts.of(buckets, grid.cells(values), weights, np.where(np.isnan(values), 0, values) * weights)
