"""The outcome signal beside ADWIN and Page-Hinkley, on traffic with a daily wave, storms and late labels.

pip install river
python -m tests.benchmarks.detection_clock [--seeds 10]
"""

import argparse

import numpy as np
from river import drift

from driftkeel.signals.signal import State
from tests.benchmarks.detection import print_header, print_row
from tests.benchmarks.detection_storms import storms
from tests.support.simulated.outcomes import binary, verdict
from tests.support.simulated.traffic import DAY, HOUR, MONDAY, Traffic, at, hour_of, is_weekend

START, CHANGE, END = at(28), at(38, 10), at(42)
# Whether there are storms, and the mean days that a positive's label takes and a negative's.
CONDITIONS = {"A daily wave": (0, (0, 0)), "And storms": (1, (0, 0)), "And positives labeled first": (0, (0.5, 4))}


class Stream:
    """The model stops ranking at CHANGE."""

    def __init__(self, seed, stormy, waits):
        random, self.times = np.random.default_rng(seed), Traffic.of(42, seed=seed).times
        wave = -np.cos(2 * np.pi * (hour_of(self.times) - 1) / 24)
        usual = {"centre": -1.2 + 0.4 * wave + 0.4 * is_weekend(self.times), "lift": 0.4 * wave}
        self.baseline = binary(random, self.times.size, **usual)[self.times < at(7)].baseline()
        usual["lift"] += stormy * storms(random, (self.times - MONDAY) / HOUR)
        self.rows = binary(random, self.times.size, skill=self.times <= CHANGE, **usual)
        self.labeled_at = self.times + random.exponential(DAY, self.times.size) * np.where(self.rows.labels, *waits)

    def ours(self):
        """The times at which it begins to drift. It is asked every four hours, and every hour after the change."""
        drifting = False
        for now in [*np.arange(START, CHANGE, 4 * HOUR), *np.arange(CHANGE, END, HOUR)]:
            made = self.times <= now
            signal = verdict(
                self.baseline, self.rows[made], self.times[made], now, labeled=self.labeled_at[made] <= now
            )
            if signal.state is State.DRIFT and not drifting:
                yield now
            drifting = signal.state is State.DRIFT

    def peer(self, make):
        """It is fed each loss as its label comes, and its alarm is seen at the next whole hour."""
        detector, order = make(), np.argsort(self.labeled_at)
        for time, loss in zip(self.labeled_at[order].tolist(), self.rows.graded().loss[order].tolist(), strict=True):
            detector.update(loss)
            if detector.drift_detected and START < time <= END:
                yield np.ceil(time / HOUR) * HOUR


def false_alarms_and_delay(alarms):
    """A change that is never noticed counts as noticed at the stream's end."""
    false = 0
    for time in alarms:
        if time > CHANGE:
            return false, (time - CHANGE) / HOUR
        false += 1
    return false, (END - CHANGE) / HOUR


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    print_header("False alarms in ten days, hours to notice", "ADWIN", "Page-Hinkley", "driftkeel")
    for name, condition in CONDITIONS.items():
        results = []
        for stream in (Stream(seed, *condition) for seed in seeds):
            alarms = stream.peer(drift.ADWIN), stream.peer(lambda: drift.PageHinkley(mode="up")), stream.ours()
            results.append([false_alarms_and_delay(one) for one in alarms])
        print_row(name, *(f"{false:.1f}, {delay:.1f}" for false, delay in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
