"""Tells predictions that came on top of the usual ones, as a backfill does, from a change in the usual ones."""

import numpy as np

from driftkeel.rhythm.changes.search import ChangeSearch
from driftkeel.rhythm.hours import DAY_HOURS, LONGEST_BURST, UNRELATED_PSI, WEEK_HOURS
from driftkeel.rhythm.volume.silence import usual_volume
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats, Ints

# Bursts on more days than this are a part of the model's traffic.
RARE_BURSTS = 2
_SURPLUS = 1.25
# Of the rows that the change would have taken from the other groups: how many may really be missing.
_MISSING = 0.4
# A backfill is the same model's work, so no more of it than this is in classes that the baseline lacks, or missing.
_UNSEEN = 0.1
# For each row of its surplus, a surge moves the mix by less than this share of what the change does.
_UNUSUAL_IN_A_SURGE = 0.4
# More than this many times the usual is a job, whose first rows may well have the usual mix.
_LARGEST_SURGE = 10
# Office hours are a little more of the week.
_BUSY_HOURS = 0.2


def burst_at(noticed: int, search: ChangeSearch, usual: Floats) -> range | None:
    """The few hours of more traffic than usual that explain a change, if every group still has its usual rows.

    `usual` is each hour's mix.
    """
    own, served = search.own, search.served
    hours = np.arange(max(noticed - LONGEST_BURST - DAY_HOURS, 0), min(noticed + LONGEST_BURST + 1, len(own)))
    shape, typical = _earlier_volumes(served, hours) * np.where(hours == len(own) - 1, search.elapsed, 1)
    # An outage or a holiday says nothing about the level that traffic comes back to.
    day_before = (hours < noticed - LONGEST_BURST) & (shape > 0) & (served[hours] >= typical / 2)
    # A rollout adds to a version's own traffic, and a new shadow version to the model's. A burst adds to both.
    volumes = np.stack([own[hours].sum(axis=1), served[hours]])
    normal = np.outer((volumes @ day_before + 1) / (shape @ day_before + 1), shape)
    has_surplus = (volumes > _SURPLUS * normal + 3 * np.sqrt(normal + 1)).all(axis=0)
    has_surplus &= served[hours] > _SURPLUS * typical
    calm, at = np.concatenate([[-1], np.flatnonzero(~has_surplus), [hours.size]]), noticed - int(hours[0])
    run = slice(int(calm[calm < at][-1]) + 1, int(calm[calm >= at][0]))
    if not has_surplus[at] or (burst := hours[run]).size > LONGEST_BURST or not _is_steady_before(burst, search):
        return None
    calm_rows, may_miss = normal[0, run], _MISSING
    if (surge := _surge_before(noticed - burst[0], own[burst], usual[burst], calm_rows)).size:
        # The usual predictions had risen already, so it is their new number that must go on.
        level = (volumes[0, run][surge] / np.maximum(calm_rows[surge], 1)).max()
        burst, calm_rows = burst[surge[-1] + 1 :], level * calm_rows[surge[-1] + 1 :]
        # A surge that began inside an hour is larger than that hour shows.
        may_miss /= 2
    actual, expected = own[burst].sum(axis=0), calm_rows @ usual[burst]
    if actual[search.expected == 0].sum() > _UNSEEN * (actual.sum() - expected.sum()):
        return None
    missing = np.maximum(expected - np.sqrt(expected) - actual, 0).sum()
    displaced = np.maximum(expected - actual * expected.sum() / actual.sum(), 0).sum()
    return range(burst[0], burst[-1] + 1) if missing <= may_miss * displaced else None


def _surge_before(noticed: int, own: Floats, usual: Floats, calm_rows: Floats) -> Ints:
    """Among hours with a surplus: those before the change in which the surplus had the usual mix."""
    rows = own.sum(axis=1)
    unusual = np.abs(own - rows[:, None] * usual).sum(axis=1) / (rows - calm_rows)
    is_surge = (unusual < _UNUSUAL_IN_A_SURGE * unusual[noticed]) & (rows < _LARGEST_SURGE * calm_rows)
    return np.flatnonzero(is_surge[:noticed])


def _is_steady_before(burst: Ints, search: ChangeSearch) -> bool:
    """If not, the model works in batches, perhaps with health checks in between, and each batch must be judged."""
    past, served = search.past[: burst[0]], search.served[: burst[0]]
    busy = np.flatnonzero(past.any(axis=1))
    if not search.own[: burst[0]].any() or not busy.size or busy.size < _BUSY_HOURS * (len(past) - busy[0]):
        return False
    as_large = np.flatnonzero(served > max(search.served[burst].max() / 2, 5 * float(np.median(served[busy]))))
    most_hours = (past[busy] / past[busy].sum(axis=1, keepdims=True)).mean(axis=0)
    is_like_baseline = psi_terms(search.expected, most_hours, 1e-3).sum() < UNRELATED_PSI
    return bool(is_like_baseline and np.unique(as_large // DAY_HOURS).size <= RARE_BURSTS)


def _earlier_volumes(served: Floats, hours: Ints) -> Floats:
    """The most and the median that each hour had in earlier weeks or, in the first week, on earlier days."""
    first = int((served > 0).argmax())
    step = WEEK_HOURS if hours[0] - WEEK_HOURS >= first else DAY_HOURS
    earlier = hours - step * np.arange(1, 7)[:, None]
    most = (served[np.maximum(earlier, 0)] * (earlier >= 0)).max(axis=0)
    return np.stack([most, np.nan_to_num(usual_volume(served, hours, first, step))])
