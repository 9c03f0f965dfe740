"""The stretches of a period that a baseline must not learn: broken output, and hours unlike those of other days."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Span
from driftkeel.signals.input.suspects import find_suspects
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS, chi_square_quantile
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary
from driftkeel.summaries.window import Window

_ROWS_IN_A_BLOCK = 100
_STUCK_SHARE = 0.98
_MISSING_SHARE = 0.5
# A weekend may be this far from the weekdays. Left out or learned by mistake, less moves a week's PSI by under 0.1.
_WEEKEND_PSI = 1.0
_CHANCE = 1e-3
# The halves of a period differ by this much of the rarer label's share, and by so many standard errors.
_RAMP, _SURE = 0.15, 3.5


def unsound_spans(draft: Baseline, summary: PredictionSummary, threshold: float, zone: str) -> list[Span]:
    """By the period's own days, since there is no baseline to hold them against. `draft` is made of them all."""
    window = summary.window
    comparison = Comparison.of(draft.reference_for(summary.output), summary.output, summary.histogram_bounds)
    counts = comparison.by_bucket(window.buckets) * summary.independent_share
    size = _block_size(counts.sum(axis=1), window.day)
    days = np.pad(counts, ((0, -len(counts) % window.day), (0, 0))).reshape(
        -1, window.day // size, size, counts.shape[1]
    )
    blocks = days.sum(axis=2)
    broken = _is_broken(blocks, of_scores=comparison.cuts is not None)
    starts = (window.buckets.start + size * np.arange(broken.size).reshape(broken.shape)) * window.width
    odd = _is_unlike_other_days(blocks * ~broken[..., None], on_weekend(starts, zone), threshold)
    return spans_of(np.repeat((broken | odd).ravel(), size)[: len(counts)], window)


def broken_spans(baseline: Baseline, summary: PredictionSummary) -> list[Span]:
    """What the input signal would report, such as a feature that was missing for a day."""
    return [span for one in find_suspects(baseline, summary) for span in spans_of(one.buckets, summary.window)]


def is_ramping_up(summary: OutcomeSummary) -> bool:
    """Whether one kind of label, such as a chargeback, is only beginning to arrive. The summary is of two periods.

    The last half of a period must have the mix of the half before it or, as weekends may not, of the one before that.
    """
    buckets = summary.window.buckets
    halves = [summary.losses.within(range(one[0], one[-1] + 1)) for one in np.array_split(buckets, 4)[1:]]
    rows, hits = np.array([(half.rows, half.counts @ half.hits) for half in halves]).T
    rarer = hits if 2 * hits.sum() < rows.sum() else rows - hits
    if not (rarer.any() and rows[-1]):
        return summary.kind is LossKind.BINARY and bool(rows[-1])
    share, shares = rarer.sum() / rows.sum(), rarer / np.maximum(rows, 1)
    by_chance = _SURE * np.sqrt(share * (1 - share) * (1 / np.maximum(rows, 1) + 1 / rows[-1]))
    is_alike = (rows > 0) & (np.abs(shares - shares[-1]) <= np.maximum(_RAMP * shares[-1], by_chance))
    return not is_alike[:-1].any()


def on_weekend(times: ArrayLike, zone: str) -> Bools:
    distinct, places = np.unique(times, return_inverse=True)
    days = np.array([datetime.fromtimestamp(time, ZoneInfo(zone)).weekday() for time in distinct], int)
    return days[places] >= 5


def _block_size(rows: Floats, day: int) -> int:
    """The fewest buckets that divide a day, and hold enough rows to show a change."""
    usual = rows.sum() / max((rows > 0).sum(), 1)
    return next((size for size in range(1, day) if day % size == 0 and size * usual >= _ROWS_IN_A_BLOCK), day)


def _is_broken(blocks: Floats, of_scores: bool) -> Bools:
    """A model may well give one class all day. It does not give one score, or nothing."""
    rows = blocks.sum(axis=2)
    is_stuck = (blocks.max(axis=2) >= _STUCK_SHARE * rows) & of_scores
    broken: Bools = (rows >= FEWEST_PREDICTIONS) & (is_stuck | (blocks[..., MISSING_CELL] > _MISSING_SHARE * rows))
    return broken


def _is_unlike_other_days(blocks: Floats, is_free: Bools, threshold: float) -> Bools:
    """By day and time of day. A block is sound if half of the other weekdays are like it, or it is a weekend's."""
    rows = blocks.sum(axis=2)
    blocks = blocks[..., blocks.any(axis=(0, 1))]
    shares = (blocks + 0.5) / (blocks + 0.5).sum(axis=2, keepdims=True)
    by_chance = chi_square_quantile(max(blocks.shape[2] - 1, 1), _CHANCE) / np.maximum(rows, 1)
    # By day, other day and time of day.
    psi = np.array([((own - shares) * np.log(own / shares)).sum(axis=2) for own in shares])
    noise = by_chance[:, None] + by_chance[None]
    others = (rows > 0)[None] & ~np.eye(len(rows), dtype=bool)[..., None]

    def is_like_half(among: Bools, limit: float) -> Bools:
        alike: Bools = 2 * ((psi <= np.maximum(noise, limit + noise / 2)) & among).sum(axis=1) >= among.sum(axis=1)
        return alike

    weekdays, weekends = others & ~is_free[None], others & is_free[None]
    is_weekend = is_free & is_like_half(weekends, threshold) & is_like_half(weekdays, _WEEKEND_PSI)
    odd: Bools = (rows > 0) & (weekdays.sum(axis=1) >= 2) & ~is_like_half(weekdays, threshold) & ~is_weekend
    return odd


def spans_of(flagged: Bools, window: Window) -> list[Span]:
    """A fault begins and ends inside a bucket, so its neighbours go too."""
    widened = np.convolve(flagged, np.ones(3))[1:-1] > 0
    edges = np.flatnonzero(np.diff(widened, prepend=False, append=False)) + window.buckets.start
    return [(window.start_of(first), window.end_of(stop - 1)) for first, stop in edges.reshape(-1, 2).tolist()]
