"""What labels said of predictions, from whichever kind of series holds it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftkeel.config.prometheus import OutcomeCounter, OutcomeHistogram
from driftkeel.errors import DataError
from driftkeel.recording.series import Result, parse_range
from driftkeel.sources.prometheus.count_matrix import CountMatrix
from driftkeel.sources.prometheus.counted import Counted
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts, parts_of
from driftkeel.sources.prometheus.histogram import between_bounds, sparse_ranges
from driftkeel.sources.prometheus.output import Classes
from driftkeel.sources.prometheus.ranges import Ranges
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import MISSING, as_known, binary_label, class_name, folded, is_positive
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.window import Window
from driftkeel.wording import listed

RESULTS_OF = {
    LossKind.CLASSES: (Result.WRONG, Result.RIGHT),
    LossKind.BINARY: (Result.NEGATIVE, Result.POSITIVE),
    LossKind.REGRESSION: (Result.UNDER, Result.OVER),
}
_ROWS_TO_DOUBT = 30


@dataclass(frozen=True, eq=False)
class Results:
    """Each part is by result, and has a column for each of the window's buckets."""

    window: Window
    # Predictions of classes, by their true class where that is known.
    classes: Mapping[Result, Classes] = field(default_factory=dict)
    # Scores, or a regression's absolute errors.
    ranges: Mapping[Result, Ranges] = field(default_factory=dict)
    loss_sums: Mapping[Result, Floats] = field(default_factory=dict)
    unusable: float = 0.0

    def rows(self, kind: LossKind) -> float:
        parts = (self.classes.get(result) or self.ranges.get(result) for result in RESULTS_OF[kind])
        return sum(float(part.counted.sum()) for part in parts if part)

    @cached_property
    def kind(self) -> LossKind | None:
        """None without labels. A regression's label may happen to be 0 or 1, but a score's is nothing else."""
        rows = {kind: self.rows(kind) for kind in RESULTS_OF}
        if rows[LossKind.CLASSES] >= rows[LossKind.BINARY] + rows[LossKind.REGRESSION]:
            return LossKind.CLASSES if rows[LossKind.CLASSES] else None
        return LossKind.REGRESSION if rows[LossKind.REGRESSION] > 0.01 * rows[LossKind.BINARY] else LossKind.BINARY


def results_of(
    counted: Counted, window: Window, version: str | None, positive: str | None, heads: Sequence[SelectorCounts] = ()
) -> Results:
    source, matrix = counted.source, counted.matrix(window, version, heads)
    if not matrix.names:
        return Results(window)
    if isinstance(source, OutcomeCounter):
        return _of_counter(source, window, matrix, counted.main.classes_of(None)[0])
    if isinstance(source, OutcomeHistogram):
        return _of_histogram(window, matrix, counted.is_native, positive)
    return _of_recorder(window, matrix, CountMatrix(window, counted.counts[1], heads[1] if heads else None, version))


def _of_counter(source: OutcomeCounter, window: Window, matrix: CountMatrix, values: Sequence[str]) -> Results:
    right, counted = set(as_known([*map(class_name, source.right)], values)), matrix.counted()
    if right.isdisjoint(values) and counted.sum() >= _ROWS_TO_DOUBT:
        found = listed([repr(value[:40]) for value in dict.fromkeys(values)], most=5)
        raise DataError(f"outcomes.right names none of the values of {source.by}, which are {found}")
    is_right, is_blank = (np.array([name in names for name in matrix.names]) for names in (right, {MISSING}))
    sides = {Result.RIGHT: is_right, Result.WRONG: ~is_right & ~is_blank}
    classes = {result: Classes([MISSING], counted[rows].sum(axis=0, keepdims=True)) for result, rows in sides.items()}
    return Results(window, classes)


def _truths(labels: Sequence[str], positive: str | None) -> list[bool | None]:
    if positive is None:
        with suppress(ValueError):
            return [binary_label(label) for label in labels]
    elif len({folded(label) for label in labels if label and not is_positive(label, positive)}) <= 1:
        return [is_positive(label, positive) if label else None for label in labels]
    raise DataError(
        "the label under outcomes.by must hold 1 and 0, true and false, yes and no, or positive and one other"
    )


def _of_histogram(window: Window, matrix: CountMatrix, is_native: bool, positive: str | None) -> Results:
    bounds, labels = zip(*map(parts_of, matrix.names), strict=True)
    truths = _truths(labels, positive)
    ranges, measures = {}, (matrix.counted(), matrix.series())
    for truth, result in enumerate(RESULTS_OF[LossKind.BINARY]):
        rows = [row for row, own in enumerate(truths) if own == truth]
        names, row_of = np.unique([bounds[row] for row in rows], return_inverse=True)
        counted, series = np.zeros((2, names.size, len(window.buckets)))
        for merged, measure in zip((counted, series), measures, strict=True):
            np.add.at(merged, row_of, measure[rows])
        if rows and is_native:
            ranges[result] = sparse_ranges(names.tolist(), counted)
        elif rows:
            ranges[result] = Ranges.between(*between_bounds(names.tolist(), counted, series))
    if not all(part.are_probabilities for part in ranges.values()):
        raise DataError("outcomes.histogram must hold scores between 0 and 1")
    return Results(window, ranges=ranges)


def _of_recorder(window: Window, matrix: CountMatrix, loss: CountMatrix) -> Results:
    spans, results, names = (np.array(side, object) for side in zip(*map(parts_of, matrix.names), strict=True))
    counted, has_range = matrix.counted(), np.array([parse_range(span) is not None for span in spans])
    rows = {result: results == result.value for result in Result}
    classes = {one: Classes(names[rows[one]].tolist(), counted[rows[one]]) for one in RESULTS_OF[LossKind.CLASSES]}
    numeric = (*RESULTS_OF[LossKind.BINARY], *RESULTS_OF[LossKind.REGRESSION])
    ranges = {one: sparse_ranges(spans[rows[one]].tolist(), counted[rows[one]]) for one in numeric}
    usable = np.any([rows[one] for one in classes] + [rows[one] & has_range for one in ranges], axis=0)
    sums = dict(zip((parts_of(name)[1] for name in loss.names), loss.counted() if loss.names else (), strict=True))
    loss_sums = {result: sums[result] for result in numeric if result in sums}
    return Results(window, classes, ranges, loss_sums, float(counted[~usable].sum()))
