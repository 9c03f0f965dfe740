"""What the peers share: pandas frames for each model, and the CPU time from here on."""

import json
import time
from importlib.metadata import version

import numpy as np
import pandas as pd
import pyarrow.parquet


def log_loss(frame):
    score = np.clip(frame["score"].to_numpy(), 1e-6, 1 - 1e-6)
    return float(-np.log(np.where(frame["label"].to_numpy() == 1, score, 1 - score)).mean())


def run(package, judge):
    """`judge(baseline, current, numeric, categorical)` returns the score's drift and the log-loss ratio."""
    began = time.process_time()
    names = [name for name in pyarrow.parquet.read_schema("baseline.parquet").names if name not in ("id", "time")]
    baseline, current = (pd.read_parquet(path, columns=names) for path in ("baseline.parquet", "log/0.parquet"))
    numeric, categorical = ([name for name in names if name[0] == kind] for kind in "nc")
    pairs = [(baseline, current)]
    if "model" in names:
        pairs = [
            (old, new) for (_, old), (_, new) in zip(baseline.groupby("model"), current.groupby("model"), strict=True)
        ]
    results = [judge(old, new, ["score", *numeric], categorical) for old, new in pairs]
    print(json.dumps({"cpu": time.process_time() - began, "ratio": results[0][1], "version": version(package)}))
