"""The questions that counting puts to Prometheus, each for many models at once."""

import math
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from driftkeel.config.prometheus import Matcher, Selector
from driftkeel.sources.prometheus.client import Client, Result, TooLargeError
from driftkeel.sources.prometheus.model_selector import ModelSelector

Labels = dict[str, str]
ByStep = Iterator[tuple[Labels, list[tuple[int, float]]]]
START_TIME = "process_start_time_seconds"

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
        room = _LIST_CHARACTERS // len(self._metrics) // max(len(shape.exact), 1)
        self._matchers = list(shape.others)
        for position, label in enumerate(shape.exact):
            self._matchers += _any_of(label, {selector.values[position] for selector in selectors}, room)

    def last_values(self, steps: Steps) -> ByStep:
        """Each series, with its value at the end of each step."""
        selector = _select(self._metrics, self._matchers)
        return self._at_ends(f"last_over_time({selector}{_range(steps.length + self.overlap)})", steps)

    def instances_with_resets(self, steps: Steps, previous: float) -> list[set[str]]:
        """For each step, where a counter fell. The range takes in the sample behind the previous step's value."""
        reach = _range(steps.length + max(previous, steps.length) + self.overlap)
        # resets() drops the metric's name, so it refuses a selector that matches several.
        fell = " or ".join(f"resets({_select([metric], self._matchers)}{reach}) > 0" for metric in self._metrics)
        instances: list[set[str]] = [set() for _ in range(steps.number)]
        for labels, points in self._at_ends(f"count by (instance) ({fell})", steps):
            for step, _ in points:
                instances[step].add(labels.get("instance", ""))
        return instances

    def targets(self, steps: Steps, instances: Collection[str]) -> ByStep:
        """`up` and the processes' start times, at the start of each step and at the end of the last."""
        selector = _select([START_TIME, "up"], _any_of("instance", instances, _LIST_CHARACTERS))
        from_start = Steps(steps.start - steps.length, steps.length, steps.number + 1)
        return self._at_ends(f"last_over_time({selector}{_range(steps.length + self.overlap)})", from_start)

    def earliest_starts(self, steps: Steps, instances: Collection[str]) -> ByStep:
        """When the oldest process seen in each step started."""
        selector = _select([START_TIME], _any_of("instance", instances, _LIST_CHARACTERS))
        return self._at_ends(f"min_over_time({selector}{_range(steps.length + self.overlap)})", steps)

    def samples(
        self, instances: Collection[str], start: float, end: float
    ) -> Iterator[tuple[Labels, "array[float]", "array[float]"]]:
        """Every sample's time and value. A series may come in several parts."""
        selector = _select(self._metrics, self._matchers + _any_of("instance", instances, _LIST_CHARACTERS))
        try:
            result = self._client.instant(selector + _range(end - start), end)
        except TooLargeError:
            if end - start < _SHORTEST_SPAN:
                raise
            middle = round((start + end) / 2, 3)
            yield from self.samples(instances, start, middle)
            yield from self.samples(instances, middle, end)
            return
        for labels, points in self._parsed(result):
            yield labels, array("d", [time for time, _ in points]), array("d", [value for _, value in points])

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

    def _parsed(self, result: Result) -> Iterator[tuple[Labels, list[tuple[float, float]]]]:
        try:
            for series in result:
                written = [series["value"]] if "value" in series else series.get("values", ())
                points = [(time + 0.0, value) for time, text in written if 0 <= (value := float(text)) < math.inf]
                yield {**series["metric"]}, points
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._client.malformed() from None


def _any_of(label: str, values: Collection[str], room: float) -> list[Matcher]:
    if len(values) == 1:
        return [Matcher(label, "=", *values)]
    pattern = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(values))
    return [Matcher(label, "=~", pattern)] if len(pattern) <= room else []


def _select(metrics: Collection[str], matchers: Iterable[Matcher]) -> str:
    return "{" + ",".join(map(str, [*_any_of("__name__", metrics, math.inf), *matchers])) + "}"


def _range(seconds: float) -> str:
    return f"[{max(round(seconds * 1000), 1)}ms]"


def is_native_histogram(client: Client, buckets: Selector, at: float) -> bool:
    """Whether the histogram that has no such buckets is stored in the native form."""
    whole = _select([buckets.metric.removesuffix("_bucket")], buckets.matchers)
    return any("histogram" in series for series in client.instant(f"last_over_time({whole}[1h])", at))
