"""Tallies that are kept from one cycle to the next, so that only what is new or changed is read."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from driftkeel.sources.rows.aggregation import bucket_of, tabulate
from driftkeel.sources.rows.distinct_ids import repeated_shares, repeats
from driftkeel.sources.rows.labels.recurring_ids import recurring_ids
from driftkeel.sources.rows.summary_queries import SummaryQueries
from driftkeel.sources.rows.tallies import Tallies
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window
from driftkeel.tables import reread_schedule
from driftkeel.tables.fields import Piece, Slice, Span
from driftkeel.tables.sql.dialects import DUCKDB

# In a large window, ids are counted again once this share of its rows has come or gone.
_TURNOVER = 0.1


class _Seen(NamedTuple):
    window: Window
    now: float
    pieces: frozenset[Piece] | None
    label_pieces: frozenset[Piece] | None


class IncrementalSummary:
    def __init__(self, queries: SummaryQueries, lasting: bool = False) -> None:
        """One that is `lasting` is read at every cycle."""
        self.queries, self._lasting = queries, lasting
        self._tallies = [Tallies() for _ in queries.versions]
        self._seen: _Seen | None = None
        self._rereads = reread_schedule.RereadSchedule()
        self._turnover = math.inf
        # The share of the window that was read since its ids' labels were last compared.
        self._uncompared = 0.0
        # By whether only labeled rows count: each version's repeats, by the bucket in which their id came before.
        self._repeats: dict[bool, list[Counts]] = {}

    def read(self, window: Window, now: float) -> Sequence[Tallies]:
        """Each version's part of the window. After an error, this summary is of no further use."""
        rows, seen = self.queries.rows, self._seen
        if self._lasting:
            rows.hold_joined()
        if seen:
            labeled = seen.label_pieces and rows.labels and rows.labels.table.as_merged(seen.label_pieces)
            seen = seen._replace(
                pieces=seen.pieces and rows.table.as_merged(seen.pieces), label_pieces=labeled or seen.label_pieces
            )
        if seen is None or window.start < seen.window.start or now < seen.now:
            stale, slices = set(window.buckets), [Slice(rows.time, [(window.start, window.end)])]
            self._turnover = math.inf
            self._rereads.advance(now)
        else:
            stale = self._stale(seen, window, now)
            slices = self._slices(seen, window, stale)
        changed = bool(stale) or rows.table.size(slices) > 0
        self._renew(window, stale, slices, now)
        added = rows.table.pieces - seen.pieces if seen and seen.pieces is not None and rows.table.pieces else ()
        if any(piece.share_in(rows.time, [(-math.inf, window.start)]) for piece in added):
            for tallies in self._tallies:
                tallies.backfilled_at = now
        # Rows that replace as many others may have other ids.
        if seen and seen.pieces and rows.table.pieces is not None:
            self._turnover += sum(
                piece.rows
                for piece in seen.pieces - rows.table.pieces
                if piece.share_in(rows.time, [(window.start, window.end)])
            )
        else:
            self._turnover += _TURNOVER * self._rows() * len(stale) / max(len(window.buckets), 1)
        if rows.id:
            self._count_ids(window, now, changed)
        self._uncompared += len(stale) / max(len(window.buckets), 1)
        is_ambiguous = any(tallies.recurring_ids.are_ambiguous for tallies in self._tallies)
        if self._uncompared >= 1 or (changed and (is_ambiguous or not self._turnover)):
            self._uncompared, by_model = 0, recurring_ids(rows, (window.start, window.end), now)
            for version, tallies in zip(self.queries.versions, self._tallies, strict=True):
                tallies.recurring_ids = by_model[version.m]
        self._seen = _Seen(window, now, rows.table.pieces, rows.labels.table.pieces if rows.labels else frozenset())
        return self._tallies

    def _renew(self, window: Window, stale: set[int], slices: Sequence[Slice], now: float) -> None:
        """Drop what has left the window or is stale, and add what the slices hold."""
        queries, before = self.queries, self._rows()
        self._tallies = [tallies.within(window.buckets) for tallies in self._tallies]
        staying = self._rows()
        for tallies in self._tallies:
            tallies.drop(window, stale)
        if queries.rows.table.size(slices):
            read = sum(end - start for start, end in slices[0].spans) / max(window.end - window.start, 1)
            expected = before * read if before else math.inf
            queries.count(tabulate(queries.rows, list(queries.decoders), slices, now, expected), self._tallies)
        self._turnover += before - staying + abs(self._rows() - staying)

    def _rows(self) -> float:
        return sum(tallies.rows for tallies in self._tallies)

    def _slices(self, seen: _Seen, window: Window, stale: set[int]) -> list[Slice]:
        table, time = self.queries.rows.table, self.queries.rows.time
        unread = [(max(seen.window.end, window.start), window.end)]
        spans = _merged([*unread, *((window.start_of(bucket), window.end_of(bucket)) for bucket in stale)])
        if table.pieces is None or seen.pieces is None:
            return [Slice(time, spans)]
        whole = [(window.start, window.end)]
        return [Slice(time, spans, table.pieces & seen.pieces), Slice(time, whole, table.pieces - seen.pieces)]

    def _stale(self, seen: _Seen, window: Window, now: float) -> set[int]:
        """The buckets whose tallies may no longer be right."""
        rows, buckets = self.queries.rows, window.buckets
        stale: set[int] = set()
        if seen.pieces is None or seen.label_pieces is None:
            if self._rows() <= reread_schedule.SMALL:
                return set(buckets)
            stale |= set(range(seen.window.buckets.stop - 2, buckets.stop))
            # One join of the whole window costs a database less than looking up each label in twenty turns.
            is_joined = rows.labels and rows.labels.id and rows.table.engine.dialect is not DUCKDB
            places = math.ceil((window.end - window.start) / window.width / 32) * 32
            stale |= self._rereads.due(now, buckets, 1 if is_joined else places)
        elif rows.labels:
            stale.update(self._relabeled(seen, window, now))
        before, pieces = seen.pieces or frozenset(), rows.table.pieces or frozenset()
        # A file may have been replaced between being measured and being read, so its successor's times count too.
        replaced = {piece.path for piece in before - pieces}
        for piece in (piece for piece in before ^ pieces if piece.path in replaced):
            if rows.time in piece.times:
                first, last = (math.ceil(time / window.width) - 1 for time in piece.times[rows.time])
                stale.update(range(max(first, buckets.start), min(last + 1, buckets.stop)))
        return stale.intersection(buckets)

    def _relabeled(self, seen: _Seen, window: Window, now: float) -> Collection[int]:
        """The buckets of the predictions whose labels have been written, or have become known, since they were read."""
        rows, labels = self.queries.rows, self.queries.rows.labels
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
        queries, sizes = self.queries, [tallies.rows for tallies in self._tallies]
        whole, small = [Slice(queries.rows.time, [(window.start, window.end)])], sum(sizes) <= reread_schedule.SMALL
        if changed and (small or self._turnover > _TURNOVER * sum(sizes)):
            self._turnover, self._repeats = 0, {}
            shares = repeated_shares(queries, whole, None if small else sizes) if any(sizes) else [0.0] * len(sizes)
            for tallies, share in zip(self._tallies, shares, strict=True):
                tallies.repeated = tallies.repeated_labels = share
            if small and any(shares):
                self._repeats = {
                    labeled: [
                        Counts.of(own["bucket"], 0 * own["rows"], own["rows"]) for *_, own in queries.split(cells)
                    ]
                    for labeled, part in queries.by_labels().items()
                    for cells in [repeats(part, whole, now, {})]
                }
        for labeled, counts in self._repeats.items():
            for tallies, own in zip(self._tallies, counts, strict=True):
                tallies.set_repeats(labeled, own.within(window.buckets).rows)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((start, end))
    return merged
