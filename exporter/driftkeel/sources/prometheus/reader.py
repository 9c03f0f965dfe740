"""Reads many models' counters and histograms from one server, sharing queries between them."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import Prometheus, RecorderSource, SeriesSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.counted import Counted
from driftkeel.sources.prometheus.counting.batches import Batches, Request
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector, selectors_of
from driftkeel.sources.prometheus.outcomes.results import results_of
from driftkeel.sources.prometheus.outcomes.to_summary import arrivals_for, summarise_outcomes
from driftkeel.sources.prometheus.to_summary import output_history, summarise
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import PREDICTIONS, Failure, PredictionSummary, Reading, SourceRole, Summary
from driftkeel.summaries.window import Window

_GROUPS = 8
# A counter carries a late sample's events into its next one. Only history that was filled in needs a fresh count.
_READS_PER_RECOUNT = 360

_NO_VERSIONS = "the outcomes are those of all versions together, since their series have no version label"

_Counts = Mapping[Request, SelectorCounts | Failure]


def group_key(sources: DataSources) -> Hashable:
    """Models on one metric share a reader. Metrics are spread over a few, so that a slow one holds up few others."""
    source = sources.counted_predictions or sources.counted_outcomes
    assert source is not None
    return "prometheus", zlib.crc32(source.selectors[0].metric.encode()) % _GROUPS


@dataclass(eq=False)
class _Read:
    """One window of one request."""

    request: ReadRequest
    reading: Reading
    name: str

    def __post_init__(self) -> None:
        sources, self.lookback = self.request.sources, self.request.windows[self.name]
        self.is_labeled = self.lookback.role is SourceRole.OUTCOMES
        source = sources.counted_outcomes if self.is_labeled else sources.counted_predictions
        assert source is not None
        self.source: SeriesSource = source
        lookback = arrivals_for(self.lookback) if self.is_labeled else self.lookback
        self.selectors: list[ModelSelector] = selectors_of(self.request.model, sources, source, lookback)

    def locate(self, counts: _Counts) -> float | None:
        """Find the window. A version that took effect inside a bucket needs that bucket counted again, from there."""
        request = self.request
        self.counted = Counted(self.source, self.selectors, self._picked(counts, None))
        self.version = None if self.lookback.of_all_versions else self.counted.version_of(request.version)
        if self.is_labeled and request.since is not None:
            # The labels that arrive until then are those of the version before.
            request = replace(request, since=request.since + self.lookback.delay)
        lookback = self.selectors[0].shape.lookback._replace(of_all_versions=self.lookback.of_all_versions)
        window = request.window(lookback if self.is_labeled else self.lookback, self.version is not None)
        self.window: Window = window.in_milliseconds()
        self.head = self.window.start if self.window.buckets and self.window.start % self.window.width else None
        return self.head

    def summary(self, counts: _Counts) -> Summary | None:
        request, heads = self.request, self._picked(counts, self.head) if self.head else []
        if self.lookback.role is SourceRole.HISTORY:
            return output_history(request, self.window, self.counted)
        if self.is_labeled:
            return self._outcomes(heads)
        is_named = bool(request.version) and "version" in request.sources.columns.model_fields_set
        self.counted.require_series("predictions", is_named)
        return summarise(request, self.window, self.counted, heads)

    def _outcomes(self, heads: Sequence[SelectorCounts]) -> Summary | None:
        request, predictions = self.request, self.reading.predictions
        if not isinstance(self.source, RecorderSource) or self.counted.main.overflowed:
            self.counted.require_series("outcomes")
        results = results_of(self.counted, self.window, self.version, request.sources.positive, heads)
        if request.cells.losses is None:
            if isinstance(predictions, PredictionSummary) and (results.kind or results.unusable):
                self.reading[PREDICTIONS] = replace(predictions, has_labels=True)
            return None
        if not isinstance(predictions, PredictionSummary):
            return summarise_outcomes(results, request.cells, self.lookback, None)
        output, everyones = predictions.output, predictions.all_versions
        summary = summarise_outcomes(
            results, request.cells, self.lookback, output if predictions.window.width == self.window.width else None
        )
        if everyones and everyones.rows > output.rows and summary.losses.rows and not any(self.counted.main.versions):
            return replace(summary, notes=(*summary.notes, _NO_VERSIONS))
        return summary

    def _picked(self, counts: _Counts, start: float | None) -> list[SelectorCounts]:
        picked = []
        for selector in self.selectors:
            if isinstance(own := counts[selector, start], Failure):
                raise DataError(own.message)
            picked.append(own)
        return picked


class PrometheusReader:
    def __init__(self, settings: Prometheus) -> None:
        self._client = Client(settings)
        self._replica_label = settings.replica_label
        self._batches = Batches(self._client, self._replica_label)
        self._reads = 0

    def read(self, requests: Sequence[ReadRequest]) -> list[Reading]:
        self._reads += 1
        if self._reads % _READS_PER_RECOUNT == 0:
            self._batches = Batches(self._client, self._replica_label)
        readings = [Reading() for _ in requests]
        reads = [
            _Read(one, reading, name) for one, reading in zip(requests, readings, strict=True) for name in one.windows
        ]
        # Outcomes look at the predictions of their reading.
        reads.sort(key=lambda read: read.is_labeled)
        for now in sorted({request.now for request in requests}):
            self._read_at([read for read in reads if read.request.now == now], now)
        return readings

    def close(self) -> None:
        self._client.close()

    def _read_at(self, reads: Sequence[_Read], now: float) -> None:
        counts = self._batches.update({(selector, None) for read in reads for selector in read.selectors}, now)
        heads: set[Request] = set()
        for read in reads:
            try:
                if start := read.locate(counts):
                    heads.update((selector, start) for selector in read.selectors)
            except DataError as error:
                read.reading[read.name] = Failure(str(error))
        counts |= self._batches.update(heads, now)
        self._batches.keep_only(counts)
        for read in reads:
            try:
                if read.name not in read.reading and (summary := read.summary(counts)):
                    read.reading[read.name] = summary
            except DataError as error:
                read.reading[read.name] = Failure(str(error))
