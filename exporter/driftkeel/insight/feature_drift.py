"""Where the predictions moved: features, segments, and a regression's distances."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.insight.insight import Direction, FeatureMovement, Insight, InsightSettings, Movement, SegmentMovement
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.distance import kolmogorov_smirnov, wasserstein
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import OTHER
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts


def what_moved(baseline: Baseline, summary: PredictionSummary, settings: InsightSettings) -> Insight:
    insight = Insight(features=_features(baseline, summary, settings), segments=_segments(baseline, summary, settings))
    output, grid = summary.output, baseline.output.grid
    numbers = output.counts @ (output.cells != MISSING_CELL)
    if baseline.task != "regression" or grid is None or summary.histogram_bounds or numbers < FEWEST_PREDICTIONS:
        return insight
    sides = grid, baseline.output.counts, output
    return replace(insight, ks=kolmogorov_smirnov(*sides), wasserstein=wasserstein(*sides))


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
    return float(counts.value_sums.sum()) / rows if rows else None


def _most_moved(shift: Movement) -> tuple[bool, float]:
    return not shift.moved, -shift.psi
