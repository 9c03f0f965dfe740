"""Which stretch of a log becomes the baseline, and how long a window the rest needs."""

import numpy as np

from driftkeel.onboarding.batches import Batches
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import DAY, WEEK

ROWS_FOR_A_VERDICT = 500
_LONGER_WINDOW_DAYS = (14, 30, 90, 365)
_PAUSE = DAY / 2


def baseline_end(times: Floats, batches: Batches | None) -> float | None:
    """None where all rows were made at once."""
    if batches:
        return batches.baseline_end(batches.sizes(times), ROWS_FOR_A_VERDICT)
    first, last = np.nanmin(times), np.nanmax(times)
    if first == last:
        return None
    # Whole weeks where there are enough, so that the baseline has each weekday's share.
    weeks = min((last - first) // (2 * WEEK), 4)
    until = float(first + weeks * WEEK if weeks else np.nanmedian(times))
    if (times < until).sum() < min(ROWS_FOR_A_VERDICT, times.size / 4):
        until = float(max(np.nanmedian(times), times[times > first].min()))
    return _at_a_pause(until, times)


def window_days(times: Floats, batches: Batches | None) -> int | None:
    """None where the default will do. It is best left unset, since only then does it reach back to a batch."""
    enough, end = min(ROWS_FOR_A_VERDICT, int(np.isfinite(times).sum())), float(np.nanmax(times, initial=0))
    if (times > end - WEEK).sum() >= enough:
        return None
    if batches:
        # The latest batch may still be being written.
        if batches.sizes(times)[-2:].max() >= enough:
            return None
        end = batches.overdue
    return next(
        (days for days in _LONGER_WINDOW_DAYS if (times > end - days * DAY).sum() >= enough), _LONGER_WINDOW_DAYS[-1]
    )


def _at_a_pause(cut: float, times: Floats) -> float:
    """A nightly job's rows may be in any order, so a part of them is no fair sample."""
    times = np.sort(times)
    resumed = times[1:][np.diff(times) > _PAUSE]
    near = resumed[np.abs(resumed - cut) < _PAUSE]
    return float(np.floor(near[0]) if near.size else np.ceil(cut))
