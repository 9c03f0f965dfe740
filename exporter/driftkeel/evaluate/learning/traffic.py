"""When each version of a model has predicted, as far back as its source goes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Floats, floats
from driftkeel.summaries.tally import Counts

# Traffic before a go-live, such as a smoke test, is under this share of the busiest period's.
_LEAST_SHARE = 0.05
# A version serves if it has predicted within this share of a period before the model last did.
_LATELY = 1 / 7
_ROWS_IN_A_BATCH = 500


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

    def first_period(self, version: str | None, not_before: float, now: float) -> float | None:
        """When the first period with enough of its predictions begins, or one that may yet have them."""
        own, span = self._of(version), round(self.length / self.width)
        buckets = own.buckets[own.buckets >= not_before // self.width]

        def rows_in(counts: Counts, first: float, stop: float) -> Floats:
            """For each of the buckets, between these parts of the period that it would begin."""
            running = np.append(0, counts.counts.cumsum())
            before, until = (np.searchsorted(counts.buckets, buckets + part * span) for part in (first, stop))
            return floats(running[until] - running[before])

        rows = rows_in(own, 0, 1)
        is_enough = rows >= max(FEWEST_PREDICTIONS, _LEAST_SHARE * rows.max(initial=0))
        # A version that was tried for some hours has not shown its days. A batch has nothing else to show.
        is_batch = (rows >= _ROWS_IN_A_BATCH) & (rows_in(self.whole, 0.5, 1) == 0)
        has_served = is_enough & ((rows_in(own, 0.5, 1) > 0) | is_batch)
        may_yet = ((buckets + span) * self.width > now) & (is_enough | (rows_in(own, -1, 0) == 0))
        # A stray early row must not use up the period before the traffic begins.
        has_begun = rows_in(own, 0, _LATELY) >= _LEAST_SHARE * _LATELY * rows
        starts = buckets[(has_served | may_yet) & has_begun]
        return float(starts[0] * self.width) if starts.size else None

    def _of(self, version: str | None) -> Counts:
        return self.whole if version is None else self.versions.get(version, Counts.empty())
