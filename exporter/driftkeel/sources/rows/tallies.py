"""The tallies that one version of one model has in a window."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from driftkeel.sources.rows.labels.recurring_ids import RecurringIds
from driftkeel.summaries.tally import Counts, Losses, Tally
from driftkeel.summaries.window import Window

T = TypeVar("T", bound=Tally)

# What a tally is of: one of these, followed by a feature's name or by a segment's name and value.
Part = tuple[str, ...]
OUTPUT, LOSSES, FEATURE, UNREADABLE, VERSIONS = "output", "losses", "feature", "unreadable", "versions"
# The output of all versions together.
ALL_VERSIONS = "all versions"
# As `OutcomeSummary` has them.
BY_LABEL, WAITS, UNLABELED = "by label", "waits", "unlabeled"
# Every row, in the cell `2 * fault + whether it has a label of its own`, with the squares of the labels' waits.
ROWS = "rows"
# The rows' weights and their squares, in cell 1 where they have a label of their own.
WEIGHTS = "weights"
# The rows of each label that is not the `positive` one.
NEGATIVES = "negatives"


@dataclass
class Tallies:
    parts: dict[Part, Any] = field(default_factory=dict)
    newest: float = -math.inf
    # When rows from before the window last arrived.
    backfilled_at: float = -math.inf
    # The share of the rows that repeat an id, and of the labeled ones. None where there are no ids.
    repeated: float | None = None
    repeated_labels: float | None = None
    recurring_ids: RecurringIds = field(default_factory=RecurringIds)

    @property
    def rows(self) -> float:
        return self.tally(Counts, ROWS).rows

    def tally(self, kind: type[T], *part: str) -> T:
        tally: T | None = self.parts.get(part)
        return kind.empty() if tally is None else tally

    def scale(self, *part: str, labeled: bool = False) -> float:
        """What turns weights into their effective sample size: Kish's (sum of weights)^2 / sum of squares."""
        if (weights := self.parts.get((WEIGHTS, *part))) is None:
            return 1.0
        weights = weights.where(weights.cells == 1) if labeled else weights
        return weights.rows / float(weights.value_sums.sum()) if weights.rows else 1.0

    def scaled(self, factor: float) -> "Tallies":
        """With all that sums weights multiplied."""
        if factor == 1:
            return self
        unweighted = (ROWS, VERSIONS, NEGATIVES)
        parts = self.parts.items()
        return replace(
            self,
            parts={part: own if part[0] in unweighted else replace(own, sums=own.sums * factor) for part, own in parts},
        )

    def add(self, part: Part, tally: Tally) -> None:
        self.parts[part] = _continued(self.parts[part], tally) if part in self.parts else tally

    def within(self, buckets: range) -> "Tallies":
        return replace(self, parts={part: tally.within(buckets) for part, tally in self.parts.items()})

    def drop(self, window: Window, stale: Collection[int]) -> None:
        """Forget some of the window's buckets, which are about to be read again."""
        if stale:
            first, sound = window.buckets.start, np.array([bucket not in stale for bucket in window.buckets])
            self.parts = {part: tally.where(sound[tally.buckets - first]) for part, tally in self.parts.items()}
        last = self.tally(Counts, ROWS).buckets[-1:]
        self.newest = min(self.newest, window.end_of(last[0])) if last.size else -math.inf

    def set_repeats(self, labeled: bool, count: float) -> None:
        if labeled:
            per_weight = self.rows / (self.tally(Counts, WEIGHTS).rows or self.rows or 1)
            self.repeated_labels = min(count / max(self.tally(Losses, LOSSES).rows * per_weight, 1), 1)
        else:
            self.repeated = count / max(self.rows, 1)


def _continued(earlier: Tally, later: Tally) -> Tally:
    """The sum, of which only the buckets that both may have are added anew."""
    if earlier.names != later.names or not (earlier.cells.size and later.cells.size):
        return earlier + later
    settled, new = earlier.buckets.searchsorted(later.buckets[0]), later.buckets.searchsorted(earlier.buckets[-1] + 1)
    both = earlier.where(slice(settled, None)) + later.where(slice(new))
    return replace(
        earlier,
        buckets=np.concatenate([earlier.buckets[:settled], both.buckets, later.buckets[new:]]),
        cells=np.concatenate([earlier.cells[:settled], both.cells, later.cells[new:]]),
        sums=np.concatenate([earlier.sums[:, :settled], both.sums, later.sums[:, new:]], axis=1),
    )
