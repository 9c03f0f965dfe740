"""An account's lines as arrays, with a row for each class and a column for each bucket of a window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftkeel.sources.prometheus.accounts import Account, Line
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import Window


class _Part(NamedTuple):
    account: Account
    names: Sequence[str]
    lines: Sequence[Line]
    # Of the account's own buckets.
    span: slice

    @classmethod
    def of(cls, account: Account, version: str | None, buckets: range) -> "_Part":
        first = buckets.start - account.buckets.start
        return cls(account, *account.lines_of(version), slice(first, first + len(buckets)))

    def rows(self, content: bytes, kind: type[np.generic], names: Sequence[str]) -> Floats:
        own: Floats = np.frombuffer(content, kind).reshape(-1, len(self.account.buckets))[:, self.span]
        if self.names == names:
            return own
        merged = np.zeros((len(names), own.shape[1]))
        row_of = {name: row for row, name in enumerate(names)}
        np.add.at(merged, np.array([row_of[name] for name in self.names], np.int64), own)
        return merged


class Table:
    """One version's lines, or with None all versions' added up. `head` stands in for the window's first bucket."""

    def __init__(self, window: Window, account: Account, head: Account | None, version: str | None) -> None:
        self._window, buckets = window, window.buckets
        spans = [(account, buckets)] if head is None else [(head, buckets[:1]), (account, buckets[1:])]
        self._parts = [_Part.of(own, version, span) for own, span in spans if span]
        self.names = sorted({name for part in self._parts for name in part.names})

    def counted(self) -> Floats:
        return self._joined([b"".join([line.counted for line in part.lines]) for part in self._parts], np.float64)

    def series(self) -> Floats:
        return self._joined([b"".join([line.series for line in part.lines]) for part in self._parts], np.uintc)

    def discarded(self, only: str | None) -> float:
        return sum(
            amount
            for part in self._parts
            for name, line in zip(part.names, part.lines, strict=True)
            for index, amount in line.discarded.items()
            if part.span.start <= index < part.span.stop and only in (None, name)
        )

    def coverage(self) -> float:
        """The share of the window in which the selector had any series, of whatever version."""
        window, present = self._window, b"".join([part.account.present[part.span] for part in self._parts])
        if all(present):
            return 1.0
        edges = np.arange(window.buckets.start, window.buckets.stop + 1) * window.width
        lengths = np.diff(edges.clip(window.start, window.end))
        return float(lengths[np.frombuffer(present, bool)].sum() / lengths.sum())

    def _joined(self, contents: Sequence[bytes], kind: type[np.generic]) -> Floats:
        arrays = [part.rows(content, kind, self.names) for part, content in zip(self._parts, contents, strict=True)]
        return arrays[0] if len(arrays) == 1 else np.hstack(arrays)
