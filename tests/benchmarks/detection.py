"""Compares the default policy with a fixed threshold, ADWIN and Page-Hinkley, on one estimator.

pip install river
python -m tests.benchmarks.detection [--data DIR]
"""

import argparse
from pathlib import Path

import numpy as np
from river import drift

from driftkeel.simulation.default_policy import DefaultPolicy
from driftkeel.simulation.policies import FixedThreshold, Policy
from driftkeel.simulation.simulate import replay
from driftkeel.training.estimator import Labeled, fit
from driftkeel.training.logistic import LogisticRegression
from tests.benchmarks.detection_families import JUDGING, TUNING
from tests.benchmarks.detection_real import REAL


class Adwin(Policy):
    """Feeds each row's loss to a detector. When it trips, retrains on that batch and starts a new detector."""

    def detector(self):
        return drift.ADWIN()

    def begin(self):
        self._detector = self.detector()

    def observe(self, seen, scores, first):
        for loss in seen[first:].losses(scores[first:]).tolist():
            self._detector.update(loss)
            if self._detector.drift_detected:
                self.alarms.append(len(seen))
                self.promote(fit(self.factory, seen[first:]), seen)
                self.begin()
                return


class PageHinkley(Adwin):
    def detector(self):
        return drift.PageHinkley(mode="up")


class Unrefined(DefaultPolicy):
    refines = False


PEERS = {"fixed threshold": FixedThreshold, "ADWIN": Adwin, "Page-Hinkley": PageHinkley}
POLICIES = {**PEERS, "default": DefaultPolicy}


def run(kind, family, stream):
    return replay(kind, family.factory, Labeled(stream.X, stream.y), family.reference_rows, family.batch_rows)


def delay_and_regret(kind, family, stream):
    """A change that is never noticed counts as noticed at the stream's end."""
    result = run(kind, family, stream)
    noticed = next((alarm for alarm in result.alarms if alarm > stream.change), family.rows)
    best = Labeled(stream.X, stream.y).losses(family.best_scores(stream))[stream.change :].mean()
    return noticed - stream.change, result.log_loss(stream.change) - best


def measure(family, seeds):
    """For each policy: the share of stable streams with an alarm, the mean delay and the mean regret."""
    stable = [family.stream(seed, stable=True) for seed in range(seeds)]
    changing = [family.stream(seed) for seed in range(seeds)]
    alarms = [np.mean([bool(run(kind, family, stream).alarms) for stream in stable]) for kind in POLICIES.values()]
    means = [
        np.mean([delay_and_regret(kind, family, stream) for stream in changing], axis=0)
        for kind in (*POLICIES.values(), Unrefined)
    ]
    return np.column_stack([[*alarms, alarms[-1]], means])


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def report_generated(families, seeds):
    def show(name, figures):
        cells = [f"{alarms:.1%}, {delay:,.0f}, {regret:.4f}" for alarms, delay, regret in figures[:-1]]
        print_row(name, *cells, f"{figures[-1, 2]:.4f}")

    print_header("Stable streams with an alarm, delay, regret", *POLICIES, "regret without refinement")
    results = []
    for family in families:
        results.append(measure(family, seeds))
        show(family.name, results[-1])
    show("mean", np.mean(results, axis=0))


def report_real(streams, folder):
    print_header("Log loss (alarms)", "static", *POLICIES, "default over the best peer", "operator needed")
    for stream in streams:
        if (rows := stream.read(folder)) is not None:
            sizes = stream.reference_rows, stream.batch_rows
            results = [replay(kind, LogisticRegression, rows, *sizes) for kind in (Policy, *POLICIES.values())]
            _, *peers, default = results
            excess = default.log_loss() / min(peer.log_loss() for peer in peers) - 1
            cells = [f"{result.log_loss():.4f} ({len(result.alarms)})" for result in results]
            print_row(stream.name, *cells, f"{excess:+.1%}", str(len(default.resumes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of real streams; see docs/benchmarks.md")
    parser.add_argument("--seeds", type=int, default=30, help="streams of each kind per family; 0 for none")
    parser.add_argument("--tuning", action="store_true", help="run only what settings may be chosen on")
    arguments = parser.parse_args()
    if arguments.seeds:
        report_generated(TUNING if arguments.tuning else JUDGING, arguments.seeds)
    if arguments.data:
        report_real([stream for stream in REAL if stream.tuning or not arguments.tuning], arguments.data)


if __name__ == "__main__":
    main()
