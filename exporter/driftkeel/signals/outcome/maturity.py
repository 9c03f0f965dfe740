"""Which predictions have the labels that they will get, by how coverage grows with a prediction's age."""

import math
from dataclasses import replace

import numpy as np

from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.window import Window

# Predictions are mature once they have this share of the coverage that older ones reach.
MATURE_SHARE = 0.95
# A shortfall of labels is more than chance from so many standard errors on.
_SURE = 3.5
_LABELS_TO_SETTLE = 100


def mature_end(summary: OutcomeSummary) -> float | None:
    """The time up to which predictions are mature. None while even the oldest are still gaining labels."""
    window, counts = summary.window, summary.predictions
    # By age, up to the oldest bucket that has a label.
    ages = window.buckets.stop - 1 - counts.buckets
    labels = np.trim_zeros(sum_by(ages, counts.counts * counts.cells), "b")
    if not labels.size:
        return window.end
    rows, age, earlier = sum_by(ages, counts.counts)[: labels.size], 0, -1
    while age > earlier:
        coverage = labels[age:].sum() / rows[age:].sum()
        earlier, age = age, max(age, _first_plateau(rows, labels, coverage, window.day))
    shortfall, expected = coverage * rows[:age].sum() - labels[:age].sum(), coverage * rows[:age].sum()
    noise = math.sqrt(expected * (1 - coverage) * rows.sum() / rows[age:].sum())
    # By Markov's inequality, few labels take much longer than the usual wait. Others that are missing are not late.
    longest = math.inf if summary.label_wait is None else summary.label_wait / math.sqrt(1 - MATURE_SHARE)
    if age * window.width > longest + 2 * window.width:
        return window.end_of(math.floor((window.end - longest) / window.width))
    # In a feed's first days, a hint of growth is enough to wait.
    is_young = labels.size < 3 * window.day
    is_growing = shortfall > (_SURE / 2 if is_young else _SURE) * noise
    level, growing = labels.size - age, age - int((labels > 0).argmax())
    may_grow = (is_growing and level < 2 * growing) or labels.size * window.width < 3 * (summary.label_wait or 0)
    if may_grow and coverage < MATURE_SHARE:
        return None
    return window.start_of(window.buckets.stop - age) if is_growing else window.end


def mature_window(window: Window, end: float, not_before: float) -> Window:
    """The window up to `end`. Once half of it is immature, it reaches further back."""
    half = (end - (window.end - window.start) / 2) // window.width * window.width
    return replace(window, start=min(max(min(window.start, half), not_before), end), end=end)


def _first_plateau(rows: Floats, labels: Floats, coverage: float, day: int) -> int:
    """The first age past which a day's predictions have enough labels. An older gap in the feed is no delay."""
    shortfall, seen = (np.append(0, part.cumsum()) for part in (MATURE_SHARE * coverage * rows - labels, rows))
    age = 0
    while True:
        horizon = max(age + day, int(np.searchsorted(seen, seen[age] + _LABELS_TO_SETTLE / coverage)))
        if not (later := int(shortfall[age : min(horizon + 1, rows.size)].argmax())):
            return age
        age += later
