"""Exact increases over consecutive steps of time.

increase() extrapolates, and drops each series' first value, which starves the rare classes of short-lived pods.
Here a series that only rose counts the difference of its values at the ends of a step. One that fell, came back
after a gap or appeared from nowhere has its instance counted sample by sample.
"""

import math
from collections import defaultdict

from driftkeel.sources.prometheus.counting.process_starts import ProcessStarts
from driftkeel.sources.prometheus.counting.queries import Queries, Steps
from driftkeel.sources.prometheus.counting.samples import Rise, SampleStore, walk
from driftkeel.sources.prometheus.counting.selector_counts import ClassCounts
from driftkeel.sources.prometheus.counting.series import NEVER, Family, FirstScrape, Series, SeriesIndex
from driftkeel.summaries.window import Window

Values = dict[Series, float]

# At a slow pace, a first scrape may hold a few more events than the minutes after it.
_HANDFUL = 10


def values_at_ends(queries: Queries, series_index: SeriesIndex, steps: Steps) -> list[Values]:
    ends: list[Values] = [{} for _ in range(steps.number)]
    for labels, points in queries.last_values(steps):
        if series := series_index.find(labels):
            for step, value in points:
                # Of two replicas, the one that scraped last is ahead.
                if value >= ends[step].get(series, 0.0):
                    ends[step][series] = value
    return ends


class Increases:
    """Adds the steps one by one. Each asks all that it needs first, so a failed query leaves it wholly uncounted."""

    def __init__(
        self, queries: Queries, series_index: SeriesIndex, steps: Steps, window: Window, previous: float
    ) -> None:
        """`previous` is the length of the step before these."""
        self._steps, self._window, self._overlap = steps, window, queries.overlap
        self._first_bucket = window.buckets.start
        self.ends = values_at_ends(queries, series_index, steps)
        families = {series.family for values in self.ends for series in values}
        self._unsettled = {family for family in families if family.first_scrape}
        self._resets = queries.instances_with_resets(steps, previous) if families else [set()] * steps.number
        self._starts = ProcessStarts(queries, steps, {family.instance for family in families})
        self._samples = SampleStore(queries, series_index, steps, self._resets)

    def add_step(self, step: int) -> None:
        values, start, end = self.ends[step], self._steps.end_of(step - 1), self._steps.end_of(step)
        odd = [series for series, value in values.items() if series.seen < start or value < series.value]
        trusted = self._born_in_sight([series for series in odd if series.seen == NEVER], step)
        instances = self._resets[step] | {series.family.instance for series in odd if series not in trusted}
        instances |= {family.instance for family in self._unsettled}
        # A native histogram's new bucket may be two old ones joined.
        for family in {series.family for series in odd if series.family.is_native}:
            if any(series.value and series not in values for series in family.members):
                instances.add(family.instance)
        walked = self._walk(instances, trusted, step) if instances else set()
        self._unsettled = {family for family in self._unsettled if not self._settle(family, end)}
        index = self._index_after(start)
        bucket_start = self._window.start_of(self._first_bucket + index)
        for series, value in values.items():
            counts = series.class_counts
            if series.family not in walked and value >= series.value:
                counts.counted[index] += value - series.value
                series.value, series.sampled = value, None
            counts.present[index], counts.last = True, index
            if counts.series and (series.seen <= bucket_start or start == self._window.start):
                counts.series[index] += 1
            series.seen = series.family.seen = end

    def _born_in_sight(self, newborn: list[Series], step: int) -> set[Series]:
        """Those whose first value is new traffic, and not the history of a process that has only now been found."""
        trusted = {series for series in newborn if series.family.seen > NEVER}
        strangers = [series for series in newborn if series not in trusted]
        families = {series.family for series in strangers}
        young = {family for family in families if self._starts.first_start(family, step) >= self._lately(step)}
        watched = {family for family in families - young if self._starts.scraped_before(family, step)}
        elders = self._smallest_known(step) if watched else {}
        for series in strangers:
            # Relabelling makes a new series that carries on from an old one's value.
            relabelled = elders.get((series.family.instance, series.class_counts), math.inf) <= self.ends[step][series]
            if series.family in young or (series.family in watched and not relabelled):
                trusted.add(series)
        return trusted

    def _smallest_known(self, step: int) -> dict[tuple[str, ClassCounts], float]:
        smallest: dict[tuple[str, ClassCounts], float] = {}
        for series, value in self.ends[step].items():
            if series.seen > NEVER and value:
                place = series.family.instance, series.class_counts
                smallest[place] = min(value, smallest.get(place, value))
        return smallest

    def _lately(self, step: int) -> float:
        """A process that started after this time has no events from much before the step's bucket."""
        bucket = self._first_bucket + self._index_after(self._steps.end_of(step - 1))
        return self._window.start_of(bucket) - self._overlap

    def _walk(self, instances: set[str], trusted: set[Series], step: int) -> set[Family]:
        members = defaultdict(list)
        for series in self.ends[step]:
            if series.family.instance in instances:
                members[series.family].append(series)
        starts = {family: self._starts.last_start(family, step) for family in members}
        started = {family: time if time >= self._lately(step) else NEVER for family, time in starts.items()}
        self._samples.fetch(instances, {family.labels["__name__"] for family in members}, step)
        for family, present in members.items():
            for series in present:
                # It has been missing since its process restarted, and may be back above its old value.
                if series.seen < family.seen and starts[family] > series.seen - self._window.width - self._overlap:
                    series.value = 0.0
            # A native histogram leaves out the buckets that are empty, as after a reset.
            samples = {
                series: self._samples.new_in(series, step)
                for series in (family.members if family.is_native else present)
            }
            for rise in walk(family, samples, started[family], trusted):
                self._add(rise, step, is_age_known=starts[family] > NEVER)
            for series in present:
                if series.seen == NEVER and series.sampled is None:
                    series.value = self.ends[step][series]
            self.ends[step] |= {series: series.value for series in samples.keys() - present if samples[series]}
        return set(members)

    def _add(self, rise: Rise, step: int, is_age_known: bool) -> None:
        family, counts, start = rise.series.family, rise.series.class_counts, self._steps.end_of(step - 1)
        if rise.since != NEVER:
            counts.counted[self._index_after(start if rise.since is None else rise.since)] += rise.amount
            if family.first_scrape and rise.time <= family.first_scrape.time + self._overlap:
                family.first_scrape.counted_since += rise.amount
            return
        index = self._index_after(start)
        counts.discarded[index] = counts.discarded.get(index, 0.0) + rise.amount
        if not is_age_known:
            family.first_scrape = family.first_scrape or FirstScrape(rise.time, start)
            family.first_scrape.amounts.append((counts, rise.amount))
            self._unsettled.add(family)

    def _settle(self, family: Family, end: float) -> bool:
        """Count a first scrape that has turned out to be new traffic. False while later samples may still show that."""
        first = family.first_scrape
        assert first is not None
        if sum(amount for _, amount in first.amounts) <= first.counted_since + _HANDFUL:
            index = self._index_after(first.step_start)
            for counts, amount in first.amounts if first.step_start >= self._window.start else ():
                counts.counted[index] += amount
                counts.discarded[index] -= amount
        elif end < first.time + 2 * self._overlap:
            return False
        family.first_scrape = None
        return True

    def _index_after(self, time: float) -> int:
        return max(math.floor(time / self._window.width) - self._first_bucket, 0)
