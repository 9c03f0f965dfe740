"""Summaries of the rows of all the models that share some sources, in as few passes as their settings allow."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from driftkeel.config.data import DataSources
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.request import ReadRequest
from driftkeel.sources.rows.incremental_summary import IncrementalSummary
from driftkeel.sources.rows.labeled_predictions import Labels
from driftkeel.sources.rows.labels.conflicts import conflict_notes
from driftkeel.sources.rows.labels.freshness import LabelFreshness, Written
from driftkeel.sources.rows.read_plan import ReadPlan, WindowRead
from driftkeel.sources.rows.shared_passes import SharedPasses, Summarizer
from driftkeel.sources.rows.summary_queries import SummaryQueries
from driftkeel.sources.rows.tallies import ROWS, Tallies
from driftkeel.sources.rows.to_summary import outcome_summary, output_history, prediction_summary
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import Failure, OutcomeSummary, Reading, SourceRole
from driftkeel.summaries.tally import Counts
from driftkeel.tables.fields import Field, Slice
from driftkeel.tables.open_tables import OpenTables

T = TypeVar("T")


def group_key(sources: DataSources) -> Hashable:
    """Equal for models that read the same sources."""
    return tuple(
        source.place for source in (sources.predictions, sources.logged_outcomes) if isinstance(source, RowSource)
    )


class LabelTimes(Protocol):
    def times(self, now: float) -> Floats: ...


class RowReader:
    def __init__(self, folder: Path, lasting: bool = False) -> None:
        self._tables, self._lasting = OpenTables(folder), lasting
        self._passes = SharedPasses(self._new_summarizer)
        self._feeds: dict[Hashable, LabelTimes] = {}
        # What each feed said in this cycle.
        self._times: dict[Hashable, Written | Failure] = {}

    def read(self, requests: Sequence[ReadRequest]) -> list[Reading]:
        plans = [ReadPlan(request, self._tables) for request in requests]
        failures, self._times = self._refresh(plans), {}
        for shared in self._passes.assign([read for plan in plans for read in plan.reads(failures)]):
            queries = shared.summarizer.queries
            try:
                results = shared.run()
            except DataError as error:
                self._passes.discard(shared)
                for read, _ in shared.reads:
                    read.plan.reading.update(dict.fromkeys(read.windows, _failure(queries, error)))
                continue
            for read, tallies in results:
                self._summarise(read, queries, tallies)
        self._feeds = {key: self._feeds[key] for key in self._times}
        return [plan.reading for plan in plans]

    def close(self) -> None:
        self._passes.assign([])
        self._feeds = {}
        self._tables.close()

    def _new_summarizer(self, queries: SummaryQueries, read: WindowRead) -> Summarizer:
        return IncrementalSummary(queries, self._lasting)

    def _new_feed(self, labels: Labels, width: float) -> LabelTimes:
        return LabelFreshness(labels, width)

    def _refresh(self, plans: Sequence[ReadPlan]) -> dict[Hashable, Failure]:
        """Bring each source up to date once. Gives the failures, by the source's place."""
        wanted: dict[Hashable, dict[Field, None]] = defaultdict(dict)
        reach: dict[Hashable, dict[Field | None, float]] = defaultdict(dict)
        sources = {}
        for plan in plans:
            for source, fields, time, start in plan.needs():
                place = source.place
                sources[place] = source, plan.request.now
                wanted[place] |= dict.fromkeys(fields)
                reach[place][time] = min(start, reach[place].get(time, math.inf))
        failures = {}
        for place, (source, now) in sources.items():
            (time, start), *others = reach[place].items()
            keep = None if others or not time else Slice(time, [(start, math.inf)])
            try:
                self._tables.refresh(source, wanted[place], now, keep)
            except DataError as error:
                failures[place] = Failure(str(error))
        return failures

    def _summarise(self, read: WindowRead, queries: SummaryQueries, tallies: Tallies) -> None:
        labels = queries.rows.labels
        times = self._label_times(labels, queries.width, read.plan.request.now) if labels and labels.time else None
        for name, role in read.windows.items():
            if role is SourceRole.OUTCOMES:
                summarise = partial(_outcomes, read, tallies)
                read.plan.reading[name] = times if isinstance(times, Failure) else _attempt(partial(summarise, times))
            elif role is SourceRole.PREDICTIONS:
                read.plan.reading[name] = _attempt(partial(prediction_summary, read, tallies))
            else:
                read.plan.reading[name] = output_history(read, tallies)

    def _label_times(self, labels: Labels, width: float, now: float) -> Written | Failure:
        assert labels.time is not None
        key = labels, width
        if key not in self._times:
            self._feeds[key] = self._feeds.get(key) or self._new_feed(labels, width)
            times = _attempt(partial(self._feeds[key].times, now))
            if isinstance(times, Failure):
                self._times[key] = Failure(f"{labels.table.place}: {times.message}")
            else:
                self._times[key] = Written.of(times, labels.time.zone, now)
        return self._times[key]


def _outcomes(read: WindowRead, tallies: Tallies, feed: Written | None) -> OutcomeSummary:
    assert read.rows.labels is not None
    notes = conflict_notes(read.rows.labels, tallies.tally(Counts, ROWS))
    summary = outcome_summary(read, tallies, feed)
    return replace(summary, notes=(*summary.notes, *notes)) if notes else summary


def _attempt(read: Callable[[], T]) -> T | Failure:
    try:
        return read()
    except DataError as error:
        return Failure(str(error))


def _failure(queries: SummaryQueries, error: DataError) -> Failure:
    tables = [queries.rows.table, *([queries.rows.labels.table] if queries.rows.labels else [])]
    return Failure(f"{' joined with '.join(dict.fromkeys(table.place for table in tables))}: {error}")
