"""When a model usually predicts: whether it has stopped, and whether it works in batches."""

from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.trials import typical_count
from driftkeel.summaries.arrays import Floats, Ints

# Below this share of the usual volume, what is left is health checks.
_SILENT_SHARE = 0.1
# A silence must have missed this many predictions.
_MISSED = 50
LONG_WEEKEND = 84
# A batch may be late by this share of the time between batches.
_LATENESS = 0.15
_RECENT_BATCHES = 13
_WHOLE_BATCH = 0.8
_LONGEST_BATCH = 2 * DAY_HOURS
# Longer traffic that has not come again is more likely a model that stopped.
_ONLY_BATCH = 3
_MONTH = 31 * DAY_HOURS
# More frequent batches have a weekly rhythm, and several of them fill the window.
_SHORTEST_CYCLE = 5 * DAY_HOURS
# A version's traffic is lost if this much of its share is missing. A smaller share vanishes in the model's variation.
_LOST, _NOTICEABLE, _LOST_AT_A_WEEKEND = 0.7, 0.3, 0.45
_ROWS_AT_A_HANDOVER = 300
# In variances. Where two versions split the requests, the median hour is at 0.45.
_MIRRORED = 0.25


@dataclass(frozen=True, eq=False)
class Runs:
    """The stretches of predictions that a pause of near silence parts: each one's first and last hour."""

    firsts: Ints
    lasts: Ints

    @classmethod
    def of(cls, volume: Floats, pause: int = DAY_HOURS + 6) -> "Runs":
        busy = np.flatnonzero(volume > _SILENT_SHARE / 2 * typical_count(volume))
        breaks = np.flatnonzero(np.diff(busy) > pause)
        return cls(np.append(busy[:1], busy[breaks + 1]), np.append(busy[breaks], busy[-1:]))

    @property
    def are_short(self) -> bool:
        return bool(((self.lasts - self.firsts)[-_RECENT_BATCHES:] < _LONGEST_BATCH).all())

    def overdue_after(self, hour: int) -> tuple[int, int] | None:
        """Where these are batches: the first hour of the latest one by then, and the hour when the next is overdue."""
        firsts = self.firsts[self.firsts <= hour]
        gaps = np.diff(self.firsts[-_RECENT_BATCHES:])
        if not (firsts.size and gaps.size and self.are_short) or (cycle := np.median(gaps)) < _SHORTEST_CYCLE:
            return None
        # The longest gaps may be batches that were missed.
        return int(firsts[-1]), int(firsts[-1] + gaps[gaps <= 1.5 * cycle].max() + _LATENESS * cycle)

    def only_batch(self, hour: int) -> tuple[int, int] | None:
        """The same, where there has been one batch and nothing else. The next may take a month."""
        if self.firsts.size != 1 or not 0 < self.firsts[0] <= hour or self.lasts[0] - self.firsts[0] > _ONLY_BATCH:
            return None
        return int(self.firsts[0]), int(self.firsts[0] + (1 + _LATENESS) * _MONTH)


def replaced_by_reruns(volume: Floats, runs: Runs) -> list[tuple[int, int]]:
    """The first hour of each batch that was followed by a whole one in the same run, and the first of that."""
    sizes = [volume[first : last + 1].sum() for first, last in zip(runs.firsts, runs.lasts, strict=True)]
    replaced = []
    for at in range(1, len(sizes)):
        first, usual = int(runs.firsts[at]), min(float(np.median(sizes[:at])), sizes[at - 1])
        own = volume[first : runs.lasts[at] + 1]
        rerun = int(np.flatnonzero(np.append(True, own <= _SILENT_SHARE * own.max()))[-1])
        if min(own[:rerun].sum(), own[rerun:].sum()) > _WHOLE_BATCH * usual:
            replaced.append((first, first + rerun))
    return replaced


def is_being_written(volume: Floats, runs: Runs) -> bool:
    """Whether the latest batch still grows, and is smaller than the one before. Its rows may come in any order."""
    before, latest = (volume[runs.firsts[at] : runs.lasts[at] + 1].sum() for at in (-2, -1))
    return bool(runs.lasts[-1] >= volume.size - 2 and latest < before)


def may_be_rare_batches(volume: Floats) -> bool:
    """Whether these hours hold too few batches to show their cycle. The first day of a new model is not one yet."""
    runs = Runs.of(volume)
    is_new = runs.lasts.size == 1 and runs.lasts[0] >= volume.size - DAY_HOURS
    return runs.are_short and runs.lasts.size < 4 and not is_new


def silent_since(volume: Floats, delivered: int) -> int | None:
    """The first hour of a silence that the model's past does not have, judged up to the hour `delivered`."""
    if not volume.any() or volume[-2:].max() > _SILENT_SHARE * volume.max():
        return None
    first = int((volume > 0).argmax())
    average = volume[first:].mean()
    recent = max(volume.size - 2 * WEEK_HOURS, first)
    floor = np.full(volume.size, average)
    floor[recent:] = np.maximum(np.nan_to_num(usual_volume(volume, np.arange(recent, volume.size), first)), average)
    busy = np.flatnonzero(volume > _SILENT_SHARE * floor)
    if not busy.size or (start := int(busy[-1]) + 1) >= delivered - 1:
        return None
    # The last hour is spared, for a day that begins a little late. A batch may come a little early, or late.
    since, spared, pauses = start, 1, np.diff(busy)
    if busy.size < (start - first) / 4 and (pauses > 1).any():
        cycle = float(np.median(pauses[pauses > 1]))
        start, spared = start + int(cycle / 2), max(1, round(_LATENESS * cycle))
    if (stop := min(delivered - spared, start + WEEK_HOURS)) <= start:
        return None
    # An hour's slip is a change of the clocks that the model's time zone does not know of.
    earlier = sorted(
        min(volume[start - back + slip : stop - back + slip].sum() for slip in (-1, 0, 1))
        for back in range(WEEK_HOURS, min(start - first, 4 * WEEK_HOURS + 1), WEEK_HOURS)
    )
    if earlier:
        missed = earlier[len(earlier) > 2]
    else:
        # In its first week, a model that has paused before may be pausing for the weekend.
        has_paused = pauses.max(initial=0) > 2
        known = start - first >= DAY_HOURS and not (has_paused and delivered - start < LONG_WEEKEND)
        span = min(stop - start, DAY_HOURS)
        days = [volume[day : day + span].sum() for day in range(start - DAY_HOURS, first - 1, -DAY_HOURS)]
        missed = known * min(days, default=0) * (stop - start) / span
    return since if missed >= _MISSED and volume[start:stop].sum() < _SILENT_SHARE * missed else None


def was_taken_over(own: Floats, total: Floats, stop: int, delivered: int) -> bool:
    """Whether the model's volume held up when a version stopped in the hour `stop`, or may have.

    It compares the nearest hours with predictions on each side, and allows for what the clock does between them.
    """
    busy = np.flatnonzero(total[:delivered] > _SILENT_SHARE * total[max(stop - DAY_HOURS, 0) : stop].mean())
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
    return bool(share < _NOTICEABLE or lost < max(needed * expected, 4 * np.sqrt(expected), _MISSED))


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


def is_usually_quiet(volume: Floats, hours: range) -> bool:
    """Whether these hours have next to no predictions, as in earlier weeks, although others have many."""
    first = int((volume > 0).argmax())
    usual = usual_volume(volume, np.array(hours), first).sum()
    if volume[hours.start : hours.stop].sum() > 2 * _MISSED:
        return False
    return bool(usual < _MISSED and usual < _SILENT_SHARE * volume[first:].mean() * len(hours))


def usual_volume(volume: Floats, hours: Ints, first: int) -> Floats:
    """The median of up to four earlier weeks, or the lower of the middle two. NaN in the first week."""
    earlier = hours - WEEK_HOURS * np.arange(1, 5)[:, None]
    weeks = np.sort(np.where(earlier >= first, volume[np.maximum(earlier, 0)], np.nan), axis=0)
    usual: Floats = weeks[np.maximum((earlier >= first).sum(axis=0) - 1, 0) // 2, np.arange(hours.size)]
    return usual
