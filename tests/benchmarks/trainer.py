"""Sends the trainer a request in each setting that could mislead it: with no change, and with a real one.

python -m tests.benchmarks.trainer [--seeds 10] [--only TEXT] [--chance]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from driftkeel import RetrainJob
from driftkeel.stats.odds import sigmoid
from driftkeel.trainer.retraining import Winner, retrain
from driftkeel.training.candidate import Current, Promotion, train
from driftkeel.training.estimator import Labeled, load_factory
from driftkeel.training.logistic import LogisticRegression
from driftkeel.training.recalibration import linear_copy
from driftkeel.training.target import BINARY
from tests.support.files.trainer_cases import TRAPS, VARIANTS, Log, reversed_odds, served_odds

UNCHANGED = {
    "1,000 rows": {"rows": 1000},
    "three rows for each id": {"rows": 1500, "visits": 3},
    "a dozen positives": {"rows": 1000, "intercept": -5},
    "a model that is as good as the new one": {"rows": 1000, "unlisted": 0.5},
}


def promoted(log):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        job = RetrainJob(log.write(folder), folder / "driftkeel.yml")
        result = retrain(job, log.estimator and load_factory(log.estimator), folder)
    return result.model if isinstance(result, Winner) else None


def cell(logs):
    ratios = [log.loss_ratio(model) for log in logs if (model := promoted(log))]
    return f"{len(ratios)}, {np.mean(ratios):.2f}" if ratios else "0"


def promoted_by_chance(seed, rows, intercept=-1.0, visits=1, unlisted=0.0):
    """Nothing changes. With `unlisted`, the served model also reads an input that is half noise, and so ties."""
    random, ids = np.random.default_rng(seed), np.arange(2 * rows) % (2 * rows if visits == 1 else rows // visits)
    X, (signal, noise) = random.normal(size=(2 * rows, 3)), random.normal(0, unlisted, (2, 2 * rows))
    odds = intercept + X @ [1.2, 0.7, 0.4] + signal
    labeled = Labeled(X, 1 * (random.logistic(size=2 * rows) < odds), groups=np.arange(2 * rows))[ids]
    scores = sigmoid(odds + noise)[ids]
    current = Current(scores) if unlisted else Current(scores, linear_copy(labeled.X, scores, BINARY), labeled.X)
    return isinstance(train(LogisticRegression, labeled, current, rows), Promotion)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--chance", action="store_true", help="count promotions by chance, without logs or traps")
    parser.add_argument("--only", default="", help="the settings whose names hold this")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    if arguments.chance:
        for name, settings in UNCHANGED.items():
            print(f"| {name} | {sum(promoted_by_chance(seed, **settings) for seed in seeds)} of {len(seeds)} |")
        return
    print("| Promoted, and their loss over the served model's | No change | Every effect reverses |\n|---|---|---|")
    for name, trap in ({"no trap": lambda log: log} | TRAPS | VARIANTS).items():
        if arguments.only in name:
            cells = [cell(trap(Log(seed, change)) for seed in seeds) for change in (served_odds, reversed_odds)]
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
