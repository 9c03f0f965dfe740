"""Predictions that come in batches, found by the rule that the verdicts use."""

from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.rhythm import EARLIER, LONGEST_PAST, history_windows
from driftkeel.rhythm.volume.batches import Runs
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import DAY, HOUR, WEEK

# How far back the exporter looks for batches.
REACH = history_windows(LONGEST_PAST)[EARLIER].length


@dataclass(frozen=True, eq=False)
class Batches:
    # A time just before each batch.
    starts: Floats
    # When the next one is overdue.
    overdue: float

    @classmethod
    def of_times(cls, times: Floats) -> "Batches | None":
        times = times[np.isfinite(times)]
        if not times.size:
            return None
        hours = np.ceil(times[times > times.max() - REACH] / HOUR).astype(np.int64) - 1
        return cls.of_volume(np.bincount(hours - hours.min()).astype(float), hours.min() * HOUR)

    @classmethod
    def of_volume(cls, volume: Floats, start: float) -> "Batches | None":
        """`volume` has the predictions of each hour from `start` on."""
        runs = Runs.of(volume)
        if (latest := runs.overdue_after(volume.size)) is None:
            return None
        # A batch's first few rows may fall in the hour before.
        return cls(start + (runs.firsts - 1) * HOUR, start + latest[1] * HOUR)

    def sizes(self, times: Floats, counts: Floats | None = None) -> Floats:
        """The predictions in each batch."""
        return np.histogram(times, np.append(self.starts, np.inf), weights=counts)[0].astype(float)

    def baseline_end(self, sizes: Floats, enough: int) -> float | None:
        """After the batches of about four weeks, or as many as hold enough, but half at most. None if there is one."""
        starts, sizes = self.starts[sizes > 0], sizes[sizes > 0]
        if starts.size < 2:
            return None
        is_early = (starts < starts[0] + 3.5 * WEEK) | (sizes.cumsum() - sizes < enough)
        return float(starts[min(int(is_early.sum()), starts.size // 2)])

    def sentence(self, window_days: int | None = None) -> str:
        seen = f"Predictions come in batches about every {np.median(np.diff(self.starts)) / DAY:.0f} days"
        if window_days:
            return f"{seen}; one is too small to judge, so the window of {window_days} days holds several."
        return f"{seen}; the latest stays in force until the next is overdue, and a missed one warns."
