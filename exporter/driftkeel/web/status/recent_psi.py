"""Recent PSI and its limit at each past hour, from the same search that finds sudden shifts."""

import numpy as np

from driftkeel.rhythm.changes.analysis import search_in
from driftkeel.rhythm.changes.incidents import find_episodes
from driftkeel.rhythm.changes.usual_mix import distances
from driftkeel.rhythm.hours import WEEK_HOURS, Hours
from driftkeel.summaries.arrays import Floats
from driftkeel.web.status.trend import ROWS_PER_POINT


def recent_psi(hours: Hours, threshold: float, length: int) -> Floats:
    """PSI and limit in each of so many last hours, or NaN.

    They are of the shortest span that has enough rows or, during an incident, of up to a week since it began.
    """
    search, _ = search_in(hours, threshold)
    size = len(search.own)
    episodes, _, search = find_episodes(search, size)
    figures, volume = np.full((2, max(size, length)), np.nan), search.own.sum(axis=1)
    searched = figures[:, -size:]
    calm_starts = [0, *(size if one.over is None else one.last + 1 for one in episodes)]
    for start, stop in zip(calm_starts, [*(one.first for one in episodes), size], strict=True):
        for spans, psi, limit in search.judged(range(max(start, size - length), stop), start):
            # Where an hour is set more than once, the last counts.
            order = np.argsort(np.where(spans.rows >= ROWS_PER_POINT, 1, -1) / spans.rows)
            searched[:, spans.lasts[order]] = psi[order], limit[order]
    for one, stop in zip(episodes, calm_starts[1:], strict=True):
        lasts = one.first + np.flatnonzero(volume[one.first : stop])
        if lasts.size:
            firsts = np.maximum(one.first, lasts + 1 - WEEK_HOURS)
            searched[0, lasts] = distances(search.own, one.evidence.usual, firsts, lasts)
            searched[1, lasts] = threshold
    figures[:, ~np.isfinite(figures[1])] = np.nan
    return figures[:, -length:]
