"""What the search for sudden changes has found, in times. It is worked out once an hour, and checked in between."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.rhythm.changes.first_week import FirstWeek, first_steady_hour, surges
from driftkeel.rhythm.changes.incidents import Incident, find_episodes, outside_of
from driftkeel.rhythm.changes.lent_past import with_lent_past
from driftkeel.rhythm.changes.recovery import ended_change
from driftkeel.rhythm.changes.search import SPANS, ChangeSearch, JudgedSpans, References, Spans, in_first_week, limits
from driftkeel.rhythm.changes.usual_mix import Variation, distances
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS, Hours
from driftkeel.rhythm.volume.trials import STEADY_HOURS
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.window import DAY, HOUR

_TAIL = int(SPANS[-1]) + 1
# A span this near to the limit that was kept is checked against the exact one.
_NEAR_LIMIT = 0.7
# One this far from it, against its own weekday, needs no other reference.
_FAR_FROM_LIMIT = 0.25


@dataclass(frozen=True)
class RecentHours:
    """The span that is nearest to its limit or, during an incident, all hours since it began."""

    start: float
    rows: float
    psi: float
    limit: float
    # During an incident: each group's usual share in those hours.
    usual: tuple[float, ...] = ()

    @classmethod
    def nearest_to_limit(cls, judged: JudgedSpans, starts: Floats) -> "RecentHours":
        spans, psi, limit = judged
        at = int(np.argmax(psi / limit))
        return cls(starts[spans.firsts[at]], spans.rows[at], psi[at], limit[at])

    @classmethod
    def since(cls, onset: float, hours: Hours, usual: Floats, threshold: float) -> "RecentHours | None":
        own, starts = hours.own[-len(usual) :], hours.starts[-len(usual) :]
        first = int(np.searchsorted(starts, onset))
        volume = own[first:].sum(axis=1)
        if not volume.any():
            return None
        (psi,) = distances(own, usual, np.array([first]), np.array([len(own) - 1]))
        return cls(starts[first], volume.sum(), psi, threshold, tuple(volume @ usual[first:] / volume.sum()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """Small enough to keep for every model from one cycle to the next."""

    incidents: tuple[Incident, ...]
    # The start and end of each burst whose mix is unlike the usual.
    bursts: tuple[tuple[float, float], ...]
    # The start and end of other versions' incidents that are over.
    of_others: tuple[tuple[float, float], ...]
    # One that began unseen, and is over.
    unseen: Incident | None
    # Whether there is a week of past to compare with.
    has_past: bool
    variation: Variation
    # What the running hour is held against. During an incident it is the shares that the last week should have had.
    usual: References | FirstWeek | Floats | None = None
    recent: RecentHours | None = None
    # What it rests on: all whole hours, and for the variation a day and the rows before that.
    checksum: tuple[float, ...] = ()
    day: tuple[int, float]

    @classmethod
    def of(cls, hours: Hours, threshold: float, kept: "Analysis | None") -> "Analysis":
        """Of the whole hours."""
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
        return replace(_analysed(hours, threshold, kept, with_running_hour=False), checksum=checksum)

    def with_running_hour(self, hours: Hours, threshold: float) -> "Analysis":
        """A quick look at the last hours, and the whole search only if they come near a limit."""
        if isinstance(self.usual, np.ndarray):
            return replace(self, recent=RecentHours.since(self.incidents[-1].start, hours, self.usual, threshold))
        if self.usual is None:
            return self
        tail = slice(-len(self.usual.past) if isinstance(self.usual, FirstWeek) else -_TAIL, None)
        own, starts = hours.own[tail], hours.starts[tail]
        for start, end in self.bursts:
            own = own * ((starts < start) | (starts >= end))[:, None]
        since = int(np.searchsorted(starts, self.incidents[-1].end or 0)) if self.incidents else 0
        spans = Spans.ending_in(own.sum(axis=1), range(len(own) - 1, len(own)), since)
        if not spans.rows.size:
            return self
        if isinstance(self.usual, FirstWeek):
            judged = in_first_week(self.usual, own, hours.volume[tail], spans, threshold, hours.elapsed)
            is_surging = len(own) - 1 in surges(own.sum(axis=1))
        else:
            volume, is_surging = hours.past[tail].sum(axis=1), False
            psi = distances(own, self.usual.mixes[0], spans.firsts, spans.lasts)
            judged = JudgedSpans(spans, psi, limits(volume, spans, self.variation, threshold))
            if (psi > _FAR_FROM_LIMIT * judged.limit).any():
                judged = judged._replace(psi=self.usual.nearest(own, volume, spans))
        if is_surging or (judged.psi > np.maximum(_NEAR_LIMIT * judged.limit, threshold)).any():
            exact = _analysed(hours, threshold, None, with_running_hour=True)
            if isinstance(exact.usual, np.ndarray) or (exact.bursts and exact.bursts[-1][1] > hours.now):
                return exact.with_running_hour(hours, threshold)
        return replace(self, recent=RecentHours.nearest_to_limit(judged, starts))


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
    return with_lent_past(search, hours.baseline.period), starts


def _analysed(hours: Hours, threshold: float, kept: Analysis | None, with_running_hour: bool) -> Analysis:
    whole, starts = search_in(hours, threshold)
    now, began = len(starts) - 1, int(whole.own.any(axis=1).argmax())
    others = hours.past[-len(starts) :] - hours.own[-len(starts) :]
    episodes, bursts, search = find_episodes(whole, now + with_running_hour)
    today = int(starts[now] // HOUR) // DAY_HOURS
    days_ago = today - starts // HOUR // DAY_HOURS
    day = today, float(search.volume[(days_ago > 1) & (days_ago <= 28)].sum())
    if is_early := now in search.early_hours:
        variation = search.first_week.variation
    else:
        variation = kept.variation if kept and kept.day == day and kept.has_past else search.variation_before(now)
    found = Analysis(
        incidents=tuple(one.as_incident(starts, hours.now, began, others) for one in episodes),
        bursts=tuple((starts[one[0]], starts[one[-1]] + HOUR) for one in bursts),
        of_others=tuple((starts[one[0]] - HOUR, starts[one[-1]] + 2 * HOUR) for one in whole.lent_incidents),
        unseen=_unseen(hours, outside_of(episodes, search.own[:now]), starts, threshold),
        has_past=search.first_judged <= now and bool(np.isfinite(variation.unit)),
        variation=variation,
        day=day,
    )
    if episodes and episodes[-1].over is None:
        return replace(found, has_past=not is_early, usual=episodes[-1].evidence.usual[-WEEK_HOURS:].copy())
    if not (is_early or found.has_past):
        return found
    judged = search.judged_last(episodes[-1].last + 1 if episodes else 0, variation)
    return replace(
        found,
        usual=search.first_week if is_early else search.references_of_last(_TAIL),
        recent=judged and RecentHours.nearest_to_limit(judged, starts),
    )


def _unseen(hours: Hours, own: Floats, starts: Floats, threshold: float) -> Incident | None:
    # Against only some days of the week, the others look like a change.
    is_short = hours.baseline.period is not None and hours.baseline.period.is_short
    if is_short or (ended := ended_change(own, hours.expected, threshold)) is None:
        return None
    first, start, end = hours.starts[hours.own.any(axis=1).argmax()], starts[ended.start], starts[ended.stop]
    # A few hours before it are no past to compare anything with.
    return Incident(first if start - first < DAY else start, None, end, end + STEADY_HOURS * HOUR)
