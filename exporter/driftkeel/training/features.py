"""Named columns of numbers and text, turned into the matrix that an estimator takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from driftkeel import limits
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import OTHER, as_known

Columns = Mapping[str, ArrayLike | Coded]


@dataclass(frozen=True)
class Encoding:
    """For each column in order, the number that stands in for a missing one, or the categories that get a 0/1 input."""

    columns: Mapping[str, float | list[str]]

    @classmethod
    def of(cls, columns: Columns, categorical: Collection[str] = (), known_rows: int | None = None) -> "Encoding":
        """Stand-ins are the medians of the first `known_rows`."""
        found: dict[str, float | list[str]] = {}
        for name, column in columns.items():
            numbers = None if name in categorical else _numbers(column)
            if numbers is None:
                found[name] = sorted(set(_coded(column).commonest(limits.CATEGORIES).names) - {OTHER})
            else:
                known = numbers[:known_rows][np.isfinite(numbers[:known_rows])]
                found[name] = float(np.median(known)) if known.size else 0.0
        return cls(found)

    def matrix(self, columns: Columns) -> Floats:
        if absent := [name for name in self.columns if name not in columns]:
            raise DataError(f"the model needs the column {absent[0]}")
        return np.column_stack([self._inputs(name, columns[name]) for name in self.columns]).astype(np.float64)

    def _inputs(self, name: str, column: ArrayLike | Coded) -> Floats:
        rule = self.columns[name]
        if isinstance(rule, list):
            coded = _coded(column)
            names = as_known(coded.names, rule)
            inputs: Floats = np.equal.outer(np.array(names, object), np.array(rule, object))[coded.codes]
            return inputs
        numbers = _numbers(column)
        if numbers is None:
            raise DataError(f"the model needs numbers in the column {name}")
        return np.where(np.isfinite(numbers), numbers, rule)


def _coded(column: ArrayLike | Coded) -> Coded:
    return column if isinstance(column, Coded) else Coded.of(column)


def _numbers(column: ArrayLike | Coded) -> Floats | None:
    try:
        return None if isinstance(column, Coded) else np.asarray(column, np.float64)
    except (TypeError, ValueError):
        return None


def cells_of(column: Floats | Coded, among: slice, bins: int = 10) -> Ints:
    """Each row's category, or its bin of the numbers `among` some rows. A missing value has a cell of its own."""
    if isinstance(column, Coded):
        return np.unique(column.commonest(limits.CATEGORIES).names, return_inverse=True)[1][column.codes]
    return Grid.from_values(column[among], bins).cells(column)
