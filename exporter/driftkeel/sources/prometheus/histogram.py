"""From a histogram's cumulative buckets to counts between its bounds."""

import math
from collections.abc import Sequence

import numpy as np

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats

_NEGLIGIBLE_SHARE = 0.005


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
        raise DataError(
            "the histogram's processes have no finite bucket in common; `driftkeel baseline` prints good ones"
        )
    return tuple(bound for bound, _ in shared), _differences(counted[[*(row for _, row in shared), total]])


def _differences(cumulative: Floats) -> Floats:
    # Series that arrive apart can make a difference negative in one time bucket. The next one repays it.
    running = np.maximum(np.diff(cumulative, axis=0, prepend=0).cumsum(axis=1), 0)
    counts: Floats = np.diff(np.minimum(np.maximum.accumulate(running, axis=1), running[:, -1:]), axis=1, prepend=0)
    return counts
