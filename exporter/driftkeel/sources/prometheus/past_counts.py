"""What one version predicted, and how it fared, in one stretch of the past."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import Prometheus, RecorderSource, SeriesSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.counted import Counted
from driftkeel.sources.prometheus.counting.sliding_counts import SlidingCounts
from driftkeel.sources.prometheus.model_selector import selectors_of
from driftkeel.sources.prometheus.outcomes.results import Results, results_of
from driftkeel.sources.prometheus.output import Classes, Numbers, output_of
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.readings import Lookback, SourceRole
from driftkeel.summaries.window import HOUR, Window, bucket_width


class PastCounts:
    """Time buckets that touch a span in `left_out` count nothing."""

    def __init__(
        self,
        server: Prometheus,
        name: str,
        sources: DataSources,
        version: str | None,
        span: tuple[float, float],
        left_out: Sequence[tuple[float, float]],
    ) -> None:
        self._server, self._name, self._sources, self._version = server, name, sources, version
        self._window = Window(*span, min(bucket_width(span[1] - span[0]), HOUR))
        self._left_out = left_out

    def output(self, task: Task | None) -> Classes | Numbers:
        source = self._sources.counted_predictions
        assert source is not None
        window, counted = self._count(source, 0)
        counted.require_series(
            "predictions", bool(self._version) and "version" in self._sources.columns.model_fields_set
        )
        matrix = counted.matrix(window, counted.version_of(self._version))
        if not matrix.names:
            raise DataError(f"{counted.selectors[0].promql} has no series of version {self._version}")
        return output_of(counted, matrix, task)

    def results(self) -> Results | None:
        """The labels that arrived in the period, or `delay` after it."""
        if (source := self._sources.counted_outcomes) is None:
            return None
        window, counted = self._count(source, self._sources.delay)
        if counted.main.versions and not isinstance(source, RecorderSource):
            counted.require_series("outcomes")
        return results_of(counted, window, counted.version_of(self._version), self._sources.positive)

    def _count(self, source: SeriesSource, delay: float) -> tuple[Window, Counted]:
        window = replace(self._window, start=self._window.start + delay, end=self._window.end + delay).in_milliseconds()
        lookback = Lookback(SourceRole.PREDICTIONS, window.end - window.start)
        selectors = selectors_of(self._name, self._sources, source, lookback)
        with closing(Client(self._server)) as client:
            sliding = SlidingCounts(client, selectors, self._server.replica_label)
            sliding.update(window)
        counts = [sliding.counts_of[selector] for selector in selectors]
        for start, end in self._left_out:
            for own in counts:
                own.clear(Window(start + delay, end + delay, window.width).buckets)
        return window, Counted(source, selectors, counts)
