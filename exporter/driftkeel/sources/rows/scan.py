"""Tallies that are kept from one cycle to the next, so that only what is new or changed is read."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from driftkeel.sources.rows import rotation
from driftkeel.sources.rows.aggregation import bucket_of, tabulate
from driftkeel.sources.rows.census import LOSSES, ROWS, Census, Tallies, in_sequence
from driftkeel.sources.rows.repeats import repeated_shares, repeats
from driftkeel.sources.rows.table import Piece, Slice, Span
from driftkeel.summaries.tally import Counts, Tally
from driftkeel.summaries.window import Window

# In a large window, ids are counted again once this share of its rows has come or gone.
_TURNOVER = 0.1


@dataclass
class Found:
    """What a member has in the window."""

    tallies: Tallies = field(default_factory=dict)
    newest: float = -math.inf
    # The share of the rows that repeat an id, and of the labeled ones. None where there are no ids.
    repeated: float | None = None
    repeated_labels: float | None = None

    @property
    def rows(self) -> float:
        return float(self.tallies[ROWS,].rows) if (ROWS,) in self.tallies else 0.0


class _Seen(NamedTuple):
    window: Window
    now: float
    pieces: frozenset[Piece] | None
    label_pieces: frozenset[Piece] | None


class Scan:
    def __init__(self, census: Census) -> None:
        self.census = census
        self._found = [Found() for _ in census.members]
        self._seen: _Seen | None = None
        self._rotation = rotation.Rotation()
        self._turnover = math.inf
        # By whether only labeled rows count: each member's repeats, by the bucket in which their id came before.
        self._repeats: dict[bool, list[Counts]] = {}

    def read(self, window: Window, now: float) -> Sequence[Found]:
        """Each member's part of the window. After an error, the scan is of no further use."""
        rows, seen = self.census.rows, self._seen
        if seen is None or window.start < seen.window.start or now < seen.now:
            stale, slices = set(window.buckets), [Slice(rows.time, [(window.start, window.end)])]
            self._turnover = math.inf
        else:
            stale = self._stale(seen, window, now)
            slices = self._slices(seen, window, stale)
        changed = bool(stale) or rows.table.size(slices) > 0
        results = tabulate(rows, list(self.census.decoders), slices, now) if rows.table.size(slices) else ()
        for found, tallies, newest in zip(self._found, *self.census.tallies(results), strict=True):
            self._turnover += _renew(found, window, stale, tallies, newest)
        if rows.id:
            self._count_ids(window, now, changed)
        self._seen = _Seen(window, now, rows.table.pieces, rows.labels.table.pieces if rows.labels else frozenset())
        return self._found

    def _slices(self, seen: _Seen, window: Window, stale: set[int]) -> list[Slice]:
        table, time = self.census.rows.table, self.census.rows.time
        unread = [(max(seen.window.end, window.start), window.end)]
        spans = _merged([*unread, *((window.start_of(bucket), window.end_of(bucket)) for bucket in stale)])
        if table.pieces is None or seen.pieces is None:
            return [Slice(time, spans)]
        whole = [(window.start, window.end)]
        return [Slice(time, spans, table.pieces & seen.pieces), Slice(time, whole, table.pieces - seen.pieces)]

    def _stale(self, seen: _Seen, window: Window, now: float) -> set[int]:
        """The buckets whose tallies may no longer be right."""
        rows, buckets = self.census.rows, window.buckets
        stale: set[int] = set()
        if seen.pieces is None or seen.label_pieces is None:
            if sum(found.rows for found in self._found) <= rotation.SMALL:
                return set(buckets)
            stale |= set(range(seen.window.buckets.stop - 2, buckets.stop))
            stale |= self._rotation.due(
                now, buckets, places=math.ceil((window.end - window.start) / window.width / 32) * 32
            )
        elif rows.labels:
            stale.update(self._relabeled(seen, window, now))
        for piece in (seen.pieces or frozenset()) - (rows.table.pieces or frozenset()):
            if rows.time in piece.times:
                first, last = (math.ceil(time / window.width) - 1 for time in piece.times[rows.time])
                stale.update(range(max(first, buckets.start), min(last + 1, buckets.stop)))
        return stale.intersection(buckets)

    def _relabeled(self, seen: _Seen, window: Window, now: float) -> Collection[int]:
        """The buckets of the predictions whose labels have been written, or have become known, since they were read."""
        rows, labels = self.census.rows, self.census.rows.labels
        assert labels is not None
        pieces, before = labels.table.pieces or frozenset(), seen.label_pieces or frozenset()
        news = [Slice(labels.time, [(seen.now, now)], pieces & before)] if labels.change_with_time else []
        if labels.id and before - pieces:
            return window.buckets
        news += [Slice(pieces=pieces - before)] if labels.id else []
        if not labels.table.size(news):
            return ()
        if labels.id and rows.id:
            read = [
                Slice(
                    rows.time, [(window.start, seen.window.end)], (seen.pieces or set()) & (rows.table.pieces or set())
                )
            ]
            ids = f"SELECT id FROM ({labels.table.select({'id': labels.id}, news)})"
            touched = f"SELECT t FROM ({rows.table.select({'t': rows.time, 'id': rows.id}, read)}) WHERE id IN ({ids})"
        else:
            touched = rows.table.select({"t": rows.time}, news)
        sql = f"SELECT DISTINCT {bucket_of('t', window.width)} FROM ({touched}) WHERE t IS NOT NULL"
        return [int(bucket) for bucket in rows.table.engine.columns(sql)[0]]

    def _count_ids(self, window: Window, now: float, changed: bool) -> None:
        census, sizes = self.census, [found.rows for found in self._found]
        whole, small = [Slice(census.rows.time, [(window.start, window.end)])], sum(sizes) <= rotation.SMALL
        if changed and (small or self._turnover > _TURNOVER * sum(sizes)):
            self._turnover, self._repeats = 0, {}
            shares = repeated_shares(census, whole, None if small else sizes) if any(sizes) else [0.0] * len(sizes)
            for found, share in zip(self._found, shares, strict=True):
                found.repeated = found.repeated_labels = share
            if small and any(shares):
                self._repeats = {
                    labeled: [Counts.of(own["bucket"], 0 * own["rows"], own["rows"]) for *_, own in census.split(cells)]
                    for labeled, part in by_labels(census).items()
                    for cells in [repeats(part, whole, now, {})]
                }
        for labeled, counts in self._repeats.items():
            for found, own in zip(self._found, counts, strict=True):
                set_repeats(found, labeled, own.within(window.buckets).rows)


def by_labels(census: Census) -> dict[bool, Census]:
    """The census without its labels if it counts predictions, and with them if it has any."""
    unlabeled = {False: replace(census, rows=replace(census.rows, labels=None))} if census.counts_output else {}
    return unlabeled | ({True: census} if census.rows.labels else {})


def set_repeats(found: Found, labeled: bool, count: float) -> None:
    if labeled:
        labels = found.tallies[LOSSES,].rows if (LOSSES,) in found.tallies else 0
        found.repeated_labels = min(count / max(labels, 1), 1)
    else:
        found.repeated = count / max(found.rows, 1)


def _renew(found: Found, window: Window, stale: set[int], fresh: Tallies, newest: float) -> float:
    """Drop what has left the window or is stale, and add what was read. Gives the rows that came or went."""
    before, buckets = found.rows, window.buckets
    tallies = {part: tally.within(buckets) for part, tally in found.tallies.items()}
    staying = tallies[ROWS,].rows if tallies else 0
    if stale:
        sound = np.array([bucket not in stale for bucket in buckets])
        tallies = {part: tally.where(sound[tally.buckets - buckets.start]) for part, tally in tallies.items()}
    kept = tallies[ROWS,].buckets[-1:].tolist() if tallies else []
    if not kept:
        found.newest = -math.inf
    elif found.newest > window.end_of(kept[-1]):
        found.newest = window.end_of(kept[-1])
    found.newest = max(found.newest, newest)
    found.tallies = tallies | {part: _add(tallies.get(part), tally) for part, tally in fresh.items()}
    return float(before - staying + abs(found.rows - staying))


def _add(kept: Tally | None, fresh: Tally) -> Tally:
    return fresh if kept is None else in_sequence([kept, fresh])


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((start, end))
    return merged
