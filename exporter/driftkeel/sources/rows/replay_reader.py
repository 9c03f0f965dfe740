"""A reader for backtests: one pass over the whole history, then each step's window cut out of it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from driftkeel.sources.request import Reader
from driftkeel.sources.rows.aggregation import GroupedRows, Tabulation, bucket_of, tabulate
from driftkeel.sources.rows.distinct_ids import repeated_shares, repeats
from driftkeel.sources.rows.labeled_predictions import Labels
from driftkeel.sources.rows.labels.freshness import label_times, last_in_each_bucket
from driftkeel.sources.rows.labels.recurring_ids import recurring_ids
from driftkeel.sources.rows.read_plan import ReadPlan, WindowRead
from driftkeel.sources.rows.reader import LabelTimes, RowReader
from driftkeel.sources.rows.shared_passes import Summarizer
from driftkeel.sources.rows.summary_queries import SummaryQueries
from driftkeel.sources.rows.tallies import Tallies
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import Failure
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Slice
from driftkeel.tables.sql.text import number


def replay_reader(folder: Path, start: float, end: float, step: float) -> Reader:
    """Asked at `start`, `start + step` and so on up to `end`, it answers as a `RowReader` would have then."""
    return _ReplayReader(folder, _Steps(start, end, step))


@dataclass(frozen=True)
class _Steps:
    start: float
    end: float
    length: float

    def at(self, now: float) -> int:
        return math.ceil((now - self.start) / self.length - 1e-6)

    def reaching(self, time: str, delay: float = 0) -> str:
        """The first step at which the time is at least the delay ago."""
        return f"ceil(({time} - {number(self.start - delay)}) / {number(self.length)})"


class _ReplayReader(RowReader):
    def __init__(self, folder: Path, steps: _Steps) -> None:
        super().__init__(folder)
        self._steps = steps
        self._failures: dict[Hashable, Failure] = {}
        self._asked: set[tuple[object, ...]] = set()

    def _refresh(self, plans: Sequence[ReadPlan]) -> dict[Hashable, Failure]:
        asked = {(plan.request.model, plan.request.cells, *plan.request.windows.values()) for plan in plans}
        if not asked <= self._asked:
            self._asked, self._failures = asked, super()._refresh(plans)
        return self._failures

    def _new_summarizer(self, queries: SummaryQueries, read: WindowRead) -> Summarizer:
        return _ReplayedSummary(queries, self._steps, read.lookback.delay)

    def _new_feed(self, labels: Labels, width: float) -> LabelTimes:
        return _ReplayedLabelTimes(labels, width, self._steps)


class _ReplayedSummary:
    def __init__(self, queries: SummaryQueries, steps: _Steps, delay: float) -> None:
        self.queries, self._steps, self._delay = queries, steps, delay
        self._start = math.inf
        self._cells: list[tuple[Tabulation, GroupedRows]] = []
        # Each version's tallies of all time, and the times of its cells' newest rows.
        self._settled: list[Tallies] = []
        self._times: list[Floats] = []
        self._repeats: dict[bool, GroupedRows] = {}

    def read(self, window: Window, now: float) -> Sequence[Tallies]:
        if window.start < self._start:
            self._load([Slice(self.queries.rows.time, [(window.start, self._steps.end - self._delay)])])
            self._start = window.start
        # The buckets that are complete by now were tallied once, unless their labels change.
        step, first = self._steps.at(now), window.buckets.start
        settled = range(first, max(first, math.floor(window.end / window.width)) if self._times else first)
        tallies = [own.within(settled) for own in self._settled]
        for own, times in zip(tallies, self._times, strict=False):
            own.newest = times[np.searchsorted(times, settled.stop * window.width, "right") - 1]
        if rest := range(settled.stop, window.buckets.stop):
            self.queries.count(((tabulation, _as_of(cells, rest, step)) for tabulation, cells in self._cells), tallies)
        for own in tallies if self.queries.rows.id else ():
            own.repeated = own.repeated_labels = 0.0
        for labeled, cells in self._repeats.items():
            for index, *_, repeated in self.queries.split(_as_of(cells, window.buckets, step)):
                tallies[index].set_repeats(labeled, float(repeated["rows"].sum()))
        return tallies

    def _load(self, slices: Sequence[Slice]) -> None:
        queries, steps = self.queries, self._steps
        keys = entry = {"entry": steps.reaching("t", self._delay)}
        if queries.rows.labels and queries.rows.labels.change_with_time:
            keys = entry | {"known": steps.reaching("known_from"), "superseded": steps.reaching("known_until")}
        # When a label was known is a column of the graded rows only.
        stepped = {
            replace(usual, keys={**usual.keys, **keys}, is_graded=usual.is_graded or keys is not entry): usual
            for usual in queries.decoders
        }
        self._cells = [
            (stepped[one], _by_bucket(cells)) for one, cells in tabulate(queries.rows, list(stepped), slices, None)
        ]
        by_model = recurring_ids(queries.rows, slices[0].spans[0], steps.end)
        self._settled = [Tallies(recurring_ids=by_model[version.m]) for version in queries.versions]
        if keys is entry:
            queries.count(self._cells, self._settled)
            self._times = self._newest_times()
        if queries.rows.id and any(repeated_shares(queries, slices)):
            parts = queries.by_labels().items()
            self._repeats = {labeled: _by_bucket(repeats(part, slices, steps.end, entry)) for labeled, part in parts}

    def _newest_times(self) -> list[Floats]:
        times: list[list[Floats]] = [[np.array([-math.inf])] for _ in self.queries.versions]
        for cells in (cells for tabulation, cells in self._cells if tabulation is self.queries.main):
            for index, *_, own in self.queries.split(cells):
                times[index].append(own["newest"])
        return [np.sort(np.concatenate(parts)) for parts in times]


class _ReplayedLabelTimes:
    def __init__(self, labels: Labels, width: float, steps: _Steps) -> None:
        self._labels, self._width, self._steps = labels, width, steps

    def times(self, now: float) -> Floats:
        return last_in_each_bucket(self._all[self._all <= now], self._width)

    @cached_property
    def _all(self) -> Floats:
        groups = [bucket_of("label_time", self._width), self._steps.reaching("label_time")]
        return np.sort(label_times(self._labels, [Slice(self._labels.time, [(-math.inf, self._steps.end)])], groups))


def _by_bucket(cells: GroupedRows) -> GroupedRows:
    return cells.take(np.argsort(cells["bucket"], kind="stable"))


def _as_of(cells: GroupedRows, buckets: range, step: int) -> GroupedRows:
    cells = cells.take(slice(*np.searchsorted(cells["bucket"], [buckets.start, buckets.stop])))
    counts = cells["entry"] <= step
    if "known" in cells.columns:
        counts &= ~(cells["known"] > step) & ~(cells["superseded"] <= step)
    return cells if counts.all() else cells.take(counts)
