"""Whether predictions have stopped getting labels, where the feed's own times do not show that.

The feed may have no times, or it may go on with ids that match nothing.
"""

import math
from dataclasses import replace

import numpy as np

from driftkeel.signals.outcome.labels import Labels
from driftkeel.signals.outcome.signal import LabelProgress
from driftkeel.stats.labels.maturity import longest_wait
from driftkeel.stats.labels.order import slower_wait
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.label_silence import LONG_WEEKEND, silent_since
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Counts


def label_progress(labels: Labels, last: LabelProgress | None) -> LabelProgress | None:
    """None for batches, which have a rule of their own, and where no prediction is known to have a label."""
    summary = labels.whole_past if labels.may_be_immature else labels.summary
    window, predictions = summary.window, summary.predictions
    labeled = predictions.where(predictions.cells > 0)
    if labels.in_batches:
        return None
    if not labeled.rows:
        return last
    times = np.minimum((labeled.buckets + 1) * window.width, window.end)
    until, lag = float(times[-1]), last.longest_lag if last else None
    if last and until > last.until:
        lag = max(lag or 0.0, window.end - last.until)
    if _awaits_one_kind(labels, summary, until):
        return LabelProgress(until, lag, is_overdue=True, partial_since=labels.end)
    due = window.end - _patience(summary.label_wait, lag)
    if due <= until or summary.mature_until is not None:
        return LabelProgress(until, lag)
    coverage = labeled.rows / predictions.within(range(int(labeled.buckets[-1]) + 1)).rows
    expected = Counts.of(predictions.buckets, predictions.cells, predictions.counts * coverage)
    return LabelProgress(until, lag, silent_since(replace(window, end=due), 0.0, times, expected) is not None)


def _awaits_one_kind(labels: Labels, summary: OutcomeSummary, labeled_until: float) -> bool:
    """Whether labels go on coming, and one kind is lacking for far longer than either ever took."""
    rate, width = labels.hit_rate, summary.window.width
    slower = slower_wait(summary.waits, width)
    if slower is None or not (labels.end and summary.label_wait and rate and rate < 1):
        return False
    due = labeled_until - max(longest_wait(summary.label_wait), 2 * slower, LONG_WEEKEND)
    if due <= labels.end + 2 * width:
        return False
    since = summary.losses.within(range(int(labels.end // width), summary.window.buckets.stop))
    fewer, more = sorted(sum_by(1 * since.hits, since.counts, 2) / [1 - rate, rate])
    return bool(fewer < more / 4)


def _patience(usual_wait: float | None, longest_lag: float | None) -> float:
    if usual_wait:
        return longest_wait(usual_wait)
    # Without times, a feed that has stopped looks like a slow one until it has been seen to move.
    return math.inf if longest_lag is None else max(1.5 * longest_lag, LONG_WEEKEND)
