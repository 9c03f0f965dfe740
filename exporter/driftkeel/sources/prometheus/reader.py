"""Reads many models' counters and histograms from one server, sharing queries between them."""

import zlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from driftkeel.config.data import DataSources
from driftkeel.config.prometheus import HistogramSource, Prometheus
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.counting.batches import Batches
from driftkeel.sources.prometheus.counting.queries import is_native_histogram
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.sources.prometheus.to_summary import is_versioned, output_history, require_labels, summarise
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Failure, Reading, SourceRole, Summary
from driftkeel.summaries.window import Window

_GROUPS = 8
# A counter carries a late sample's events into its next one. Only history that was filled in needs a fresh count.
_READS_PER_RECOUNT = 360


def group_key(sources: DataSources) -> Hashable:
    """Models on one metric share a reader. Metrics are spread over a few, so that a slow one holds up few others."""
    assert not isinstance(sources.predictions, RowSource)
    return "prometheus", zlib.crc32(sources.predictions.selector.metric.encode()) % _GROUPS


class _Read(NamedTuple):
    selector: ModelSelector
    counts: SelectorCounts | Failure
    window: Window
    # A version that took effect inside a bucket needs that bucket counted again, from there.
    head_start: float | None

    @classmethod
    def of(cls, request: ReadRequest, name: str, selector: ModelSelector, counts: SelectorCounts | Failure) -> "_Read":
        if isinstance(counts, Failure):
            return cls(selector, counts, Window(0, 0, 1), None)
        window = request.window(request.windows[name], is_versioned(request, counts))
        return cls(selector, counts, window, window.start if window.buckets and window.start % window.width else None)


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
        answers = [(request, Reading()) for request in requests]
        for now in sorted({request.now for request in requests}):
            self._read_at([answer for answer in answers if answer[0].now == now], now)
        return [reading for _, reading in answers]

    def close(self) -> None:
        self._client.close()

    def _read_at(self, answers: Sequence[tuple[ReadRequest, Reading]], now: float) -> None:
        wanted = [
            (request, reading, name, ModelSelector.of(request.model, request.sources, lookback))
            for request, reading in answers
            for name, lookback in request.windows.items()
        ]
        counts = self._batches.update({(selector, None) for *_, selector in wanted}, now)
        reads = [_Read.of(request, name, selector, counts[selector, None]) for request, _, name, selector in wanted]
        heads = self._batches.update({(read.selector, read.head_start) for read in reads if read.head_start}, now)
        self._batches.keep_only(counts | heads)
        for (request, reading, name, _), read in zip(wanted, reads, strict=True):
            reading[name] = self._summary(
                request, request.windows[name].role, read, heads.get((read.selector, read.head_start))
            )

    def _summary(
        self, request: ReadRequest, role: SourceRole, read: _Read, head: SelectorCounts | Failure | None
    ) -> Summary | Failure:
        selector, counts, window, _ = read
        if isinstance(counts, Failure):
            return counts
        if isinstance(head, Failure):
            return head
        try:
            if role is SourceRole.HISTORY:
                return output_history(request, window, counts)
            if not counts.versions:
                return Failure(self._why_empty(request, selector))
            require_labels(request, selector, counts)
            return summarise(request, window, counts, head)
        except DataError as error:
            return Failure(str(error))

    def _why_empty(self, request: ReadRequest, selector: ModelSelector) -> str:
        histogram = isinstance(request.sources.predictions, HistogramSource)
        if histogram and is_native_histogram(self._client, selector.promql, request.now):
            return (
                f"{selector.metric.removesuffix('_bucket')} is a native histogram, and only classic ones are read; "
                "give it buckets, and set always_scrape_classic_histograms on its scrape job"
            )
        hint = "" if histogram or selector.metric.endswith("_total") else " (a counter's name usually ends in _total)"
        key = "histogram" if histogram else "counter"
        return f"Prometheus has no series {selector.promql} in the window; check predictions.{key}{hint}"
