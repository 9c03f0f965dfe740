"""The stretches of a period in which the model's own labels show that it did far worse than on its other days."""

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.baselines.period import Span
from driftkeel.evaluate.learning.unsound import on_weekend, spans_of
from driftkeel.stats.likelihoods import Likelihood, LossSize, Slope, Strata
from driftkeel.stats.odds import logit
from driftkeel.stats.periods import Periods
from driftkeel.stats.quality import Ranking
from driftkeel.stats.stretches import SURE, burstiness, evidence
from driftkeel.summaries.arrays import Bools, Floats, sum_by
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses

# No weekday or mix of cases makes a model so many times worse.
_WORSE = 3.0
# Thousands of stretches are tried.
_LEAST_EVIDENCE = 2 * SURE


def failing_spans(draft: BaselineOutcomes, summary: OutcomeSummary, zone: str) -> list[Span]:
    """One stretch is held against the rest, and either may be the one that fails. `draft` is made of them both."""
    losses, window, kind = summary.losses, summary.window, draft.as_seen_by(summary).kind
    if kind is not LossKind.BINARY:
        # A weekend may have errors of another size. It has no other ranking.
        losses = losses.where(~on_weekend(losses.buckets * window.width, zone))
    periods = Periods(losses, summary.independent_share)
    if not losses.rows or periods.first_buckets.size < 2:
        return []
    inside = _stretch_that_differs(periods, _likelihood(kind, losses))
    if not inside.any():
        return []
    worse, better = sorted((losses.where(inside), losses.where(~inside)), key=lambda side: _quality(kind, side))
    # Nights may always be harder.
    alike, sound = better.where(np.isin(better.buckets % window.day, worse.buckets % window.day)), better.buckets
    is_far_worse = alike.rows and _quality(kind, alike) > max(_WORSE * _quality(kind, worse), 0)
    if not is_far_worse or sound[-1] - sound[0] < window.day:
        return []
    # Hours without labels are not known to be sound, so a failure lasts from one sound bucket to the next.
    gaps = np.searchsorted(sound, window.buckets)
    is_failing = np.isin(gaps, np.searchsorted(sound, worse.buckets)) & ~np.isin(window.buckets, sound)
    return spans_of(is_failing, window)


def _likelihood(kind: LossKind, losses: Losses) -> Likelihood:
    size = 2 * int(losses.grid_cells.max()) + 2
    rows, loss, score = (sum_by(losses.cells, part, size) for part in losses.sums[:3])
    if kind is not LossKind.BINARY:
        return LossSize.of_losses(loss / np.maximum(rows, 1e-300), rows)
    by_label = rows.reshape(-1, 2)
    scores = score.reshape(-1, 2).sum(axis=1) / np.maximum(by_label.sum(axis=1), 1e-300)
    # The scores are taken at their word, since a calibration would be fitted to the failure too.
    return Slope(Strata.of(logit(scores), by_label))


def _stretch_that_differs(periods: Periods, likelihood: Likelihood) -> Bools:
    """For each entry, whether it lies in the stretch that differs most from the rest, if one surely does."""
    by_period = likelihood.of(periods)
    running: Floats = np.insert((by_period / burstiness(by_period)).cumsum(axis=0), 0, 0, axis=0)
    firsts, stops = np.triu_indices(len(by_period), 1)
    inside = running[stops] - running[firsts]
    gains = evidence(inside, running[-1] - inside)
    first, stop = periods.first_buckets[[firsts[gains.argmax()], stops[gains.argmax()]]]
    buckets = periods.losses.buckets
    found: Bools = (buckets >= first) & (buckets < stop) & (gains.max() >= _LEAST_EVIDENCE)
    return found


def _quality(kind: LossKind, losses: Losses) -> float:
    """The ranking skill, the odds of a right class, or how small the errors are."""
    if kind is LossKind.BINARY:
        return (Ranking.of(losses).auc or 0.5) - 0.5
    if kind is LossKind.REGRESSION:
        return 1 / max(losses.mean_loss, 1e-300)
    right = float(losses.counts @ losses.hits)
    return (right + 0.5) / (losses.rows - right + 0.5)
