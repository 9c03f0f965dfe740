"""Quality estimated before labels come, beside NannyML's CBPE, under pure input shift.

Run it in the environment that `make bench` builds for NannyML:
    PYTHONPATH=exporter .bench/nannyml/bin/python -m tests.benchmarks.estimates
"""

import os
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import NOW, reading

SEEDS, ROWS, SHIFTS = 20, 20_000, (-1, -0.5, 0.5, 1)
# What each model makes of the true log odds.
MODELS = {
    "calibrated": lambda odds: odds,
    "class-weighted": lambda odds: odds + 1.5,
    "overconfident": lambda odds: 2 * odds,
    "saturating": lambda odds: 2 * np.tanh(odds / 2),
    "cubic": lambda odds: 0.5 * odds + 0.05 * odds**3,
    "floored": lambda odds: np.logaddexp(odds, -2.5),
    "20 leaves": lambda odds: np.round(odds.clip(-3.5, 2.5) / 0.3) * 0.3,
}


def draw(random, model, rows, shift=0):
    odds = random.normal(shift - 1, 1.4, rows)
    scores = 1 / (1 + np.exp(-model(odds)))
    return pd.DataFrame(
        {"score": scores, "guess": 1 * (scores > 0.5), "label": 1 * (random.logistic(size=rows) < odds)}
    )


def by_driftkeel(reference, windows):
    baseline = Baseline.from_predictions(reference.score, reference.label)
    expected = (
        judge("m", Evidence(baseline, reading(baseline, w.score), NOW), VerdictSettings()).insight.expected
        for w in windows
    )
    return [(quality.accuracy, quality.auc) for quality in expected]


def by_cbpe(reference, windows):
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    columns = {"y_pred_proba": "score", "y_pred": "guess", "y_true": "label"}
    estimator = nannyml.CBPE(["accuracy", "roc_auc"], problem_type="classification_binary", chunk_size=ROWS, **columns)
    unlabeled = pd.concat(windows, ignore_index=True).drop(columns="label")
    table = estimator.fit(reference).estimate(unlabeled).filter(period="analysis").to_df()
    return table[[("accuracy", "value"), ("roc_auc", "value")]].to_numpy()


def errors(model, baseline_rows, seed):
    random = np.random.default_rng(seed)
    reference, windows = draw(random, model, baseline_rows), [draw(random, model, ROWS, shift) for shift in SHIFTS]
    truth = np.array([(accuracy_score(w.label, w.guess), roc_auc_score(w.label, w.score)) for w in windows])
    return [np.abs(estimate(reference, windows) - truth).mean(axis=0) for estimate in (by_driftkeel, by_cbpe)]


def main():
    warnings.simplefilter("ignore")
    print("| Model | Baseline rows | Accuracy: ours | CBPE | AUC: ours | CBPE |\n|---|--:|--:|--:|--:|--:|")
    for name, model in MODELS.items():
        for rows in (1000, 10_000):
            points = 100 * np.mean([errors(model, rows, seed) for seed in range(SEEDS)], axis=0)
            print(f"| {name} | {rows:,} |", " | ".join(f"{error:.2f}" for error in points.T.ravel()), "|", flush=True)


if __name__ == "__main__":
    main()
