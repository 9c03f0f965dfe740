"""A window that holds only some of the hours that it should, as after a go-live or an incident."""

from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.hours import WEEK_HOURS
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats

_BLOCK_HOURS = 6
# A window is whole if no more than this share of its rows lies in other hours than usual.
_MISPLACED_SHARE = 0.15
# With no past, the PSI needed grows with the week's hours over those covered, to this power and up to this factor.
_EXPONENT, _MOST_FACTOR = 0.75, 15.0
_PRIOR_ROWS = 20
# Some hours use only some bins, so a bin that is emptier than this part of its share counts as no emptier.
_EMPTIEST = 0.2


@dataclass(frozen=True, eq=False)
class PartialWindow:
    # How many of the window's hours the version has been live for, incidents left out.
    hours: float
    # The PSI that it takes for drift.
    needed: float
    # For each group of bins: how much more common it usually is in these hours than in the whole window.
    tilt: Floats | None = None


def psi_of_some_hours(expected: Floats, actual: Floats, epsilon: float) -> float:
    """What is held against the PSI that a partial window needs."""
    return float(psi_terms(expected, np.maximum(actual, _EMPTIEST * expected), epsilon).sum())


def tilt_of(rows: Floats, past: Floats, window: range, is_short: bool) -> Floats | None:
    """None for a whole window. `rows` are the window's by hour, and `past` holds none of them."""
    slots = np.arange(len(past)) % WEEK_HOURS
    weekly = np.stack([np.bincount(slots, column, WEEK_HOURS) for column in past.T], axis=1)
    weeks = np.maximum(np.bincount(slots, past.any(axis=1), WEEK_HOURS), 1)
    usual = weekly.sum(axis=1) / weeks * np.bincount(slots[window.start :], minlength=WEEK_HOURS).clip(0, 1)
    held = np.bincount(slots, rows, WEEK_HOURS)
    if not usual.any():
        return None
    actual, expected = (side.reshape(-1, _BLOCK_HOURS).sum(axis=1) / side.sum() for side in (held, usual))
    by_chance = np.sqrt(2 / np.pi * expected / held.sum()).sum()
    if not is_short and (np.abs(actual - expected).sum() - by_chance) / 2 <= _MISPLACED_SHARE:
        return None
    mixes = (weekly + _PRIOR_ROWS * weekly.sum(axis=0) / weekly.sum()) / (
        weekly.sum(axis=1, keepdims=True) + _PRIOR_ROWS
    )
    tilt: Floats = (held @ mixes / held.sum() + 1e-4) / (usual @ mixes / usual.sum() + 1e-4)
    return tilt


def caution(covered: float, whole: float) -> float:
    """How many times the threshold a window needs that has no past, and covers only so many of its hours.

    >>> [round(caution(hours, 168), 1) for hours in (2, 24, 72, 168)]
    [15.0, 4.3, 1.9, 1.0]
    """
    if covered >= (1 - _MISPLACED_SHARE) * min(whole, WEEK_HOURS):
        return 1.0
    part, full = (
        min((WEEK_HOURS / max(min(hours, WEEK_HOURS), 1)) ** _EXPONENT, _MOST_FACTOR) for hours in (covered, whole)
    )
    return float(part / full)
