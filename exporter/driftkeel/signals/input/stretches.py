"""Finds the stretches of a window in which odd rows are too common for chance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from driftkeel.signals.input.broken_input import BrokenCause
from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.quality import divergence
from driftkeel.summaries.arrays import Bools, Floats

# The log likelihood ratio against the baseline's share that a stretch needs. Chance reaches it once in 10^9.
_EVIDENCE = 21.0
SOUND_ROWS = 100
# Enough for a fault on every night of the window.
_MOST_STRETCHES = 10
_FEWEST_NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Suspect:
    cause: BrokenCause
    detail: str
    # A flag for each of the window's buckets.
    buckets: Bools
    ongoing: bool


def odd_stretches(
    cause: BrokenCause,
    describe: Callable[[float], str],
    odd: Floats,
    rows: Floats,
    usual: float,
    *,
    least: float,
    dividing: float,
) -> Iterator[Suspect]:
    """The stretches in which odd rows pass the `dividing` share, if they reach `least` and chance cannot explain it."""
    weights, flagged = odd - dividing * rows, np.zeros(rows.size, bool)
    needed = _EVIDENCE * _burstiness(odd[weights < 0], rows[weights < 0])
    for _ in range(_MOST_STRETCHES):
        run = heaviest_run(weights)
        total, share = rows[run].sum(), odd[run].sum() / max(rows[run].sum(), 1)
        # Where the whole window has moved, a stretch must stand out from the rest of it too.
        elsewhere = (odd[~flagged].sum() - odd[run].sum()) / max(rows[~flagged].sum() - total, SOUND_ROWS)
        if share < least or total < 30 or total * divergence(share, max(usual, elsewhere, 1e-3)) < needed:
            break
        flagged[run], weights[run] = True, -rows.sum()
    if flagged.any():
        sound_since = rows[np.flatnonzero(flagged)[-1] + 1 :].sum()
        yield Suspect(
            cause, describe(odd[flagged].sum() / rows[flagged].sum()), flagged, bool(sound_since < SOUND_ROWS)
        )


def _burstiness(odd: Floats, rows: Floats) -> float:
    """How many rows count as one, as when a user repeats a request. Comparing neighbours leaves out the daily wave."""
    if rows.size < _FEWEST_NEIGHBOURS or not odd.any():
        return 1.0
    share = odd.sum() / rows.sum()
    by_chance = share * (1 - share) * (1 / rows[1:] + 1 / rows[:-1])
    return max(float(np.mean(np.diff(odd / rows) ** 2 / by_chance)), 1.0)
