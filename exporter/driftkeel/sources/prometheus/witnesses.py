"""What other metrics of a target say about its process: when it started, and whether it was being scraped."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from driftkeel.sources.prometheus.queries import START_TIME, Labels, Queries, Steps
from driftkeel.sources.prometheus.series import NEVER, Family


class Witnesses:
    """Fetched once for all of the steps, and only if something is asked."""

    def __init__(self, queries: Queries, steps: Steps, instances: Collection[str]) -> None:
        self._queries, self._steps, self._instances = queries, steps, instances

    def started(self, family: Family, step: int) -> float:
        """When the process that ran at the end of the step started."""
        return max((value for metric, value in self._about(family, step + 1) if metric == START_TIME), default=NEVER)

    def scraped_before(self, family: Family, step: int) -> bool:
        return any(value for _, value in self._about(family, step))

    def _about(self, family: Family, moment: int) -> Iterator[tuple[str, float]]:
        # Without an instance, there is no telling which process a series came from.
        for metric, labels, values in self._by_instance.get(family.instance, ()) if family.instance else ():
            if moment in values and all(family.labels.get(name, value) == value for name, value in labels.items()):
                yield metric, values[moment]

    @cached_property
    def _by_instance(self) -> dict[str, list[tuple[str, Labels, dict[int, float]]]]:
        found = defaultdict(list)
        for labels, points in self._queries.witnesses(self._steps, self._instances):
            found[labels.get("instance", "")].append((labels.pop("__name__", ""), labels, dict(points)))
        return found
