"""The labels that a verdict may use: which of them are mature, and what is known of the weeks before the window."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.stats.labels.best_case import at_best
from driftkeel.stats.labels.foretold_loss import ForetoldLoss
from driftkeel.stats.labels.maturity import MATURE_SHARE, mature_end
from driftkeel.stats.labels.order import correction_wait, follows_score, slower_wait
from driftkeel.stats.stretches import from_each
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OUTCOMES, OutcomeSummary, Reading
from driftkeel.summaries.tally import Losses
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
    held_out: BaselineOutcomes
    # Whether the window holds one batch of a feed that is alive, so that earlier ones say what it cannot.
    in_batches: bool = False
    # Up to when they were mature while outcomes drifted. A wait that is learned varies, and must not undo a page.
    were_mature: float = 0.0
    # Whether the last verdict was a loss of ranking. Its labels then count until there are mature ones.
    had_lost_ranking: bool = False
    foretold: ForetoldLoss | None = None

    @cached_property
    def own_past(self) -> OutcomeSummary:
        return self.fair(self._past(OWN_PAST))

    @cached_property
    def whole_past(self) -> OutcomeSummary:
        return self.fair(self._past(WHOLE_PAST))

    @cached_property
    def may_be_immature(self) -> bool:
        """Whether so many labels are missing, or may be corrected, that only older predictions can show what comes."""
        summary, rate = self.summary, self.hit_rate
        is_fed = summary.feed_is_on_time or (summary.fed_until or 0) > summary.window.start
        if not (self.learns_delay and (self.in_batches or summary.losses.rows or is_fed)):
            return False
        usual, found = np.array([summary.predictions.rows]), [summary.predictions.rows - self._missing]
        if rate is not None:
            hits = float(summary.losses.counts @ summary.losses.hits)
            usual, found = usual * [1, rate, 1 - rate], [*found, hits, summary.losses.rows - hits]
        if (np.minimum(usual - found, self._missing) > (1 - MATURE_SHARE) * usual).any():
            return True
        if (slower := slower_wait(self._past(WHOLE_PAST).waits, summary.window.width)) is None:
            return bool(summary.waits.rows and (found < usual / 2).any())
        return slower > summary.window.day * summary.window.width

    @cached_property
    def end(self) -> float | None:
        """Up to when predictions are mature, if that is known yet."""
        if not (self.learns_delay and (self._missing or self.summary.waits.rows)):
            return self.summary.window.end
        summary = self._past(WHOLE_PAST) if self.may_be_immature else self.summary
        # In a feed's first days, the labels that take longer have not begun to come.
        if summary.waits.rows and not self.summary.has_earlier and self._are_chosen_by_score(summary):
            return None
        end = mature_end(summary, self.hit_rate, self.held_out.kind is LossKind.BINARY)
        return min(max(end or 0, self.were_mature), summary.window.end) if self.were_mature else end

    @cached_property
    def mature(self) -> OutcomeSummary:
        window = self.summary.window
        if self.end is None:
            return self.summary.within(replace(window, end=window.start))
        if self.end >= window.end:
            return self.summary
        past = self._past(OWN_PAST) if self.may_be_immature else self.summary
        return outcomes_in(self.reading, _mature_window(self.summary, past, self.end))

    @cached_property
    def labeled(self) -> OutcomeSummary:
        """The mature predictions, and all later ones that have a label, unless their score decided that."""
        return self.fair(outcomes_in(self.reading, replace(self.summary.window, start=self.mature.window.start)))

    @cached_property
    def immature(self) -> OutcomeSummary:
        return self.labeled.within(replace(self.labeled.window, start=self.mature.window.end))

    def at_best(self, held_out: Losses, ratio: float) -> Losses | None:
        """All labels, with those that are still due as good as they can be. None unless that passes the `ratio`."""
        early, past = self.immature, self.whole_past
        if not (early.losses.rows and early.predictions.rows) or correction_wait(past.waits, past.window.width):
            return None
        mature, buckets = past.within(replace(past.window, end=self.mature.window.end)), early.window.buckets
        coverage = mature.losses.rows / mature.predictions.rows if mature.losses.rows and self.end else 1
        due = coverage * sum_by(early.predictions.buckets - buckets.start, early.predictions.counts, len(buckets))
        best = at_best(early.losses, buckets.start, due, held_out, ratio)
        return best and self.mature.losses + best

    @cached_property
    def come_in_any_order(self) -> bool:
        """Whether label times show that good and bad outcomes wait about alike."""
        return slower_wait(self.whole_past.waits, self.summary.window.width) == 0

    def fair(self, summary: OutcomeSummary) -> OutcomeSummary:
        """Without any early labels that would mislead."""
        if not self._follows_score:
            return summary
        mature = summary.within(replace(summary.window, end=max(self.mature.window.end, summary.window.start)))
        return replace(mature, window=summary.window, predictions=summary.predictions)

    @cached_property
    def _follows_score(self) -> bool:
        """As where high scores are reviewed at once. The first labels then say that the model ranks badly."""
        if not self.summary.unlabeled.rows or self.end == self.summary.window.end:
            return False
        if self.had_lost_ranking and not self.mature.losses.rows:
            return False
        start = self.summary.window.start if self.end is None else self.end
        return self._are_chosen_by_score(outcomes_in(self.reading, replace(self.summary.window, start=start)))

    def _are_chosen_by_score(self, summary: OutcomeSummary) -> bool:
        return self.held_out.kind is LossKind.BINARY and follows_score(summary.losses, summary.unlabeled)

    @property
    def hit_rate(self) -> float | None:
        return None if self.held_out.kind is LossKind.REGRESSION else self.held_out.cells.hit_rate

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
