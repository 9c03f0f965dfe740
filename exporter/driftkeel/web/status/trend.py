"""The figures of one chart over time, and how rows are gathered into its points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.charts import GREY, Line
from driftkeel.rhythm.hours import WEEK_HOURS
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.window import HOUR
from driftkeel.wording import duration

_PAUSE_IN_A_BATCH = 3 * HOUR
# A point pools so many buckets that it usually has this many rows.
ROWS_PER_POINT, _POOLINGS = 200, (1, 3, 6, 12, 24)


@dataclass(frozen=True)
class Trend:
    title: str
    times: Floats
    lines: Sequence[Line]
    covering: tuple[float, ...] = (0,)

    def without_gaps(self) -> "Trend":
        """A point for each batch, joined to the next."""
        kept = np.flatnonzero(np.isfinite(np.array(self.lines[-1].values, float)))
        lines = [replace(line, values=[line.values[at] for at in kept.tolist()]) for line in self.lines]
        return replace(self, times=self.times[kept], lines=lines)


def shown_hours(in_batches: bool) -> int:
    return (14 if in_batches else 2) * WEEK_HOURS


def batches_in(filled: Ints, width: float) -> tuple[Ints, Ints]:
    """The first and the last bucket of each, from the sorted buckets that have rows."""
    is_apart = np.diff(filled) > max(1, _PAUSE_IN_A_BATCH / width)
    return filled[np.append(True, is_apart)], filled[np.append(is_apart, True)]


def buckets_per_point(rows: Floats) -> int:
    typical = float(np.median(rows[rows > 0])) if rows.any() else 0.0
    return next((length for length in _POOLINGS if length * typical >= ROWS_PER_POINT), _POOLINGS[-1])


def per_unit(seconds: float) -> str:
    """
    >>> per_unit(3600), per_unit(7200)
    ('per hour', 'per 2 hours')
    """
    return "per " + duration(seconds).removeprefix("1 ")


def level(name: str, value: float | None, times: Floats, colour: str = GREY) -> Line:
    return Line(name, [value] * times.size, colour, "dashed")
