"""Sends the trainer a request in each setting that could mislead it: with no change, and with a real one.

python -m tests.benchmarks.trainer [--seeds 10] [--only TEXT]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from driftkeel import RetrainJob
from driftkeel.trainer.retraining import Winner, retrain
from driftkeel.training.estimator import load_factory
from tests.support.files.trainer_cases import TRAPS, VARIANTS, Log, reversed_odds, served_odds


def promoted(log):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        job = RetrainJob(log.write(folder), folder / "driftkeel.yml")
        result = retrain(job, log.estimator and load_factory(log.estimator), folder)
    return result.model if isinstance(result, Winner) else None


def cell(logs):
    ratios = [log.loss_ratio(model) for log in logs if (model := promoted(log))]
    return f"{len(ratios)}, {np.mean(ratios):.2f}" if ratios else "0"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--only", default="", help="the settings whose names hold this")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| Promoted, and their loss over the served model's | No change | Every effect reverses |\n|---|---|---|")
    for name, trap in ({"no trap": lambda log: log} | TRAPS | VARIANTS).items():
        if arguments.only in name:
            cells = [cell(trap(Log(seed, change)) for seed in seeds) for change in (served_odds, reversed_odds)]
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
