"""Whether it hurts: quality on the labels, why the loss rose, and what to expect before labels come."""

import math
from dataclasses import replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.insight.insight import CalibrationPoint, Cause, Diagnosis, Insight, SegmentOutcome
from driftkeel.stats.quality import Quality, Ranking, divergence, quality_of
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.range_names import range_name
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary
from driftkeel.summaries.tally import Losses

_FEWEST_ROWS = 30
_CURVE_POINTS = 10
_CURVE_NAMES = [
    f"{at + 1:02}: {range_name(at / _CURVE_POINTS, (at + 1) / _CURVE_POINTS)}" for at in range(_CURVE_POINTS)
]
_NOTABLE_AUC_DROP = 0.05
# As a log likelihood ratio.
_THREE_SIGMA = 4.5


def with_expectation(insight: Insight, baseline: Baseline, summary: PredictionSummary) -> Insight:
    """Adds the quality that the window's scores promise, if they still mean what they did at training time."""
    output = summary.output
    held_out = baseline.outcomes
    if not held_out or not held_out.calibration or output.names or summary.histogram_bounds is not None:
        return insight
    rows, sums = (sum_by(output.cells, measure)[MISSING_CELL + 1 :] for measure in output.sums)
    if rows.sum() < _FEWEST_ROWS:
        return insight
    promised = held_out.calibration.expected(sums[rows > 0] / rows[rows > 0], rows[rows > 0])
    expected = Quality(accuracy=promised.accuracy, auc=promised.auc, mean_loss=promised.log_loss)
    return replace(insight, expected=expected, baseline_quality=held_out.quality)


def with_quality(insight: Insight, baseline: Baseline, summary: OutcomeSummary, worse_since: float | None) -> Insight:
    """Adds the quality on the labels, and while outcomes are worse, what explains that."""
    if baseline.outcomes is None or summary.losses.rows < _FEWEST_ROWS:
        return insight
    kind, held_out, pooled = baseline.outcomes.kind, baseline.outcomes, summary.losses.pooled()
    if worse_since is not None:
        window = summary.window
        first = math.floor(worse_since / window.width)
        recent = summary.losses.within(range(first, window.buckets.stop))
        if recent.rows >= _FEWEST_ROWS:
            insight = replace(insight, recent_quality=quality_of(kind, recent), diagnosis=_diagnose(held_out, recent))
    return replace(
        insight,
        quality=quality_of(kind, pooled),
        baseline_quality=held_out.quality,
        calibration=_calibration_curve(Ranking.of(pooled)) if kind is LossKind.BINARY else (),
        segment_outcomes=_segment_outcomes(baseline, summary),
    )


def _calibration_curve(ranking: Ranking) -> tuple[CalibrationPoint, ...]:
    tenths = np.clip(np.ceil(ranking.scores * _CURVE_POINTS - 1e-9).astype(np.int64) - 1, 0, _CURVE_POINTS - 1)
    columns = (ranking.rows, ranking.scores * ranking.rows, ranking.positives)
    totals = zip(*(np.bincount(tenths, column).tolist() for column in columns), strict=True)
    return tuple(
        CalibrationPoint(_CURVE_NAMES[at], scores / rows, positives / rows)
        for at, (rows, scores, positives) in enumerate(totals)
        if rows
    )


def _segment_outcomes(baseline: Baseline, summary: OutcomeSummary) -> tuple[SegmentOutcome, ...]:
    outcomes = [
        SegmentOutcome(segment, value, now.rows, now.mean_loss / before.mean_loss)
        for segment, values in summary.segments.items()
        for value, now in values.items()
        if min((before := baseline.segments[segment][value].losses).rows, now.rows) >= _FEWEST_ROWS and before.mean_loss
    ]
    return tuple(sorted(outcomes, key=lambda outcome: -outcome.ratio))


def _diagnose(held_out: BaselineOutcomes, losses: Losses) -> Diagnosis | None:
    """Compare the labels with what these same scores would have brought at training time."""
    if held_out.calibration is None or held_out.quality.mean_loss is None:
        return None
    seen = Ranking.of(losses)
    promised = held_out.calibration.expected(seen.scores, seen.rows)
    rise = seen.log_loss - held_out.quality.mean_loss
    # A narrower mix of cases lowers AUC too, and a moved base rate does not.
    fair_auc = min(held_out.quality.auc or 0, promised.auc or 0)
    drop = 0 if seen.auc is None else fair_auc - seen.auc
    ranking_fell = drop > max(_NOTABLE_AUC_DROP, 2 * math.hypot(seen.auc_error, held_out.ranking.auc_error))
    # What the wrong rate alone adds to the mean log loss.
    rate_cost = divergence(seen.observed_rate, promised.observed_rate)
    rate_moved = rate_cost * losses.rows > _THREE_SIGMA and rate_cost > rise / 10
    if ranking_fell and (rate_cost < rise / 2 or (seen.auc or 0) < 0.5):
        cause = Cause.RANKING
    elif promised.log_loss - held_out.quality.mean_loss > rise / 2:
        cause = Cause.MIX
    elif rate_moved:
        cause = Cause.BASE_RATE
    elif seen.auc_error < _NOTABLE_AUC_DROP / 2 and drop < _NOTABLE_AUC_DROP:
        cause = Cause.CALIBRATION
    else:
        return None
    return Diagnosis(cause, rate_moved)
