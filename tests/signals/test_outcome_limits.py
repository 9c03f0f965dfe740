"""The measures of quality at a cutoff, and the user's own limits on them."""

import numpy as np
import pytest
from sklearn import metrics

import driftkeel
from driftkeel.signals.signal import State
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import binary, classes, probabilities, regression
from tests.support.simulated.traffic import DAY, at, write_parquet

NOW = at(7)


def verdict(folder, rows, output, **model):
    write_parquet(
        folder / "log.parquet",
        output | {"time": np.linspace(NOW - 6 * DAY, NOW, len(rows.labels))} | {"label": rows.labels},
    )
    own = {"baseline": {"file": "log.parquet"}, "predictions": {"file": "log.parquet"}}
    return driftkeel.check(write_config(folder, {"m": own | model}), NOW).verdicts[0]


def exact(rows, cutoff):
    decided = rows.output > cutoff
    return {
        "precision": metrics.precision_score(rows.labels, decided),
        "recall": metrics.recall_score(rows.labels, decided),
        "accuracy": metrics.accuracy_score(rows.labels, decided),
        "auc": metrics.roc_auc_score(rows.labels, rows.output),
        "average_precision": metrics.average_precision_score(rows.labels, rows.output),
    }


@pytest.mark.parametrize(("count", "centre", "cutoff"), [(5000, -1, 0.3712), (150_000, -5, 0.0421)])
def test_the_measures_are_those_of_scikit_learn(tmp_path, count, centre, cutoff):
    rows = binary(np.random.default_rng(0), count, centre=centre)
    quality = verdict(tmp_path, rows, {"score": rows.output}, cutoff=cutoff).insight.quality
    for name, value in exact(rows, cutoff).items():
        assert getattr(quality, name) == pytest.approx(
            value, abs=0.004 if name in ("auc", "average_precision") else 1e-12
        )


@pytest.mark.parametrize("measure", ["auc", "average_precision", "precision", "recall", "accuracy"])
@pytest.mark.parametrize(("above", "state"), [(-0.01, State.STABLE), (0.008, State.WATCH), (0.07, State.DRIFT)])
def test_a_limit_is_drift_once_missed_by_more_than_noise(tmp_path, measure, above, state):
    rows = binary(np.random.default_rng(0), 8000)
    least = round(exact(rows, 0.4)[measure] + above, 3)
    found = verdict(tmp_path, rows, {"score": rows.output}, cutoff=0.4, thresholds={"at_least": {measure: least}})
    assert found.outcome.state is state
    assert (
        (f"under its limit of {least:g}" in found.explanation) == bool(found.retrain_signals) == (state is State.DRIFT)
    )


def test_a_limit_that_cannot_be_measured_is_an_error(tmp_path):
    rows = classes(np.random.default_rng(0), 500)
    signal = verdict(tmp_path, rows, {"class": rows.output}, thresholds={"at_least": {"auc": 0.7}}).outcome
    assert (signal.state, "at_least.auc needs a binary model" in signal.detail) == (State.ERROR, True)


@pytest.mark.parametrize("draw", [classes, probabilities])
def test_each_class_has_its_recall(tmp_path, draw):
    rows = draw(np.random.default_rng(0), 3000)
    columns, model, decided = {"class": rows.output}, {}, rows.output
    if draw is probabilities:
        columns, decided = {f"p{k}": rows.output[:, k].copy() for k in range(4)}, rows.output.argmax(axis=1)
        model = {"columns": {"probabilities": {str(k): f"p{k}" for k in range(4)}}}
    recalls = {one.name: one.recall for one in verdict(tmp_path, rows, columns, **model).insight.class_recalls}
    assert [recalls[name] for name in "0123"] == pytest.approx(metrics.recall_score(rows.labels, decided, average=None))


def test_a_regression_has_its_bias(tmp_path):
    rows = regression(np.random.default_rng(0), 3000)
    bias = verdict(tmp_path, rows, {"score": rows.output + 2}, task="regression").insight.quality.bias
    assert bias == pytest.approx(np.mean(rows.output + 2 - rows.labels))
