"""Summaries of the rows of all the models that share some sources, in as few passes as their settings allow."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from driftkeel.config.model import Model
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.request import ReadRequest
from driftkeel.sources.rows.incremental_summary import IncrementalSummary
from driftkeel.sources.rows.label_freshness import LabelFreshness
from driftkeel.sources.rows.labeled_predictions import Labels
from driftkeel.sources.rows.read_plan import ReadPlan, WindowRead, batches
from driftkeel.sources.rows.summary_queries import SummaryQueries
from driftkeel.sources.rows.tallies import Tallies
from driftkeel.sources.rows.to_summary import outcome_summary, prediction_summary
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Field, Slice
from driftkeel.tables.open_tables import OpenTables

T = TypeVar("T")


def group_key(model: Model) -> Hashable:
    """Equal for models that read the same sources."""
    return tuple(source.place for source in (model.predictions, model.outcomes) if isinstance(source, RowSource))


class Summarizer(Protocol):
    queries: SummaryQueries

    def read(self, window: Window, now: float) -> Sequence[Tallies]: ...


class LabelTimes(Protocol):
    def times(self, now: float) -> Floats: ...


class RowReader:
    def __init__(self, folder: Path) -> None:
        self._tables = OpenTables(folder)
        self._scans: dict[Hashable, Summarizer] = {}
        self._feeds: dict[Hashable, LabelTimes] = {}
        # What each feed said in this cycle.
        self._times: dict[Hashable, Floats | Failure] = {}

    def read(self, asks: Sequence[ReadRequest]) -> list[Reading]:
        plans = [ReadPlan(ask, self._tables) for ask in asks]
        failures = self._refresh(plans)
        scans, self._scans, self._times = self._scans, {}, {}
        reported: set[str] = set()
        for key, reads, queries in batches([read for plan in plans for read in plan.reads(failures)]):
            scan = scans.get(key) or self._new_scan(queries(), reads[0])
            try:
                tallies = scan.read(_common_window(reads), reads[0].plan.ask.now)
            except DataError as error:
                for read in reads:
                    read.fail(_failure(scan.queries, error))
                continue
            self._scans[key] = scan
            for read, own in zip(reads, tallies, strict=True):
                self._summarise(read, scan.queries, own, reported)
        self._feeds = {key: self._feeds[key] for key in self._times}
        return [_reading(plan) for plan in plans]

    def close(self) -> None:
        self._scans, self._feeds = {}, {}
        self._tables.close()

    def _new_scan(self, queries: SummaryQueries, read: WindowRead) -> Summarizer:
        return IncrementalSummary(queries)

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
                sources[place] = source, plan.ask.now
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

    def _summarise(self, read: WindowRead, queries: SummaryQueries, tallies: Tallies, reported: set[str]) -> None:
        plan, ask, labels = read.plan, read.plan.ask, queries.rows.labels
        if queries.counts_output:
            first = queries.rows.version is not None and ask.name not in reported
            plan.predictions = _attempt(partial(prediction_summary, ask, queries, tallies, read.window, first))
            reported.update([ask.name] * first)
        if labels:
            times = self._label_times(labels, queries.width, ask.now) if labels.time else None
            if isinstance(times, Failure):
                plan.outcomes = times
            else:
                plan.outcomes = _attempt(partial(outcome_summary, ask, queries, tallies, read.window, times))

    def _label_times(self, labels: Labels, width: float, now: float) -> Floats | Failure:
        key = labels, width
        if key not in self._times:
            self._feeds[key] = self._feeds.get(key) or self._new_feed(labels, width)
            times = _attempt(partial(self._feeds[key].times, now))
            self._times[key] = (
                Failure(f"{labels.table.place}: {times.message}") if isinstance(times, Failure) else times
            )
        return self._times[key]


def _attempt(read: Callable[[], T]) -> T | Failure:
    try:
        return read()
    except DataError as error:
        return Failure(str(error))


def _common_window(reads: Sequence[WindowRead]) -> Window:
    start, window = min(read.window.start for read in reads), reads[0].window
    return replace(window, start=math.floor(start / window.width) * window.width)


def _failure(queries: SummaryQueries, error: DataError) -> Failure:
    tables = [queries.rows.table, *([queries.rows.labels.table] if queries.rows.labels else [])]
    return Failure(f"{' joined with '.join(dict.fromkeys(table.place for table in tables))}: {error}")


def _reading(plan: ReadPlan) -> Reading:
    predictions, outcomes = plan.predictions, plan.outcomes
    if isinstance(predictions, PredictionSummary):
        predictions = replace(predictions, notes=tuple(dict.fromkeys((*predictions.notes, *plan.notes))))
    if outcomes and not isinstance(outcomes, Failure) and outcomes.notes:
        said = predictions.notes if isinstance(predictions, PredictionSummary) else ()
        outcomes = replace(outcomes, notes=tuple(note for note in dict.fromkeys(outcomes.notes) if note not in said))
    return Reading(predictions, outcomes)
