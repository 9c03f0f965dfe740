"""Reads many models' counters and histograms from one server, sharing queries between them."""

import zlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from driftkeel.config.model import Model
from driftkeel.config.prometheus import HistogramSource, Prometheus
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.counting.batches import Batches
from driftkeel.sources.prometheus.counting.queries import is_native_histogram
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.sources.prometheus.to_summary import is_versioned, require_labels, summarise
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.window import Window

_GROUPS = 8
# A counter carries a late sample's events into its next one. Only history that was filled in needs a fresh count.
_READS_PER_RECOUNT = 360


def group_key(model: Model) -> Hashable:
    """Models on one metric share a reader. Metrics are spread over a few, so that a slow one holds up few others."""
    assert not isinstance(model.predictions, RowSource)
    return "prometheus", zlib.crc32(model.predictions.selector.metric.encode()) % _GROUPS


class _Read(NamedTuple):
    ask: ReadRequest
    selector: ModelSelector
    counts: SelectorCounts | Failure
    window: Window
    # A baseline that took effect inside a bucket needs that bucket counted again, from there.
    head_start: float | None

    @classmethod
    def of(cls, ask: ReadRequest, selector: ModelSelector, counts: SelectorCounts | Failure) -> "_Read":
        window = ask.window_for(
            outcomes=False, versioned=isinstance(counts, SelectorCounts) and is_versioned(ask, counts)
        )
        needs_head = isinstance(counts, SelectorCounts) and window.buckets and window.start % window.width
        return cls(ask, selector, counts, window, window.start if needs_head else None)


class PrometheusReader:
    def __init__(self, settings: Prometheus) -> None:
        self._client = Client(settings)
        self._replica_label = settings.replica_label
        self._batches = Batches(self._client, self._replica_label)
        self._reads = 0

    def read(self, asks: Sequence[ReadRequest]) -> list[Reading]:
        self._reads += 1
        if self._reads % _READS_PER_RECOUNT == 0:
            self._batches = Batches(self._client, self._replica_label)
        found: dict[int, PredictionSummary | Failure] = {}
        for now in sorted({ask.now for ask in asks}):
            places = [place for place, ask in enumerate(asks) if ask.now == now]
            found.update(zip(places, self._read_at([asks[place] for place in places], now), strict=True))
        return [Reading(predictions=found[place]) for place in range(len(asks))]

    def close(self) -> None:
        self._client.close()

    def _read_at(self, asks: Sequence[ReadRequest], now: float) -> list[PredictionSummary | Failure]:
        selectors = [ModelSelector.of(ask.name, ask.model) for ask in asks]
        counts_of = self._batches.update({(selector, None) for selector in selectors}, now)
        plans = [
            _Read.of(ask, selector, counts_of[selector, None]) for ask, selector in zip(asks, selectors, strict=True)
        ]
        heads = self._batches.update({(plan.selector, plan.head_start) for plan in plans if plan.head_start}, now)
        self._batches.keep_only(counts_of | heads)
        first = {plan.ask.name: plan for plan in reversed(plans)}
        return [
            self._summary(plan, heads.get((plan.selector, plan.head_start)), unmatched=first[plan.ask.name] is plan)
            for plan in plans
        ]

    def _summary(
        self, plan: _Read, head: SelectorCounts | Failure | None, unmatched: bool
    ) -> PredictionSummary | Failure:
        ask, selector, counts, window, _ = plan
        if isinstance(counts, Failure):
            return counts
        if isinstance(head, Failure):
            return head
        try:
            if not counts.versions:
                return Failure(self._why_empty(ask, selector))
            require_labels(ask, selector, counts)
            return summarise(ask, window, counts, head, unmatched)
        except DataError as error:
            return Failure(str(error))

    def _why_empty(self, ask: ReadRequest, selector: ModelSelector) -> str:
        histogram = isinstance(ask.model.predictions, HistogramSource)
        if histogram and is_native_histogram(self._client, selector.promql, ask.now):
            return (
                f"{selector.metric.removesuffix('_bucket')} is a native histogram, and only classic ones are read; "
                "give it buckets, and set always_scrape_classic_histograms on its scrape job"
            )
        hint = "" if histogram or selector.metric.endswith("_total") else " (a counter's name usually ends in _total)"
        key = "histogram" if histogram else "counter"
        return f"Prometheus has no series {selector.promql} in the window; check predictions.{key}{hint}"
