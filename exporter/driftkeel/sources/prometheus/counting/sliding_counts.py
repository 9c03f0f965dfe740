"""The counts of several models over a sliding window, brought up to date with a few queries for all of them."""

import math
from collections.abc import Sequence

from driftkeel.sources.prometheus.client import Client, TooLargeError, TooSlowError
from driftkeel.sources.prometheus.counting.increases import Increases, values_at_ends
from driftkeel.sources.prometheus.counting.queries import Queries, Steps
from driftkeel.sources.prometheus.counting.replicas import ReplicaLabels
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.counting.series import SeriesIndex
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.summaries.window import Window

_LONGEST_OVERLAP = 600.0
_LONGEST_GAP = 86400.0
_POINTS_PER_QUERY = 150_000
# Where no series is live yet: the steps to ask for, and how many series each selector may turn out to have.
_STEPS_OF_UNKNOWN_SIZE, _UNKNOWN_SERIES = 24, 800


class SlidingCounts:
    def __init__(self, client: Client, selectors: Sequence[ModelSelector], replica_label: str | None) -> None:
        self.selectors = selectors
        self.counts_of: dict[ModelSelector, SelectorCounts] = {}
        self._replicas = ReplicaLabels(client, selectors[0].shape, replica_label)
        self._queries = Queries(
            client, selectors, overlap=min(selectors[0].shape.lookback.length / 4, _LONGEST_OVERLAP)
        )
        self._series_index = SeriesIndex(selectors[0].shape, {}, self._replicas)
        self._window = Window(0, 0, 1)
        self._counted_until = -math.inf
        self._last_length = 0.0
        self._live_series = 0
        self._most_steps = math.inf

    def update(self, window: Window) -> None:
        """Increases up to the window's end. After an error, the next call goes on from the last whole step."""
        window = self._replicas.window = window.in_milliseconds()
        if not self._series_index or not self._window.start <= window.start <= self._counted_until <= window.end:
            self._open(window)
        elif window.buckets != self._window.buckets:
            in_use = self._series_index.forget(before=max(window.start, self._counted_until - _LONGEST_GAP))
            for counts in self.counts_of.values():
                counts.slide(window.buckets, in_use)
        self._count_to_end(window)

    def _open(self, window: Window) -> None:
        """Find each series' value at the window's start. It takes a run-up, in case of a restart just before."""
        width = window.width
        run_up = Window(((window.start - self._queries.overlap) // width - 1) * width, window.start, width)
        self._counted_until = -math.inf
        self.counts_of = {selector: SelectorCounts(run_up.buckets) for selector in self.selectors}
        self._series_index = SeriesIndex(self.selectors[0].shape, self.counts_of, self._replicas)
        (values,) = values_at_ends(self._queries, self._series_index, Steps(run_up.start - width, width, 1))
        for series, value in values.items():
            series.value, series.seen, series.family.seen = value, run_up.start, run_up.start
        self._counted_until, self._last_length, self._live_series = run_up.start, width, len(values)
        self._count_to_end(run_up)
        in_use = self._series_index.forget(before=window.start)
        for counts in self.counts_of.values():
            counts.slide(window.buckets, in_use, afresh=True)

    def _count_to_end(self, window: Window) -> None:
        self._window = window
        while self._counted_until < window.end:
            steps = self._next_steps()
            try:
                self._count(steps)
            except (TooLargeError, TooSlowError) as error:
                if steps.number > 1:
                    self._most_steps = steps.number // 4 or 1
                if steps.number == 1 or isinstance(error, TooSlowError):
                    raise

    def _next_steps(self) -> Steps:
        """Whole buckets where there are any, and otherwise what lies before the next bucket's edge."""
        start, end, width = self._counted_until, self._window.end, self._window.width
        if start % width or end - start < width:
            return Steps(start, min(end, (start // width + 1) * width) - start, 1)
        unknown = max(_STEPS_OF_UNKNOWN_SIZE, _POINTS_PER_QUERY // (_UNKNOWN_SERIES * len(self.selectors)))
        affordable = _POINTS_PER_QUERY // self._live_series if self._live_series else unknown
        return Steps(start, width, int(min((end - start) // width, max(affordable, 1), self._most_steps)))

    def _count(self, steps: Steps) -> None:
        count = Increases(self._queries, self._series_index, steps, self._window, self._last_length)
        for step in range(steps.number):
            count.add_step(step)
            self._counted_until, self._last_length = steps.end_of(step), steps.length
        self._live_series = len(count.ends[-1])
        if steps.number > 1:
            self._series_index.forget(before=self._counted_until - _LONGEST_GAP)
