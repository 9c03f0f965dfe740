"""A churn model's files: five days of logged rows, in the last of which its scores came to mean the opposite."""

import time

import numpy as np
import pandas as pd

from driftkeel import Baseline
from driftkeel.stats.odds import sigmoid
from driftkeel.times import iso_time

TOKEN = "a-token-for-tests"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}

_CONFIG = """
interval: 1s
api: {{token_file: token}}
models:
  churn:
    baseline: {{file: baseline.json}}
    predictions: {{file: predictions.csv}}
    outcomes: {{file: outcomes.csv}}
    features: [usage, plan]
    segments: [region]
    retrain: {{url: "{trainer}/retrain", trigger: direct, bearer_token_file: token}}
"""


def customers(rows, sign, seed=0):
    random = np.random.default_rng(seed)
    usage, plan = random.normal(50, 10, rows), random.choice(["basic", "plus"], rows)
    effect = (50 - usage) / 8 + np.where(plan == "basic", 0.5, -0.5)
    columns = {"usage": usage, "plan": plan, "region": random.choice(["north", "south"], rows)}
    return pd.DataFrame(
        columns | {"score": sigmoid(effect - 1), "label": random.random(rows) < sigmoid(sign * effect - 1)}
    )


def write_churn(folder, trainer="http://127.0.0.1:9795", changed=True):
    """Returns the request that the exporter would send."""
    now, held_out = time.time() - 60, customers(2000, 1, seed=1)
    Baseline.from_predictions(held_out.score, held_out.label, version="v1").save(folder / "baseline.json")
    rows = customers(3000, np.repeat([1, -1 if changed else 1], [2400, 600]))
    rows["id"], rows["time"] = rows.index, list(map(iso_time, now - 144 * np.arange(3000)[::-1]))
    rows.loc[::50, "usage"] = np.nan
    rows.drop(columns="label").to_csv(folder / "predictions.csv", index=False)
    rows[["id", "label"]].to_csv(folder / "outcomes.csv", index=False)
    (folder / "token").write_text(TOKEN)
    (folder / "driftkeel.yml").write_text(_CONFIG.format(trainer=trainer))
    window = {"start": rows.time[2399], "end": iso_time(now), "rows": 600}
    return {"id": "first", "model": "churn", "version": "v1", "reason": "drift", "train_window": window}
