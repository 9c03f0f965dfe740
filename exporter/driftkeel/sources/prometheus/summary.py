"""From a selector's account to the summary of one model version."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftkeel import limits
from driftkeel.config.prometheus import HistogramSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.accounts import Account, Line
from driftkeel.sources.prometheus.histogram import between_bounds, bucket_notes
from driftkeel.sources.prometheus.subject import Subject
from driftkeel.sources.reader import Ask
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.names import class_name
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

NO_VERSION = "(none)"

_class_name = lru_cache(maxsize=limits.CLASSES)(class_name)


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
    version = _class_name(ask.baseline.version) if versioned else None
    table = _Table(window, account, head, version)
    bounds = None
    notes: list[str] = []
    if not table.names:
        output = Counts.empty()
    elif isinstance(ask.model.predictions, HistogramSource):
        bounds, counted = between_bounds(table.names, table.counted, table.series)
        output = _counts(window, counted, first_cell=1)
        notes += bucket_notes(bounds, len(table.names) - 1, ask.baseline.scores)
    else:
        output = _counts(window, table.counted, names=table.names)
    discarded = table.discarded.get("inf", 0.0) if bounds else sum(table.discarded.values())
    if discarded and not output.rows:
        notes.append(
            f"{discarded:,.0f} events were in the counters when they were first scraped, and cannot be dated; "
            "expose process_start_time_seconds beside them"
        )
    return PredictionSummary(
        window,
        output,
        histogram_bounds=bounds,
        coverage=_coverage(window, table.present),
        newest=window.end_of(int(output.buckets[-1])) if output.cells.size else None,
        unmatched_versions=_unmatched(ask, account) if versioned and unmatched else {},
        discarded=discarded,
        notes=tuple(notes),
    )


class _Table:
    """One version's lines, or all of them added up: a row per class and a column per bucket of the window."""

    def __init__(self, window: Window, account: Account, head: Account | None, version: str | None) -> None:
        buckets = window.buckets
        own = 0 if head is None else 1
        parts = [(account, range(buckets.start + own, buckets.stop))] + ([(head, buckets[:1])] if head else [])
        chosen = [_lines(part, version) for part, _ in parts]
        self.names = sorted({name for lines in chosen for name, _ in lines})
        self.counted, self.series = np.zeros((2, len(self.names), len(buckets)))
        self.present = np.zeros(len(buckets), bool)
        self.discarded: dict[str, float] = {}
        for (part, span), lines in zip(parts, chosen, strict=True):
            if span and part.versions:
                self._add(part, lines, _shifted(span, part.buckets.start), _shifted(span, buckets.start))

    def _add(self, account: Account, lines: Sequence[tuple[str, Line]], source: slice, target: slice) -> None:
        everything = [line for named in account.versions.values() for line in named.values()]
        self.present[target] = _stacked((line.series for line in everything), np.uintc, account)[:, source].any(axis=0)
        names = [name for name, _ in lines]
        counted = _stacked((line.counted for _, line in lines), np.float64, account)[:, source]
        series = _stacked((line.series for _, line in lines), np.uintc, account)[:, source]
        if names == self.names:
            self.counted[:, target], self.series[:, target] = counted, series
        elif names:
            rows = np.searchsorted(self.names, names)
            np.add.at(self.counted[:, target], rows, counted)
            np.add.at(self.series[:, target], rows, series)
        for name, line in lines:
            for index, amount in line.discarded.items():
                if source.start <= index < source.stop:
                    self.discarded[name] = self.discarded.get(name, 0.0) + amount


def _lines(account: Account, version: str | None) -> list[tuple[str, Line]]:
    chosen = (lines for written, lines in account.versions.items() if version in (None, _class_name(written)))
    named = [(_class_name(name), line) for lines in chosen for name, line in lines.items()]
    return sorted(named, key=lambda pair: pair[0])


def _shifted(span: range, origin: int) -> slice:
    return slice(span.start - origin, span.stop - origin)


def _stacked(rows: Iterable["array[Any]"], kind: type[np.generic], account: Account) -> NDArray[Any]:
    return np.frombuffer(b"".join(rows), kind).reshape(-1, len(account.buckets))


def _counts(window: Window, counted: Floats, first_cell: int = 0, names: Sequence[str] = ()) -> Counts:
    # The entries are already distinct and in order, and Counts.of would cost more than the rest of a model's cycle.
    by_time = counted.T.ravel()
    used = np.flatnonzero(by_time > 0)
    buckets = used // len(counted)
    sums = np.zeros((Counts.MEASURES, used.size))
    sums[0] = by_time[used]
    return Counts(buckets + window.buckets.start, used - buckets * len(counted) + first_cell, sums, tuple(names))


def _coverage(window: Window, present: Bools) -> float:
    if present.all():
        return 1.0
    edges = np.clip(np.arange(window.buckets.start, window.buckets.stop + 1) * window.width, window.start, window.end)
    return float(np.diff(edges)[present].sum() / (window.end - window.start))


def _unmatched(ask: Ask, account: Account) -> Mapping[str, float]:
    known = set(map(_class_name, {*ask.known_versions, ask.baseline.version}))
    histogram = isinstance(ask.model.predictions, HistogramSource)
    totals = {
        version or NO_VERSION: sum(sum(line.counted) for name, line in lines.items() if name == "inf" or not histogram)
        for version, lines in account.versions.items()
        if _class_name(version) not in known
    }
    return {version: total for version, total in totals.items() if total}
