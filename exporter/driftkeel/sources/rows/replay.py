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
from driftkeel.sources.rows.plan import Job, Plan
from driftkeel.sources.rows.reader import LabelTimes, RowReader, Scanner
from driftkeel.sources.rows.relation import Labels
from driftkeel.sources.rows.repeats import repeated_shares, repeats
from driftkeel.sources.rows.scan import Found, by_labels, set_repeats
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
        self._repeats: dict[bool, Cells] = {}

    def read(self, window: Window, now: float) -> Sequence[Found]:
        if window.start < self._start:
            self._load([Slice(self.census.rows.time, [(window.start, self._steps.end - self._delay)])])
            self._start = window.start
        step, plain = self._steps.at(now), 0.0 if self.census.rows.id else None
        cut = ((tabulation, _as_of(cells, window, step)) for tabulation, cells in self._cells)
        found = [Found(*own, plain, plain) for own in zip(*self.census.tallies(cut), strict=True)]
        for labeled, cells in self._repeats.items():
            for index, *_, own in self.census.split(_as_of(cells, window, step)):
                set_repeats(found[index], labeled, float(own["rows"].sum()))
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
        if census.rows.id and any(repeated_shares(census, slices)):
            parts = by_labels(census).items()
            self._repeats = {labeled: _by_bucket(repeats(part, slices, steps.end, entry)) for labeled, part in parts}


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


def _as_of(cells: Cells, window: Window, step: int) -> Cells:
    cells = cells.take(slice(*np.searchsorted(cells["bucket"], [window.buckets.start, window.buckets.stop])))
    counts = cells["entry"] <= step
    if "known" in cells.columns:
        counts &= ~(cells["known"] > step) & ~(cells["superseded"] <= step)
    return cells if counts.all() else cells.take(counts)
