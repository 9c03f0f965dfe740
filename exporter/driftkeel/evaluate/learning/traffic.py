"""When each version of a model has predicted, as far back as its source goes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.volume.trials import go_live_after_trials
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Floats, floats, sum_by
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import HOUR

# Traffic before a go-live, such as a smoke test, is under this share of the busiest period's.
_LEAST_SHARE = 0.05
# A version serves if it has predicted within this share of a period before the model last did.
_LATELY = 1 / 7
_ROWS_IN_A_BATCH, _ROWS_OF_A_CANARY = 500, 1000
# Even at a weekend, these parts of a period have more than this share of its predictions.
_FIRST_DAY, _SECOND_HALF = 0.03, 0.15
_ROWS_TO_BE_SEEN = 2 * FEWEST_PREDICTIONS
# Each costs an evaluation. These are enough for a year of monthly versions.
_MOST_TURNING_POINTS = 26


@dataclass(frozen=True)
class Traffic:
    """Predictions by bucket. A version of None stands for all of them."""

    whole: Counts
    versions: Mapping[str, Counts]
    width: float
    # Of a period to learn from.
    length: float

    @property
    def serving(self) -> list[str | None]:
        """The versions that have predicted lately, the oldest first. It is None where the data has no versions."""
        lately = self.whole.buckets.max(initial=0) - _LATELY * self.length / self.width
        firsts = {name: own.buckets[0] for name, own in self.versions.items() if own.rows >= FEWEST_PREDICTIONS}
        in_order = sorted(firsts, key=firsts.__getitem__)
        return [name for name in in_order if self.versions[name].buckets[-1] >= lately] or [None]

    def rows(self, version: str | None, start: float, end: float) -> float:
        own = self._of(version)
        return own.within(range(int(start // self.width), int(-(-end // self.width)))).rows

    def begun_in(self, start: float, end: float) -> list[str]:
        return [name for name, own in self.versions.items() if own.rows and start <= own.buckets[0] * self.width < end]

    def first_period(self, version: str | None, not_before: float, now: float) -> float | None:
        """When the first period with enough of its predictions begins, or one that may yet have them."""
        own, span = self._of(version), round(self.length / self.width)
        buckets = own.buckets[own.buckets >= max(not_before // self.width, self._go_live(own))]

        def rows_in(counts: Counts, first: float, stop: float) -> Floats:
            """For each of the buckets, between these parts of the period that it would begin."""
            running = np.append(0, counts.counts.cumsum())
            before, until = (np.searchsorted(counts.buckets, buckets + part * span) for part in (first, stop))
            return floats(running[until] - running[before])

        rows = rows_in(own, 0, 1)
        # A burst is no measure of a period's traffic, and is over within half of one.
        lasting = 2 * np.minimum(rows_in(own, 0, 0.5), rows_in(own, 0.5, 1)).max(initial=0)
        is_enough = rows >= max(FEWEST_PREDICTIONS, _LEAST_SHARE * lasting)
        # A version that was tried for some hours has not shown its days. A batch has nothing else to show.
        is_batch = (rows >= _ROWS_IN_A_BATCH) & (rows_in(self.whole, 0.5, 1) < _SECOND_HALF * rows)
        # A thin canary would keep a thin baseline after its rollout.
        is_thin = rows < np.minimum(_ROWS_OF_A_CANARY, rows_in(self.whole, 0, 1) / 2)
        has_served = is_enough & ~is_thin & ((rows_in(own, 0.5, 1) >= _SECOND_HALF * rows) | is_batch)
        may_yet = ((buckets + span) * self.width > now) & (is_enough | is_thin | (rows_in(own, -1, 0) == 0))
        # A stray early row must not use up the period before the traffic begins.
        has_begun = rows_in(own, 0, _LATELY) >= _FIRST_DAY * rows
        starts = buckets[(has_served | may_yet) & has_begun]
        return float(starts[0] * self.width) if starts.size else None

    def turning_points(self, now: float, delay: float) -> list[float]:
        """The earlier moments at which an exporter would have lent a baseline or learned one, the oldest first."""
        seen = {
            name: float(own.buckets[np.searchsorted(own.counts.cumsum(), _ROWS_TO_BE_SEEN)] + 1) * self.width
            for name, own in self.versions.items()
            if own.rows >= _ROWS_TO_BE_SEEN
        }
        if len(seen) < 2:
            return []
        moments, serving, settled = set(), self.serving, min(seen.values()) + self.length
        follows_lasting = False
        for name in sorted(seen, key=seen.__getitem__):
            start = self.first_period(name, 0, now)
            last = (self.versions[name].buckets[-1] + 1) * self.width
            # A batch lasts until the next.
            lasts = start is not None and not self.rows(None, last, start + (1 - _LATELY) * self.length)
            # Of versions that come and go, only those up to the first with a whole reference hand anything on.
            if lasts or follows_lasting or name in serving or settled < math.inf:
                moments.add(seen[name] + delay)
                settled = math.inf if seen[name] > settled else settled
            if start is not None and (lasts or name in serving):
                moments.add(start + self.length + delay)
            follows_lasting = lasts
        return sorted(moment for moment in moments if moment < now)[-_MOST_TURNING_POINTS:]

    def _go_live(self, own: Counts) -> int:
        """The bucket in which its traffic begins, after any load tests."""
        first = int(own.buckets[0]) if own.rows else 0
        return first + (go_live_after_trials(sum_by(own.buckets - first, own.counts), self.width / HOUR) or 0)

    def _of(self, version: str | None) -> Counts:
        return self.whole if version is None else self.versions.get(version, Counts.empty())
