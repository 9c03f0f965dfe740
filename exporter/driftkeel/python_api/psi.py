"""The bare PSI of counts by class, or of two samples."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from driftkeel import limits
from driftkeel.baselines.from_arrays import is_categorical, numbers_or_none
from driftkeel.errors import DataError
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.psi import psi as psi_of_counts
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.grid import Grid

Side = Mapping[Any, float] | Collection[Any]

_FEW_CLASSES = 100


def psi(expected: Side, actual: Side, epsilon: float = 1e-4, bins: int = 10) -> float:
    """The PSI of `actual` against `expected`. This is the bare formula, without a noise floor.

    A mapping holds shares or counts by class. A sequence is a sample: of classes, or of numbers, which are binned
    at the quantiles of `expected` as a baseline's are. An empty side has no PSI, and raises ValueError.

    >>> round(psi({"a": 0.5, "b": 0.5}, ["a"] * 80 + ["b"] * 20), 3)
    0.416
    >>> psi(range(1000), range(0, 1000, 5))
    0.0
    """
    if not 2 <= bins <= limits.BINS:
        raise DataError(f"bins must be from 2 to {limits.BINS}")
    sides = {"expected": expected, "actual": actual}
    samples = {name: _sample(name, side) for name, side in sides.items() if not _holds_counts(side)}
    numbers = [_numbers(sample) for sample in samples.values()]
    if len(numbers) == 2 and numbers[0] is not None and numbers[1] is not None:
        return psi_of_counts(*_binned(numbers[0], numbers[1], bins), epsilon)
    if any(values is not None and (values % 1 > 0).any() for values in numbers):
        raise DataError("one side is a sample of numbers, and the other holds classes or text; give two of a kind")
    counts = [Coded.of(samples[name]).counted().by_name() if name in samples else side for name, side in sides.items()]
    return psi_of_counts(counts[0], counts[1], epsilon)  # type: ignore[arg-type]


def _holds_counts(side: Any) -> bool:
    """A pandas Series may be either: `value_counts` names its result, and a few numbers by name are no sample."""
    if not hasattr(side, "iloc") or side.ndim > 1:
        return isinstance(side, Mapping)
    is_named = side.index.inferred_type in ("string", "categorical", "boolean", "interval")
    is_counted = side.name in ("count", "proportion")
    is_few = len(side) <= (_FEW_CLASSES if is_counted else FEWEST_PREDICTIONS)
    return side.dtype.kind in "iuf" and bool(
        (is_counted and side.is_monotonic_decreasing) or (is_few and (is_counted or is_named))
    )


def _sample(name: str, side: Any) -> Any:
    values = np.asarray(side)
    if values.shape[1:] == (1,) and isinstance(side, np.ndarray):
        side = values = values[:, 0]
    if values.ndim != 1 or not values.size:
        raise DataError(f"{name} needs counts by class, or a sample with one value per row; for tables, use compare")
    if values.dtype.kind in "mM":
        raise DataError(f"{name} holds times; give scores or classes")
    return side


def _numbers(sample: Any) -> Floats | None:
    values = None if is_categorical(sample) else numbers_or_none(sample)
    return None if values is None else np.where(np.isinf(values), np.nan, values)


def _binned(expected: Floats, actual: Floats, bins: int) -> tuple[dict[int, int], dict[int, int]]:
    if np.isnan(expected).all():
        raise DataError("expected holds no number")
    if expected.size <= bins and not np.isin(expected, (0, 1)).all():
        raise DataError("a sequence is a sample, and expected is too short to bin; give counts or shares as a dict")
    grid, distinct = Grid.from_values(expected, bins), np.unique(expected[~np.isnan(expected)])
    if distinct.size <= bins and not (distinct % 1).any():
        # These are numbered classes, and quantiles would merge the rare ones.
        edges = np.union1d(distinct - 0.5, distinct + 0.5)
        grid = Grid(edges, edges)
    before, now = (dict(enumerate(np.bincount(grid.cells(values)).tolist())) for values in (expected, actual))
    return before, now
