"""Which reads one pass over a table answers together. A model that comes, goes or changes costs only its own pass."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from driftkeel.sources.rows.read_plan import WindowRead
from driftkeel.sources.rows.summary_queries import ModelVersion, SummaryQueries
from driftkeel.sources.rows.tallies import Tallies
from driftkeel.summaries.window import Window
from driftkeel.tables.sql.dialects import DUCKDB

# A query finds each model's cells by a nested CASE of its own, and a database plans only so many quickly.
_MODELS_PER_QUERY = 32
# Once changes have left this many passes more than are needed, all are made anew.
_SPARE_PASSES = 4


class Summarizer(Protocol):
    queries: SummaryQueries

    def read(self, window: Window, now: float) -> Sequence[Tallies]: ...


@dataclass(eq=False)
class SharedPass:
    summarizer: Summarizer
    # This cycle's reads, each with its index among the summarizer's versions.
    reads: list[tuple[WindowRead, int]] = field(default_factory=list)

    def run(self) -> list[tuple[WindowRead, Tallies]]:
        first = self.reads[0][0]
        start, window = min(read.window.start for read, _ in self.reads), first.window
        whole = replace(window, start=math.floor(start / window.width) * window.width)
        tallies = self.summarizer.read(whole, first.plan.request.now)
        return [(read, tallies[index]) for read, index in self.reads]


class SharedPasses:
    def __init__(self, new_summarizer: Callable[[SummaryQueries, WindowRead], Summarizer]) -> None:
        self._new_summarizer = new_summarizer
        # By kind of pass, and by all that a read's tallies depend on.
        self._indexes: dict[Hashable, dict[Hashable, tuple[Summarizer, int]]] = {}
        self._failed: set[Summarizer] = set()

    def assign(self, reads: Sequence[WindowRead]) -> list[SharedPass]:
        earlier, self._indexes, passes = self._indexes, {}, []
        for kind, alike in _by_kind(reads):
            own = self._continued(alike, earlier.pop(kind, {}))
            self._indexes[kind] = {_key(read): (one.summarizer, index) for one in own for read, index in one.reads}
            passes += own
        self._failed.clear()
        return passes

    def discard(self, failed: SharedPass) -> None:
        self._failed.add(failed.summarizer)

    def _continued(self, reads: list[WindowRead], indexes: dict[Hashable, tuple[Summarizer, int]]) -> list[SharedPass]:
        kept: dict[Summarizer, SharedPass] = {}
        new = []
        for read in reads:
            summarizer, index = indexes.get(_key(read), (None, 0))
            if summarizer is None or summarizer in self._failed:
                new.append(read)
            else:
                kept.setdefault(summarizer, SharedPass(summarizer)).reads.append((read, index))
        size = len(reads) if reads[0].rows.table.engine.dialect is DUCKDB else _MODELS_PER_QUERY
        if len(kept) > math.ceil(len(reads) / size) + _SPARE_PASSES:
            kept, new = {}, reads
        return [*kept.values(), *(self._new_pass(new[start : start + size]) for start in range(0, len(new), size))]

    def _new_pass(self, reads: Sequence[WindowRead]) -> SharedPass:
        first, models = reads[0], {model: m for m, model in enumerate(dict.fromkeys(read.condition for read in reads))}
        versions = [ModelVersion(models[read.condition], read.version, read.cells) for read in reads]
        rows, counts_output = replace(first.rows, models=tuple(models)), first.counts_output
        queries = SummaryQueries(rows, versions, first.window.width, counts_output, first.features, first.segments)
        return SharedPass(self._new_summarizer(queries, first), [(read, index) for index, read in enumerate(reads)])


def _by_kind(reads: Sequence[WindowRead]) -> Iterator[tuple[Hashable, list[WindowRead]]]:
    alike: dict[tuple[Hashable, float], list[WindowRead]] = defaultdict(list)
    seen: Counter[Hashable] = Counter()
    for read in reads:
        kind = read.rows, tuple(read.features.values()), tuple(read.segments), read.lookback
        # Reads that want the same rows from different times on cannot share a condition.
        starts = () if read.rows.version else (read.condition[0],)
        seen[kind, starts] += bool(starts)
        alike[(kind, seen[kind, starts]), read.plan.request.now].append(read)
    return ((kind, own) for (kind, _), own in alike.items())


def _key(read: WindowRead) -> Hashable:
    return read.condition, read.version, read.cells
