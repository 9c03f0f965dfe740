"""A change that shows only at some hours of each day or week, such as a fault at night."""

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.stretches import SURE
from driftkeel.summaries.arrays import Floats, sum_by

# Twice may be two incidents.
_TIMES = 3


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
    length = hours.stop - hours.start
    due = (buckets - hours.start) % cycle < length
    run = heaviest_run(shown * due)
    # Those hours were sound before, the others were sound meanwhile, and no turn has been missed since.
    before, between, after = (shown * due)[: run.start], (shown * ~due)[run], (shown * due)[run.stop :]
    if max(before.sum(), between.sum()) > -SURE or after.sum() < -SURE:
        return None
    starts = [at for at in range(hours.start - 2 * cycle, run.stop, cycle) if at + length > run.start]
    turns = [_turn(shown, max(at, 0), at + length, (cycle - length) // 2) for at in starts]
    return run.start if turns.count(True) >= _TIMES and False not in turns[-_TIMES:] else None


def _turn(shown: Floats, start: int, stop: int, margin: int) -> bool | None:
    """Whether a spell has just these hours, unlike a storm that overlaps them. None where too few labels tell."""
    first, own = max(start - margin, 0), shown[start:stop].sum()
    around, beside = shown[first : stop + margin], max(shown[first:start].sum(), shown[stop : stop + margin].sum())
    if max(-own, beside, around[heaviest_run(around)].sum() - 1.25 * abs(own)) > SURE:
        return False
    return True if own > SURE else None
