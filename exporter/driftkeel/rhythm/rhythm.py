"""The one rhythm of a model version, on which the rules for shifts, partial windows, silence and batches rest."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin
from driftkeel.rhythm.changes.analysis import Analysis, RecentHours
from driftkeel.rhythm.changes.bursts import RARE_BURSTS
from driftkeel.rhythm.changes.incidents import Incident
from driftkeel.rhythm.changes.recovery import is_like_before
from driftkeel.rhythm.hours import DAY_HOURS, LONGEST_BURST, WEEK_HOURS, Hours
from driftkeel.rhythm.partial_window import HeldHours, PartialWindow
from driftkeel.rhythm.volume.batches import Runs, is_being_written, may_be_rare_batches, replaced_by_reruns
from driftkeel.rhythm.volume.handover import goes_on_alone, was_shadowed, was_taken_over
from driftkeel.rhythm.volume.silence import is_usually_quiet, silent_since
from driftkeel.rhythm.volume.trials import PAUSE
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import Lookback, PredictionSummary, Reading, SourceRole
from driftkeel.summaries.window import DAY, HOUR, WEEK, Window

# The names of its two windows.
LAST_WEEK, EARLIER = "last_week", "earlier"
# One batch is written within this long, and then nothing for at least half of it.
_ONE_BATCH = 3 * HOUR
LONGEST_PAST = 400 * DAY
# In mean hours: a burst that would make the others look like silence.
_DWARFING = 10


@dataclass(frozen=True)
class RhythmSettings:
    zone: str = "UTC"
    threshold: float = 0.2
    # How long a prediction may take to show in its source.
    delay: float = 0.0
    # Where no window is set, it reaches back to the latest batch.
    follows_batches: bool = True
    # The length of PSI's window, and how long ago the oldest prediction in any window was made.
    window: float = WEEK
    oldest: float = WEEK

    @property
    def reach(self) -> float:
        """How far back incidents are searched: as far as any window goes, and two weeks more to find them by."""
        return min(max(5 * WEEK, self.oldest + 2 * WEEK), LONGEST_PAST)


def history_windows(reach: float = 5 * WEEK) -> dict[str, Lookback]:
    return {
        LAST_WEEK: Lookback(SourceRole.HISTORY, WEEK),
        EARLIER: Lookback(SourceRole.HISTORY, reach - WEEK, delay=WEEK),
    }


class Rhythm:
    """Each part is worked out when it is first asked for. With an `analysis` from the last cycle, little is."""

    def __init__(self, hours: Hours, settings: RhythmSettings, is_complete: bool, analysis: Analysis | None) -> None:
        self.hours, self.analysis = hours, analysis
        # False while the earlier weeks have not been read.
        self.is_complete = is_complete
        self._settings = settings

    @classmethod
    def of(
        cls,
        baseline: Baseline,
        reading: Reading,
        now: float,
        settings: RhythmSettings,
        analysis: Analysis | None = None,
    ) -> "Rhythm | None":
        histories = [one for name in (EARLIER, LAST_WEEK) if isinstance(one := reading.get(name), OutputHistory)]
        if not isinstance(reading.get(LAST_WEEK), OutputHistory):
            return None
        if any(
            one.all_versions.any() and bool(one.columns.names) != (baseline.reference_for(one.columns).grid is None)
            for one in histories
        ):
            return None
        if baseline.period and baseline.period.begins_afresh:
            histories = [one.own_since(baseline.period.start) for one in histories]
        searched = slice(-round(settings.reach / HOUR) - 2, None)
        return cls(
            Hours(baseline, histories, now, settings.zone, searched),
            settings,
            len(histories) == 2,
            analysis,
        )

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return self._current.incidents if self._current else ()

    def with_unseen_incident(self) -> "Rhythm | None":
        """Where a change began unseen and is over: the rhythm that counts it among the incidents."""
        if self._current is None or (unseen := self._current.unseen) is None:
            return None
        rhythm = Rhythm(self.hours, self._settings, self.is_complete, self.analysis)
        rhythm._current = replace(
            self._current, incidents=tuple(sorted((unseen, *self.incidents), key=lambda one: one.start)), unseen=None
        )
        return rhythm

    @property
    def open_incident(self) -> Incident | None:
        return next((incident for incident in self.incidents if incident.over is None), None)

    @cached_property
    def mended_at(self) -> float | None:
        """When the open incident began, if it is a return from the shift that the baseline was learned after."""
        period, incident, current = self.hours.baseline.period, self.open_incident, self._current
        # Once its own labels have passed, a retrained version is the sound reference itself.
        if not (period and period.shifted_at and period.labels is not LabelOrigin.OWN and incident and current):
            return None
        threshold, variation = self._settings.threshold, current.variation
        psi = current.recent.psi if current.recent else 0
        is_back = is_like_before(self.hours, period.shifted_at, incident.start, psi, threshold, variation)
        return incident.start if is_back else None

    @property
    def ended_spans(self) -> list[tuple[float, float]]:
        """Where the labels of all versions are judged together, other versions' incidents count too."""
        others = self._current.of_others if self._current and self.pools_labels else ()
        return [*(one.left_out for one in self.incidents if one.left_out), *others]

    @property
    def pools_labels(self) -> bool:
        return self.hours.baseline.period is not None and self.hours.baseline.period.pools_labels

    @cached_property
    def left_out(self) -> dict[tuple[float, float], str]:
        """The times whose predictions no window holds, each with the reason."""
        reruns = replaced_by_reruns(self.hours.volume, self._runs) if self.works_in_batches else []
        replaced = [(self.hours.starts[first], self.hours.starts[stop]) for first, stop in reruns]
        over = dict.fromkeys(self.ended_spans, "a change among them is over")
        bursts = self._current.bursts if self._current else ()
        if len({start // DAY for start, end in bursts if end > self.hours.now - WEEK}) <= RARE_BURSTS:
            over |= dict.fromkeys(bursts, "a burst came on top of them")
        if trials := self.hours.trials:
            over[self.hours.starts[trials.start], self.hours.starts[trials.stop]] = (
                "they were a trial before the go-live"
            )
        period = self.hours.baseline.period
        return over | dict.fromkeys(replaced, "the batch was run again") | (period.not_judged if period else {})

    @property
    def recent(self) -> RecentHours | None:
        """None without a day of past, or without recent predictions."""
        return self._current.recent if self._current else None

    @property
    def burst_since(self) -> float | None:
        """When a burst began that no whole hour of the usual traffic has followed yet."""
        bursts = self._current.bursts if self._current else ()
        return next((start for start, end in bursts if end > self.hours.now - HOUR), None)

    @cached_property
    def stopped_since(self) -> float | None:
        """When a model that should be predicting stopped, or else this version alone."""
        stop = self._stop_in(self._steady_volume, self._runs)
        if stop is None or goes_on_alone(self.hours.own.sum(axis=1), self.hours.volume, stop):
            return self.stopped_alone_since
        return float(self.hours.starts[stop])

    @cached_property
    def stopped_alone_since(self) -> float | None:
        """When the version stopped, if others go on without having taken its traffic, until it is retired."""
        hours, total = self.hours, self.hours.volume
        if all(history.own is history.all_versions for history in hours.histories):
            return None
        own = hours.own.sum(axis=1)
        if 2 * own[-2:].sum() > total[-2:].sum() > 0 or (stop := self._stop_in(own, Runs.of(own))) is None:
            return None
        missed = stop + np.flatnonzero(total[stop:] > own[stop:])
        if not missed.size or hours.now - hours.starts[missed[0]] > WEEK:
            return None
        is_served = any(told(own, total, stop, self._delivered) for told in (was_taken_over, was_shadowed))
        return None if is_served else hours.starts[stop]

    @property
    def last_hour(self) -> tuple[float, float | None]:
        """The predictions of the last whole hour, and the median of that hour in any earlier weeks."""
        volume = self.hours.volume[:-1]
        earlier = volume[int((volume > 0).argmax()) : -WEEK_HOURS][::-WEEK_HOURS][:4].tolist()
        return float(volume[-1]), statistics.median(earlier) if earlier and volume.any() else None

    @property
    def works_in_batches(self) -> bool:
        return self._runs.overdue_after(self.hours.volume.size) is not None

    def is_usually_quiet(self, window: Window) -> bool:
        rows = range(self.hours.row_at(window.start), self.hours.row_at(window.end) + 1)
        has_recurred = self._runs.firsts.size > 1 or not self._runs.are_short
        return has_recurred and self.stopped_since is None and is_usually_quiet(self.hours.volume, rows)

    @property
    def batch_patience(self) -> float | None:
        """Where predictions come in batches, or have come in one: how long after a batch the next is overdue."""
        batch = self._batch_by(self.hours.volume.size)
        return batch and (batch[1] - batch[0]) * HOUR

    @cached_property
    def took_over(self) -> float | None:
        """When the version began to predict, or came back after a week or more, if another did in between."""
        own = np.flatnonzero(self.hours.own.any(axis=1))
        served = np.append(0, (self.hours.volume > 0).cumsum())
        follows_another = served[own] > served[np.append(0, own + 1)[:-1]]
        began = own[(np.diff(own, prepend=-WEEK_HOURS) >= WEEK_HOURS) & follows_another]
        return self.hours.starts[began[-1]] if began.size else None

    @property
    def serving_since(self) -> float:
        served = self.hours.own > 0
        return float(self.hours.starts[served.argmax() // served.shape[1] if served.any() else -1])

    @property
    def first_prediction(self) -> float | None:
        """Of any version, where the past is known to have none before it."""
        first = int((self.hours.volume > 0).argmax())
        return self.hours.starts[first] if first and self.is_complete else None

    def is_in_first_batch(self, time: float) -> bool:
        """Whether the time lies in the version's first few hours of predictions, and a pause has followed them."""
        own = self.hours.own.sum(axis=1)
        runs = Runs.of(own, PAUSE)
        if not (self.is_complete and runs.firsts.size and runs.firsts[0] > 0 and runs.lasts[0] < own.size - 2):
            return False
        return bool(runs.lasts[0] - runs.firsts[0] < LONGEST_BURST and self.hours.row_at(time) <= runs.lasts[0])

    def windows(self, usual: Mapping[str, Lookback]) -> dict[str, Lookback]:
        """The windows to read: the usual ones, or for a model that works in batches, those that reach the latest."""
        hours, windows = self.hours, dict(usual) | history_windows(self._settings.reach)
        if hours.volume[-3 * DAY_HOURS : -1].all():
            return windows
        if may_be_rare_batches(hours.volume[-5 * WEEK_HOURS :]):
            windows |= history_windows(LONGEST_PAST)
        for name, lookback in usual.items() if self._settings.follows_batches else ():
            window = lookback.at(hours.now)
            batch = self._batch_by(end := hours.row_at(window.end))
            if lookback.role is not SourceRole.HISTORY and batch and end <= batch[1]:
                start = float(hours.starts[batch[0]]) - HOUR
                windows[name] = lookback._replace(start=start) if start < window.start else lookback
        return windows

    def with_earlier_batches(self, lookback: Lookback) -> Lookback:
        """For a model that works in batches, the lengths before a window hold as many batches."""
        window = lookback.at(self.hours.now)
        firsts = self._runs.firsts[self._runs.firsts <= self.hours.row_at(window.end)]
        if not (self._settings.follows_batches and self.works_in_batches and firsts.size):
            return lookback
        start = float(self.hours.starts[firsts[-1 - lookback.earlier_lengths :][0]]) - HOUR
        return lookback._replace(start=start) if start < window.start else lookback

    def partial_window(self, summary: PredictionSummary, length: float) -> PartialWindow | None:
        """None if a window of this length holds its hours as usual, or a whole batch."""
        if self.works_in_batches and is_being_written(self.hours.volume, self._runs):
            return PartialWindow(float(self.hours.volume.size - self._runs.firsts[-1]), math.inf)
        if length < 2 * HOUR or self.works_in_batches or _is_one_batch(summary, self.hours.now):
            return None
        variation = self._current.variation if self._current and self._current.has_past else None
        held = HeldHours.of(self.hours, summary, length, self.ended_spans)
        return held.as_partial(self._settings.threshold, variation)

    def _batch_by(self, hour: int) -> tuple[int, int] | None:
        return self._runs.overdue_after(hour) or self._runs.only_batch(hour)

    def _stop_in(self, volume: Floats, runs: Runs) -> int | None:
        delivered = self._delivered
        if batch := runs.overdue_after(volume.size):
            return int(runs.lasts[-1]) + 1 if delivered > batch[1] else None
        return silent_since(volume, delivered)

    @property
    def _delivered(self) -> int:
        lag = max(self._settings.delay, 1.5 * self.hours.histories[-1].delivery_interval)
        return self.hours.row_at(self.hours.now - lag)

    @cached_property
    def _runs(self) -> Runs:
        return Runs.of(self._steady_volume)

    @cached_property
    def _steady_volume(self) -> Floats:
        """With each hour of a burst like the hour before it."""
        volume = self.hours.volume
        if volume.max() * np.count_nonzero(volume) > _DWARFING * volume.sum() and self._current:
            volume = volume.copy()
            for start, end in self._current.bursts:
                first = self.hours.row_at(start)
                volume[first : self.hours.row_at(end - 1) + 1] = volume[first - 1]
        return volume

    @cached_property
    def _current(self) -> Analysis | None:
        # A shorter window than a week shows a change soon by itself, so only a whole week of past adds to it.
        needed = DAY_HOURS if self.is_complete and self._settings.window >= WEEK else WEEK_HOURS
        if not self.hours.volume[self.hours.searched][self.hours.first_searched : -needed].any():
            return None
        self.analysis = Analysis.of(self.hours, self._settings.threshold, self.analysis)
        return self.analysis.with_running_hour(self.hours, self._settings.threshold)


def _is_one_batch(summary: PredictionSummary, now: float) -> bool:
    if summary.newest is None or summary.oldest is None:
        return False
    span = summary.newest - summary.oldest
    return summary.is_one_moment or (span <= _ONE_BATCH and now - summary.newest >= max(span, _ONE_BATCH / 2))
