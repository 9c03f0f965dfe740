"""Which models share their queries. One that makes them fail is split off from the others, until that has passed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from driftkeel.errors import DataError
from driftkeel.recording.series import RANGE
from driftkeel.sources.prometheus.client import Client, QueryError, TooSlowError
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.counting.sliding_counts import SlidingCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector, Shape
from driftkeel.summaries.readings import Failure
from driftkeel.summaries.window import Window

_METRICS_PER_BATCH = 48
_SELECTORS_PER_BATCH = 2000
# A Recorder has about ten times the series of a counter.
_RECORDERS_PER_BATCH = 200
# Bounds on the search for a culprit, for when the fault is the server's after all.
_MOST_SPLITS = 32
_TIMEOUTS_PER_UPDATE = 3

# A selector's whole window or, with a time, the rest of the bucket that the time is in.
Request = tuple[ModelSelector, float | None]


class Batches:
    def __init__(self, client: Client, replica_label: str | None) -> None:
        self._client, self._replica_label = client, replica_label
        self._batches: dict[Request, SlidingCounts] = {}
        self._failing: set[SlidingCounts] = set()
        self._splits = 0
        self._halves: set[SlidingCounts] = set()
        # Cycles for which halves have worked, and how many it takes to merge them again.
        self._calm, self._patience = 0, 1

    def update(self, requests: set[Request], now: float) -> dict[Request, SelectorCounts | Failure]:
        self._open_for(requests - self._batches.keys())
        starts = {self._batches[request]: request[1] for request in requests}
        # Taken from the end, so those that failed last time cannot use up the others' patience.
        pending = sorted(starts.items(), key=lambda item: item[0] not in self._failing)
        counts_of: dict[Request, SelectorCounts | Failure] = {}
        outage, timeouts = None, 0
        while pending:
            batch, start = pending.pop()
            failure = outage
            try:
                if outage is None:
                    batch.update(_window(batch.selectors[0].shape, start, now))
                    self._failing.discard(batch)
            except DataError as error:
                failure = Failure(str(error))
                timeouts += isinstance(error, TooSlowError)
                if not isinstance(error, QueryError) or timeouts == _TIMEOUTS_PER_UPDATE:
                    outage = failure
                if isinstance(error, QueryError) and (halves := self._split(batch, start)):
                    pending += [(half, start) for half in halves]
                    continue
                self._failing.add(batch)
            counts_of |= {(selector, start): failure or batch.counts_of[selector] for selector in batch.selectors}
        return counts_of

    def keep_only(self, requests: Collection[Request]) -> None:
        """Ends a cycle. Halves that work are let go, so that the next cycle opens them as one."""
        working = self._halves - self._failing
        self._calm = self._calm + 1 if len(working) > 1 else 0
        merged = working if self._calm >= self._patience else set()
        if merged:
            # They may be too large together after all, and each try counts the whole window again.
            self._calm, self._patience, self._splits = 0, 4 * self._patience, 0
        self._batches = {
            request: batch for request, batch in self._batches.items() if request in requests and batch not in merged
        }
        kept = set(self._batches.values())
        self._failing &= kept
        self._halves &= kept

    def _split(self, batch: SlidingCounts, start: float | None) -> list[SlidingCounts]:
        middle = len(batch.selectors) // 2
        if not middle or self._splits == _MOST_SPLITS:
            return []
        self._splits += 1
        halves = [self._open(half, start) for half in (batch.selectors[:middle], batch.selectors[middle:])]
        self._halves = (self._halves - {batch}) | set(halves)
        return halves

    def _open_for(self, requests: Iterable[Request]) -> None:
        alike: dict[tuple[Shape, float | None], list[ModelSelector]] = defaultdict(list)
        for selector, start in requests:
            alike[selector.shape, start].append(selector)
        for (_, start), selectors in alike.items():
            for batch in _in_batches(sorted(selectors)):
                self._open(batch, start)

    def _open(self, selectors: Sequence[ModelSelector], start: float | None) -> SlidingCounts:
        batch = SlidingCounts(self._client, selectors, self._replica_label)
        self._batches.update({(selector, start): batch for selector in selectors})
        return batch


def _in_batches(selectors: Sequence[ModelSelector]) -> list[list[ModelSelector]]:
    batches: list[list[ModelSelector]] = [[]]
    metrics: set[str] = set()
    most = _RECORDERS_PER_BATCH if RANGE in selectors[0].shape.by else _SELECTORS_PER_BATCH
    for selector in selectors:
        metrics.add(selector.metric)
        if len(metrics) > _METRICS_PER_BATCH or len(batches[-1]) == most:
            batches.append([])
            metrics = {selector.metric}
        batches[-1].append(selector)
    return batches


def _window(shape: Shape, start: float | None, now: float) -> Window:
    window = shape.lookback.at(now)
    if start is None:
        return window
    return Window(start, min(now, (start // window.width + 1) * window.width), window.width)
