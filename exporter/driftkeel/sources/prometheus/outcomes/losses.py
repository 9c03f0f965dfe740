"""From counted results to losses, on the cells of a baseline."""

from typing import NamedTuple

import numpy as np

from driftkeel.recording.series import Result
from driftkeel.sources.prometheus.outcomes.results import RESULTS_OF, Results
from driftkeel.sources.prometheus.ranges import Ranges
from driftkeel.summaries.arrays import Floats, Ints, sum_by
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import LossKind, log_loss
from driftkeel.summaries.precision import TOLERANCE
from driftkeel.summaries.tally import Counts, Losses

# Those of a wrong and of a right class, on any grid that has its first edge between the losses 0 and 1.
_CLASS_CELLS = (4, 3)


class _Side(NamedTuple):
    """The closed ranges of one result, and where it is known the sum of their losses in each time bucket."""

    result: Result
    ranges: Ranges
    loss_sums: Floats | None


def sides_of(results: Results, kind: LossKind) -> list[_Side]:
    sides = []
    for result, ranges in results.ranges.items():
        if result not in RESULTS_OF[LossKind.BINARY]:
            if kind is LossKind.REGRESSION:
                sides.append(_Side(result, ranges.clipped(0, np.inf).closed(), results.loss_sums.get(result)))
        elif kind is LossKind.BINARY:
            sides.append(_Side(result, ranges.clipped(0, 1), results.loss_sums.get(result)))
        elif result is Result.NEGATIVE:
            sides.append(_Side(Result.OVER, ranges.clipped(0, 1), None))
        else:
            scores = ranges.clipped(0, 1)
            sides.append(_Side(Result.UNDER, Ranges(1 - scores.highs, 1 - scores.lows, scores.counted), None))
    return [side for side in sides if side.ranges.lows.size]


def class_losses(results: Results) -> tuple[Losses, Counts]:
    """The losses, and the rows and right ones of each true class."""
    losses, by_label = [], []
    for is_right, result in enumerate(RESULTS_OF[LossKind.CLASSES]):
        if part := results.classes.get(result):
            rows, columns = np.nonzero(part.counted)
            counts, buckets = part.counted[rows, columns], columns + results.window.buckets.start
            losses.append(
                Losses.of(buckets, np.full(rows.size, _CLASS_CELLS[is_right]), counts, counts * (not is_right))
            )
            if set(part.names) - {MISSING}:
                by_label.append(Counts.of(buckets, rows, counts, counts * is_right, names=part.names))
    return Losses.total(losses), Counts.total(by_label)


def as_right_or_wrong(held_out: Losses, kind: LossKind, cutoff: float) -> Losses:
    """A baseline's losses as a counter of right and wrong predictions would have seen them."""
    is_right = held_out.hits
    if kind is LossKind.BINARY:
        is_right = is_right == (held_out.score_sums / held_out.counts > cutoff)
    return Losses.of(0, np.take(_CLASS_CELLS, is_right), held_out.counts, held_out.counts * ~is_right)


def in_ranges(held_out: Losses, results: Results, kind: LossKind, grid: Grid) -> Losses:
    """A baseline's losses, with those that fall in one range moved to that range's cell.

    Ranges blur a ranking. Beside a baseline that is not blurred alike, an unchanged model would look worse.
    """
    cells = held_out.grid_cells
    sums = held_out.score_sums if kind is LossKind.BINARY else held_out.loss_sums
    means = (sum_by(cells, sums) / np.maximum(sum_by(cells, held_out.counts), 1e-300))[cells, None]
    for _, ranges, _ in sides_of(results, kind):
        values = means * (1 - TOLERANCE)
        inside = ((ranges.lows < values) | (ranges.lows == 0)) & (values <= ranges.highs)
        cells = np.where(inside.any(axis=1), grid.cells(ranges.middles)[inside.argmax(axis=1)], cells)
    return Losses.of(0, 2 * cells + held_out.hits, *held_out.sums)


def ranged_losses(
    results: Results, kind: LossKind, grid: Grid, held_out: Losses, cutoff: float
) -> tuple[Losses, Counts]:
    """The losses, and `by_label`. Within a range, rows are taken to lie where those of `held_out` do."""
    losses, by_label = [], []
    for result, ranges, exact in sides_of(results, kind):
        hit = result is Result.POSITIVE
        cells = 2 * grid.cells(ranges.middles) + hit
        loss, score, squared = _means(kind, hit, ranges.middles, cells, held_out)
        loss_sums = ranges.counted * loss[:, None]
        if exact is not None:
            loss_sums = _adding_up_to(exact, loss_sums, ranges, kind, hit)
        rows, columns = np.nonzero(ranges.counted)
        counts, buckets, sums = (
            ranges.counted[rows, columns],
            columns + results.window.buckets.start,
            loss_sums[rows, columns],
        )
        losses.append(Losses.of(buckets, cells[rows], counts, sums, counts * score[rows], counts * squared[rows]))
        if kind is LossKind.BINARY:
            dismissed = ranges.shares_up_to(np.array([cutoff]))[0, rows]
            sums = counts * (1 - dismissed if hit else dismissed)
        by_label.append(Counts.of(buckets, np.full(rows.size, hit), counts, -sums if result is Result.UNDER else sums))
    return Losses.total(losses), Counts.total(by_label)


def _loss_at(kind: LossKind, hit: bool, values: Floats) -> Floats:
    return log_loss(values if hit else 1 - values) if kind is LossKind.BINARY else values


def _means(kind: LossKind, hit: bool, middles: Floats, cells: Ints, held_out: Losses) -> Floats:
    """For each range: the loss, the score and the squared error of a row."""
    at_middle = [_loss_at(kind, hit, middles), middles * (kind is LossKind.BINARY), (middles - hit) ** 2]
    rows, *sums = (sum_by(held_out.cells, measure, cells.max() + 1)[cells] for measure in held_out.sums)
    # A cell that several ranges share, as the open last one of a regression's errors may, tells nothing of each.
    is_known = (rows > 0) & (np.bincount(cells)[cells] == 1)
    return np.where(is_known, np.array(sums) / np.maximum(rows, 1e-300), at_middle)


def _adding_up_to(exact: Floats, loss_sums: Floats, ranges: Ranges, kind: LossKind, hit: bool) -> Floats:
    """Scaled to each time bucket's sum, as far as the ranges allow: a scrape may fall between a count and its loss."""
    ends = np.sort([_loss_at(kind, hit, end) for end in (ranges.lows, ranges.highs)], axis=0) @ ranges.counted
    estimate = loss_sums.sum(axis=0)
    scaled: Floats = loss_sums * exact.clip(*ends) / np.where(estimate > 0, estimate, 1)
    return scaled
