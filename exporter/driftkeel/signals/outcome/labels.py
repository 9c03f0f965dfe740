"""The labels that a verdict may use: which of them are mature, and what is known of the weeks before the window."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.stats.maturity import MATURE_SHARE, Arrivals
from driftkeel.stats.stretches import from_each
from driftkeel.summaries.readings import OUTCOMES, OutcomeSummary, Reading
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

# The names of the window with the weeks before it: of the version, and of all versions.
OWN_PAST, WHOLE_PAST = "own_outcomes", "all_outcomes"


def outcomes_in(reading: Reading, window: Window) -> OutcomeSummary:
    """Those of a window that the outcome signal has judged."""
    summary = reading.outcomes
    assert isinstance(summary, OutcomeSummary)
    past = reading.get(OWN_PAST)
    return (past if window.start < summary.window.start and isinstance(past, OutcomeSummary) else summary).within(
        window
    )


def own_labels_since(reading: Reading, start: float) -> Reading:
    cut = Reading(reading)
    for name in (OUTCOMES, OWN_PAST):
        if isinstance(one := reading.get(name), OutcomeSummary) and start > one.window.start:
            cut[name] = replace(one.within(replace(one.window, start=min(start, one.window.end))), has_earlier=False)
    return cut


@dataclass(frozen=True, eq=False)
class Labels:
    reading: Reading
    summary: OutcomeSummary
    # False where the config says how long labels take.
    learns_delay: bool
    # The baseline's, for a binary model.
    positive_rate: float | None = None
    # Whether the window holds one batch of a feed that is alive, so that earlier ones say what it cannot.
    in_batches: bool = False

    @property
    def own_past(self) -> OutcomeSummary:
        return self._past(OWN_PAST)

    @property
    def whole_past(self) -> OutcomeSummary:
        return self._past(WHOLE_PAST)

    @cached_property
    def may_be_immature(self) -> bool:
        """Whether so many labels are missing that only older predictions can show if they will come."""
        summary, rate = self.summary, self.positive_rate
        is_fed = summary.feed_is_on_time or (summary.fed_until or 0) > summary.window.start
        is_alive = self.in_batches or summary.losses.rows or is_fed
        if not (self.learns_delay and is_alive and self._missing):
            return False
        usual, found = np.array([summary.predictions.rows]), [summary.predictions.rows - self._missing]
        if rate is not None:
            positives = float(summary.losses.counts @ summary.losses.hits)
            usual, found = usual * [1, rate, 1 - rate], [*found, positives, summary.losses.rows - positives]
        return bool((np.minimum(usual - found, self._missing) > (1 - MATURE_SHARE) * usual).any())

    @cached_property
    def end(self) -> float | None:
        """Up to when predictions are mature, if that is known yet."""
        if not (self.learns_delay and self._missing):
            return self.summary.window.end
        summary = self.whole_past if self.may_be_immature else self.summary
        losses, rate = summary.losses, self.positive_rate
        classes = summary.by_label if rate is None else Counts.of(losses.buckets, losses.hits, losses.counts)
        return Arrivals(
            summary.window, summary.predictions, classes, summary.label_wait, rate, summary.has_earlier
        ).mature_end()

    @cached_property
    def mature(self) -> OutcomeSummary:
        window = self.summary.window
        if self.end is None:
            return self.summary.within(replace(window, end=window.start))
        if self.end >= window.end:
            return self.summary
        past = self.own_past if self.may_be_immature else self.summary
        return outcomes_in(self.reading, _mature_window(self.summary, past, self.end))

    @cached_property
    def labeled(self) -> OutcomeSummary:
        """The mature predictions, and all later ones that have a label."""
        return outcomes_in(self.reading, replace(self.summary.window, start=self.mature.window.start))

    @cached_property
    def _missing(self) -> float:
        predictions = self.summary.predictions
        return float(predictions.counts @ (predictions.cells == 0))

    def _past(self, name: str) -> OutcomeSummary:
        past = self.reading.get(name)
        reaches = isinstance(past, OutcomeSummary) and past.window.start < self.summary.window.start
        return past if reaches and isinstance(past, OutcomeSummary) else self.summary


def _mature_window(plain: OutcomeSummary, past: OutcomeSummary, end: float) -> Window:
    """The window up to `end`. Once half of its predictions are immature, it reaches back for others."""
    window, end = plain.window, max(end, past.window.start)
    mature = past.predictions.within(range(replace(past.window, end=end).buckets.stop))
    enough = mature.buckets[from_each(mature.counts) >= plain.predictions.rows / 2]
    start = min(window.start, past.window.start_of(int(enough[-1])) if enough.size else past.window.start)
    return replace(window, start=min(start, end), end=end)
