"""Whether it hurts: quality on the labels, where the loss rose, and what to expect before labels come."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.insight.insight import CalibrationPoint, ClassRecall, Insight, SegmentOutcome
from driftkeel.stats.quality import Quality, Ranking, quality_of
from driftkeel.stats.ratio import MeanLoss
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.range_names import range_name
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary
from driftkeel.summaries.tally import Counts, Losses

_FEWEST_ROWS = 30
# In standard errors.
_SURELY = 3.0
_CURVE_POINTS = 10
_CURVE_NAMES = [
    f"{at + 1:02}: {range_name(at / _CURVE_POINTS, (at + 1) / _CURVE_POINTS)}" for at in range(_CURVE_POINTS)
]


def with_expectation(insight: Insight, baseline: Baseline, summary: PredictionSummary, cutoff: float) -> Insight:
    """Adds the quality that the window's scores promise, if they still mean what they did at training time."""
    output = summary.output
    held_out = baseline.outcomes
    if not held_out or not held_out.calibration or output.names or summary.histogram_bounds is not None:
        return insight
    rows, sums = (sum_by(output.cells, measure)[MISSING_CELL + 1 :] for measure in output.sums)
    if rows.sum() < _FEWEST_ROWS:
        return insight
    promised = held_out.calibration.expected(sums[rows > 0] / rows[rows > 0], rows[rows > 0])
    expected = Quality(accuracy=promised.accuracy(cutoff), auc=promised.auc, mean_loss=promised.log_loss)
    return replace(insight, expected=expected, baseline_quality=held_out.quality_at(cutoff))


def with_quality(
    insight: Insight, baseline: Baseline, summary: OutcomeSummary, worse: OutcomeSummary | None, cutoff: float
) -> Insight:
    """Adds the quality on the mature labels. `worse` are the outcomes since they got worse, if they have."""
    if baseline.outcomes is None or summary.losses.rows < _FEWEST_ROWS:
        return insight
    held_out = baseline.outcomes.as_seen_by(summary)
    kind, pooled = held_out.kind, summary.losses.pooled()
    return replace(
        insight,
        quality=quality_of(kind, pooled, summary.by_label, cutoff),
        baseline_quality=held_out.quality_at(cutoff),
        class_recalls=_class_recalls(summary.by_label)
        if baseline.task == "multiclass" and summary.by_label.names
        else (),
        calibration=_calibration_curve(Ranking.of(pooled)) if kind is LossKind.BINARY else (),
        segment_outcomes=_segment_outcomes(baseline, kind, summary, worse),
    )


def _class_recalls(by_label: Counts) -> tuple[ClassRecall, ...]:
    totals = by_label.pooled()
    recalls = [
        ClassRecall(totals.names[cell], rows, found / rows)
        for cell, rows, found in zip(totals.cells.tolist(), *totals.sums.tolist(), strict=True)
        if totals.names[cell] != MISSING
    ]
    return tuple(sorted(recalls, key=lambda one: -one.samples))


def _calibration_curve(ranking: Ranking) -> tuple[CalibrationPoint, ...]:
    tenths = np.clip(np.ceil(ranking.scores * _CURVE_POINTS - 1e-9).astype(np.int64) - 1, 0, _CURVE_POINTS - 1)
    columns = (ranking.rows, ranking.scores * ranking.rows, ranking.positives)
    totals = zip(*(np.bincount(tenths, column).tolist() for column in columns), strict=True)
    return tuple(
        CalibrationPoint(_CURVE_NAMES[at], scores / rows, positives / rows)
        for at, (rows, scores, positives) in enumerate(totals)
        if rows >= _FEWEST_ROWS
    )


def _segment_outcomes(
    baseline: Baseline, kind: LossKind, summary: OutcomeSummary, worse: OutcomeSummary | None
) -> tuple[SegmentOutcome, ...]:
    outcomes = []
    for segment, values in summary.segments.items():
        usual = {value: part.losses for value, part in baseline.segments[segment].items()}
        shares = _excess_shares(usual, worse.segments[segment], kind, worse.independent_share) if worse else {}
        outcomes += [
            SegmentOutcome(segment, value, now.rows, now.mean_loss / usual[value].mean_loss, shares.get(value))
            for value, now in values.items()
            if min(usual[value].rows, now.rows) >= _FEWEST_ROWS and usual[value].mean_loss
        ]
    return tuple(sorted(outcomes, key=lambda outcome: (-(outcome.excess_share or 0), -outcome.ratio)))


def _excess_shares(
    usual: Mapping[str, Losses], worse: Mapping[str, Losses], kind: LossKind, independent: float
) -> dict[str, float]:
    """Empty unless the value with the most is surely hit harder. A fault that hits all alike is no segment's."""
    rises = {
        value: max(now.mean_loss - usual[value].mean_loss, 0) * now.rows
        for value, now in worse.items()
        if min(now.rows, usual[value].rows) >= _FEWEST_ROWS
    }
    if len(rises) < 2:
        return {}
    top = max(rises, key=rises.__getitem__)
    others = (Losses.total(side[value] for value in rises if value != top) for side in (worse, usual))
    means = [MeanLoss.of(one, kind) for one in (worse[top], usual[top], *others)]
    own, rest = means[0].mean - means[1].mean, means[2].mean - means[3].mean
    noise = math.hypot(*(one.error for one in means)) / math.sqrt(independent)
    if own <= max(2 * rest, rest + _SURELY * noise, 0):
        return {}
    return {value: rise / sum(rises.values()) for value, rise in rises.items()}
