"""From a histogram's cumulative buckets to counts between its bounds."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Distribution

_NEGLIGIBLE_SHARE = 0.005
_COARSE_SHARE = 0.4
_GOOD_BUCKETS = "`driftkeel baseline` prints good ones"


def between_bounds(names: Sequence[str], counted: Floats, series: Floats) -> tuple[tuple[float, ...], Floats]:
    """The finite bounds that every process has, and the counts up to each and past the last, per time bucket.

    `counted` and `series` have a row for each `le` in `names`, and a column for each time bucket.
    """
    order = sorted((float(name), row) for row, name in enumerate(names) if name and not math.isnan(float(name)))
    if not order or order[-1][0] != math.inf:
        raise DataError('the histogram has no bucket le="+Inf"; stop dropping it, or take `le` out of the selector')
    total = order[-1][1]
    lacking = (1 - np.minimum(series / np.maximum(series[total], 1), 1)) @ counted[total]
    shared = [
        (bound, row)
        for bound, row in order[:-1]
        if math.isfinite(bound) and lacking[row] <= _NEGLIGIBLE_SHARE * counted[total].sum()
    ]
    if not shared:
        raise DataError(f"the histogram's processes have no finite bucket in common; {_GOOD_BUCKETS}")
    return tuple(bound for bound, _ in shared), _differences(counted[[*(row for _, row in shared), total]])


def _differences(cumulative: Floats) -> Floats:
    # Series that arrive apart can make a difference negative in one time bucket. The next one repays it.
    running = np.maximum(np.diff(cumulative, axis=0, prepend=0).cumsum(axis=1), 0)
    counts: Floats = np.diff(np.minimum(np.maximum.accumulate(running, axis=1), running[:, -1:]), axis=1, prepend=0)
    return counts


def bucket_notes(bounds: Sequence[float], all_bounds: int, baseline: Distribution | None) -> Iterator[str]:
    if len(bounds) < all_bounds:
        yield f"the histogram's buckets differ between processes, so only the {len(bounds)} bounds in common are used"
    if baseline is None or baseline.grid is None or not baseline.counts.rows:
        return
    grid, counts = baseline.grid, baseline.counts
    means = counts.value_sums / counts.counts
    fullest = np.bincount(np.searchsorted(bounds, means), counts.counts * (counts.cells > 0)).max() / counts.rows
    # A value that many predictions share fills its bucket wherever the bounds are.
    at_best = np.bincount(grid.bin_of_cell[counts.cells], counts.counts).max() / counts.rows
    if fullest > max(_COARSE_SHARE, at_best + 0.1):
        yield (
            f"the histogram's buckets are too coarse to see drift: one holds {fullest:.0%} of the baseline's scores; "
            + _GOOD_BUCKETS
        )
