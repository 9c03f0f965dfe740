"""How often what a database held is read again, since it announces no change."""

import math

# Everything is read again within this many cycles, or this many seconds if they pass sooner.
CYCLES = 20
SECONDS = 3600.0
# Up to this many rows are read whole at every cycle.
SMALL = 50_000


class RereadSchedule:
    def __init__(self) -> None:
        self._turned = 0.0
        self._now: float | None = None

    def advance(self, now: float) -> tuple[float, float]:
        """The turns made before this cycle, and after it."""
        elapsed = math.inf if self._now is None else abs(now - self._now)
        before, self._now = self._turned, now
        self._turned += min(max(1 / CYCLES, elapsed / SECONDS), 1) + 1e-9
        return before, self._turned

    def completes(self, now: float) -> bool:
        """Advance, and tell whether a turn ends with this cycle, as one does with the first."""
        before, after = self.advance(now)
        return math.floor(after) > math.floor(before)

    def due(self, now: float, buckets: range, places: int) -> set[int]:
        """Advance, and give the buckets whose turn it is. Each keeps one of the places for as long as it lives."""
        first, last = (math.floor(turns * places) for turns in self.advance(now))
        return {bucket for bucket in buckets if (bucket - first) % places < last - first}
