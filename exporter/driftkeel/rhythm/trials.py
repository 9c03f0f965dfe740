"""Load tests and other trials, which come before a model goes live."""

import numpy as np

from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Floats

STEADY_HOURS, TRIAL_DAYS = 6, 4
# So many empty hours end a trial.
PAUSE = 3


def go_live_after_trials(volume: Floats) -> int | None:
    """The first hour of steady traffic, if a few far shorter stretches of predictions came before it."""
    busy = np.flatnonzero(volume)
    longest = 0.0
    for stretch in np.split(busy, np.flatnonzero(np.diff(busy) > PAUSE)[: TRIAL_DAYS + 1] + 1)[: TRIAL_DAYS + 1]:
        rows = volume[stretch]
        if longest and rows.size >= max(STEADY_HOURS, 2 * longest):
            return int(stretch[0])
        if rows.sum() >= FEWEST_PREDICTIONS:
            # In equally busy hours, so that stray predictions count for next to nothing.
            longest = max(longest, rows.sum() ** 2 / (rows @ rows))
    return None
