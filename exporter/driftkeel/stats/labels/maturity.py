"""Which predictions have the labels that they will get. Those that come first are seldom a fair sample of the rest."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.stats.labels.order import slower_wait
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

# Predictions are mature once they have this share of the labels that older ones reach, of each class.
MATURE_SHARE = 0.95
# A shortfall of labels is more than chance from so many standard errors on.
_SURE = 3.5
_LABELS_TO_SETTLE = 100
_FEWEST_OF_A_CLASS = 20
# Where the wait says nothing of the outcome, this share is enough if the rest takes so many times as long.
_BULK_SHARE, _LONG_TAIL = 0.8, 10
# A wait is known only from predictions that are well older than it.
_KNOWN_WAIT = 0.6


def mature_end(summary: OutcomeSummary, hit_rate: float | None, is_binary: bool) -> float | None:
    """The time up to which predictions are mature. None while even the oldest are still gaining labels.

    Hits and misses may each be the late ones, and so may a class. `hit_rate` is the usual one; a regression has none.
    """
    window, losses = summary.window, summary.losses
    kinds = [(Counts.of(losses.buckets, losses.hits, losses.counts), hit_rate)] * (hit_rate is not None)
    kinds += [(summary.by_label, None)] * (not is_binary)
    arrivals = [
        Arrivals(window, summary.predictions, classes, summary.label_wait, rate, summary.has_earlier)
        for classes, rate in kinds
    ]
    ends = [one.mature_end() for one in arrivals] if not summary.predictions.cells.all() else [window.end]
    slower = slower_wait(summary.waits, window.width)
    if None in (ends := [*ends, fair_end(summary, slower)]):
        return None
    end = min(one for one in ends if one is not None)
    bulk = min(one.end_of(_BULK_SHARE) for one in arrivals) if slower == 0 and end < window.end else end
    return bulk if window.end - end > _LONG_TAIL * (window.end - bulk) else end


def fair_end(summary: OutcomeSummary, slower: float | None) -> float | None:
    """By the slower kind's wait. That shows late labels where none is missing, as when a chargeback corrects one."""
    window = summary.window
    if slower is None or slower < window.width:
        return window.end
    if slower > _KNOWN_WAIT * (window.end - window.start_of(int(summary.waits.buckets[0]))):
        return None
    return window.end_of(math.floor((window.end - slower) / window.width) - 1)


@dataclass(frozen=True, eq=False)
class Arrivals:
    """What has come of a window's labels, by the bucket of their prediction. Ages are in buckets."""

    window: Window
    # In cell 1 where they have a label of their own.
    predictions: Counts
    # The labels, with their class as the cell.
    classes: Counts
    # The root mean square of how long labels took, where that is known.
    wait: float | None = None
    # Where the classes are misses and hits: the usual share of hits.
    hit_rate: float | None = None
    # Whether there are predictions from before the window.
    has_earlier: bool = False

    def mature_end(self) -> float | None:
        """The time up to which predictions are mature. None while even the oldest are still gaining labels."""
        window, labels = self.window, self._labels
        if not labels.size:
            return window.end
        age = self._settled(labels, 1 - MATURE_SHARE)
        coverage = self._coverage(labels, age)
        # Labels that are missing for longer are not late.
        longest = math.inf if self.wait is None else longest_wait(self.wait)
        # Where no label means a negative and events have no time, only their shape tells late ones from fewer.
        if self.wait == 0 and self.classes.rows > labels.sum() + 1 and self._begins_near_zero(labels, age):
            longest = math.inf
        if age * window.width > longest + 2 * window.width and not self._lacks_one_class(age, coverage, 0.25):
            return window.end_of(math.floor((window.end - longest) / window.width))
        # In a feed's first days, a hint of growth is enough to wait.
        sure = _SURE / 2 if labels.size < 3 * window.day else _SURE
        is_growing = self._shortfall(labels, 0, age) > sure * self._noise(labels, 0, age)
        level, growing = labels.size - age, age - int((labels > 0).argmax())
        may_grow = (is_growing and level < 2 * growing) or labels.size * window.width < 3 * (self.wait or 0)
        # Where no label is of the other class, the verdict says so.
        has_both = len(self._by_class) > 1
        may_grow |= has_both and not self.has_earlier and self._lacks_one_class(labels.size, 1, 0.7)
        if may_grow and coverage < MATURE_SHARE:
            return None
        age = self._for_each_class(age * is_growing, longest)
        return window.start_of(window.buckets.stop - age) if age else window.end

    def end_of(self, share: float) -> float:
        """Up to when predictions have this share of each class's labels. The running bucket never has."""
        # Hits and misses move with the model, and their waits are known to be alike.
        classes = (one for one in self._by_class if self.hit_rate is None and one.sum() >= _FEWEST_OF_A_CLASS)
        age = max(self._settled(one, 1 - share) for one in (self._labels, *classes)) if self._labels.size else 0
        return self.window.start_of(self.window.buckets.stop - max(age, 1))

    def _for_each_class(self, age: int, longest: float) -> int:
        """The few labels that are missing at this age may be many of one class's.

        A class that is short while no labels are missing has only become rarer.
        """
        oldest = age
        for own in (one for one in self._by_class if one.sum() >= _FEWEST_OF_A_CLASS):
            share, needed = min(own.sum() / self._labels.sum(), 1), self._settled(own, 1 - MATURE_SHARE)
            # Few labels settle late by chance, and then only the sharpest fall stands out from the noise.
            if hidden := [stop for stop in (needed, self._sharpest_fall(own, age)) if self._is_hidden(own, age, stop)]:
                needed = max(hidden)
            else:
                needed = min(needed, self._settled(self._labels, (1 - MATURE_SHARE) * share))
                needed *= self._shortfall(self._labels, age, needed) > _SURE * self._noise(self._labels, age, needed)
            if oldest < needed <= longest / math.sqrt(share) / self.window.width + 2:
                oldest = needed
        return oldest

    def _is_hidden(self, own: Floats, first: int, stop: int) -> bool:
        """Whether one of two classes looks late, and is too rare for the coverage of a sample to say otherwise."""
        if self.hit_rate is None or stop <= first or not self._begins_near_zero(own, stop):
            return False
        short, of_all = (self._shortfall(one, first, stop) for one in (own, self._labels))
        noise, noise_of_all = (self._noise(one, first, stop) for one in (own, self._labels))
        return _SURE * noise < short < of_all + _SURE * noise_of_all

    def _sharpest_fall(self, labels: Floats, first: int) -> int:
        """The age below which predictions lack these labels by the most standard errors."""
        rows, found = self._rows[first:].cumsum(), labels[first:].cumsum()
        lacking = rows * found[-1] / rows[-1] - found
        return first + int((lacking / np.sqrt(rows * (rows[-1] - rows) + 1))[:-1].argmax()) + 1 if rows.size > 1 else 0

    def _begins_near_zero(self, labels: Floats, age: int) -> bool:
        """Labels that take this long have hardly begun to come in an eighth of the time."""
        newest = age // 8 + 1
        found = labels[:newest].sum()
        return bool(found - math.sqrt(found) < self._rows[:newest].sum() * self._coverage(labels, age) / 4)

    def _settled(self, labels: Floats, tolerance: float) -> int:
        """The age from which on predictions have nearly as many of these labels as all older ones."""
        age, earlier = 0, -1
        while age > earlier and labels[age:].any():
            coverage = self._coverage(labels, age)
            earlier, age = age, max(age, _first_plateau(self._rows, labels, coverage, tolerance, self.window.day))
        return age

    def _coverage(self, labels: Floats, age: int) -> float:
        return float(labels[age:].sum() / self._rows[age:].sum())

    def _shortfall(self, labels: Floats, first: int, stop: int) -> float:
        """How many fewer of these labels the predictions between two ages have than as many older ones."""
        return float(self._coverage(labels, stop) * self._rows[first:stop].sum() - labels[first:stop].sum())

    def _noise(self, labels: Floats, first: int, stop: int) -> float:
        """That shortfall's standard error."""
        rows, older, coverage = self._rows[first:stop].sum(), self._rows[stop:].sum(), self._coverage(labels, stop)
        return math.sqrt(max(rows * coverage * (1 - coverage) * (rows + older) / older, 0))

    def _lacks_one_class(self, age: int, coverage: float, least: float) -> bool:
        """Whether, below an age, one class has at `least` this share of its labels, and the other next to none."""
        rate, expected = self.hit_rate, coverage * self._rows[:age].sum()
        if not (expected and rate and rate < 1):
            return False
        younger = self.classes.within(range(self.window.buckets.stop - age, self.window.buckets.stop))
        fewer, more = sorted(sum_by(younger.cells, younger.counts, 2) / [1 - rate, rate])
        return bool(least < more / expected < 1.3 and fewer < more / 4)

    @cached_property
    def _labels(self) -> Floats:
        """By age, up to the oldest bucket that has one."""
        return np.trim_zeros(self._by_age(self.predictions.where(self.predictions.cells > 0)), "b")

    @cached_property
    def _rows(self) -> Floats:
        return self._by_age(self.predictions)[: self._labels.size]

    @cached_property
    def _by_class(self) -> list[Floats]:
        cells, ages = self.classes.cells, self._labels.size
        return [self._by_age(self.classes.where(cells == cell), ages)[:ages] for cell in np.unique(cells)]

    def _by_age(self, counts: Counts, least: int = 0) -> Floats:
        return sum_by(self.window.buckets.stop - 1 - counts.buckets, counts.counts, least)


def longest_wait(root_mean_square: float) -> float:
    """By Markov's inequality, few labels take longer than this."""
    return root_mean_square / math.sqrt(1 - MATURE_SHARE)


def _first_plateau(rows: Floats, labels: Floats, coverage: float, tolerance: float, day: int) -> int:
    """The first age past which a day's predictions have enough labels. An older gap in the feed is no delay."""
    shortfall, seen = (np.append(0, part.cumsum()) for part in ((1 - tolerance) * coverage * rows - labels, rows))
    age = 0
    while True:
        horizon = max(age + day, int(np.searchsorted(seen, seen[age] + _LABELS_TO_SETTLE / coverage)))
        if not (later := int(shortfall[age : min(horizon + 1, rows.size)].argmax())):
            return age
        age += later
