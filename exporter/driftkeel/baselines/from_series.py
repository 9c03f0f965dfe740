"""A baseline from a stretch of a model's own series in Prometheus."""

from collections.abc import Sequence

import numpy as np

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.config.model import Model
from driftkeel.config.prometheus import Prometheus
from driftkeel.errors import DataError, naming_place
from driftkeel.recording.series import ERROR_BOUNDS, SCORE_BOUNDS
from driftkeel.sources.prometheus.outcomes.losses import class_losses, ranged_losses, sides_of
from driftkeel.sources.prometheus.outcomes.results import Results
from driftkeel.sources.prometheus.output import Classes, Numbers
from driftkeel.sources.prometheus.past_counts import PastCounts
from driftkeel.sources.prometheus.ranges import Ranges
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import LossKind, Task
from driftkeel.summaries.tally import Counts, Losses
from driftkeel.times import iso_time

_MOST_EDGES = 2 * limits.BINS
_OVERFLOW_SHARE = 0.9


def baseline_of_series(
    server: Prometheus,
    name: str,
    model: Model,
    version: str | None,
    start: float,
    end: float,
    left_out: Sequence[tuple[float, float]] = (),
) -> Baseline:
    """One version's predictions in `(start, end]`, and the labels that arrived `outcomes.delay` after them."""
    with naming_place(f"from {iso_time(start)} to {iso_time(end)}"):
        if end <= start:
            raise DataError("the period is empty")
        period = PastCounts(server, name, model, version, (start, end), left_out)
        output, results = period.output(model.task), period.results()
        if isinstance(output, Classes):
            outcomes = _outcomes(results, "multiclass", None)
            return Baseline("multiclass", classes=_classes(output), outcomes=outcomes, version=version)
        task = _task(output, results, model.task)
        ranges = output.ranges.closed() if task == "regression" else output.ranges.clipped(0, 1)
        grid = _grid(output, ranges, results, task, model.bins)
        mean = np.average(ranges.middles, weights=ranges.totals)
        return Baseline(
            task,
            scores=_scores(ranges, float(output.missing.sum()), grid),
            outcomes=_outcomes(results, task, grid),
            score_spread=float(np.sqrt(np.average((ranges.middles - mean) ** 2, weights=ranges.totals))),
            version=version,
        )


def outcomes_of_series(
    server: Prometheus,
    name: str,
    model: Model,
    baseline: Baseline,
    span: tuple[float, float],
    left_out: Sequence[tuple[float, float]],
) -> BaselineOutcomes | None:
    """For a baseline whose predictions are rows."""
    results = PastCounts(server, name, model, baseline.version, span, left_out).results()
    return _outcomes(results, baseline.task, baseline.scores.grid if baseline.scores else None)


def _classes(output: Classes) -> Distribution:
    counts = Counts.of(0, range(len(output.names)), output.counted.sum(axis=1), names=output.names)
    if not (totals := counts.by_name()).keys() - {MISSING}:
        raise DataError("every prediction is missing" if totals else "there are no predictions")
    return Distribution(Counts.of(0, range(len(totals)), list(totals.values()), names=list(totals)))


def _task(output: Numbers, results: Results | None, given: Task | None) -> Task:
    ranges = output.ranges
    if not ranges.totals.any():
        raise DataError("every prediction is missing" if output.missing.any() else "there are no predictions")
    if output.bounds and ranges.totals[-1] > _OVERFLOW_SHARE * ranges.totals.sum():
        raise DataError(f"nearly all predictions are above the histogram's last bound, {output.bounds[-1]:g}; raise it")
    if given not in (None, "regression") and not ranges.are_probabilities:
        raise DataError(f"the task is {given}, but the predictions are not between 0 and 1; set task to regression")
    has_errors = results is not None and results.kind is LossKind.REGRESSION
    return given or ("binary" if ranges.are_probabilities and not has_errors else "regression")


def _grid(output: Numbers, ranges: Ranges, results: Results | None, task: Task, bins: int) -> Grid:
    """A classic histogram's buckets are the bins. Finer ranges are joined into bins of about equal size."""
    sides = sides_of(results, LossKind.BINARY) if results and task != "regression" else []
    parts = [ranges.where(ranges.totals > 0), *(side.ranges for side in sides)]
    edges = np.unique(np.concatenate([end for part in parts for end in (part.lows, part.highs)]))
    edges = edges[:: -(-edges.size // _MOST_EDGES)]
    cuts = np.array(output.bounds) if output.bounds else _cuts(ranges, edges, bins)
    if cuts.size > limits.BINS:
        raise DataError(f"the histogram has {cuts.size:,} buckets; the limit is {limits.BINS}")
    # Scores may later move to where there were none.
    landmarks = () if task == "regression" or output.bounds else SCORE_BOUNDS
    return Grid(np.unique(np.concatenate([edges, cuts, landmarks])), cuts)


def _cuts(ranges: Ranges, edges: Floats, bins: int) -> Floats:
    """The edges nearest to the quantiles. A range that holds several of them becomes a bin, with an edge each side."""
    below = ranges.shares_up_to(edges) @ ranges.totals / ranges.totals.sum()
    nearest = np.abs(below[:, None] - np.arange(1, bins) / bins).argmin(axis=0)
    full = np.flatnonzero(np.diff(below) > 2 / bins)
    return ranges.bounds_near(edges[np.concatenate([nearest, full, full + 1])])


def _scores(ranges: Ranges, missing: float, grid: Grid) -> Distribution:
    up_to = ranges.shares_up_to(grid.edges) @ ranges.totals
    counts = np.diff(up_to, prepend=0, append=ranges.totals.sum()).round(6).clip(0)
    ends = np.concatenate([grid.edges[:1], grid.edges, grid.edges[-1:]])
    sums = counts * (ends[:-1] / 2 + ends[1:] / 2)
    return Distribution(Counts.of(0, range(grid.size), [missing, *counts], [0, *sums]), grid)


def _outcomes(results: Results | None, task: Task, scores: Grid | None) -> BaselineOutcomes | None:
    if results is None or results.kind is None:
        return None
    if results.kind is LossKind.CLASSES:
        grid = Grid(np.array([0.5]), np.array([0.5]))
        return BaselineOutcomes(LossKind.CLASSES, grid, class_losses(results)[0].pooled())
    if scores is None:
        raise DataError("the predictions are classes, and the outcomes are numbers; count both in the same way")
    kind = LossKind.REGRESSION if task == "regression" else LossKind.BINARY
    grid = Grid(np.array(ERROR_BOUNDS), np.zeros(1)) if task == "regression" else scores
    losses = ranged_losses(results, kind, grid, Losses.empty(), 0.5)[0]
    return BaselineOutcomes(kind, grid, losses.pooled()) if losses.rows else None
