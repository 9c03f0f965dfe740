"""How many stable models page on outcomes in a year of checks every minute.

    python -m tests.benchmarks.detection_budget [--models 300]

Half a million verdicts per model would take too long. So a quick normal approximation scores every stretch that ends
in the year, and the real verdict runs at the minutes that look worst. `--audit` compares that with every minute.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftkeel.summaries.outcomes import LossKind
from tests.support.simulated.outcomes import HOUR, WEEK, binary, classes, probabilities, regression, verdict

_LENGTHS = np.array([1, 2, 3, 4, 6, 9, 15, 23, 36, 56, 87, 136, 169])[:, None]


@dataclass(frozen=True)
class Stable:
    name: str
    # Rows for the given hours since a Monday began.
    draw: Callable
    baseline_rows: int = 2000
    weekly_rows: int = 3000
    # The mean days that a positive's label takes, and a negative's.
    waits: tuple[float, float] = (0, 0)


def steady(draw, **settings):
    return lambda random, hours: draw(random, hours.size, **settings)


def daily(hours):
    return np.sin(hours / 24 * 2 * np.pi)


STABLE = (
    Stable("calibrated", steady(binary)),
    Stable("20,000 labels a week", steady(binary), 10_000, 20_000),
    Stable("100 baseline rows", steady(binary), 100, 1000),
    Stable("200 labels a week", steady(binary), 1000, 200),
    Stable("class-weighted, overconfident", steady(binary, centre=-2.5, bias=5, sharpness=2)),
    Stable("1% positives", steady(binary, centre=-5.3), 1000, 5000),
    Stable("1 row in 1,000 wildly wrong", steady(binary, centre=-3, wild=0.001), 500),
    Stable("base rate with a daily cycle", lambda random, hours: binary(random, hours.size, lift=0.4 * daily(hours))),
    Stable("four classes, with probabilities", steady(probabilities)),
    Stable("classes, 10% wrong", steady(classes)),
    Stable("classes, baseline often perfect", steady(classes, error_rate=0.003), 200),
    Stable("regression", steady(regression)),
    Stable("regression, errors without variance", steady(regression, freedom=1.5), 500),
    Stable("regression with a daily cycle", lambda random, hours: regression(random, hours.size, 1 + daily(hours) / 4)),
    Stable(
        "scores and base rate with a daily cycle",
        lambda random, hours: binary(random, hours.size, centre=0.6 * daily(hours) - 1, lift=0.4 * daily(hours)),
        10_000,
        20_000,
    ),
    Stable("positives labeled after half a day, negatives after four", steady(binary), waits=(0.5, 4)),
)


class Life:
    """One stable model: its baseline, and rows that arrive at random."""

    def __init__(self, model, seed, weeks):
        random = np.random.default_rng([seed, *model.name.encode()])
        self.hours = int(weeks * 168)
        self.times = np.sort(random.uniform(0, weeks * WEEK, int(weeks * model.weekly_rows)))
        self.held_out = model.baseline_rows
        self.rows = model.draw(random, np.concatenate([random.uniform(0, 4 * 168, self.held_out), self.times / HOUR]))
        self.baseline = self.rows[: self.held_out].baseline()
        self.model = model
        waits = random.exponential(24 * HOUR, self.times.size) * np.where(
            self.rows.labels[self.held_out :], *model.waits
        )
        self.labeled_at = self.times + waits

    def evidence(self, now):
        first, last = np.searchsorted(self.times, [now - 5 * WEEK - HOUR, now])
        rows, times = self.rows[self.held_out + first : self.held_out + last], self.times[first:last]
        labeled = self.labeled_at[first:last] <= now
        wait = np.sqrt(np.sum((self.labeled_at[first:last] - times)[labeled] ** 2) / max(labeled.sum(), 1))
        return verdict(self.baseline, rows, times, now, labeled=labeled, label_wait=wait).evidence or 0.0

    def worst_minutes(self):
        values = _values(self.rows)
        values = (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1e-12)
        sums = np.cumsum(values, axis=1)[:, self.held_out - 1 :]
        skew = np.maximum((values * values * values).mean(axis=1), 0.01)[:, None, None]
        ends = np.arange(1, self.hours + 1) * HOUR
        hours = ends[np.argsort(self._looks(sums, skew, ends))[:, -3:]]
        minutes = np.unique(np.clip(hours[:, :, None] + np.arange(-60, 60) * 60, 60, ends[-1]))
        worst = np.unique(minutes[np.argsort(self._looks(sums, skew, minutes))[:, [-1, -4, -16]]])
        # The approximation knows nothing of late labels, so such a model is also judged twice a week.
        return np.append(worst, ends[::83] if any(self.model.waits) else [])

    def _looks(self, sums, skew, ends):
        """By length and end: how unusual the stretch is, beside the baseline and the window's earlier rows."""
        hour = np.ceil(ends / HOUR)
        first, start, last = (np.searchsorted(self.times, t) for t in (ends - WEEK, (hour - _LENGTHS) * HOUR, ends))
        start = np.maximum(start, first)
        later, earlier = np.maximum(last - start, 1), start - first + self.held_out
        usual = (sums[:, start] - sums[:, None, first] + sums[:, :1, None]) / earlier
        rise = np.maximum((sums[:, None, last] - sums[:, start]) / later - usual, 0) * skew
        return (((1 + rise) * np.log1p(rise) - rise) / skew**2).max(axis=0) / (1 / later + 1 / earlier)


def _values(rows):
    loss = rows.graded().loss
    values = [np.minimum(loss, cap) for cap in np.quantile(loss[:20_000], [0.95, 0.999])]
    values.append(np.log1p(loss / max(loss.mean(), 1e-12)))
    if rows.kind is LossKind.BINARY:
        odds = np.log(rows.truth / (1 - rows.truth))
        weights = rows.truth * (1 - rows.truth)
        odds -= np.average(odds, weights=weights)
        odds /= np.sqrt(np.average(odds**2, weights=weights))
        turns = np.radians([0, 90, -90])
        values += [(rows.labels - rows.truth) * (np.sin(turn) - np.cos(turn) * odds) for turn in turns]
    return np.array(values)


def peak_evidence(model, seed, weeks=52.15):
    """The highest evidence in a model's life. It pages from 1 on."""
    life = Life(model, seed, weeks)
    return max(map(life.evidence, life.worst_minutes()))


def audit(model, seed, weeks=2):
    life = Life(model, seed, weeks)
    every_minute = max(map(life.evidence, np.unique(np.ceil(life.times / 60) * 60)))
    return peak_evidence(model, seed, weeks) / every_minute


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=300, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--audit", action="store_true", help="print the share of the true peak that the shortcut finds")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.models)
    for model in STABLE:
        if arguments.audit:
            print(f"| {model.name} | {np.mean([audit(model, seed) for seed in seeds]):.1%} |", flush=True)
        else:
            peaks = np.array([peak_evidence(model, seed) for seed in seeds])
            middle, high = np.quantile(peaks, [0.5, 0.9])
            print(f"| {model.name} | {(peaks >= 1).sum()} of {peaks.size} | {middle:.2f} | {high:.2f} |", flush=True)


if __name__ == "__main__":
    main()
