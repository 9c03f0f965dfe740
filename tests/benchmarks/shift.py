"""The shift signal on the New York flights of 2013, consulted every minute, beside plain PSI.

python -m tests.benchmarks.shift DIR
"""

import argparse
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np

from driftkeel import Baseline
from driftkeel.rhythm.rhythm import LAST_WEEK, Rhythm, RhythmSettings, history_windows
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.distribution import Coded, count_numbers
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.window import DAY, HOUR, WEEK, Window
from driftkeel.times import iso_time

SETTINGS = RhythmSettings(zone="America/New_York")
PLAIN = {"PSI over an hour": HOUR, "PSI over a day": DAY, "PSI over a week": WEEK}


@dataclass(frozen=True)
class Stream:
    """The baseline is January and February, and `live` is the first of March."""

    times: np.ndarray
    values: np.ndarray
    baseline: Baseline
    live: float

    @classmethod
    def read(cls, folder, column):
        query = f"SELECT epoch(ts_utc) - 1 AS t, {column} AS x, split = 'live' AS live FROM read_csv(?) ORDER BY t"
        times, values, live = duckdb.execute(query, [f"{folder}/nyc_flights_2013.csv*"]).fetchnumpy().values()
        baseline = Baseline.from_predictions(**{"scores" if column == "score" else "classes": values[~live]})
        return cls(times, values, baseline, times[live][0])

    @cached_property
    def bins(self):
        if self.baseline.scores:
            return self.baseline.scores.grid.bin_of_cell[self.baseline.scores.grid.cells(self.values)]
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def history(self):
        grid, hours = self.baseline.scores and self.baseline.scores.grid, self.times // HOUR
        counts = count_numbers(self.values, grid, hours) if grid else Coded.of(self.values).counted(hours)
        window = Window(hours[0] * HOUR - 6 * WEEK, (hours[-1] + 2) * HOUR, HOUR)
        return OutputHistory.of(window, counts, None, None, grid)

    def shifted(self, start, psi, random):
        """From `start` on, rows move into one common bin, so many that the whole mix moves by this PSI."""
        shares = np.bincount(self.bins) / self.bins.size
        target = random.choice(np.flatnonzero(shares > 0.04))
        parts = np.linspace(0, 0.9, 900)
        moved = [
            psi_terms(shares, (1 - p) * shares + p * (np.arange(shares.size) == target), 1e-4).sum() for p in parts
        ]
        moves = (self.times > start) & (random.random(self.times.size) < np.interp(psi, moved, parts))
        return replace(self, values=np.where(moves, self.values[self.bins == target][0], self.values))

    def minutes(self, start, end):
        """Those that brought a prediction. In the others, nothing can change."""
        return np.unique(self.times[(self.times > start) & (self.times <= end)] // 60 * 60 + 59.5)

    def shift_fires(self, minutes):
        analysis = None
        for now in minutes:
            reading = {name: self.history.within(lookback.at(now)) for name, lookback in history_windows().items()}
            counts = reading[LAST_WEEK].own.copy()
            running = slice(*np.searchsorted(self.times, [now // HOUR * HOUR, now]))
            counts[-1] = np.bincount(self.bins[running], minlength=counts.shape[1])
            reading[LAST_WEEK] = replace(reading[LAST_WEEK], own=counts, all_versions=counts)
            rhythm = Rhythm.of(self.baseline, reading, now, SETTINGS, analysis)
            yield rhythm.open_incident is not None
            analysis = rhythm.analysis

    def plain_fires(self, minutes, length):
        """A window of under 30 rows leaves the alert as it was."""
        expected, fires = np.bincount(self.bins, self.times < self.live), False
        for now in minutes:
            rows = self.bins[slice(*np.searchsorted(self.times, [now - length, now]))]
            if rows.size >= 30:
                actual = np.bincount(rows, minlength=expected.size) / rows.size
                fires = psi_terms(expected / expected.sum(), actual, 1e-4).sum() > 0.2
            yield fires

    def fires(self, rule, minutes):
        return self.plain_fires(minutes, PLAIN[rule]) if rule in PLAIN else self.shift_fires(minutes)


def pages(stream, rule):
    """When the unchanged stream pages, and the share of the minutes with predictions in which it fires."""
    minutes = stream.minutes(stream.live, np.inf)
    fires = np.fromiter(stream.fires(rule, minutes), int)
    return minutes[np.diff(fires, prepend=0) > 0], fires.mean()


def hours_to_page(stream, rule, start):
    minutes = stream.minutes(start, start + 2 * WEEK)
    fired = (now for now, fires in zip(minutes, stream.fires(rule, minutes), strict=True) if fires)
    return (next(fired, np.inf) - start) / HOUR


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--columns", default="carrier,score")
    parser.add_argument("--rules", default=",".join(["shift", *PLAIN]))
    parser.add_argument("--shifts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Stream | Rule | Pages, unchanged | Firing | Hours to a page: median | 90th percentile |")
    print("|---|---|--:|--:|--:|--:|")
    for column in options.columns.split(","):
        stream, random = Stream.read(options.data, column), np.random.default_rng(options.seed)
        starts = random.uniform(stream.live, stream.times[-1] - 2 * WEEK, options.shifts)
        shifted = [stream.shifted(start, 0.6, random) for start in starts]
        for rule in options.rules.split(","):
            paged, firing = pages(stream, rule)
            delays = [hours_to_page(one, rule, start) for one, start in zip(shifted, starts, strict=True)]
            median, slow = np.quantile(delays, [0.5, 0.9], method="higher")
            days = f" ({', '.join(iso_time(at)[5:16] for at in paged)})" if 0 < paged.size < 9 else ""
            print(f"| {column} | {rule} | {paged.size}{days} | {firing:.0%} | {median:.1f} | {slow:.1f} |", flush=True)


if __name__ == "__main__":
    main()
