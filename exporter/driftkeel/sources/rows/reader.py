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
from driftkeel.sources.reader import Ask
from driftkeel.sources.rows.census import Census
from driftkeel.sources.rows.feed import Feed
from driftkeel.sources.rows.findings import outcome_summary, prediction_summary
from driftkeel.sources.rows.found import Found
from driftkeel.sources.rows.plan import Job, Plan, batches
from driftkeel.sources.rows.relation import Labels
from driftkeel.sources.rows.scan import Scan
from driftkeel.sources.rows.table import Field, Slice
from driftkeel.sources.rows.tables import Tables
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.window import Window

T = TypeVar("T")


def group_key(model: Model) -> Hashable:
    """Equal for models that read the same sources."""
    return tuple(source.place for source in (model.predictions, model.outcomes) if isinstance(source, RowSource))


class Scanner(Protocol):
    census: Census

    def read(self, window: Window, now: float) -> Sequence[Found]: ...


class LabelTimes(Protocol):
    def times(self, now: float) -> Floats: ...


class RowReader:
    def __init__(self, folder: Path) -> None:
        self._tables = Tables(folder)
        self._scans: dict[Hashable, Scanner] = {}
        self._feeds: dict[Hashable, LabelTimes] = {}
        # What each feed said in this cycle.
        self._times: dict[Hashable, Floats | Failure] = {}

    def read(self, asks: Sequence[Ask]) -> list[Reading]:
        plans = [Plan(ask, self._tables) for ask in asks]
        failures = self._refresh(plans)
        scans, self._scans, self._times = self._scans, {}, {}
        reported: set[str] = set()
        for key, jobs, census in batches([job for plan in plans for job in plan.jobs(failures)]):
            scan = scans.get(key) or self._new_scan(census(), jobs[0])
            try:
                found = scan.read(_common_window(jobs), jobs[0].plan.ask.now)
            except DataError as error:
                for job in jobs:
                    job.fail(_failure(scan.census, error))
                continue
            self._scans[key] = scan
            for job, own in zip(jobs, found, strict=True):
                self._summarise(job, scan.census, own, reported)
        self._feeds = {key: self._feeds[key] for key in self._times}
        return [_reading(plan) for plan in plans]

    def close(self) -> None:
        self._scans, self._feeds = {}, {}
        self._tables.close()

    def _new_scan(self, census: Census, job: Job) -> Scanner:
        return Scan(census)

    def _new_feed(self, labels: Labels, width: float) -> LabelTimes:
        return Feed(labels, width)

    def _refresh(self, plans: Sequence[Plan]) -> dict[Hashable, Failure]:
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

    def _summarise(self, job: Job, census: Census, found: Found, reported: set[str]) -> None:
        plan, ask, labels = job.plan, job.plan.ask, census.rows.labels
        if census.counts_output:
            first = census.rows.version is not None and ask.name not in reported
            plan.predictions = _attempt(partial(prediction_summary, ask, census, found, job.window, first))
            reported.update([ask.name] * first)
        if labels:
            times = self._label_times(labels, census.width, ask.now) if labels.time else None
            if isinstance(times, Failure):
                plan.outcomes = times
            else:
                plan.outcomes = _attempt(partial(outcome_summary, ask, census, found, job.window, times))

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


def _common_window(jobs: Sequence[Job]) -> Window:
    start, window = min(job.window.start for job in jobs), jobs[0].window
    return replace(window, start=math.floor(start / window.width) * window.width)


def _failure(census: Census, error: DataError) -> Failure:
    tables = [census.rows.table, *([census.rows.labels.table] if census.rows.labels else [])]
    return Failure(f"{' joined with '.join(dict.fromkeys(table.place for table in tables))}: {error}")


def _reading(plan: Plan) -> Reading:
    predictions, outcomes = plan.predictions, plan.outcomes
    if isinstance(predictions, PredictionSummary):
        predictions = replace(predictions, notes=tuple(dict.fromkeys((*predictions.notes, *plan.notes))))
    if outcomes and not isinstance(outcomes, Failure) and outcomes.notes:
        said = predictions.notes if isinstance(predictions, PredictionSummary) else ()
        outcomes = replace(outcomes, notes=tuple(note for note in dict.fromkeys(outcomes.notes) if note not in said))
    return Reading(predictions, outcomes)
