"""A selector's counts as arrays, with a row for each class and a column for each bucket of a window."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from driftkeel.sources.prometheus.counting.selector_counts import ClassCounts, SelectorCounts
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import Window


class _Part(NamedTuple):
    counts: SelectorCounts
    names: Sequence[str]
    classes: Sequence[ClassCounts]
    # Of the selector's own buckets.
    span: slice

    @classmethod
    def of(cls, counts: SelectorCounts, version: str | None, buckets: range) -> "_Part":
        first = buckets.start - counts.buckets.start
        return cls(counts, *counts.classes_of(version), slice(first, first + len(buckets)))

    def rows(self, measure: str, kind: type[np.generic], names: Sequence[str]) -> Floats:
        content = b"".join(map(attrgetter(measure), self.classes))
        own: Floats = np.frombuffer(content, kind).reshape(-1, len(self.counts.buckets))[:, self.span]
        if self.names == names:
            return own
        merged = np.zeros((len(names), own.shape[1]))
        row_of = {name: row for row, name in enumerate(names)}
        np.add.at(merged, np.array([row_of[name] for name in self.names], np.int64), own)
        return merged


class CountMatrix:
    """One version's counts, or with None all versions' added up. `head` stands in for the window's first bucket."""

    def __init__(
        self, window: Window, counts: SelectorCounts, head: SelectorCounts | None, version: str | None
    ) -> None:
        self._window, buckets = window, window.buckets
        spans = [(counts, buckets)] if head is None else [(head, buckets[:1]), (counts, buckets[1:])]
        self._parts = [_Part.of(own, version, span) for own, span in spans if span]
        self.names = sorted({name for part in self._parts for name in part.names})

    def counted(self) -> Floats:
        return self._joined("counted", np.float64)

    def series(self) -> Floats:
        return self._joined("series", np.uintc)

    def discarded(self, only: str | None) -> float:
        return sum(
            amount
            for part in self._parts
            for name, class_counts in zip(part.names, part.classes, strict=True)
            for index, amount in class_counts.discarded.items()
            if part.span.start <= index < part.span.stop and only in (None, name)
        )

    def coverage(self) -> float:
        """The share of the window in which the selector had any series, of whatever version."""
        window, present = self._window, b"".join([part.counts.present[part.span] for part in self._parts])
        if all(present):
            return 1.0
        edges = np.arange(window.buckets.start, window.buckets.stop + 1) * window.width
        lengths = np.diff(edges.clip(window.start, window.end))
        return float(lengths[np.frombuffer(present, bool)].sum() / lengths.sum())

    def _joined(self, measure: str, kind: type[np.generic]) -> Floats:
        arrays = [part.rows(measure, kind, self.names) for part in self._parts]
        return arrays[0] if len(arrays) == 1 else np.hstack(arrays)
