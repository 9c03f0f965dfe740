"""A folder with a model's logs and config, as a user would have it."""

import csv

import numpy as np
import yaml

from driftkeel.times import iso_time
from tests.support.simulated.summaries import calibrated


def write_csv(path, **columns):
    if "time" in columns:
        columns["time"] = [iso_time(moment) for moment in columns["time"]]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def write_held_out(folder, **columns):
    scores, labels = calibrated(np.random.default_rng(0), 3000)
    write_csv(folder / "baseline.csv", score=scores, label=labels, **columns)
    return scores, labels


def write_config(folder, models=None, **top):
    """By default one model, `m`, on baseline.csv and predictions.csv."""
    defaults = {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "predictions.csv"}}
    config = {"defaults": defaults, "models": models or {"m": {}}, **top}
    (folder / "driftkeel.yml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "driftkeel.yml"
