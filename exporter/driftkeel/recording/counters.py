"""The three counters of a registry, and one model version's series in them."""

import threading
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Counter, Metric
from prometheus_client.registry import Collector

from driftkeel.recording import series
from driftkeel.summaries.names import MISSING, OTHER

MOST_CLASSES = 1000
_LONGEST_CLASS = 100
_LOCK = threading.Lock()


class Children(dict[tuple[str, ...], Counter]):
    """A counter's series for one version, by their other labels. Each is made on first use."""

    def __init__(self, counter: Counter, model: str, version: str) -> None:
        self._counter, self._owner = counter, (model, version)

    def __missing__(self, labels: tuple[str, ...]) -> Counter:
        child = self[labels] = self._counter.labels(*self._owner, *labels)
        return child


class VersionSeries:
    """Shared by all Recorders of one model version, so that the limit on classes holds for them together."""

    def __init__(self, counters: tuple[Counter, ...], model: str, version: str) -> None:
        self.predictions, self.outcomes, self.loss = (Children(counter, model, version) for counter in counters)
        self._classes = {MISSING}
        # With these in the first scrape, a series that appears later is known to have started from zero.
        self.predictions["", MISSING].inc(0)
        self.outcomes["", series.Result.UNUSABLE, MISSING].inc(0)
        self.loss[series.Result.UNUSABLE,].inc(0)

    def class_label(self, name: str) -> str:
        """`OTHER` for a class that is new once the limit is reached."""
        if name in self._classes:
            return name
        # A lone surrogate would fail the app's whole scrape.
        name = name[:_LONGEST_CLASS].encode(errors="replace").decode()
        with _LOCK:
            if len(self._classes) <= MOST_CLASSES:
                self._classes.add(name)
        return name if name in self._classes else OTHER


class _Counters(Collector):
    def __init__(self) -> None:
        self.versions: dict[tuple[str, str], VersionSeries] = {}
        self.counters = tuple(
            Counter(name, text, (series.MODEL, series.VERSION, *labels), registry=None)
            for name, text, *labels in (
                (series.PREDICTIONS, "Predictions, by range or class", series.RANGE, series.CLASS),
                (series.OUTCOMES, "Labeled predictions, by result", series.RANGE, series.RESULT, series.CLASS),
                (series.LOSS, "The log loss or absolute error of labeled predictions", series.RESULT),
            )
        )

    def collect(self) -> Iterator[Metric]:
        for counter in self.counters:
            for metric in counter.collect():
                # The times of creation would double the series.
                metric.samples = [sample for sample in metric.samples if sample.name.endswith("_total")]
                yield metric


_OF_REGISTRY: WeakKeyDictionary[CollectorRegistry, _Counters] = WeakKeyDictionary()


def series_of(registry: CollectorRegistry, model: str, version: str) -> VersionSeries:
    with _LOCK:
        if (own := _OF_REGISTRY.get(registry)) is None:
            registry.register(own := _Counters())
            _OF_REGISTRY[registry] = own
        if (model, version) not in own.versions:
            own.versions[model, version] = VersionSeries(own.counters, model, version)
        return own.versions[model, version]
