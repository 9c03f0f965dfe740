"""Predictions that come in batches: when the next is due, and whether one was run again."""

from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS
from driftkeel.rhythm.volume.trials import typical_count
from driftkeel.summaries.arrays import Floats, Ints

# Below this share of the usual volume, what is left is health checks.
SILENT_SHARE = 0.1
# A batch may be late by this share of the time between batches.
LATENESS = 0.15
_RECENT_BATCHES = 13
_WHOLE_BATCH = 0.8
_LONGEST_BATCH = 2 * DAY_HOURS
# Longer traffic that has not come again is more likely a model that stopped.
_ONLY_BATCH = 3
_MONTH = 31 * DAY_HOURS
# More frequent batches have a weekly rhythm, and several of them fill the window.
_SHORTEST_CYCLE = 5 * DAY_HOURS


@dataclass(frozen=True, eq=False)
class Runs:
    """The stretches of predictions that a pause of near silence parts: each one's first and last hour."""

    firsts: Ints
    lasts: Ints

    @classmethod
    def of(cls, volume: Floats, pause: int = DAY_HOURS + 6) -> "Runs":
        busy = np.flatnonzero(volume > SILENT_SHARE / 2 * typical_count(volume))
        breaks = np.flatnonzero(np.diff(busy) > pause)
        return cls(np.append(busy[:1], busy[breaks + 1]), np.append(busy[breaks], busy[-1:]))

    @property
    def are_short(self) -> bool:
        return bool(((self.lasts - self.firsts)[-_RECENT_BATCHES:] < _LONGEST_BATCH).all())

    def overdue_after(self, hour: int) -> tuple[int, int] | None:
        """Where these are batches: the first hour of the latest one by then, and the hour when the next is overdue."""
        if self.firsts.size < 2:
            return None
        firsts, gaps = self.firsts[self.firsts <= hour], np.diff(self.firsts[-_RECENT_BATCHES:])
        if not (firsts.size and self.are_short) or (cycle := np.median(gaps)) < _SHORTEST_CYCLE:
            return None
        # The longest gaps may be batches that were missed.
        return int(firsts[-1]), int(firsts[-1] + gaps[gaps <= 1.5 * cycle].max() + LATENESS * cycle)

    def only_batch(self, hour: int) -> tuple[int, int] | None:
        """The same, where there has been one batch and nothing else. The next may take a month."""
        if self.firsts.size != 1 or not 0 < self.firsts[0] <= hour or self.lasts[0] - self.firsts[0] > _ONLY_BATCH:
            return None
        return int(self.firsts[0]), int(self.firsts[0] + (1 + LATENESS) * _MONTH)


def replaced_by_reruns(volume: Floats, runs: Runs) -> list[tuple[int, int]]:
    """The first hour of each batch that was soon followed by a whole one, and the first of that."""
    sizes = [volume[first : last + 1].sum() for first, last in zip(runs.firsts, runs.lasts, strict=True)]
    replaced, soon = [], min(_SHORTEST_CYCLE, np.median(np.diff(runs.firsts)) / 2)
    for at in range(1, len(sizes)):
        first, usual = int(runs.firsts[at]), min(float(np.median(sizes[:at])), sizes[at - 1])
        own = volume[first : runs.lasts[at] + 1]
        rerun = int(np.flatnonzero(np.append(True, own <= SILENT_SHARE * own.max()))[-1])
        if min(own[:rerun].sum(), own[rerun:].sum()) > _WHOLE_BATCH * usual:
            replaced.append((first, first + rerun))
        if first - runs.firsts[at - 1] < soon and sizes[at] > _WHOLE_BATCH * sizes[at - 1]:
            replaced.append((int(runs.firsts[at - 1]), first))
    return replaced


def is_being_written(volume: Floats, runs: Runs) -> bool:
    """Whether the latest batch still grows, and is smaller than the one before. Its rows may come in any order."""
    before, latest = (volume[runs.firsts[at] : runs.lasts[at] + 1].sum() for at in (-2, -1))
    return bool(runs.lasts[-1] >= volume.size - 2 and latest < before)


def may_be_rare_batches(volume: Floats) -> bool:
    """Whether these hours hold too few batches to show their cycle. The first day of a new model is not one yet."""
    runs = Runs.of(volume)
    is_new = runs.lasts.size == 1 and runs.lasts[0] >= volume.size - DAY_HOURS
    return runs.are_short and runs.lasts.size < 4 and not is_new
