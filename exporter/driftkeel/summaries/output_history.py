"""A model's output hour by hour, over weeks. It is dense and coarse, so that a thousand of them fit in memory."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

HourlyCounts = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class OutputHistory:
    """A row for each hour of the window, and a column for each class, histogram bucket or bin of scores."""

    window: Window
    # An entry for each column, on the cells that a `PredictionSummary` would use.
    columns: Counts
    own: HourlyCounts
    all_versions: HourlyCounts
    histogram_bounds: tuple[float, ...] | None = None
    # Where the newest rows end as the source's deliveries usually do: the time from one delivery to the next.
    delivery_interval: float = 0.0
    # When rows from before its window were last seen to arrive.
    backfilled_at: float = -math.inf

    @classmethod
    def of(
        cls,
        window: Window,
        all_versions: Counts,
        own: Counts | None,
        since: float | None,
        grid: Grid | None = None,
        bounds: tuple[float, ...] | None = None,
    ) -> "OutputHistory":
        """Where the data has no versions to pick `own` by, the whole hours after `since` are the version's own."""
        names, hours = all_versions.names, window.buckets
        if grid and not names:
            column_of, cells = grid.bin_of_cell, grid.first_cell_of_bin
        else:
            column_of = cells = np.arange(len(bounds) + 2 if bounds else len(names))

        def dense(counts: Counts) -> HourlyCounts:
            columns = np.searchsorted(names, counts.names) if counts.names != names else column_of
            slots = (counts.buckets - hours.start) * cells.size + columns[counts.cells].astype(np.int64)
            return (
                sum_by(slots, counts.counts, len(hours) * cells.size).reshape(len(hours), cells.size).astype(np.float32)
            )

        everything = dense(all_versions)
        columns = Counts(np.zeros_like(cells), cells, np.ones((Counts.MEASURES, cells.size)), names)
        history = cls(window, columns, everything if own is None else dense(own), everything, bounds)
        return history.own_since(since) if own is None and since is not None else history

    def own_since(self, start: float) -> "OutputHistory":
        """With the hours before a time taken for another version's."""
        if start <= self.window.start:
            return self
        return replace(self, own=self.own * (np.array(self.window.buckets) * self.window.width >= start)[:, None])

    def within(self, window: Window) -> "OutputHistory":
        """The window must lie inside its own."""
        rows = slice(*(bucket - self.window.buckets.start for bucket in (window.buckets.start, window.buckets.stop)))
        own = self.own[rows]
        return replace(
            self, window=window, own=own, all_versions=own if self.all_versions is self.own else self.all_versions[rows]
        )
