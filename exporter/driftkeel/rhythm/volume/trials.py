"""Load tests and other trials, which come before a model goes live."""

import numpy as np

from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Floats

STEADY_HOURS, TRIAL_DAYS = 6, 4
# So many empty hours end a trial.
PAUSE = 3
_MOST_TRIALS = 12


def typical_count(rows: Floats) -> float:
    """Of the bucket that the average prediction is made in."""
    return float(rows @ rows / max(rows.sum(), 1))


def filled_buckets(rows: Floats) -> float:
    """How many equally busy buckets these amount to. Stray predictions count for next to nothing."""
    return float(rows.sum() / max(typical_count(rows), 1))


def is_steadier(hours: float, than: float) -> bool:
    """Whether traffic lasts so much longer than some other that only it can be the model in service."""
    return hours >= max(STEADY_HOURS, min(2 * than, than + STEADY_HOURS))


def go_live_after_trials(volume: Floats, hours_each: float = 1) -> int | None:
    """The first bucket of steady traffic, if a few shorter stretches of predictions came before it."""
    busy = np.flatnonzero(volume)
    resumed = np.flatnonzero(np.diff(busy) > max(PAUSE / hours_each, 1)) + 1
    longest = 0.0
    for stretch in np.split(busy, resumed[: _MOST_TRIALS + 1])[: _MOST_TRIALS + 1]:
        rows = volume[stretch]
        if longest and is_steadier(rows.size * hours_each, longest):
            return int(stretch[0])
        if rows.size * hours_each > TRIAL_DAYS * 24:
            break
        if rows.sum() >= FEWEST_PREDICTIONS:
            longest = max(longest, filled_buckets(rows) * hours_each)
    return None
