"""From the counts of a model's predictions to the summary of one version."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftkeel.config.prometheus import HistogramSource
from driftkeel.sources.prometheus.count_matrix import CountMatrix
from driftkeel.sources.prometheus.counted import Counted
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.output import Classes, Numbers, output_of
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import NO_VERSION
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

_PEAK_SHARE, _PEAK_ROWS = 0.3, 3


def summarise(
    request: ReadRequest, window: Window, counted: Counted, heads: Sequence[SelectorCounts]
) -> PredictionSummary:
    """`heads` stand in for the window's first bucket, where the window starts inside it."""
    version, total = counted.version_of(request.version), _row_of_total(counted)
    matrix = counted.matrix(window, version, heads)
    read = _read(request, counted, matrix)
    output, bounds = _binned(request, window, read)
    notes = []
    if total and bounds and len(bounds) < len(matrix.names) - 1:
        notes.append(
            f"the histogram's buckets differ between processes, so only the {len(bounds)} bounds in common are used"
        )
    discarded = matrix.discarded(only=total)
    if discarded and not output.rows:
        notes.append(
            f"{discarded:,.0f} events were in the counters when they were first scraped, and cannot be dated; "
            "expose process_start_time_seconds beside them"
        )
    ranged, range_bounds = None, bounds or ()
    if isinstance(read, Numbers) and _has_peak(read):
        ranged, range_bounds = (output, range_bounds) if read.bounds else _on_all_ranges(window, read)
    return PredictionSummary(
        window,
        output,
        histogram_bounds=bounds,
        ranged=ranged,
        range_bounds=range_bounds,
        coverage=matrix.coverage(),
        newest=window.end_of(int(output.buckets[-1])) if output.cells.size else None,
        oldest=window.start_of(int(output.buckets[0])) if output.cells.size else None,
        all_versions=None if version is None else _traffic(window, counted.matrix(window, None, heads), total),
        unmatched_versions={} if version is None else _unmatched(request, counted.main, total),
        mixes_versions=bool(output.rows) and version is None,
        discarded=discarded,
        notes=tuple(notes),
    )


def output_history(request: ReadRequest, window: Window, counted: Counted) -> OutputHistory:
    version = counted.version_of(request.version)
    own = (
        None if version is None else _binned(request, window, _read(request, counted, counted.matrix(window, version)))
    )
    output, bounds = _binned(request, window, _read(request, counted, counted.matrix(window, None)))
    if own and own[0].rows and own[1] != bounds:
        # Versions whose buckets differ have no past in common.
        output, bounds = own
    return OutputHistory.of(window, output, own[0] if own else None, request.since, bounds=bounds)


def _row_of_total(counted: Counted) -> str | None:
    """A classic histogram's buckets are cumulative, so its last one holds all."""
    return "inf" if isinstance(counted.source, HistogramSource) and not counted.is_native else None


def _read(request: ReadRequest, counted: Counted, matrix: CountMatrix) -> Classes | Numbers | None:
    numbers: Task = "regression" if request.cells.task == "regression" else "binary"
    return output_of(counted, matrix, numbers if request.cells.output.grid else "multiclass") if matrix.names else None


def _binned(
    request: ReadRequest, window: Window, output: Classes | Numbers | None
) -> tuple[Counts, tuple[float, ...] | None]:
    """The counts, and for numbers the bounds between their cells."""
    if output is None:
        return Counts.empty(), None
    grid = request.cells.output.grid
    if isinstance(output, Classes):
        return _counts(window, output.counted, output.names), None
    if output.bounds:
        return _counts(window, np.vstack([output.missing, output.ranges.counted])), output.bounds
    cuts = grid.cuts if grid and grid.cuts.size else np.zeros(1)
    bounds = output.ranges.bounds_near(cuts) if output.ranges.lows.size else cuts
    return _counts(window, np.vstack([output.missing, output.ranges.up_to(bounds)])), tuple(bounds.tolist())


def _has_peak(output: Numbers) -> bool:
    """Whether a score may be stuck. Most models are spared the search."""
    counted = output.ranges.counted
    return bool((counted.max(axis=0, initial=0) >= np.maximum(_PEAK_SHARE * counted.sum(axis=0), _PEAK_ROWS)).any())


def _on_all_ranges(window: Window, output: Numbers) -> tuple[Counts, tuple[float, ...]]:
    """Bins are too wide to show a stuck score."""
    ends = np.concatenate([output.ranges.lows, output.ranges.highs])
    bounds = output.ranges.bounds_near(ends[np.isfinite(ends)])
    return _counts(window, np.vstack([output.missing, output.ranges.up_to(bounds)])), tuple(bounds.tolist())


def _traffic(window: Window, matrix: CountMatrix, total: str | None) -> Counts:
    rows = [total in (None, name) for name in matrix.names]
    return _counts(window, matrix.counted()[rows].sum(axis=0, keepdims=True)) if rows else Counts.empty()


def _counts(window: Window, counted: Floats, names: Sequence[str] = ()) -> Counts:
    # The entries are already distinct and in order, and Counts.of would cost more than the rest of a model's cycle.
    by_time = counted.T.ravel()
    used = np.flatnonzero(by_time > 0)
    buckets = used // len(counted)
    sums = np.zeros((Counts.MEASURES, used.size))
    sums[0] = by_time[used]
    return Counts(buckets + window.buckets.start, used - buckets * len(counted), sums, tuple(names))


def _unmatched(request: ReadRequest, counts: SelectorCounts, total: str | None) -> Mapping[str, float]:
    totals = {
        version or NO_VERSION: sum(sum(one.counted) for name, one in classes.items() if total in (None, name))
        for version, classes in counts.versions.items()
        if request.is_unmatched(version)
    }
    return {version: rows for version, rows in totals.items() if rows}
