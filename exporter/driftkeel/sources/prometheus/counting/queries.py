"""The questions that counting puts to Prometheus, each for many models at once."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from driftkeel.config.prometheus import BOUND_LABEL, Selector
from driftkeel.recording.series import range_label
from driftkeel.sources.prometheus.client import Client, Result, TooLargeError
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.sources.prometheus.promql import PART, any_of, either, over, ranged, union

Labels = dict[str, str]
ByStep = Iterator[tuple[Labels, list[tuple[int, float]]]]
Points = list[tuple[float, float]]
RawSeries = Iterator[tuple[Labels, "array[float]", "array[float]"]]
START_TIME = "process_start_time_seconds"
# In place of a bound: a series that is always 0, and is there whenever its native histogram is.
WHOLE_HISTOGRAM = ".."

# VictoriaMetrics refuses a query over 16 KiB. A list that does not fit is left out, and the answer filtered here.
_LIST_CHARACTERS = 5000
_SHORTEST_SPAN = 60.0


class Steps(NamedTuple):
    """`number` stretches of time, each `length` long, that follow `start`."""

    start: float
    length: float
    number: int

    def end_of(self, step: int) -> float:
        return round(self.start + (step + 1) * self.length, 3)

    @property
    def end(self) -> float:
        return self.end_of(self.number - 1)


class Queries:
    """Each look at the series reaches `overlap` seconds back into the previous one, to see samples that came late."""

    def __init__(self, client: Client, selectors: Sequence[ModelSelector], overlap: float) -> None:
        self._client = client
        self.overlap = overlap
        self._metrics = sorted({selector.metric for selector in selectors})
        shape = selectors[0].shape
        # Each metric repeats the matchers.
        room = _LIST_CHARACTERS // len(self._metrics) // max(len(shape.exact), 1)
        self._matchers = list(shape.others)
        for position, label in enumerate(shape.exact):
            self._matchers += any_of(label, {selector.values[position] for selector in selectors}, room)
        self._selectors = [Selector(metric, tuple(self._matchers)) for metric in self._metrics]
        self._of_histograms = shape.by[0] == BOUND_LABEL

    def last_values(self, steps: Steps) -> ByStep:
        """Each series, with its value at the end of each step."""
        return self._last_of(self._selectors, steps)

    def instances_with_resets(self, steps: Steps, previous: float) -> list[set[str]]:
        """For each step, where a counter fell. The range takes in the sample behind the previous step's value."""
        reach = steps.length + max(previous, steps.length) + self.overlap
        fell = either([f"resets({ranged(selector, reach)}) > 0" for selector in self._selectors])
        instances: list[set[str]] = [set() for _ in range(steps.number)]
        for labels, points in self._at_ends(f"count by (instance) ({fell})", steps):
            for step, _ in points:
                instances[step].add(labels.get("instance", ""))
        return instances

    def targets(self, steps: Steps, instances: Collection[str]) -> ByStep:
        """`up` and the processes' start times, at the start of each step and at the end of the last."""
        matchers = tuple(any_of("instance", instances, _LIST_CHARACTERS))
        from_start = Steps(steps.start - steps.length, steps.length, steps.number + 1)
        return self._last_of([Selector(START_TIME, matchers), Selector("up", matchers)], from_start)

    def earliest_starts(self, steps: Steps, instances: Collection[str]) -> ByStep:
        """When the oldest process seen in each step started."""
        selector = Selector(START_TIME, tuple(any_of("instance", instances, _LIST_CHARACTERS)))
        return self._at_ends(over("min", selector, steps.length + self.overlap), steps)

    def samples(self, metrics: Collection[str], instances: Collection[str], start: float, end: float) -> RawSeries:
        """Every sample's time and value. A series may come in several parts."""
        matchers = (*self._matchers, *any_of("instance", instances, _LIST_CHARACTERS))
        for metric in sorted(metrics):
            yield from self._samples(Selector(metric, matchers), start, end)

    def _samples(self, selector: Selector, start: float, end: float) -> RawSeries:
        try:
            result = self._client.instant(ranged(selector, end - start), end)
        except TooLargeError:
            if end - start < _SHORTEST_SPAN:
                raise
            middle = round((start + end) / 2, 3)
            yield from self._samples(selector, start, middle)
            yield from self._samples(selector, middle, end)
            return
        for labels, points in self._parsed(result):
            yield labels, array("d", [time for time, _ in points]), array("d", [value for _, value in points])

    def _last_of(self, selectors: Sequence[Selector], steps: Steps) -> ByStep:
        query = union([over("last", selector, steps.length + self.overlap) for selector in selectors])
        names = {str(at): selector.metric for at, selector in enumerate(selectors)}
        for labels, points in self._at_ends(query, steps):
            labels["__name__"] = names.get(labels.pop(PART, "0"), "")
            yield labels, points

    def _at_ends(self, query: str, steps: Steps) -> ByStep:
        if steps.number > 2:
            first = steps.end_of(0)
            for labels, points in self._parsed(self._client.stepped(query, first, steps.end, steps.length)):
                numbered = ((round((time - first) / steps.length), value) for time, value in points)
                yield labels, [point for point in numbered if 0 <= point[0] < steps.number]
            return
        # Query frontends move the steps of a range onto their own grid, and these may be off it.
        for step in range(steps.number):
            for labels, points in self._parsed(self._client.instant(query, steps.end_of(step))):
                if points:
                    yield labels, [(step, points[0][1])]

    def _parsed(self, result: Result) -> Iterator[tuple[Labels, Points]]:
        try:
            for series in result:
                if self._of_histograms and ("histogram" in series or "histograms" in series):
                    yield from _buckets(series)
                    continue
                written = [series["value"]] if "value" in series else zip(*series.get("values", ()), strict=True)
                points = [(time + 0.0, value) for time, text in written if 0 <= (value := float(text)) < math.inf]
                yield {**series["metric"]}, points
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._client.malformed() from None


def _buckets(series: Mapping[str, Any]) -> Iterator[tuple[Labels, Points]]:
    """Each bucket of a native histogram as a series of its own."""
    buckets: dict[tuple[str, str], Points] = defaultdict(list)
    samples = [series["histogram"]] if "histogram" in series else series["histograms"]
    for time, histogram in samples:
        for _, low, high, count in histogram.get("buckets", ()):
            if 0 <= (value := float(count)) < math.inf:
                buckets[low, high].append((time + 0.0, value))
    yield series["metric"] | {BOUND_LABEL: WHOLE_HISTOGRAM}, [(time + 0.0, 0.0) for time, _ in samples]
    for (low, high), points in buckets.items():
        yield series["metric"] | {BOUND_LABEL: range_label(float(low), float(high))}, points
