"""From a selector's account to the summary of one model version."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftkeel import limits
from driftkeel.config.prometheus import HistogramSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.accounts import Account
from driftkeel.sources.prometheus.histogram import between_bounds, bucket_notes
from driftkeel.sources.prometheus.subject import Subject
from driftkeel.sources.prometheus.table import Table
from driftkeel.sources.reader import Ask
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import class_name
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

NO_VERSION = "(none)"


def require_labels(ask: Ask, subject: Subject, account: Account) -> None:
    """Without its label, all traffic would count as one missing class, and read as drift."""
    by, version = subject.shape.by, subject.shape.version_label
    if account.overflowed:
        problem = f"has over {limits.CLASSES:,} values of {by}; predictions.by must name the label of the class"
    elif not any(any(lines) for lines in account.versions.values()):
        histogram = isinstance(ask.model.predictions, HistogramSource)
        mend = "only classic histograms are read" if histogram else "set predictions.by"
        problem = f"has no label {by}; {mend}. {_labels_of(account)}"
    elif ask.baseline.version and "version" in ask.model.columns.model_fields_set and not any(account.versions):
        problem = f"has no label {version}; set columns.version. {_labels_of(account)}"
    else:
        return
    raise DataError(f"{subject.selector} {problem}")


def _labels_of(account: Account) -> str:
    return f"Its labels: {', '.join(sorted(account.label_names - {'__name__'})) or 'none'}"


def is_versioned(ask: Ask, account: Account) -> bool:
    return ask.baseline.version is not None and any(account.versions)


def summarise(ask: Ask, window: Window, account: Account, head: Account | None, unmatched: bool) -> PredictionSummary:
    """`head` stands in for the window's first bucket, where the window starts inside it."""
    versioned = is_versioned(ask, account)
    version = class_name(ask.baseline.version) if versioned else None
    table = Table(window, account, head, version)
    bounds = None
    notes: list[str] = []
    if not table.names:
        output = Counts.empty()
    elif isinstance(ask.model.predictions, HistogramSource):
        bounds, counted = between_bounds(table.names, table.counted(), table.series())
        output = _counts(window, counted, first_cell=1)
        notes += bucket_notes(bounds, len(table.names) - 1, ask.baseline.scores)
    else:
        output = _counts(window, table.counted(), names=table.names)
    discarded = table.discarded(only="inf" if bounds else None)
    if discarded and not output.rows:
        notes.append(
            f"{discarded:,.0f} events were in the counters when they were first scraped, and cannot be dated; "
            "expose process_start_time_seconds beside them"
        )
    return PredictionSummary(
        window,
        output,
        histogram_bounds=bounds,
        coverage=table.coverage(),
        newest=window.end_of(int(output.buckets[-1])) if output.cells.size else None,
        unmatched_versions=_unmatched(ask, account) if versioned and unmatched else {},
        mixes_versions=bool(output.rows) and not versioned,
        discarded=discarded,
        notes=tuple(notes),
    )


def _counts(window: Window, counted: Floats, first_cell: int = 0, names: Sequence[str] = ()) -> Counts:
    # The entries are already distinct and in order, and Counts.of would cost more than the rest of a model's cycle.
    by_time = counted.T.ravel()
    used = np.flatnonzero(by_time > 0)
    buckets = used // len(counted)
    sums = np.zeros((Counts.MEASURES, used.size))
    sums[0] = by_time[used]
    return Counts(buckets + window.buckets.start, used - buckets * len(counted) + first_cell, sums, tuple(names))


def _unmatched(ask: Ask, account: Account) -> Mapping[str, float]:
    known = set(map(class_name, {*ask.known_versions, ask.baseline.version}))
    histogram = isinstance(ask.model.predictions, HistogramSource)
    totals = {
        version or NO_VERSION: sum(sum(line.counted) for name, line in lines.items() if name == "inf" or not histogram)
        for version, lines in account.versions.items()
        if class_name(version) not in known
    }
    return {version: total for version, total in totals.items() if total}
