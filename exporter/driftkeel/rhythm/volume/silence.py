"""Whether a model that should be predicting has stopped, or is only quiet as usual."""

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.volume.batches import LATENESS, SILENT_SHARE
from driftkeel.summaries.arrays import Floats, Ints, floats

# A silence must have missed this many predictions.
FEWEST_MISSED = 50
LONG_WEEKEND = 84
# A model that falls back to half of its earlier weeks' volume has not stopped, however much it had grown.
_MOST_GROWTH = 0.5 / SILENT_SHARE


def silent_since(volume: Floats, delivered: int) -> int | None:
    """The first hour of a silence that the model's past does not have, judged up to the hour `delivered`."""
    if not volume.any() or volume[-2:].max() > _beyond_chance(SILENT_SHARE * volume.max()):
        return None
    first = int((volume > 0).argmax())
    recent, growth = max(volume.size - 2 * WEEK_HOURS, first), _growth(volume, first)
    usual = np.zeros(volume.size)
    usual[recent:] = growth * np.nan_to_num(usual_volume(volume, np.arange(recent, volume.size), first))
    floor = SILENT_SHARE * np.maximum(usual, volume[first:].mean())
    busy = np.flatnonzero(volume > floor)
    # What is left of the traffic passes the floor now and then, and that does not end a silence.
    last_sure = np.flatnonzero(volume[busy] > np.minimum(_beyond_chance(floor), usual / 2)[busy]).max(initial=0)
    stops = (at for at in range(last_sure, busy.size) if _is_silent_after(busy[: at + 1], volume, delivered, growth))
    return next((int(busy[at]) + 1 for at in stops), None)


def _beyond_chance(rows: Floats) -> Floats:
    return floats(rows + 3 * np.sqrt(rows))


def _growth(volume: Floats, first: int) -> float:
    """Of the last three days that had their traffic, over the same days of earlier weeks."""
    daily, ends = np.convolve(volume, np.ones(DAY_HOURS)), volume.size - 1 - DAY_HOURS * np.arange(14)
    usual = usual_volume(daily, ends := ends[ends >= 0], first + DAY_HOURS - 1)
    ratios = (daily[ends] / np.maximum(usual, 1))[(usual >= FEWEST_MISSED) & (daily[ends] > usual / 2)][:3]
    return float(np.clip(np.median(ratios), 1, _MOST_GROWTH)) if ratios.size == 3 else 1.0


def _is_silent_after(busy: Ints, volume: Floats, delivered: int, growth: float) -> bool:
    if (start := int(busy[-1]) + 1) >= delivered - 1:
        return False
    # The last hour is spared, for a day that begins a little late. A batch may come a little early, or late.
    first, spared, pauses = int((volume > 0).argmax()), 1, np.diff(busy)
    if busy.size < (start - first) / 4 and (pauses > 1).any():
        cycle = float(np.median(pauses[pauses > 1]))
        start, spared = start + int(cycle / 2), max(1, round(LATENESS * cycle))
    if (stop := min(delivered - spared, start + WEEK_HOURS)) <= start:
        return False
    # An hour's slip is a change of the clocks that the model's time zone does not know of.
    earlier = sorted(
        min(volume[start - back + slip : stop - back + slip].sum() for slip in (-1, 0, 1))
        for back in range(WEEK_HOURS, min(start - first, 4 * WEEK_HOURS + 1), WEEK_HOURS)
    )
    if earlier:
        missed = growth * earlier[len(earlier) > 2]
    else:
        # In its first week, a model that has paused before may be pausing for the weekend.
        has_paused = pauses.max(initial=0) > 2
        known = start - first >= DAY_HOURS and not (has_paused and delivered - start < LONG_WEEKEND)
        span = min(stop - start, DAY_HOURS)
        days = [volume[day : day + span].sum() for day in range(start - DAY_HOURS, first - 1, -DAY_HOURS)]
        missed = known * min(days, default=0) * (stop - start) / span
    return bool(missed >= FEWEST_MISSED and volume[start:stop].sum() < SILENT_SHARE * missed)


def is_usually_quiet(volume: Floats, hours: range) -> bool:
    """Whether these hours have next to no predictions, as in earlier weeks, although others have many."""
    first = int((volume > 0).argmax())
    usual = usual_volume(volume, np.array(hours), first).sum()
    if volume[hours.start : hours.stop].sum() > 2 * FEWEST_MISSED:
        return False
    return bool(usual < FEWEST_MISSED and usual < SILENT_SHARE * volume[first:].mean() * len(hours))


def usual_volume(volume: Floats, hours: Ints, first: int, step: int = WEEK_HOURS) -> Floats:
    """The median of up to four earlier weeks, or the lower of the middle two. NaN in the first week."""
    earlier = hours - step * np.arange(1, 5)[:, None]
    weeks = np.sort(np.where(earlier >= first, volume[np.maximum(earlier, 0)], np.nan), axis=0)
    usual: Floats = weeks[np.maximum((earlier >= first).sum(axis=0) - 1, 0) // 2, np.arange(hours.size)]
    return usual
