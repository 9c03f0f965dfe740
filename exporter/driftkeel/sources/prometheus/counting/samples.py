"""Counting sample by sample, for the few processes whose values at the ends of a step do not tell the whole story."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from driftkeel.sources.prometheus.counting.queries import Queries, Steps
from driftkeel.sources.prometheus.counting.series import NEVER, Family, Series, SeriesIndex

Samples = list[tuple[float, float]]

_FETCHED_AHEAD = 3600.0
# Merged HA replicas make a large counter step back a little. A restart takes it most of the way to zero.
_SMALL = 100
_WOBBLE = 1 / 8
_CLOCK_SKEW = 5.0


class Rise(NamedTuple):
    series: Series
    time: float
    amount: float
    # When it began to build up, if before these samples. Counted there, it leaves the window with that time.
    # NEVER is a first value that cannot be dated.
    since: float | None


class SampleStore:
    """Fetches an hour at a time, so that narrow steps do not cost a query each."""

    def __init__(self, queries: Queries, series_index: SeriesIndex, steps: Steps, resets: Sequence[set[str]]) -> None:
        self._queries, self._series_index, self._steps, self._resets = queries, series_index, steps, resets
        self._instances: set[str] = set()
        self._metrics: set[str] = set()
        self._last_step = -1
        self._parts: dict[Series, list[tuple[array[float], array[float]]]] = {}

    def fetch(self, instances: set[str], metrics: set[str], step: int) -> None:
        if step <= self._last_step and instances <= self._instances and metrics <= self._metrics:
            return
        last = min(step + max(int(_FETCHED_AHEAD / self._steps.length), 1), self._steps.number) - 1
        wanted = instances.union(*self._resets[step : last + 1])
        start = self._steps.end_of(step - 1) - self._queries.overlap
        self._parts = defaultdict(list)
        for labels, times, values in self._queries.samples(metrics, wanted, start, self._steps.end_of(last)):
            if series := self._series_index.find(labels):
                self._parts[series].append((times, values))
        self._instances, self._metrics, self._last_step = wanted, metrics, last

    def new_in(self, series: Series, step: int) -> Samples:
        """The samples up to the step's end that are not counted yet, from every replica, in order."""
        start, end = self._steps.end_of(step - 1), self._steps.end_of(step)
        samples: Samples = []
        for times, values in self._parts.get(series, ()):
            part = slice(bisect_right(times, start - self._queries.overlap), bisect_right(times, end))
            samples += zip(times[part], values[part], strict=True)
        samples.sort()
        if series.seen == NEVER:
            return samples
        counted = series.sampled
        if counted is None:
            same = (time for time, value in samples if time <= start and value == series.value)
            counted = max(same, default=series.seen)
        return [sample for sample in samples if sample[0] > counted]


def walk(family: Family, samples: Mapping[Series, Samples], started: float, trusted: set[Series]) -> Iterator[Rise]:
    """Move a family through its samples.

    `started` is when the process started, if that was lately. The first values of `trusted` series always count.
    """
    scrapes = defaultdict(list)
    for series, points in samples.items():
        for time, value in points:
            scrapes[time].append((series, value))
    for number, (time, scrape) in enumerate(sorted(scrapes.items())):
        if started > NEVER and _restarted(family, scrape, unseen_start=number == 0 and family.seen < started <= time):
            _restart(family, started, time)
        if family.is_native:
            _follow_buckets(family, dict(scrape), time)
        recent = number > 0 or NEVER < started <= time + _CLOCK_SKEW
        for series, value in scrape:
            if _fell(series.value, value):
                series.value = 0.0
            if value > series.value:
                born = series in trusted and family.seen == NEVER
                yield Rise(series, time, value - series.value, None if recent or born else family.seen)
                series.value = value
            series.sampled = time


def _restart(family: Family, started: float, time: float) -> None:
    """A rare class may be back at its old value by now, with no fall to show for it."""
    for series in family.members:
        if series.value and not (series.sampled is not None and series.sampled >= started):
            series.value, series.sampled = 0.0, time


def _follow_buckets(family: Family, scrape: Mapping[Series, float], time: float) -> None:
    """A native histogram that grows too large joins its buckets into wider ones, or starts again from zero."""
    is_reset = False
    for gone in [series for series in family.members if series.value and series not in scrape]:
        heir = next((one for one in scrape if one.span and gone.span and _holds(one.span, gone.span)), None)
        if heir:
            heir.value += gone.value
        is_reset |= heir is None
        gone.value, gone.sampled = 0.0, time
    if is_reset or any(_fell(series.value, value) for series, value in scrape.items()):
        for series in family.members:
            series.value = 0.0


def _holds(outer: tuple[float, float], inner: tuple[float, float]) -> bool:
    return outer[0] < (inner[0] + inner[1]) / 2 < outer[1]


def _restarted(family: Family, scrape: Sequence[tuple[Series, float]], unseen_start: bool) -> bool:
    """A new start time is not proof alone, since some apps keep their counters across restarts."""
    largest, value = max(scrape, key=lambda sample: sample[0].value)
    return _fell(largest.value, value) or (unseen_start and max(series.value for series in family.members) <= _SMALL)


def _fell(before: float, after: float) -> bool:
    return after < before * (1 - _WOBBLE if before > _SMALL else 1)
