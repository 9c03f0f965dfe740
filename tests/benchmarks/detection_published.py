"""Each policy's precision at k on the scenarios of the churnfm benchmark.

python -m tests.benchmarks.detection_published
"""

from dataclasses import replace

import numpy as np

from driftkeel.simulation.scenarios import BATCH_ROWS, REFERENCE_ROWS, SCENARIOS, held_out
from tests.simulation.test_published import precision, runs

POLICIES = "static", "psi-only", "fixed-threshold", "default"
HELD_OUT_STREAMS = 100


def true_precision(run, stream, start):
    return replace(run, scores=stream.truth[REFERENCE_ROWS:]).precision_at_k(start)


def report_precision():
    print("Scenario", "base rate", *POLICIES, "true probabilities", sep=" | ")
    for name, scenario in SCENARIOS.items():
        change = scenario(0).change
        # The first batch that is wholly after the change.
        start = change + (REFERENCE_ROWS - change) % BATCH_ROWS
        static = runs(scenario, "static")
        shares = [
            np.mean([run.base_rate(start) for run in static]),
            *(precision(scenario, policy, start) for policy in POLICIES),
            np.mean([true_precision(run, scenario(seed), start) for seed, run in enumerate(static)]),
        ]
        print(name, *(f"{share:.0%}" for share in shares), sep=" | ")


def report_held_out():
    change = held_out(0).change
    for policy in ("fixed-threshold", "default"):
        caught = sum(any(row > change for row in run.alarms) for run in runs(held_out, policy, HELD_OUT_STREAMS))
        print(f"{policy} alarms after the change in {caught} of {HELD_OUT_STREAMS} held-out streams")
    gaps = [
        true_precision(run, held_out(seed), run.promotions[0]) - run.precision_at_k(run.promotions[0])
        for seed, run in enumerate(runs(held_out, "default", HELD_OUT_STREAMS))
        if run.promotions
    ]
    print(f"From its first retrain on, default is {100 * np.mean(gaps):.1f} points below the true probabilities")


if __name__ == "__main__":
    report_precision()
    report_held_out()
