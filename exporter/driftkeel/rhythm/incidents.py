"""Sudden changes in a version's output: when each began, and whether it is over."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.sudden_change import SPANS, ChangeSearch
from driftkeel.rhythm.usual_mix import Variation, distances, usual_mixes
from driftkeel.stats.changepoint import first_changed_bucket
from driftkeel.summaries.arrays import Floats, Ints

_MOST_INCIDENTS = 100
# An hour is normal once less than this share of the change is left in it.
_LEFT_WHEN_NORMAL = 0.4
# An hour is wholly normal, or wholly changed, at this log likelihood ratio. So many normal hours end an incident.
_SURE, _NORMAL_HOURS = 4.0, 3
# Or when the version made none of so many predictions that would have been its share.
_SURE_ROWS = 20
# The same change, back within so many hours, had only paused for a night or a weekend.
_LONGEST_PAUSE = 3 * DAY_HOURS
# Hours are alike only if their usual volumes are within this factor, which tells a weekday from a weekend.
_LIKE_VOLUME = 1.5


@dataclass(frozen=True, eq=False)
class Episode:
    """An incident, in rows of the history."""

    first: int
    noticed: int
    # The last hour that showed it.
    last: int
    # The hour with which it was over.
    over: int | None
    # Whether normal hours have begun to count towards its end.
    is_fading: bool
    hours: "_HourlyEvidence"


@dataclass(frozen=True, eq=False)
class _HourlyEvidence:
    """Each hour against what it was usually like before the change, along the change's own direction."""

    own: Floats
    usual: Floats
    usual_volume: Floats
    variation: Variation
    threshold: float
    # What the change adds to each group's log share.
    direction: Floats = field(default_factory=lambda: np.zeros(0))
    # The share of a group that had no rows before the change.
    least_share: float = 0.0

    @cached_property
    def normality(self) -> Floats:
        """From -1 for an hour that surely shows the change, to 1 for a normal one. A batch counts for more."""
        usual = np.maximum(self.usual, self.least_share)
        changed = usual * np.exp(self.direction)
        before, after = self.usual @ self.direction, changed @ self.direction / changed.sum(axis=1)
        variance = np.maximum((usual * (self.direction - before[:, None]) ** 2).sum(axis=1), 1e-9)
        dividing = before + _LEFT_WHEN_NORMAL * (after - before)
        evidence = (self.own.sum(axis=1) * dividing - self.own @ self.direction) * (after - before) / variance
        volume = self.own.sum(axis=1)
        day = np.convolve(np.maximum(volume, self.usual_volume), np.ones(DAY_HOURS))[: volume.size]
        most = np.maximum(1, np.round(_NORMAL_HOURS * volume / np.maximum(day, 1)))
        # An hour that is off in another way, as in a second fault on top of the first, is not normal either.
        each = np.arange(volume.size)
        limit = np.hypot(self.variation.limit(np.maximum(volume, 1)), self.threshold)
        is_off = distances(self.own + 1e-9, self.usual, each, each) > limit
        normality: Floats = np.clip(evidence / max(self.variation.burstiness, 1) / _SURE, -most, most * ~is_off)
        return normality

    def along(self, hours: Ints) -> "_HourlyEvidence":
        """With the direction that the change has in these hours."""
        counts = self.own[hours]
        actual, normal = counts.sum(axis=0) + 1, counts.sum(axis=1) @ self.usual[hours] + 1
        return replace(self, direction=np.log(actual / normal), least_share=1 / normal.sum())

    def showed_at(self, hour: int, first: int, last: int, strictly: bool = False) -> bool | None:
        """Whether the change showed when this hour of the day last came in `first` to `last`, if that is known."""
        earlier = [
            at for at in range(hour - DAY_HOURS, first - 1, -DAY_HOURS) if at <= last and abs(self.normality[at]) > 0.25
        ]
        volume = self.usual_volume[hour] + 1
        alike = [at for at in earlier if 1 / _LIKE_VOLUME < (self.usual_volume[at] + 1) / volume < _LIKE_VOLUME]
        chosen = alike if strictly else alike or earlier
        return bool(self.normality[chosen[0]] < 0) if chosen else None


def find_episodes(search: ChangeSearch, complete: int) -> tuple[list[Episode], ChangeSearch]:
    """The incidents in order, and the search with their hours taken out of the past.

    `complete` hours are searched, and only whole ones can end an incident.
    """
    episodes: list[Episode] = []
    whole_past, start = search.past, 0
    for _ in range(_MOST_INCIDENTS):
        noticed = search.first_change(range(start, complete), start)
        if noticed is None:
            break
        first, hours = _onset(search, noticed, start)
        if _is_return(search, first, noticed, hours):
            whole_past = whole_past * (np.arange(len(whole_past)) > noticed)[:, None]
            search, start = replace(search, past=whole_past), noticed + 1
            continue
        if episodes and _resumes(episodes[-1], first, hours):
            earlier = episodes.pop()
            episode = replace(_followed(hours, earlier.first, noticed, search.served), noticed=earlier.noticed)
        else:
            episode = _followed(hours, first, noticed, search.served)
        episodes.append(episode)
        past = whole_past.copy()
        for one in episodes:
            past[one.first : None if one.over is None else one.last + 1] = 0
        if episode.over is None:
            break
        search, start = replace(search, past=past), episode.last + 1
    return episodes, search


def _onset(search: ChangeSearch, noticed: int, not_before: int) -> tuple[int, _HourlyEvidence]:
    start = max(noticed + 1 - int(SPANS[-1]), not_before)
    counts = search.own[start : noticed + 1]
    usual = _usual(search, start)
    expected = usual[start : noticed + 1] * counts.sum(axis=1, keepdims=True)
    first = start + first_changed_bucket(counts, expected, 1e-3)
    variation = search.variation_before(noticed)
    hours = _HourlyEvidence(
        search.own, _usual(search, first), _usual_volume(search, first), variation, search.threshold
    )
    hours = hours.along(np.arange(first, noticed + 1))
    # The first hour is changed only in part, and would make the change seem smaller than it is.
    showing = first + 1 + np.flatnonzero(hours.normality[first + 1 : noticed + _NORMAL_HOURS] < 0)
    return first, hours.along(showing) if search.own[showing].sum() > search.own[first].sum() / 2 else hours


def _is_return(search: ChangeSearch, first: int, noticed: int, hours: _HourlyEvidence) -> bool:
    """Whether a change is the end of one that began too early to be found, so that the past before it is no guide.

    Its first day is nearer to the baseline than usual. In the last week, what came before must also be far from it.
    """
    day = slice(first, noticed + DAY_HOURS)
    usual = search.own[day].sum(axis=1) @ hours.usual[day]
    mixes, each = np.stack([search.own[day].sum(axis=0), usual, search.own[:first].sum(axis=0) + 1e-9]), np.arange(3)
    after, before, earlier = distances(mixes, search.expected, each, each)
    return bool(after < before and (first < len(search.own) - WEEK_HOURS or earlier > search.threshold / 4))


def _usual(search: ChangeSearch, first: int) -> Floats:
    """Each hour's mix on its own weekday, from before an hour."""
    before = search.past * (np.arange(len(search.past)) < first)[:, None]
    mixes: Floats = usual_mixes(before, search.expected, days=len(before))[0]
    return mixes


def _usual_volume(search: ChangeSearch, first: int) -> Floats:
    volume, week = search.past[:first].sum(axis=1), 7 * DAY_HOURS
    hours = np.arange(len(search.past)) % week
    usual: Floats = np.bincount(hours[:first], volume, week) / np.maximum(
        np.bincount(hours[:first], volume > 0, week), 1
    )
    return usual[hours]


def _followed(hours: _HourlyEvidence, first: int, noticed: int, served: Floats) -> Episode:
    """Hours that were normal while the change lasted, as nights may be, say nothing about its end.

    An hour that other versions have `served` alone is a normal one: the version has been rolled back.
    """
    last, normal, own = noticed, 0.0, hours.own.sum(axis=1)
    missed = served * own[first : noticed + 1].sum() / served[first : noticed + 1].sum() * (own == 0)
    for hour in range(noticed + 1, len(hours.own) - 1):
        normality = float(hours.normality[hour] if own[hour] else min(missed[hour] / _SURE_ROWS, 1))
        if normality < 0 or hours.showed_at(hour, first, last) is not False:
            normal = max(normal + normality, 0)
        if normality < 0 and not normal:
            last = hour
        if normal >= _NORMAL_HOURS:
            return Episode(first, noticed, last, hour, False, hours)
    return Episode(first, noticed, last, None, normal >= 1, hours)


def _resumes(earlier: Episode, first: int, hours: _HourlyEvidence) -> bool:
    """Whether a change is the earlier one again, and no hours just like those that showed it were normal in between."""
    before = earlier.hours
    weights = before.usual[earlier.noticed] + hours.own[first:].sum(axis=0) / hours.own[first:].sum()
    one, other = (direction - weights @ direction / 2 for direction in (before.direction, hours.direction))
    alike = weights @ (one * other) > 0.5 * np.sqrt((weights @ one**2) * (weights @ other**2))
    if not alike or first - earlier.last > _LONGEST_PAUSE:
        return False
    between = [
        hour for hour in range(earlier.last + 1, first) if before.showed_at(hour, earlier.first, earlier.last, True)
    ]
    return bool(before.normality[between].sum() < min(_NORMAL_HOURS, earlier.last - earlier.first + 0.5))
