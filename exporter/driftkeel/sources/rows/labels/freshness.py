"""When labels were written, and so whether a missing one means "no" or a feed that has stopped."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from driftkeel.sources.rows.aggregation import bucket_of
from driftkeel.sources.rows.labeled_predictions import Labels
from driftkeel.summaries.arrays import Floats, floats, sum_by
from driftkeel.summaries.label_silence import NIGHTLY, UNMISSABLE
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import DAY, Window
from driftkeel.tables.fields import Piece, Slice
from driftkeel.tables.reread_schedule import RereadSchedule
from driftkeel.tables.sql.text import Query

_GAPS_TO_DISTRUST_THE_LONGEST = 10


def label_times(labels: Labels, slices: Sequence[Slice], groups: Sequence[str]) -> Floats:
    """The last `label_time` in each group."""
    query, labels = Query(), replace(labels, table=labels.table.origin, id=None, model=None)
    sql = query.ending(f"SELECT max(label_time) FROM {labels.add_to(query, slices)} GROUP BY {', '.join(groups)}")
    return floats(labels.table.engine.columns(sql)[0]) if labels.table.size(slices) else np.zeros(0)


def last_in_each_bucket(times: Floats, width: float) -> Floats:
    ordered = np.sort(times)
    return ordered[np.diff(np.ceil(ordered / width), append=math.inf) > 0]


class Written(NamedTuple):
    """When a feed's labels were written."""

    # Where it has only dates, each lasts until its day ends, so that yesterday's is not a day old at midnight.
    times: Floats
    # As the feed has it, and its date if that is all that the feed has.
    newest: float | None
    newest_date: str | None = None

    def caught_up(self, window: Window, now: float, rows: Counts, weights: Counts) -> tuple[int, ...]:
        """The buckets whose labels came in the last day: after a pause of the feed, or long after those of later ones.

        `rows` are the predictions, in odd cells where they have a label, with the sum of the labels' squared waits.
        """
        first_recent = self.times.size if self.newest_date else max(self.times.searchsorted(now - DAY) - 1, 0)
        recent = self.times[first_recent:] / window.width
        paused = [at for start, end in pairwise(recent) if end - start > 2 for at in range(math.ceil(start), int(end))]
        size, first, counted = len(window.buckets), window.buckets.start, weights if weights.rows else rows
        rows, counted = rows.within(window.buckets), counted.within(window.buckets)
        labels = sum_by(counted.buckets - first, counted.counts * (counted.cells % 2), size)
        known = np.flatnonzero(labels)
        waits = np.sqrt(sum_by(rows.buckets - first, rows.value_sums, size)[known] / labels[known])
        came = (first + known + 0.5) * window.width + waits
        overtaken = came - np.minimum.accumulate(came[::-1])[::-1] > DAY / 2
        return (*paused, *(first + known[overtaken & (came > now - DAY)]).tolist())

    @classmethod
    def of(cls, times: Floats, zone: str, now: float) -> "Written":
        ends, info, newest = [], ZoneInfo(zone), float(times[-1]) if times.size else None
        for seconds in times[times > 0][::-1]:
            day = datetime.fromtimestamp(seconds, info).date()
            start, end = (datetime.combine(day + timedelta(days), time(), info).timestamp() for days in (0, 1))
            if seconds != start:
                return cls(times, newest)
            ends.append(min(end, now))
        if not ends:
            return cls(np.zeros(0), None)
        return cls(np.array(ends[::-1], np.float64), newest, datetime.fromtimestamp(times[-1], info).date().isoformat())


class LabelFreshness:
    def __init__(self, labels: Labels, width: float) -> None:
        self._labels, self._width = labels, width
        self._times = np.zeros(0)
        self._pieces: frozenset[Piece] = frozenset()
        self._now = -math.inf
        self._rereads = RereadSchedule()

    def times(self, now: float) -> Floats:
        """The last label's time in each bucket that has any, up to now."""
        field, pieces = self._labels.time, self._labels.table.pieces
        self._pieces = self._labels.table.as_merged(self._pieces)
        if now < self._now or (self._rereads.completes(now) if pieces is None else self._pieces - pieces):
            self._times, self._pieces, self._now = np.zeros(0), frozenset(), -math.inf
        if pieces is None:
            slices = [Slice(field, [(self._times.max(initial=-math.inf), now)])]
        else:
            slices = [
                Slice(field, [(self._now, now)], self._pieces),
                Slice(field, [(-math.inf, now)], pieces - self._pieces),
            ]
        fresh = label_times(self._labels, slices, [bucket_of("label_time", self._width)])
        self._times = last_in_each_bucket(np.concatenate([self._times, fresh]), self._width)
        self._pieces, self._now = pieces or frozenset(), now
        return self._times


def mature_until(window: Window, delay: float, times: Floats | None, rows: Counts, usual_rate: float) -> float | None:
    """For a feed that leaves labels absent: the time after which that proves nothing, or None while the feed is alive.

    `times` are the feed's, where it has any. `rows` are the predictions, in odd cells where they have a label.
    """
    limits = [_by_labels_found(window, rows, usual_rate if times is not None else math.inf)]
    if times is not None and _has_stopped(window, delay, times):
        limits.append(times[-1] - delay if times.size else window.start)
    until = min((limit for limit in limits if limit is not None), default=None)
    return None if until is None else max(math.floor(until / window.width) * window.width, window.start)


def _has_stopped(window: Window, delay: float, times: Floats) -> bool:
    """Whether the newest label is twice as old as the feed's longest silences."""
    if not times.size:
        return True
    gaps = np.sort(np.diff(times[times > min(window.start, times[-1] - (window.end - window.start) - delay)]))
    # The longest of many may have been an outage itself.
    usual = gaps[: -1 if gaps.size >= _GAPS_TO_DISTRUST_THE_LONGEST else None].max(initial=0)
    patience = max(2 * usual, delay / 10, min(NIGHTLY, delay / 2), 2 * window.width)
    return bool(window.end + delay - times[-1] > patience)


def _by_labels_found(window: Window, rows: Counts, usual_rate: float) -> float | None:
    """The end of the last bucket with a label, if too many predictions have gone without one since."""
    labeled = rows.where(rows.cells % 2 == 1)
    if not labeled.rows:
        return window.start if rows.rows and rows.rows * usual_rate > UNMISSABLE else None
    last = int(labeled.buckets[-1])
    since = rows.within(range(last + 1, window.buckets.stop)).rows
    return window.end_of(last) if since * labeled.rows / (rows.rows - since) > UNMISSABLE else None
