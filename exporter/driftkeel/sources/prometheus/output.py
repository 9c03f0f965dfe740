"""A model's output, from whichever kind of series holds it: classes, or numbers in ranges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftkeel.config.prometheus import CounterSource, HistogramSource
from driftkeel.recording.series import parse_range, range_label
from driftkeel.recording.values import number_of
from driftkeel.sources.prometheus.count_matrix import CountMatrix
from driftkeel.sources.prometheus.counted import Counted
from driftkeel.sources.prometheus.counting.selector_counts import parts_of
from driftkeel.sources.prometheus.histogram import between_bounds, sparse_ranges
from driftkeel.sources.prometheus.ranges import Ranges
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import Task


@dataclass(frozen=True, eq=False)
class Classes:
    # Distinct, and in order.
    names: Sequence[str]
    # By class and time bucket.
    counted: Floats


@dataclass(frozen=True, eq=False)
class Numbers:
    ranges: Ranges
    # By time bucket.
    missing: Floats
    # Those of a classic histogram.
    bounds: tuple[float, ...] | None = None


def output_of(counted: Counted, matrix: CountMatrix, task: Task | None) -> Classes | Numbers:
    """`task` is what is expected of a Recorder, where `multiclass` stands for classes."""
    names, rows = matrix.names, matrix.counted()
    if isinstance(counted.source, CounterSource):
        return Classes(names, rows)
    if counted.is_native:
        return Numbers(sparse_ranges(names, rows), np.zeros(rows.shape[1]))
    if isinstance(counted.source, HistogramSource):
        bounds, between = between_bounds(names, rows, matrix.series())
        return Numbers(Ranges.between(bounds, between), np.zeros(rows.shape[1]), bounds)
    spans, _, classes = zip(*map(parts_of, names), strict=True)
    if _has_numbers(spans, classes, rows.sum(axis=1), task):
        # Until a Recorder has seen a fraction, it takes a whole number for a class.
        spans = tuple(span or _as_range(name) for span, name in zip(spans, classes, strict=True))
        return Numbers(sparse_ranges(spans, rows), rows[[parse_range(span) is None for span in spans]].sum(axis=0))
    distinct = sorted(set(classes))
    merged = np.zeros((len(distinct), rows.shape[1]))
    np.add.at(merged, np.searchsorted(np.array(distinct, object), np.array(classes, object)), rows)
    return Classes(distinct, merged)


def _has_numbers(spans: Sequence[str], classes: Sequence[str], totals: Floats, task: Task | None) -> bool:
    numbers, named = (float(totals[[name != MISSING for name in side]].sum()) for side in (spans, classes))
    if task is None:
        return numbers > named
    if task == "multiclass":
        return numbers > 0 and not named
    return task == "regression" or numbers > 0 or not named


def _as_range(name: str) -> str:
    number = number_of(name)
    return "" if number is None else range_label(number, number)
