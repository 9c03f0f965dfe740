"""Whether a feed of labels has been silent for longer than it usually is."""

import math

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import WEEK, Window

# A feed that is loaded every night is this far behind, and alive.
NIGHTLY = 26 * 3600.0
# Where this many labels were to be expected, a healthy feed gives none less than once in a million.
UNMISSABLE = 14
LONG_WEEKEND = 3 * 86400.0


def silent_since(window: Window, delay: float, times: Floats, rows: Counts | None) -> float | None:
    """For a feed that writes every label: the time after which predictions have none, once that is no usual pause."""
    if not times.size:
        return None
    recent = times[times > times[-1] - 5 * WEEK]
    usual = np.diff(recent).max(initial=0) if np.ptp(recent) > WEEK else LONG_WEEKEND
    until = max(math.ceil((times[-1] - delay) / window.width) * window.width, window.start)
    is_missed = rows is None or rows.within(range(int(until // window.width), window.buckets.stop)).rows > UNMISSABLE
    return until if is_missed and window.end + delay - times[-1] > max(1.5 * usual, NIGHTLY) else None
