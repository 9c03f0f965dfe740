"""From a selector's counts to the summary of one model version."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftkeel import limits
from driftkeel.config.prometheus import HistogramSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.count_matrix import CountMatrix
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.histogram import between_bounds
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import NO_VERSION, class_name
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window


def require_labels(request: ReadRequest, selector: ModelSelector, counts: SelectorCounts) -> None:
    """Without its label, all traffic would count as one missing class, and read as drift."""
    by, version = selector.shape.by, selector.shape.version_label
    if counts.overflowed:
        problem = f"has over {limits.CLASSES:,} values of {by}; predictions.by must name the label of the class"
    elif not any(any(classes) for classes in counts.versions.values()):
        histogram = isinstance(request.sources.predictions, HistogramSource)
        mend = "only classic histograms are read" if histogram else "set predictions.by"
        problem = f"has no label {by}; {mend}. {_labels_of(counts)}"
    elif request.version and "version" in request.sources.columns.model_fields_set and not any(counts.versions):
        problem = f"has no label {version}; set columns.version. {_labels_of(counts)}"
    else:
        return
    raise DataError(f"{selector.promql} {problem}")


def _labels_of(counts: SelectorCounts) -> str:
    return f"Its labels: {', '.join(sorted(counts.label_names - {'__name__'})) or 'none'}"


def is_versioned(request: ReadRequest, counts: SelectorCounts) -> bool:
    return request.version is not None and any(counts.versions)


def summarise(
    request: ReadRequest, window: Window, counts: SelectorCounts, head: SelectorCounts | None
) -> PredictionSummary:
    """`head` stands in for the window's first bucket, where the window starts inside it."""
    versioned = is_versioned(request, counts)
    version = class_name(request.version) if versioned else None
    matrix = CountMatrix(window, counts, head, version)
    output, bounds = _output(request, window, matrix)
    notes = []
    if bounds and len(bounds) < len(matrix.names) - 1:
        notes.append(
            f"the histogram's buckets differ between processes, so only the {len(bounds)} bounds in common are used"
        )
    discarded = matrix.discarded(only="inf" if bounds else None)
    if discarded and not output.rows:
        notes.append(
            f"{discarded:,.0f} events were in the counters when they were first scraped, and cannot be dated; "
            "expose process_start_time_seconds beside them"
        )
    return PredictionSummary(
        window,
        output,
        histogram_bounds=bounds,
        coverage=matrix.coverage(),
        newest=window.end_of(int(output.buckets[-1])) if output.cells.size else None,
        oldest=window.start_of(int(output.buckets[0])) if output.cells.size else None,
        all_versions=_traffic(request, window, CountMatrix(window, counts, head, None)) if versioned else None,
        unmatched_versions=_unmatched(request, counts) if versioned else {},
        mixes_versions=bool(output.rows) and not versioned,
        discarded=discarded,
        notes=tuple(notes),
    )


def output_history(request: ReadRequest, window: Window, counts: SelectorCounts) -> OutputHistory:
    everything = CountMatrix(window, counts, None, None)
    version = class_name(request.version) if is_versioned(request, counts) else None
    own = None if version is None else _output(request, window, CountMatrix(window, counts, None, version))
    output, bounds = _output(request, window, everything)
    if own and own[1] not in (None, bounds):
        # Versions whose buckets differ have no past in common.
        output, bounds = own
    return OutputHistory.of(window, output, own[0] if own else None, request.since, bounds=bounds)


def _output(request: ReadRequest, window: Window, matrix: CountMatrix) -> tuple[Counts, tuple[float, ...] | None]:
    """The counts, and for a histogram its bounds."""
    if not matrix.names:
        return Counts.empty(), None
    if not isinstance(request.sources.predictions, HistogramSource):
        return _counts(window, matrix.counted(), names=matrix.names), None
    bounds, counted = between_bounds(matrix.names, matrix.counted(), matrix.series())
    return _counts(window, counted, first_cell=1), bounds


def _traffic(request: ReadRequest, window: Window, matrix: CountMatrix) -> Counts:
    histogram = isinstance(request.sources.predictions, HistogramSource)
    counted = [name == "inf" or not histogram for name in matrix.names]
    return _counts(window, matrix.counted()[counted].sum(axis=0, keepdims=True)) if matrix.names else Counts.empty()


def _counts(window: Window, counted: Floats, first_cell: int = 0, names: Sequence[str] = ()) -> Counts:
    # The entries are already distinct and in order, and Counts.of would cost more than the rest of a model's cycle.
    by_time = counted.T.ravel()
    used = np.flatnonzero(by_time > 0)
    buckets = used // len(counted)
    sums = np.zeros((Counts.MEASURES, used.size))
    sums[0] = by_time[used]
    return Counts(buckets + window.buckets.start, used - buckets * len(counted) + first_cell, sums, tuple(names))


def _unmatched(request: ReadRequest, counts: SelectorCounts) -> Mapping[str, float]:
    histogram = isinstance(request.sources.predictions, HistogramSource)
    totals = {
        version or NO_VERSION: sum(
            sum(class_counts.counted) for name, class_counts in classes.items() if name == "inf" or not histogram
        )
        for version, classes in counts.versions.items()
        if request.is_unmatched(version)
    }
    return {version: total for version, total in totals.items() if total}
