"""The arrays that summaries are made of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def sum_by(slots: Ints, weights: Floats, size: int = 0) -> Floats:
    """The sum of the weights in each slot, for at least `size` slots."""
    return np.bincount(slots, weights, size).astype(np.float64, copy=False)


Array = NDArray[Any]


def floats(column: Array) -> Floats:
    return np.asarray(column, np.float64)
