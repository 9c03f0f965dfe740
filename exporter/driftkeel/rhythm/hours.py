"""A model's history as arrays, with a row for each hour of its own clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.rhythm.volume.trials import go_live_after_trials, typical_count
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Bools, Floats, Ints
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.output_history import HourlyCounts, OutputHistory
from driftkeel.summaries.window import HOUR

DAY_HOURS, WEEK_HOURS = 24, 168
_MOST_GROUPS = 32
# Other versions whose output is this far from the baseline say nothing about this version's mix.
UNRELATED_PSI = 1.0
_OWN_DAYS, _CANARY_SHARE = 15, 0.2
_TRIAL_HOURS = 0.5
# More traffic for longer than this is the model's new traffic, and is judged.
LONGEST_BURST = 8


@dataclass(frozen=True, eq=False)
class Hours:
    """Row `r` is a local hour, so `r - 24` is the same hour a day before. The last row is the hour now running."""

    baseline: Baseline
    # The oldest comes first.
    histories: Sequence[OutputHistory]
    now: float
    zone: str
    # The last rows, which are searched for incidents.
    searched: slice

    @cached_property
    def starts(self) -> Floats:
        """When each row begins. An hour that the clocks skip begins with the next."""
        hours = self._first + np.searchsorted(self._rows, np.arange(self._rows[-1] + 1))
        return np.asarray(hours * HOUR, float)

    @cached_property
    def volume(self) -> Floats:
        """The predictions of all versions. As in every array here, those of the `trials` are left out."""
        return self._without_trials(self._whole_volume)

    @cached_property
    def trials(self) -> range:
        """The rows from a load test up to the go-live, once steady traffic has shown that it was no batch."""
        volume = self._whole_volume[:-1]
        if volume[: 3 * DAY_HOURS].any() or (live := go_live_after_trials(volume)) is None:
            return range(0)
        counts, first_day = self._grouped([one.all_versions for one in self.histories]), slice(live, live + DAY_HOURS)
        before, after = (self._is_like_baseline(part) for part in (counts[:live], counts[:-1][first_day]))
        # A first evening is like the days that follow, and health checks after a batch are not like the baseline.
        is_trial = after and (not before or volume[:live].max() > 2 * volume[first_day].max())
        # A draft may have been made of the trial itself.
        is_trial |= self.draft_start is not None and not after
        return range(int((volume > 0).argmax()), live) if is_trial else range(0)

    @cached_property
    def first_searched(self) -> int:
        """Among the searched rows: where traffic begins. A smoke test long before a go-live is no past."""
        volume = self.volume[self.searched]
        if np.count_nonzero(volume >= FEWEST_PREDICTIONS) > 3 * DAY_HOURS:
            # Days of traffic are no smoke test, however large a burst follows.
            volume = np.minimum(volume, np.partition(volume, -LONGEST_BURST - 1)[-LONGEST_BURST - 1])
        return int((volume.cumsum() > _TRIAL_HOURS * typical_count(volume)).argmax())

    @property
    def elapsed(self) -> float:
        """The part of the running hour that has passed."""
        return self.now % HOUR / HOUR

    @property
    def draft_start(self) -> float | None:
        """Where the baseline is only the first of the version's own hours: when those begin."""
        period = self.baseline.period
        return period.start if period and period.is_draft else None

    @cached_property
    def own(self) -> Floats:
        """This version's predictions, with a column for each group of bins."""
        return self._without_trials(self._grouped([history.own for history in self.histories]))

    @cached_property
    def all_versions(self) -> Floats:
        return self._without_trials(self._grouped([history.all_versions for history in self.histories]))

    @cached_property
    def past(self) -> Floats:
        """What its mix is compared with. Other versions count in its first two weeks, if they are at all like it."""
        if self.draft_start or all(history.own is history.all_versions for history in self.histories):
            return self.own
        days = np.bincount(np.arange(len(self.own)) // DAY_HOURS, self.own.sum(axis=1))
        # The days that it was a canary for are too thin to be the past of its rollout.
        if (days > _CANARY_SHARE * days.max()).sum() > _OWN_DAYS:
            return self.own
        everything = self.all_versions
        others = (everything - self.own)[(everything > self.own).any(axis=1)]
        # After a retrain, it is only like the last days of the version before it.
        related = self._is_like_baseline(others) or self._is_like_baseline(others[-DAY_HOURS:])
        # An accepted or mended change is the same model's, however large it is.
        is_same = self.baseline.period is not None and self.baseline.period.begins_afresh
        return everything if related or is_same else self.own

    @cached_property
    def expected(self) -> Floats:
        """The baseline's share of each group."""
        expected = self.comparison.expected
        shares: Floats = np.bincount(self.groups_of(self.comparison), expected, self._size) / expected.sum()
        return shares

    @cached_property
    def comparison(self) -> Comparison:
        """The baseline's bins, lined up with the newest columns."""
        newest = self._newest
        return Comparison.of(self.baseline.reference_for(newest.columns), newest.columns, newest.histogram_bounds)

    def groups_of(self, comparison: Comparison) -> Ints:
        """Each bin's group. Classes that the baseline lacks share the last, and many are merged with their like."""
        expected = comparison.expected
        groups = np.arange(expected.size)
        if self._size > _MOST_GROUPS:
            # Scores are merged with their neighbours, and classes with those that are about as common.
            order = np.argsort(-expected, kind="stable") if comparison.classes else groups.copy()
            before = (expected[order].cumsum() - expected[order]) / expected.sum()
            groups[order] = np.minimum(before * (_MOST_GROUPS - 1), _MOST_GROUPS - 2).astype(int) + 1
            groups[MISSING_CELL] = MISSING_CELL
        return np.where(np.arange(expected.size) < self._known_bins, groups, self._size - 1)

    def hour_of_week(self, time: float) -> int:
        local = datetime.fromtimestamp(time, ZoneInfo(self.zone))
        return local.weekday() * DAY_HOURS + local.hour

    def row_at(self, time: float) -> int:
        """The row that holds a time, or the nearest that there is."""
        return max(int(np.searchsorted(self.starts, time, side="right")) - 1, 0)

    def _is_like_baseline(self, counts: Floats) -> bool:
        rows = counts.sum()
        return bool(rows and psi_terms(self.expected, counts.sum(axis=0) / rows, 1e-3).sum() < UNRELATED_PSI)

    def _without_trials(self, hourly: Floats) -> Floats:
        live = self.trials.stop
        return np.concatenate([np.zeros_like(hourly[:live]), hourly[live:]]) if live else hourly

    @cached_property
    def _whole_volume(self) -> Floats:
        return self._by_row([history.all_versions.sum(axis=1, keepdims=True) for history in self.histories])[:, 0]

    @cached_property
    def _newest(self) -> OutputHistory:
        return next((one for one in reversed(self.histories) if one.all_versions.any()), self.histories[-1])

    @cached_property
    def _known_bins(self) -> int:
        return (
            int(np.flatnonzero(self.comparison.expected)[-1]) + 1
            if self.comparison.classes
            else self.comparison.expected.size
        )

    @cached_property
    def _size(self) -> int:
        return min(self._known_bins, _MOST_GROUPS) + 1

    @cached_property
    def _first(self) -> int:
        return self.histories[0].window.buckets.start

    @cached_property
    def _rows(self) -> Ints:
        return _local_hours(self.zone, self._first, int(self.now // HOUR) + 1)

    def _grouped(self, parts: Sequence[HourlyCounts]) -> Floats:
        return self._by_row([counts @ groups for counts, groups in zip(parts, self._column_groups, strict=True)])

    @cached_property
    def _column_groups(self) -> list[HourlyCounts]:
        """For each history, a 1 in the group of each column."""
        tables = []
        for history in self.histories:
            columns, table = history.columns, np.zeros((history.columns.cells.size, self._size), np.float32)
            # A histogram whose buckets have been changed has no mix from before that.
            if history.histogram_bounds == self._newest.histogram_bounds and history.all_versions.any():
                newest, bounds = self._newest.columns, history.histogram_bounds
                alike = columns.names == newest.names and np.array_equal(columns.cells, newest.cells)
                bins = (
                    self.comparison if alike else Comparison.of(self.baseline.reference_for(columns), columns, bounds)
                )
                table[np.arange(len(table)), self.groups_of(bins)[bins.entry_bins]] = 1
            tables.append(table)
        return tables

    def _by_row(self, parts: Sequence[HourlyCounts]) -> Floats:
        hourly = np.zeros((self._rows.size, parts[0].shape[1]))
        for history, part in zip(self.histories, parts, strict=True):
            start = history.window.buckets.start - self._first
            hourly[start : start + len(part)] = part
        if (np.diff(self._rows) == 1).all():
            return hourly
        local = np.zeros((self._rows[-1] + 1, hourly.shape[1]))
        np.add.at(local, self._rows, hourly)
        return local


def weekend_hours(hour_of_week: int, size: int) -> Bools:
    """For so many hours from this one of the week on, which begins on Monday."""
    is_weekend: Bools = (hour_of_week + np.arange(size)) % WEEK_HOURS >= 5 * DAY_HOURS
    return is_weekend


@lru_cache(maxsize=256)
def _local_hours(zone: str, first: int, stop: int) -> Ints:
    """For each hour since 1970, how many hours the local clock has moved on since the first."""
    if zone == "UTC":
        return np.arange(stop - first)
    clocks = (datetime.fromtimestamp(hour * HOUR, ZoneInfo(zone)) for hour in range(first, stop))
    local = np.array([clock.toordinal() * DAY_HOURS + clock.hour for clock in clocks])
    return np.maximum.accumulate(local) - int(local[0])
