"""From a histogram's buckets to counts in ranges."""

import math
from collections.abc import Sequence

import numpy as np

from driftkeel.errors import DataError
from driftkeel.recording.series import parse_range
from driftkeel.recording.values import number_of
from driftkeel.sources.prometheus.ranges import Ranges
from driftkeel.summaries.arrays import Floats

_NEGLIGIBLE_SHARE = 0.005


def sparse_ranges(names: Sequence[str], counted: Floats) -> Ranges:
    """The rows whose names are ranges, as those of a native histogram are."""
    ends = np.array([parse_range(name) or (math.nan, math.nan) for name in names]).reshape(-1, 2)
    return Ranges(ends[:, 0], ends[:, 1], counted).where(~np.isnan(ends[:, 0]))


def between_bounds(names: Sequence[str], counted: Floats, series: Floats) -> tuple[tuple[float, ...], Floats]:
    """The finite bounds that every process has, and the counts up to each and past the last, per time bucket.

    `counted` and `series` have a row for each `le` in `names`, and a column for each time bucket.
    """
    order = sorted((float(name), row) for row, name in enumerate(names) if name == "inf" or number_of(name) is not None)
    if not order or order[-1][0] != math.inf:
        raise DataError('the histogram has no bucket le="+Inf"; stop dropping it, or take `le` out of the selector')
    total = order[-1][1]
    lacking = ((series[total] - series).clip(0) / np.maximum(series[total], 1)) @ counted[total]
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
