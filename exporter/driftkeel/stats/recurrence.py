"""A change that shows only at some hours of each day or week, such as a fault at night."""

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.stretches import SURE
from driftkeel.summaries.arrays import Floats, sum_by

# Twice may be two incidents.
_TIMES = 3
# The share of the earlier turns that may have been bad too.
_RARELY = 0.1


def recurs_from(shown: Floats, day: int) -> int | None:
    """The first bucket of one that has not missed its turn yet. `shown` is each bucket's evidence of the change.

    >>> night, sound = [9.0, 9, -9, -9, -9, -9], [-9.0] * 6
    >>> recurs_from(np.array(3 * sound + 5 * night), day=6), recurs_from(np.array(3 * sound + 5 * night + sound), day=6)
    (18, None)
    """
    found = (_at_intervals_of(cycle, shown, day) for cycle in (day, 7 * day))
    return next((first for first in found if first is not None), None)


def _at_intervals_of(cycle: int, shown: Floats, day: int) -> int | None:
    buckets, latest = np.arange(shown.size), slice(-max(cycle, _TIMES * day), None)
    by_hour = sum_by(buckets[latest] % cycle, shown[latest], cycle)
    # Laid out twice, since the hours may span midnight. Two turns must not outweigh the calm between them.
    hours = heaviest_run(np.tile(by_hour - max(by_hour.mean(), 0) - 1e-9, 2))
    length, margin = hours.stop - hours.start, (cycle - hours.stop + hours.start) // 2
    starts = np.arange(hours.start % cycle, shown.size, cycle)
    own = np.array([shown[at : at + length].sum() for at in starts])
    first = 1 + max((turn for turn, at in enumerate(starts) if _breaks_off(shown, at, length, margin)), default=-1)
    # A storm beside two crests of a daily wave is not three of a kind.
    turns = first + np.flatnonzero(own[first:] > max(SURE, own[first:].max(initial=0) / _TIMES))
    if turns.size < _TIMES:
        return None
    # Those hours were sound before, and the others have been sound meanwhile.
    before, since = own[: turns[0]], shown[starts[turns[0]] :]
    is_new = before.sum() < -SURE and (before > SURE).mean() < _RARELY
    return int(starts[turns[0]]) if is_new and since.sum() - own[turns[0] :].sum() < -SURE else None


def _breaks_off(shown: Floats, start: int, length: int, margin: int) -> bool:
    """Whether a turn was sound, or its spell reached beyond these hours, as a storm that overlaps them does."""
    first, stop = max(start - margin, 0), start + length
    own, around = shown[start:stop].sum(), shown[first : stop + margin]
    beside = max(shown[first:start].sum(), shown[stop : stop + margin].sum())
    return bool(max(-own, beside, around[heaviest_run(around)].sum() - 1.25 * abs(own)) > SURE)
