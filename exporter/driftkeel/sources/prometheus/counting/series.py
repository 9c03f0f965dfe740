"""The last known value of every series, which is what lets a cycle ask only for what is new."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftkeel.config.prometheus import BOUND_LABEL
from driftkeel.recording.series import parse_range
from driftkeel.sources.prometheus.client import QueryError
from driftkeel.sources.prometheus.counting.queries import WHOLE_HISTOGRAM, Labels
from driftkeel.sources.prometheus.counting.replicas import ReplicaLabels
from driftkeel.sources.prometheus.counting.selector_counts import JOINT, ClassCounts, SelectorCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector, Shape

MOST_SERIES = 300_000
NEVER = -math.inf


@dataclass(slots=True, eq=False)
class FirstScrape:
    """What a process of unknown age had counted when it was found. It is new if it soon counts as much again."""

    time: float
    # The start of the step that it was found in.
    step_start: float
    amounts: list[tuple[ClassCounts, float]] = field(default_factory=list)
    counted_since: float = 0.0


@dataclass(slots=True, eq=False)
class Family:
    """The series of one process that differ only in their class. They are scraped together, and restart together."""

    labels: Labels
    members: list["Series"] = field(default_factory=list)
    seen: float = NEVER
    # The buckets of one native histogram.
    is_native: bool = False
    # Until it is known whether that counts.
    first_scrape: FirstScrape | None = None

    @property
    def instance(self) -> str:
        return self.labels.get("instance", "")


@dataclass(slots=True, eq=False)
class Series:
    family: Family
    class_counts: ClassCounts
    value: float = 0.0
    # The end of the last step that it was there for.
    seen: float = NEVER
    # The time of the sample behind `value`, where that is known.
    sampled: float | None = None
    # The range of a native histogram's bucket.
    span: tuple[float, float] | None = None


class SeriesIndex:
    """Finds the series that labels stand for. The copies that HA replicas keep are one series."""

    def __init__(
        self, shape: Shape, counts_of: Mapping[ModelSelector, SelectorCounts], replicas: ReplicaLabels
    ) -> None:
        self._shape = shape
        self._counts_of = {(selector.metric, *selector.values): counts for selector, counts in counts_of.items()}
        self._replicas = replicas
        # Keyed by the labels' 64-bit hash, which is far smaller than they are.
        self._series: dict[int, Series] = {}
        self._families: dict[int, Family] = {}

    def __del__(self) -> None:
        # A family and its series refer to each other, and would keep their counts until a rare full collection.
        for family in self._families.values():
            family.members.clear()

    def __len__(self) -> int:
        return len(self._series)

    def find(self, labels: Labels) -> Series | None:
        """None for a series that no model asked for. The labels are used up."""
        shape, is_histogram = self._shape, self._shape.by[0] == BOUND_LABEL
        self._replicas.remove_from(labels)
        if is_histogram and BOUND_LABEL in labels:
            labels[BOUND_LABEL] = _bound(labels[BOUND_LABEL])
        key = hash(frozenset(labels.items()))
        if (known := self._series.get(key)) is not None:
            return known
        counts = self._counts_of.get(tuple(labels.get(label, "") for label in ("__name__", *shape.exact)))
        if counts is None:
            return None
        name = JOINT.join([labels.get(label, "").replace(JOINT, "") for label in shape.by])
        class_counts = counts.counts_for(labels, labels.get(shape.version_label, ""), name, is_histogram)
        if class_counts is None:
            return None
        if len(self._series) >= MOST_SERIES:
            raise QueryError(f"the selector matches over {MOST_SERIES:,} series in a day; narrow it")
        bound = labels.get(BOUND_LABEL, "") if is_histogram else ""
        is_native = ".." in bound
        counts.has_ranges |= is_native
        # Each native histogram is reset on its own.
        for label in shape.by[:1] if is_native else shape.by:
            labels.pop(label, None)
        family = self._families.setdefault(hash(frozenset(labels.items())), Family(labels, is_native=is_native))
        series = self._series[key] = Series(family, class_counts, span=parse_range(bound) if is_native else None)
        family.members.append(series)
        return series

    def forget(self, before: float) -> set[ClassCounts]:
        """Drop the series last seen before this time, and return the counts that the others add to."""
        self._series = {key: series for key, series in self._series.items() if series.seen >= before}
        for family in self._families.values():
            family.members = [series for series in family.members if series.seen >= before]
        self._families = {key: family for key, family in self._families.items() if family.members}
        return {series.class_counts for series in self._series.values()}


def _bound(text: str) -> str:
    # Prometheus 2 keeps le="1" as it was exposed, and 3 stores it as "1.0".
    try:
        return repr(float(text))
    except ValueError:
        return text if text == WHOLE_HISTOGRAM or parse_range(text) else ""
