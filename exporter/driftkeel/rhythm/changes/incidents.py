"""Sudden changes in a version's output: when each began, and whether it is over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.rhythm.changes.bursts import burst_at
from driftkeel.rhythm.changes.first_week import AFTER_NO_LIKE_DAY, surges
from driftkeel.rhythm.changes.hourly_evidence import NORMAL_HOURS, HourlyEvidence
from driftkeel.rhythm.changes.search import SPANS, ChangeSearch
from driftkeel.rhythm.changes.usual_mix import distances, usual_mixes, usual_volumes
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS, weekend_hours
from driftkeel.stats.changepoint import first_changed_bucket, heaviest_run
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import HOUR

_MOST_INCIDENTS = 100
# An hour is wholly normal if the version made none of so many predictions that would have been its share.
_SURE_ROWS = 20
# The same change, back within so many hours, had only paused for a night or a weekend.
_LONGEST_PAUSE = 3 * DAY_HOURS


@dataclass(frozen=True)
class Incident:
    """A sudden change in a version's output."""

    start: float
    # None if only its end was seen.
    noticed: float | None
    # While it lasts, these are None: the end of the last hour that showed it, and when it was found to be over.
    end: float | None = None
    over: float | None = None
    # Whether normal hours have begun to count towards its end.
    is_fading: bool = False
    # Whether predictions from a day or more after its start have shown it too.
    has_lasted: bool = False
    # Whether it began with the version's first predictions.
    came_with_version: bool = False
    # Whether it began under the version before, whose last hours showed it too.
    is_inherited: bool = False

    @property
    def left_out(self) -> tuple[float, float] | None:
        """Once it is over. It begins and ends inside an hour, so the hours beside it go too."""
        return None if self.end is None else (self.start - HOUR, self.end + HOUR)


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
    evidence: HourlyEvidence

    def as_incident(self, starts: Floats, now: float, began: int, others: Floats) -> Incident:
        """`began` is the version's first hour, and `others` are the other versions' predictions."""
        # Over any run of hours, so that normal nights do not offset it, and stray predictions do not add up to it.
        shown = -self.evidence.normality[self.first + DAY_HOURS : self.last + 1]
        has_lasted = bool(shown[heaviest_run(shown)].sum() >= 1)
        found = Incident(starts[self.first], min(starts[self.noticed] + HOUR, now), has_lasted=has_lasted)
        if self.over is not None:
            return replace(found, end=starts[self.last] + HOUR, over=starts[self.over] + HOUR)
        was_normal = self.evidence.normality[began + 1 : self.first].sum() >= 1
        is_inherited = not was_normal and self._ends_shifted(others, began)
        return replace(found, is_fading=self.is_fading, came_with_version=not was_normal, is_inherited=is_inherited)

    def _ends_shifted(self, others: Floats, until: int) -> bool:
        hours = replace(self.evidence, own=others).normality[np.flatnonzero(others[:until].any(axis=1))]
        return bool(hours[-NORMAL_HOURS:].sum() < -1 and hours.cumsum().max() >= NORMAL_HOURS)


def find_episodes(search: ChangeSearch, complete: int) -> tuple[list[Episode], list[range], ChangeSearch]:
    """The incidents and bursts in order, and the search with their hours taken out of the past.

    `complete` hours are searched, and only whole ones can end an incident.
    """
    episodes: list[Episode] = []
    bursts, search = _early_bursts(search, complete)
    whole_past, start = search.past, 0
    for _ in range(_MOST_INCIDENTS):
        noticed = search.first_change(range(start, complete), start)
        if noticed is None:
            break
        if burst := burst_at(noticed, search, _usual(search, noticed - 1)):
            bursts.append(burst)
            whole_past, search = replace(search, past=whole_past).without(burst).past, search.without(burst)
            continue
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
        if episode.over is None:
            break
        search, start = replace(search, past=outside_of(episodes, whole_past)), episode.last + 1
    return episodes, bursts, search


def outside_of(episodes: Sequence[Episode], hours: Floats) -> Floats:
    """With their hours empty."""
    rest = hours.copy()
    for one in episodes:
        rest[one.first : None if one.over is None else one.last + 1] = 0
    return rest


def _early_bursts(search: ChangeSearch, complete: int) -> tuple[list[range], ChangeSearch]:
    """In the first week, a burst can move the window although it is far from being taken for a shift."""
    bursts, early = [], search.early_hours
    for hour in surges(search.served[: min(early.stop, complete)]).tolist():
        if hour in early and search.own[hour].any():
            usual, at = _usual(search, hour - 1), np.array([hour])
            if distances(search.own, usual, at, at)[0] > search.threshold and (burst := burst_at(hour, search, usual)):
                bursts.append(burst)
                search = search.without(burst)
    return bursts, search


def _onset(search: ChangeSearch, noticed: int, not_before: int) -> tuple[int, HourlyEvidence]:
    start = max(noticed + 1 - int(SPANS[-1]), not_before, search.early_hours.start - DAY_HOURS)
    counts = search.own[start : noticed + 1]
    if noticed in search.early_hours:
        week, live = search.first_week, search.early_hours.start - DAY_HOURS
        usual, variation = week.mixes[-1, start - live :], week.variation
        threshold = AFTER_NO_LIKE_DAY * search.threshold
    else:
        usual, variation, threshold = _usual(search, start)[start:], search.variation_before(noticed), search.threshold
    first = start + first_changed_bucket(counts, usual[: len(counts)] * counts.sum(axis=1, keepdims=True), 1e-3)
    is_weekend = weekend_hours(search.hour_of_week, len(search.own))
    hours = HourlyEvidence(
        search.own, _usual(search, first), _usual_volume(search, first), is_weekend, variation, threshold
    )
    hours = hours.along(np.arange(first, noticed + 1))
    # The first hour is changed only in part, and would make the change seem smaller than it is.
    showing = first + 1 + np.flatnonzero(hours.normality[first + 1 : noticed + NORMAL_HOURS] < 0)
    return first, hours.along(showing) if search.own[showing].sum() > search.own[first].sum() / 2 else hours


def _is_return(search: ChangeSearch, first: int, noticed: int, hours: HourlyEvidence) -> bool:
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
    volumes: Floats = usual_volumes(search.volume * (np.arange(len(search.past)) < first), days=len(search.past))[0]
    return volumes


def _followed(hours: HourlyEvidence, first: int, noticed: int, served: Floats) -> Episode:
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
        if normal >= NORMAL_HOURS:
            return Episode(first, noticed, last, hour, False, hours)
    return Episode(first, noticed, last, None, normal >= 1, hours)


def _resumes(earlier: Episode, first: int, hours: HourlyEvidence) -> bool:
    """Whether a change is the earlier one again, and no hours just like those that showed it were normal in between."""
    before = earlier.evidence
    weights = before.usual[earlier.noticed] + hours.own[first:].sum(axis=0) / hours.own[first:].sum()
    one, other = (direction - weights @ direction / 2 for direction in (before.direction, hours.direction))
    alike = weights @ (one * other) > 0.5 * np.sqrt((weights @ one**2) * (weights @ other**2))
    if not alike or first - earlier.last > _LONGEST_PAUSE:
        return False
    between = [
        hour for hour in range(earlier.last + 1, first) if before.showed_at(hour, earlier.first, earlier.last, True)
    ]
    return bool(before.normality[between].sum() < min(NORMAL_HOURS, earlier.last - earlier.first + 0.5))
