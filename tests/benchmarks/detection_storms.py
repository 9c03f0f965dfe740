"""How many sound models page in a year with a storm in every week, once they have four weeks of past.

    python -m tests.benchmarks.detection_storms [--models 100]

Each is judged when a storm weighs most: two hours into it, as it ends, a day later, and as it leaves the window.
"""

import argparse
from dataclasses import replace

import numpy as np

from driftkeel.signals.outcome.judge import OutcomeSettings, judge_outcomes
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST, Labels
from driftkeel.signals.signal import State
from driftkeel.summaries.readings import OUTCOMES, Reading
from driftkeel.summaries.window import Window
from tests.support.simulated.outcomes import HOUR, WEEK, binary, summary


def storms(random, hours):
    """What is added to the log odds: 0.8 to 1.4, for 6 to 30 hours of each week."""
    weeks = (hours // 168).astype(int)
    begins, length, lift = (random.uniform(*ends, weeks.max() + 1)[weeks] for ends in ((0, 132), (6, 30), (0.8, 1.4)))
    return lift * (hours % 168 > begins) * (hours % 168 < begins + length)


def pages(seed, weeks=56):
    """The times at which one model, with 20,000 labels a week, is in drift."""
    random = np.random.default_rng(seed)
    times = np.sort(random.uniform(0, weeks * WEEK, weeks * 20_000))
    lift = storms(random, times / HOUR)
    rows = binary(random, times.size, lift=lift)
    baseline = rows[random.integers(0, 80_000, 10_000)].baseline()
    life = summary(baseline, rows, times, Window(0, weeks * WEEK, HOUR), has_earlier=True)
    begins, ends = (
        np.ceil(times[np.flatnonzero(np.diff(lift > 0, prepend=False, append=False))] / HOUR).reshape(-1, 2).T
    )
    for now in np.unique([begins + 2, ends, ends + 24, begins + 168]) * HOUR:
        if 4 * WEEK <= now <= weeks * WEEK:
            week = life.within(window := Window.ending(now, WEEK))
            past = life.within(replace(window, start=window.start - 4 * WEEK))
            labels = Labels(Reading({OUTCOMES: week, OWN_PAST: past, WHOLE_PAST: past}), week, False)
            if judge_outcomes(baseline, labels, OutcomeSettings()).state is State.DRIFT:
                yield now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.models)
    paged = [seed for seed in seeds if any(pages(seed))]
    print(f"{len(paged)} of {len(seeds)} paged; their seeds: {paged}")


if __name__ == "__main__":
    main()
