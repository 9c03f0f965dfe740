"""Where the predictions moved: features, segments, and a regression's distances."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.insight.distance import kolmogorov_smirnov, wasserstein
from driftkeel.insight.insight import (
    Direction,
    FeatureMovement,
    Insight,
    InsightSettings,
    Movement,
    SegmentMovement,
    SinceOnset,
)
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.id_values import without_last_digits
from driftkeel.summaries.names import OTHER
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import DAY


def what_moved(baseline: Baseline, summary: PredictionSummary, settings: InsightSettings) -> Insight:
    insight = Insight(features=_features(baseline, summary, settings), segments=_segments(baseline, summary, settings))
    output, grid = summary.output, baseline.output.grid
    numbers = output.counts @ (output.cells != MISSING_CELL)
    if baseline.task != "regression" or grid is None or summary.histogram_bounds or numbers < FEWEST_PREDICTIONS:
        return insight
    sides = grid, baseline.output.counts, output
    return replace(insight, ks=kolmogorov_smirnov(*sides), wasserstein=wasserstein(*sides))


def moved_since(
    onset: float, end: float | None, baseline: Baseline, summary: PredictionSummary, settings: InsightSettings
) -> SinceOnset | None:
    """None where there are too few rows since then to tell."""
    recent = summary.since(onset)
    features = [
        replace(one, moved=False) if one.moved and _is_usual(one.name, baseline, summary, recent, settings) else one
        for one in _features(baseline, recent, settings)
    ]
    since = SinceOnset(
        recent.window.start, end, tuple(sorted(features, key=_most_moved)), _segments(baseline, recent, settings)
    )
    return since if since.features or since.segments else None


def _is_usual(
    name: str, baseline: Baseline, whole: PredictionSummary, recent: PredictionSummary, settings: InsightSettings
) -> bool:
    """Whether a feature is as it was at these hours of earlier days, since some hours are never like a whole week."""
    buckets, day = recent.window.buckets, round(DAY / recent.window.width)
    counts, now = whole.features[name], recent.features[name]
    assert isinstance(counts, Counts)
    assert isinstance(now, Counts)
    days, hours = np.divmod(counts.buckets - buckets.start, day)
    earlier = counts.where(is_earlier := (days < 0) & (hours < len(buckets)))
    if earlier.rows < FEWEST_PREDICTIONS:
        return False

    def shift(before: Counts, after: Counts) -> Movement:
        usual = replace(baseline.features[name], counts=before.pooled())
        return _shift(Comparison.of(usual, after), usual.counts, recent, settings, among=1)

    each = [one for at in np.unique(days[is_earlier]) if (one := earlier.where(days[is_earlier] == at)).rows]
    # One that most single days have in other shares follows the calendar, and differs between days anyway.
    if sum(shift(baseline.features[name].counts, one).moved for one in each) > max(len(each) / 2, 1):
        apart = max(shift(one, other).psi for one, other in pairwise(each))
        return shift(earlier, now).psi <= max(2 * apart, settings.threshold)
    return len(buckets) < day and not shift(earlier, now).moved


def _features(baseline: Baseline, summary: PredictionSummary, settings: InsightSettings) -> tuple[FeatureMovement, ...]:
    comparisons = {
        name: Comparison.of(baseline.features[name], counts)
        for name, counts in summary.features.items()
        if isinstance(counts, Counts) and counts.rows >= FEWEST_PREDICTIONS
    }
    shifts = [
        FeatureMovement(
            name=name,
            baseline_missing=float(comparison.shares[0][MISSING_CELL]),
            current_missing=float(comparison.shares[1][MISSING_CELL]),
            **vars(_shift(comparison, baseline.features[name].counts, summary, settings, among=len(comparisons))),
        )
        for name, comparison in comparisons.items()
    ]
    return tuple(sorted(shifts, key=_most_moved))


def _segments(baseline: Baseline, summary: PredictionSummary, settings: InsightSettings) -> tuple[SegmentMovement, ...]:
    comparisons = {
        (segment, value): Comparison.of(replace(baseline.output, counts=baseline.segments[segment][value].output), now)
        for segment, values in summary.segments.items()
        if isinstance(values, Mapping)
        for value, now in values.items()
        if now.rows >= FEWEST_PREDICTIONS
    }
    shifts = [
        SegmentMovement(
            segment=segment,
            value=value,
            samples=comparison.current.rows,
            **vars(
                _shift(comparison, baseline.segments[segment][value].output, summary, settings, among=len(comparisons))
            ),
        )
        for (segment, value), comparison in comparisons.items()
    ]
    return tuple(sorted(shifts, key=_most_moved))


def _shift(
    comparison: Comparison, held_out: Counts, summary: PredictionSummary, settings: InsightSettings, among: int
) -> Movement:
    psi = float(comparison.terms(settings.epsilon).sum())
    floor = comparison.noise_floor(settings.epsilon, summary.independent_share, among)
    return Movement(
        psi=psi,
        noise_floor=floor,
        moved=psi > max(floor, settings.threshold),
        direction=_direction(comparison, held_out),
    )


def _direction(comparison: Comparison, held_out: Counts) -> Direction | None:
    if comparison.cuts is not None:
        before, now = _mean(held_out), _mean(comparison.current)
        return None if before is None or now is None else Direction(None, before, now)
    usual, current = (shares[MISSING_CELL + 1 :] for shares in comparison.shares)
    if not current.any():
        return None
    names = comparison.classes[MISSING_CELL + 1 :]
    # What the baseline does not name may be an id.
    is_other = (usual == 0) | np.array([name.startswith(OTHER) for name in names])
    grown = int(np.argmax(np.where(is_other, -np.inf, current - usual)))
    other = Direction(OTHER, float(usual @ is_other), float(current @ is_other))
    named = Direction(names[grown], float(usual[grown]), float(current[grown]))
    return other if is_other[grown] or other.current - other.baseline > named.current - named.baseline else named


def _mean(counts: Counts) -> float | None:
    rows = float(counts.counts @ (counts.cells != MISSING_CELL))
    return float(without_last_digits(counts.value_sums.sum() / rows)) if rows else None


def _most_moved(shift: Movement) -> tuple[bool, float]:
    return not shift.moved, -shift.psi
