"""Whether any traffic was lost when one version stopped and others went on."""

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.volume.batches import SILENT_SHARE
from driftkeel.rhythm.volume.silence import FEWEST_MISSED
from driftkeel.summaries.arrays import Floats

# A version's traffic is lost if this much of its share is missing. A smaller share vanishes in the model's variation.
_LOST, _NOTICEABLE, _LOST_AT_A_WEEKEND = 0.7, 0.3, 0.45
_ROWS_AT_A_HANDOVER = 300
# In variances. Where two versions split the requests, the median hour is at 0.45.
_MIRRORED = 0.25


def was_taken_over(own: Floats, total: Floats, stop: int, delivered: int) -> bool:
    """Whether the model's volume held up when a version stopped in the hour `stop`, or may have.

    It compares the nearest hours with predictions on each side, and allows for what the clock does between them.
    """
    busy = np.flatnonzero(total[:delivered] > SILENT_SHARE * total[max(stop - DAY_HOURS, 0) : stop].mean())
    # The last hour that it served may be a part of one.
    before, after = busy[busy < stop][::-1], busy[busy >= stop]
    before = before[1:] if before.size > 1 else before
    count = min(int(np.searchsorted(own[before].cumsum(), _ROWS_AT_A_HANDOVER)) + 2, DAY_HOURS)
    before, after = before[:count], after[:count]
    if not (before.size and after.size):
        return True
    first = int((total > 0).argmax())
    step = WEEK_HOURS if before[-1] - WEEK_HOURS > first else DAY_HOURS
    usual = sorted(
        total[after - back].sum() / total[before - back].sum()
        for back in range(step, min(before[-1] - first, 4 * step + 1), step)
        if total[before - back].all()
    )
    expected = total[before].sum() * (usual[(len(usual) - 1) // 2] if usual else after.size / before.size)
    share, lost = own[before].sum() / total[before].sum(), expected - total[after].sum()
    # Without an earlier week, a weekend may begin in between.
    needed = _LOST * share if step == WEEK_HOURS else max(_LOST * share, _LOST_AT_A_WEEKEND)
    return bool(share < _NOTICEABLE or lost < max(needed * expected, 4 * np.sqrt(expected), FEWEST_MISSED))


def goes_on_alone(own: Floats, total: Floats, stop: int) -> bool:
    """Whether a small version, such as a sampled shadow, predicts as it did a week before the others stopped."""
    after = np.arange(max(stop, WEEK_HOURS), min(own.size, stop + WEEK_HOURS))
    usual = own[after - WEEK_HOURS].sum()
    return bool(0 < usual < min(2 * own[after].sum(), total[after - WEEK_HOURS].sum() / 2))


def was_shadowed(own: Floats, total: Floats, stop: int, delivered: int) -> bool:
    """Whether the others answered the same requests as a version that stopped in the hour `stop`, so that none is lost.

    They then make as many predictions as the model did with one version. Where that is too long ago, the hours tell:
    versions that split the requests differ by chance, and a shadow does not.
    """
    others, after = total - own, np.arange(stop, min(delivered, stop + WEEK_HOURS))
    first, both = sorted(int((one > 0).argmax()) for one in (own, others))
    earlier = after - WEEK_HOURS * ((stop + after.size - 1 - both) // WEEK_HOURS + 1)
    if (known := earlier > first).any():
        return bool(total[after[known]].sum() >= _LOST * total[earlier[known]].sum())
    hours = both + np.flatnonzero(own[both:stop] * others[both:stop])
    if not hours.size or (share := others[hours].sum() / own[hours].sum()) < _LOST:
        return False
    by_chance = share * (1 + share) * own[hours]
    return bool(np.median((others[hours] - share * own[hours]) ** 2 / by_chance) < _MIRRORED)
