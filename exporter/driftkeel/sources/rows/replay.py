"""A reader for backtests: one pass over the whole history, then each step's window cut out of it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from driftkeel.sources.reader import Reader
from driftkeel.sources.rows.aggregation import Cells, Tabulation, bucket_of, tabulate
from driftkeel.sources.rows.census import Census
from driftkeel.sources.rows.feed import label_times, last_in_each_bucket
from driftkeel.sources.rows.found import Found
from driftkeel.sources.rows.plan import Job, Plan
from driftkeel.sources.rows.reader import LabelTimes, RowReader, Scanner
from driftkeel.sources.rows.relation import Labels
from driftkeel.sources.rows.repeats import repeated_shares, repeats
from driftkeel.sources.rows.sql import number
from driftkeel.sources.rows.table import Slice
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import Failure
from driftkeel.summaries.window import Window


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
        self._asked: set[tuple[str, str]] = set()

    def _refresh(self, plans: Sequence[Plan]) -> dict[Hashable, Failure]:
        asked = {(plan.ask.name, plan.ask.baseline.identity) for plan in plans}
        if not asked <= self._asked:
            self._asked, self._failures = asked, super()._refresh(plans)
        return self._failures

    def _new_scan(self, census: Census, job: Job) -> Scanner:
        return _History(census, self._steps, job.delay)

    def _new_feed(self, labels: Labels, width: float) -> LabelTimes:
        return _FeedHistory(labels, width, self._steps)


class _History:
    def __init__(self, census: Census, steps: _Steps, delay: float) -> None:
        self.census, self._steps, self._delay = census, steps, delay
        self._start = math.inf
        self._cells: list[tuple[Tabulation, Cells]] = []
        # Each member's tallies of all time, and the times of its cells' newest rows.
        self._settled: list[Found] = []
        self._times: list[Floats] = []
        self._repeats: dict[bool, Cells] = {}

    def read(self, window: Window, now: float) -> Sequence[Found]:
        if window.start < self._start:
            self._load([Slice(self.census.rows.time, [(window.start, self._steps.end - self._delay)])])
            self._start = window.start
        # The buckets that are complete by now were tallied once, unless their labels change.
        step, first = self._steps.at(now), window.buckets.start
        settled = range(first, max(first, math.floor(window.end / window.width)) if self._times else first)
        found = [own.within(settled) for own in self._settled]
        for own, times in zip(found, self._times, strict=False):
            own.newest = times[np.searchsorted(times, settled.stop * window.width, "right") - 1]
        if rest := range(settled.stop, window.buckets.stop):
            self.census.count(((tabulation, _as_of(cells, rest, step)) for tabulation, cells in self._cells), found)
        for own in found if self.census.rows.id else ():
            own.repeated = own.repeated_labels = 0.0
        for labeled, cells in self._repeats.items():
            for index, *_, repeated in self.census.split(_as_of(cells, window.buckets, step)):
                found[index].set_repeats(labeled, float(repeated["rows"].sum()))
        return found

    def _load(self, slices: Sequence[Slice]) -> None:
        census, steps = self.census, self._steps
        keys = entry = {"entry": steps.reaching("t", self._delay)}
        if census.rows.labels and census.rows.labels.change_with_time:
            keys = entry | {"known": steps.reaching("known_from"), "superseded": steps.reaching("known_until")}
        stepped = {replace(usual, keys={**usual.keys, **keys}): usual for usual in census.decoders}
        self._cells = [
            (stepped[one], _by_bucket(cells)) for one, cells in tabulate(census.rows, list(stepped), slices, None)
        ]
        self._settled = [Found() for _ in census.members]
        if keys is entry:
            census.count(self._cells, self._settled)
            self._times = self._newest_times()
        if census.rows.id and any(repeated_shares(census, slices)):
            parts = census.by_labels().items()
            self._repeats = {labeled: _by_bucket(repeats(part, slices, steps.end, entry)) for labeled, part in parts}

    def _newest_times(self) -> list[Floats]:
        times: list[list[Floats]] = [[np.array([-math.inf])] for _ in self.census.members]
        for cells in (cells for tabulation, cells in self._cells if tabulation is self.census.main):
            for index, *_, own in self.census.split(cells):
                times[index].append(own["newest"])
        return [np.sort(np.concatenate(parts)) for parts in times]


class _FeedHistory:
    def __init__(self, labels: Labels, width: float, steps: _Steps) -> None:
        self._labels, self._width, self._steps = labels, width, steps

    def times(self, now: float) -> Floats:
        return last_in_each_bucket(self._all[self._all <= now], self._width)

    @cached_property
    def _all(self) -> Floats:
        groups = [bucket_of("label_time", self._width), self._steps.reaching("label_time")]
        return np.sort(label_times(self._labels, [Slice(self._labels.time, [(-math.inf, self._steps.end)])], groups))


def _by_bucket(cells: Cells) -> Cells:
    return cells.take(np.argsort(cells["bucket"], kind="stable"))


def _as_of(cells: Cells, buckets: range, step: int) -> Cells:
    cells = cells.take(slice(*np.searchsorted(cells["bucket"], [buckets.start, buckets.stop])))
    counts = cells["entry"] <= step
    if "known" in cells.columns:
        counts &= ~(cells["known"] > step) & ~(cells["superseded"] <= step)
    return cells if counts.all() else cells.take(counts)
