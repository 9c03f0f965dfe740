"""A window that holds only some of the hours that it should, as after a go-live or an incident."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.changes.search import SPANS
from driftkeel.rhythm.changes.usual_mix import Variation
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS, Hours
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.window import HOUR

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


@dataclass(frozen=True, eq=False)
class HeldHours:
    """The hours that a window holds, beside the past that shows what they are usually like."""

    # By hour: the window's predictions, and those in each group that are neither the window's nor an incident's.
    rows: Floats
    past: Floats
    # The window's first hour, its length in hours, and for how many of them the version has been live.
    first: int
    length: float
    live: float

    @classmethod
    def of(
        cls, hours: Hours, summary: PredictionSummary, length: float, incidents: Sequence[tuple[float, float]]
    ) -> "HeldHours":
        held = cls.in_rows(hours, slice(hours.row_at(hours.now - length), None), length, incidents)
        # The history counts a version's hours from its first whole one.
        if summary.window.start > hours.now - length:
            held.rows[hours.row_at(summary.window.start)] += max(summary.output.rows - held.rows.sum(), 0)
        return held

    @classmethod
    def in_rows(
        cls, hours: Hours, window: slice, length: float, incidents: Sequence[tuple[float, float]]
    ) -> "HeldHours":
        own, first = hours.own[: window.stop], window.start
        sound = np.ones((len(own), 1))
        for start, end in incidents:
            sound[hours.row_at(start) : hours.row_at(end)] = 0
        in_window = own * sound * (np.arange(len(own)) >= first)[:, None]
        rows, past = in_window.sum(axis=1), hours.past[: window.stop] * sound - in_window
        began = int(own.any(axis=1).argmax()) if own.any() else len(own) - 1
        return cls(rows, past, first, length / HOUR, float(sound[max(first, began) :].sum()))

    def as_partial(self, threshold: float, variation: Variation | None) -> PartialWindow | None:
        """None for a whole window."""
        busy = int(np.count_nonzero(self.rows))
        # Within the first day, a night without predictions has shown nothing.
        needed = threshold * caution(busy if self.live <= DAY_HOURS < self.length / 2 else self.live, self.length)
        earlier = np.flatnonzero(self.past.any(axis=1))
        if not (busy and earlier.size and earlier[0] + WEEK_HOURS <= (self.rows > 0).argmax() + 1):
            return PartialWindow(self.live, needed) if needed > threshold else None
        if (tilt := self._tilt(is_short=needed > threshold)) is None:
            return None
        if busy > SPANS[-1]:
            needed = threshold
        elif variation:
            needed = max(threshold, float(variation.limit(self.rows.sum())))
        return PartialWindow(self.live, needed, tilt)

    def _tilt(self, is_short: bool) -> Floats | None:
        slots = np.arange(len(self.past)) % WEEK_HOURS
        weekly = np.stack([np.bincount(slots, column, WEEK_HOURS) for column in self.past.T], axis=1)
        weeks = np.maximum(np.bincount(slots, self.past.any(axis=1), WEEK_HOURS), 1)
        usual = weekly.sum(axis=1) / weeks * np.bincount(slots[self.first :], minlength=WEEK_HOURS).clip(0, 1)
        held = np.bincount(slots, self.rows, WEEK_HOURS).astype(float)
        if not usual.any() or not (is_short or _is_misplaced(held, usual)):
            return None
        leaning = weekly + _PRIOR_ROWS * weekly.sum(axis=0) / weekly.sum()
        mixes = leaning / leaning.sum(axis=1, keepdims=True)
        tilt: Floats = (held @ mixes / held.sum() + 1e-4) / (usual @ mixes / usual.sum() + 1e-4)
        return tilt


def _is_misplaced(held: Floats, usual: Floats) -> bool:
    actual, expected = (side.reshape(-1, _BLOCK_HOURS).sum(axis=1) / side.sum() for side in (held, usual))
    by_chance = np.sqrt(2 / np.pi * expected / held.sum()).sum()
    return bool((np.abs(actual - expected).sum() - by_chance) / 2 > _MISPLACED_SHARE)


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
