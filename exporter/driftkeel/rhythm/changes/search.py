"""Finds the first span of hours that is unlike the baseline, and unlike the same hours on earlier days."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftkeel.rhythm.changes.first_week import AFTER_A_LIKE_DAY, FirstWeek, first_steady_hour
from driftkeel.rhythm.changes.usual_mix import (
    LEAST_BURSTINESS,
    Variation,
    distances,
    relevelled,
    unlike_days,
    usual_mixes,
    usual_volumes,
)
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Bools, Floats, Ints

SPANS = np.array([1, 2, 4, 8, 16, 32])
# The running hour is judged anew at every cycle, and its first minutes need not have the whole hour's mix.
_RUNNING_HOUR_MARGIN = 1.15
_FEWEST_DAYS, _CALIBRATION_DAYS = 5, 3
# A model that rests on some days takes longer than a week to have a rhythm.
_LONGEST_FIRST_WEEK = 10 * DAY_HOURS
# Traffic that begins sooner after the history does may only have paused for a weekend.
_QUIET_BEFORE_GO_LIVE = 3 * DAY_HOURS


@dataclass(frozen=True, eq=False)
class Spans:
    """Runs of hours, in the order of their last, with the rows in each."""

    firsts: Ints
    lasts: Ints
    rows: Floats

    @classmethod
    def ending_in(cls, volume: Floats, lasts: range, not_before: int = 0) -> "Spans":
        """Those that end in an hour with predictions, and hold enough."""
        ends = np.flatnonzero(volume[lasts.start : lasts.stop]).repeat(SPANS.size) + lasts.start
        firsts = np.maximum(ends + 1 - np.tile(SPANS, ends.size // SPANS.size), not_before)
        running = np.concatenate([[0], volume.cumsum()])
        spans = cls(firsts, ends, running[ends + 1] - running[firsts])
        return spans.where(spans.rows >= FEWEST_PREDICTIONS)

    def where(self, keep: Bools) -> "Spans":
        return Spans(self.firsts[keep], self.lasts[keep], self.rows[keep])


class JudgedSpans(NamedTuple):
    spans: Spans
    psi: Floats
    limit: Floats


@dataclass(frozen=True, eq=False)
class ChangeSearch:
    """All arrays have a row for each hour. The last hour may be incomplete."""

    own: Floats
    # With the hours of incidents empty.
    past: Floats
    # The predictions of all versions.
    served: Floats
    expected: Floats
    threshold: float
    # Row 0's hour of the day, so that the days do not move as the history slides.
    phase: int
    # Row 0's hour of the local week, the empty hours known before it, and the part of the last hour that has passed.
    hour_of_week: int
    quiet_before: int
    elapsed: float
    # Where the past was moved to another mix, which magnifies the noise of its rare groups: its variation before that.
    lent_variation: Variation | None = None
    # The hours of other versions' incidents that are over.
    lent_incidents: tuple[range, ...] = ()

    @cached_property
    def mixes(self) -> Floats:
        return usual_mixes(self.past, self.expected)

    @cached_property
    def volume(self) -> Floats:
        volume: Floats = self.past.sum(axis=1)
        return volume

    @cached_property
    def first_judged(self) -> int:
        """The first hour that has a week of past, in which the model predicted on most days."""
        days = np.unique((np.flatnonzero((self.volume > 0)) + self.phase) // DAY_HOURS)
        if days.size <= _FEWEST_DAYS:
            return len(self.past)
        return max(int((self.volume > 0).argmax()) + WEEK_HOURS, int(days[_FEWEST_DAYS]) * DAY_HOURS - self.phase)

    @cached_property
    def early_hours(self) -> range:
        """From a day after a go-live until there is a rhythm."""
        first = first_steady_hour(self.volume)
        if first is None or first + self.quiet_before < _QUIET_BEFORE_GO_LIVE:
            return range(0)
        return range(first + DAY_HOURS, min(self.first_judged, first + _LONGEST_FIRST_WEEK))

    @cached_property
    def first_week(self) -> FirstWeek:
        first = self.early_hours.start - DAY_HOURS
        return FirstWeek(self.past[first : self.early_hours.stop].copy(), self.expected, self.hour_of_week + first)

    def first_change(self, lasts: range, not_before: int) -> int | None:
        """The first of these hours in which a span ends that is past its limit."""
        for spans, psi, limit in self.judged(lasts, not_before, only_suspects=True):
            if (is_changed := psi > limit).any():
                return int(spans.lasts[is_changed.argmax()])
        return None

    def judged(self, lasts: range, not_before: int, only_suspects: bool = False) -> Iterator[JudgedSpans]:
        """The spans that end in these hours: those of the first week, and then each day's."""
        if early := self._judged_early(lasts, not_before, only_suspects):
            yield early
        later = range(max(lasts.start, self.first_judged), lasts.stop)
        # Where the history is cut off, its first week has not been searched: a burst in it would pass for a change.
        not_before = not_before if self.early_hours else max(not_before, self.first_judged)
        spans = suspects = Spans.ending_in(self.own.sum(axis=1), later, not_before)
        if only_suspects and spans.rows.size:
            # Most spans are near their own weekday or the baseline, and need no other reference, nor the variation.
            spans = self._far_from(self.mixes[0], spans)
            suspects = self._far_from(self.expected, spans) if spans.rows.size else spans
        days = (spans.lasts + self.phase) // DAY_HOURS
        for own in (spans.where(days == day) for day in np.unique((suspects.lasts + self.phase) // DAY_HOURS)):
            psi = self._distance(own)
            if not only_suspects or (psi > self._least_limit(own)).any():
                yield JudgedSpans(
                    own, psi, limits(self.volume, own, self.variation_before(own.lasts[0]), self.threshold)
                )

    def judged_last(self, not_before: int, variation: Variation) -> JudgedSpans | None:
        """The spans of the last whole hour that has any, up to a week ago."""
        now = len(self.own) - 1
        spans = Spans.ending_in(self.own.sum(axis=1), range(max(not_before, now - WEEK_HOURS), now), not_before)
        if not spans.rows.size:
            return None
        last = int(spans.lasts[-1])
        if now in self.early_hours:
            return self._judged_early(range(last, last + 1), not_before)
        spans = spans.where(spans.lasts == last)
        return JudgedSpans(spans, self._distance(spans), limits(self.volume, spans, variation, self.threshold))

    def without(self, hours: range) -> "ChangeSearch":
        """As if there had been no predictions in them."""
        kept = ~np.isin(np.arange(len(self.own)), hours)
        return replace(self, own=self.own * kept[:, None], past=self.past * kept[:, None], served=self.served * kept)

    def references_of_last(self, hours: int) -> "References":
        mixes, volumes = (part[:, -hours:].copy() for part in (self.mixes, self._volumes))
        return References(mixes, volumes, self.past[:-hours].sum(axis=0), self.expected)

    def variation_before(self, hour: int) -> Variation:
        """From the days before the one that precedes it, so that a change does not excuse itself."""
        if self.lent_variation and hour < self.own.any(axis=1).argmax() + WEEK_HOURS:
            return self.lent_variation
        spans, distance = self._past_spans
        earlier = spans.lasts < hour - (hour + self.phase) % DAY_HOURS - DAY_HOURS
        # The first week has no earlier day of its own weekday, so it looks more restless than the model is.
        later = earlier & (spans.firsts >= (self.volume > 0).argmax() + WEEK_HOURS)
        if np.unique(spans.lasts[later] // DAY_HOURS).size > _CALIBRATION_DAYS:
            earlier = later
        if earlier.sum() < 3 * SPANS.size:
            return Variation(self._freedom, unit=np.inf)
        return Variation.fit(self._freedom, spans.rows[earlier], distance[:, earlier])

    def _far_from(self, mixes: Floats, spans: Spans) -> Spans:
        return spans.where(distances(self.own, mixes, spans.firsts, spans.lasts) > self._least_limit(spans))

    def _least_limit(self, spans: Spans) -> Floats:
        """Whatever the model's variation is."""
        return np.hypot(Variation(self._freedom, burstiness=LEAST_BURSTINESS).limit(spans.rows), self.threshold)

    def _distance(self, spans: Spans) -> Floats:
        references = References(self.mixes, self._volumes, self.past[: spans.firsts.min()].sum(axis=0), self.expected)
        return references.nearest(self.own, self.volume, spans)

    def _judged_early(self, lasts: range, not_before: int, only_suspects: bool = False) -> JudgedSpans | None:
        early, live = self.early_hours, self.early_hours.start - DAY_HOURS
        if not (hours := range(max(lasts.start, early.start) - live, min(lasts.stop, early.stop) - live)):
            return None
        own, served = (part[live : early.stop] for part in (self.own, self.served))
        spans = Spans.ending_in(own.sum(axis=1), hours, max(not_before - live, 0))
        if only_suspects and spans.rows.size:
            # The baseline is one of the references, and most spans are near it.
            least = AFTER_A_LIKE_DAY * self.threshold
            spans = spans.where(distances(own, self.expected, spans.firsts, spans.lasts) > least)
        if not spans.rows.size:
            return None
        elapsed = self.elapsed if early.stop >= len(self.own) else None
        judged = in_first_week(self.first_week, own, served, spans, self.threshold, elapsed)
        return judged._replace(spans=Spans(spans.firsts + live, spans.lasts + live, spans.rows))

    @cached_property
    def _volumes(self) -> Floats:
        return usual_volumes(self.volume)

    @cached_property
    def _freedom(self) -> int:
        return max(int(np.count_nonzero(self.expected)) - 1, 1)

    @cached_property
    def _past_spans(self) -> tuple[Spans, Floats]:
        spans = Spans.ending_in(self.volume, range(len(self.past)))
        if not spans.rows.size:
            return spans, spans.rows
        return spans, distances(self.past, self.mixes, spans.firsts, spans.lasts)


@dataclass(frozen=True, eq=False)
class References:
    """What each of some hours is usually like."""

    # By reference and hour.
    mixes: Floats
    volumes: Floats
    # The rows in each group before those that are judged, and the baseline's shares.
    earlier: Floats
    expected: Floats

    def nearest(self, own: Floats, volume: Floats, spans: Spans) -> Floats:
        """Each span's PSI to the nearest of the usual mixes, those mixes around the baseline, and the baseline."""
        hours = np.arange(spans.firsts.min(), spans.lasts.max() + 1)
        # An hour's slip is a change of the clocks that the model's time zone does not know of.
        slipped = [self.mixes[0, np.clip(hours + slip, 0, len(own) - 1)] for slip in (-1, 1)]
        usual = np.concatenate([self.mixes[:, hours], slipped])
        around_baseline = relevelled(usual, self.earlier / max(self.earlier.sum(), 1), self.expected)
        mixes = np.concatenate([usual, around_baseline, np.broadcast_to(self.expected, (1, *usual.shape[1:]))])
        psi = distances(own[hours], mixes, spans.firsts - hours[0], spans.lasts - hours[0])
        unlike = unlike_days(volume, self.volumes, spans.firsts, spans.lasts)
        for first in (0, len(usual)):
            psi[first : first + len(unlike)][unlike] = np.inf
        least: Floats = psi.min(axis=0)
        return least


def in_first_week(
    week: FirstWeek, own: Floats, served: Floats, spans: Spans, threshold: float, elapsed: float | None
) -> JudgedSpans:
    """`elapsed` is None where the last hour is a whole one."""
    needed = week.needed(threshold, served, 1 if elapsed is None else elapsed, spans.firsts, spans.lasts)
    volume = np.append(served, 0) if elapsed is None else served
    psi = week.distance(own, spans.firsts, spans.lasts)
    return JudgedSpans(spans, psi, limits(volume, spans, week.variation, needed))


def limits(volume: Floats, spans: Spans, variation: Variation, threshold: float | Floats) -> Floats:
    """What each span's PSI must pass. The first minutes of the running hour need more than the whole hour will."""
    elapsed = np.where(spans.firsts == volume.size - 1, np.clip(volume[-1] / max(volume[-2], 1), 1e-3, 1), 1)
    margin = np.where(spans.lasts == volume.size - 1, _RUNNING_HOUR_MARGIN, 1)
    return margin * np.hypot(variation.limit(spans.rows), threshold / elapsed)
