"""What other metrics of a target say about its process: when it started, and whether it was being scraped."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from driftkeel.sources.prometheus.counting.queries import START_TIME, ByStep, Labels, Queries, Steps
from driftkeel.sources.prometheus.counting.series import NEVER, Family

_Index = dict[str, list[tuple[str, Labels, dict[int, float]]]]


class ProcessStarts:
    """Fetched once for all of the steps, and only if something is asked."""

    def __init__(self, queries: Queries, steps: Steps, instances: Collection[str]) -> None:
        self._queries, self._steps, self._instances = queries, steps, instances

    def last_start(self, family: Family, step: int) -> float:
        """When the process that ran at the end of the step started."""
        starts = (value for metric, value in _about(self._latest, family, step + 1) if metric == START_TIME)
        return max(starts, default=NEVER)

    def first_start(self, family: Family, step: int) -> float:
        """When the oldest process of the step started."""
        return min((value for _, value in _about(self._earliest, family, step)), default=NEVER)

    def scraped_before(self, family: Family, step: int) -> bool:
        return any(value for _, value in _about(self._latest, family, step))

    @cached_property
    def _latest(self) -> _Index:
        return _by_instance(self._queries.targets(self._steps, self._instances))

    @cached_property
    def _earliest(self) -> _Index:
        return _by_instance(self._queries.earliest_starts(self._steps, self._instances))


def _by_instance(found: ByStep) -> _Index:
    index = defaultdict(list)
    for labels, points in found:
        # Without an instance, there is no telling which process a series came from.
        if instance := labels.get("instance"):
            index[instance].append((labels.pop("__name__", ""), labels, dict(points)))
    return index


def _about(index: _Index, family: Family, moment: int) -> Iterator[tuple[str, float]]:
    for metric, labels, values in index.get(family.instance, ()):
        if moment in values and all(family.labels.get(name, value) == value for name, value in labels.items()):
            yield metric, values[moment]
