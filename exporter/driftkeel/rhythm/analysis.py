"""What the search for sudden changes has found, in times. It is worked out once an hour, and checked in between."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.rhythm.first_week import FirstWeek, first_steady_hour, surges
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS, Hours
from driftkeel.rhythm.incidents import find_episodes
from driftkeel.rhythm.lent_past import with_lent_past
from driftkeel.rhythm.sudden_change import SPANS, ChangeSearch, References, Spans, in_first_week, limits
from driftkeel.rhythm.usual_mix import Variation, distances
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import HOUR

_TAIL = int(SPANS[-1]) + 1
# A span this near to the limit that was kept is checked against the exact one.
_NEAR_LIMIT = 0.7
# One this far from it, against its own weekday, needs no other reference.
_FAR_FROM_LIMIT = 0.25


@dataclass(frozen=True)
class Incident:
    """A sudden change in a version's output."""

    start: float
    noticed: float
    # While it lasts, these are None: the end of the last hour that showed it, and when it was found to be over.
    end: float | None = None
    over: float | None = None
    # Whether normal hours have begun to count towards its end.
    is_fading: bool = False
    # Whether it began with the version's first predictions.
    came_with_version: bool = False

    @property
    def left_out(self) -> tuple[float, float] | None:
        """Once it is over. It begins and ends inside an hour, so the hours beside it go too."""
        return None if self.end is None else (self.start - HOUR, self.end + HOUR)


@dataclass(frozen=True)
class RecentHours:
    """The span that is nearest to its limit or, during an incident, all hours since it began."""

    start: float
    rows: float
    psi: float
    limit: float
    # During an incident: each group's usual share in those hours.
    usual: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Analysis:
    """Small enough to keep for every model from one cycle to the next."""

    # Of all the whole hours that it rests on.
    checksum: tuple[float, ...]
    incidents: tuple[Incident, ...]
    # The start and end of each burst whose mix is unlike the usual.
    bursts: tuple[tuple[float, float], ...]
    # Whether there is a week of past to compare with.
    has_past: bool
    recent: RecentHours | None
    variation: Variation
    # The day that the variation is for, and the rows that it rests on.
    day: tuple[int, float]
    references: References
    # During an incident: the shares of each hour of the last week, as they should have been.
    usual_in_incident: Floats | None = None
    # Until there is a week of past. Its last row is the running hour.
    first_week: FirstWeek | None = None

    @classmethod
    def of(cls, hours: Hours, threshold: float, kept: "Analysis | None") -> "Analysis":
        counts = (hours.own,) if hours.past is hours.own else (hours.own, hours.past)
        checksum = (
            hours.starts[-1],
            threshold,
            hours.draft_start or 0,
            zlib.crc32(hours.expected.tobytes()),
            *(zlib.crc32(part[hours.searched][:-1].tobytes()) for part in counts),
        )
        if kept and kept.checksum == checksum:
            return kept
        return _searched(hours, threshold, False, checksum, kept)

    def with_running_hour(self, hours: Hours, threshold: float) -> "Analysis":
        if self.usual_in_incident is not None:
            return replace(self, recent=_since_onset(hours, self.usual_in_incident, self.incidents[-1], threshold))
        tail = slice(-len(self.first_week.past) if self.first_week else -_TAIL, None)
        own, starts, volume = hours.own[tail], hours.starts[tail], hours.past[tail].sum(axis=1)
        for start, end in self.bursts:
            own = own * ((starts < start) | (starts >= end))[:, None]
        since = int(np.searchsorted(starts, self.incidents[-1].end or 0)) if self.incidents else 0
        spans = Spans.ending_in(own.sum(axis=1), range(len(own) - 1, len(own)), since)
        if not (self.has_past or self.first_week) or not spans.rows.size:
            return self
        if self.first_week:
            psi, limit = in_first_week(self.first_week, own, hours.volume[tail], spans, threshold, hours.elapsed)
        else:
            limit = limits(volume, spans, self.variation, threshold)
            psi = distances(own, self.references.mixes[0], spans.firsts, spans.lasts)
            if (psi > _FAR_FROM_LIMIT * limit).any():
                psi = self.references.nearest(own, volume, spans)
        is_surging = self.first_week is not None and len(own) - 1 in surges(own.sum(axis=1))
        if is_surging or (psi > np.maximum(_NEAR_LIMIT * limit, threshold)).any():
            exact = _searched(hours, threshold, True, (), None)
            if exact.usual_in_incident is not None or (exact.bursts and exact.bursts[-1][1] > hours.now):
                return exact.with_running_hour(hours, threshold)
        return replace(self, recent=_nearest_to_limit(starts, spans, psi, limit))


def search_in(hours: Hours, threshold: float) -> tuple[ChangeSearch, Floats]:
    """With the start of each of its hours, which are the last of the history's."""
    empty_days = hours.first_searched // DAY_HOURS
    own, past, served, starts = (
        part[hours.searched][empty_days * DAY_HOURS :] for part in (hours.own, hours.past, hours.volume, hours.starts)
    )
    expected = hours.expected
    if hours.draft_start:
        own = past = own * (starts + HOUR > hours.draft_start)[:, None]
    if live := first_steady_hour(past.sum(axis=1)):
        own, past = (part * (np.arange(len(own)) >= live)[:, None] for part in (own, past))
    if hours.draft_start:
        # A draft may have been read after a change, and would then excuse it. Its first day stands in.
        first_day = own[live:][:DAY_HOURS].sum(axis=0) + expected
        expected = first_day / first_day.sum()
    clock = int(starts[0] // HOUR) % DAY_HOURS, hours.hour_of_week(starts[0]), empty_days * DAY_HOURS, hours.elapsed
    search = ChangeSearch(own, past, served, expected, threshold, *clock)
    return with_lent_past(search, is_learned=hours.baseline.period is not None), starts


def _searched(
    hours: Hours, threshold: float, running_hour: bool, checksum: tuple[float, ...], kept: Analysis | None
) -> Analysis:
    search, starts = search_in(hours, threshold)
    own, served = search.own, search.served
    episodes, burst_hours, search = find_episodes(search, len(own) - 1 + running_hour)
    ends, now, began = starts + HOUR, len(own) - 1, int(own.any(axis=1).argmax())
    incidents = tuple(
        Incident(
            starts[one.first], min(ends[one.noticed], hours.now), None, None, one.is_fading, one.first <= began + 1
        )
        if one.over is None
        else Incident(starts[one.first], ends[one.noticed], ends[one.last], ends[one.over])
        for one in episodes
    )
    bursts = tuple((starts[one[0]], ends[one[-1]]) for one in burst_hours)
    today = int(starts[now] // HOUR) // DAY_HOURS
    days_ago = today - starts // HOUR // DAY_HOURS
    day = today, float(search.volume[(days_ago > 1) & (days_ago <= 28)].sum())
    variation = kept.variation if kept and kept.day == day and kept.has_past else search.variation_before(now)
    references = search.references_of_last(_TAIL)
    if episodes and episodes[-1].over is None:
        usual = episodes[-1].evidence.usual[-WEEK_HOURS:].copy()
        has_past = now not in search.early_hours
        return Analysis(checksum, incidents, bursts, has_past, None, variation, day, references, usual)
    recent, since = None, episodes[-1].last + 1 if episodes else 0
    has_past = search.first_judged <= now and bool(np.isfinite(variation.unit))
    week = search.first_week if now in search.early_hours else None
    first = len(own) - len(week.past) if week else 0
    judged = range(max(since, search.early_hours.start if week else now - WEEK_HOURS) - first, now - first)
    spans = Spans.ending_in(search.own[first:].sum(axis=1), judged, max(since - first, 0))
    if (has_past or week) and (spans := spans.where(spans.lasts == spans.lasts.max(initial=0))).rows.size:
        if week:
            psi, limit = in_first_week(week, search.own[first:], served[first:], spans, threshold, None)
        else:
            psi, limit = search.distance(spans), limits(search.volume, spans, variation, threshold)
        recent = _nearest_to_limit(starts[first:], spans, psi, limit)
    return Analysis(checksum, incidents, bursts, has_past, recent, variation, day, references, None, week)


def _nearest_to_limit(starts: Floats, spans: Spans, psi: Floats, limit: Floats) -> RecentHours:
    at = int(np.argmax(psi / limit))
    return RecentHours(starts[spans.firsts[at]], spans.rows[at], psi[at], limit[at])


def _since_onset(hours: Hours, usual: Floats, incident: Incident, threshold: float) -> RecentHours | None:
    own, starts = hours.own[-len(usual) :], hours.starts[-len(usual) :]
    first, last = np.array([np.searchsorted(starts, incident.start)]), np.array([len(own) - 1])
    volume = own[first[0] :].sum(axis=1)
    if not volume.any():
        return None
    shares = volume @ usual[first[0] :] / volume.sum()
    return RecentHours(starts[first[0]], volume.sum(), distances(own, usual, first, last)[0], threshold, tuple(shares))
