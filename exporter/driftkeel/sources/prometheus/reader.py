"""Reads many models' counters and histograms from one server, sharing queries between them."""

import zlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from driftkeel.config.model import Model
from driftkeel.config.prometheus import HistogramSource, Prometheus
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.accounts import Account
from driftkeel.sources.prometheus.batches import Batches
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.queries import is_native_histogram
from driftkeel.sources.prometheus.subject import Subject
from driftkeel.sources.prometheus.summary import is_versioned, require_labels, summarise
from driftkeel.sources.reader import Ask
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.window import Window

_GROUPS = 8
# A counter carries a late sample's events into its next one. Only history that was filled in needs a fresh count.
_READS_PER_RECOUNT = 360


def group_key(model: Model) -> Hashable:
    """Models on one metric share a reader. Metrics are spread over a few, so that a slow one holds up few others."""
    assert not isinstance(model.predictions, RowSource)
    return "prometheus", zlib.crc32(model.predictions.selector.metric.encode()) % _GROUPS


class _Plan(NamedTuple):
    ask: Ask
    subject: Subject
    account: Account | Failure
    window: Window
    # A baseline that took effect inside a bucket needs that bucket counted again, from there.
    head_start: float | None

    @classmethod
    def of(cls, ask: Ask, subject: Subject, account: Account | Failure) -> "_Plan":
        window = ask.window_for(outcomes=False, versioned=isinstance(account, Account) and is_versioned(ask, account))
        needs_head = isinstance(account, Account) and window.buckets and window.start % window.width
        return cls(ask, subject, account, window, window.start if needs_head else None)


class PrometheusReader:
    def __init__(self, settings: Prometheus) -> None:
        self._client = Client(settings)
        self._replica_label = settings.replica_label
        self._batches = Batches(self._client, self._replica_label)
        self._reads = 0

    def read(self, asks: Sequence[Ask]) -> list[Reading]:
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

    def _read_at(self, asks: Sequence[Ask], now: float) -> list[PredictionSummary | Failure]:
        subjects = [Subject.of(ask.name, ask.model) for ask in asks]
        accounts = self._batches.update({(subject, None) for subject in subjects}, now)
        plans = [_Plan.of(ask, subject, accounts[subject, None]) for ask, subject in zip(asks, subjects, strict=True)]
        heads = self._batches.update({(plan.subject, plan.head_start) for plan in plans if plan.head_start}, now)
        self._batches.keep_only(accounts | heads)
        first = {plan.ask.name: plan for plan in reversed(plans)}
        return [
            self._summary(plan, heads.get((plan.subject, plan.head_start)), unmatched=first[plan.ask.name] is plan)
            for plan in plans
        ]

    def _summary(self, plan: _Plan, head: Account | Failure | None, unmatched: bool) -> PredictionSummary | Failure:
        ask, subject, account, window, _ = plan
        if isinstance(account, Failure):
            return account
        if isinstance(head, Failure):
            return head
        try:
            if not account.versions:
                return Failure(self._why_empty(ask, subject))
            require_labels(ask, subject, account)
            return summarise(ask, window, account, head, unmatched)
        except DataError as error:
            return Failure(str(error))

    def _why_empty(self, ask: Ask, subject: Subject) -> str:
        histogram = isinstance(ask.model.predictions, HistogramSource)
        if histogram and is_native_histogram(self._client, subject.selector, ask.now):
            return (
                f"{subject.metric.removesuffix('_bucket')} is a native histogram, and only classic ones are read; "
                "give it buckets, and set always_scrape_classic_histograms on its scrape job"
            )
        hint = "" if histogram or subject.metric.endswith("_total") else " (a counter's name usually ends in _total)"
        key = "histogram" if histogram else "counter"
        return f"Prometheus has no series {subject.selector} in the window; check predictions.{key}{hint}"
