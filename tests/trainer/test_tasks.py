"""Every kind of model, retrained or recalibrated, and then judged by the exporter against its new baseline."""

import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

import driftkeel
from driftkeel import Baseline, RetrainJob
from driftkeel.times import iso_time
from driftkeel.trainer.retraining import retrain
from driftkeel.training.candidate import Rejection
from driftkeel.training.logistic import softmax
from driftkeel.training.recalibration import Recalibrated
from driftkeel.training.saved_model import load_model, save_model
from tests.support.files.trainer_cases import DAY

KINDS = ("binary", "probabilities", "classes", "regression")
CLASSES = np.array(["billing", "refund", "other"])
WEIGHTS = np.array([[0, 1.5, -1], [0, -0.5, 1.2]])
NOW = time.time() - 60


def logged(kind, outputs):
    if kind == "probabilities":
        return {f"p_{name}": outputs[:, at] for at, name in enumerate(CLASSES)}
    return {"class": CLASSES[outputs.argmax(axis=1)]} if kind == "classes" else {"score": outputs}


def drawn(kind, ages, sign=1, shift=0, seed=0, bend=0):
    """Rows that a model of the unchanged world scored. `sign` and `shift` are what has become of that world."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(ages.size, 2))
    odds = (X + bend * (X**2 - 1)) @ WEIGHTS
    truth = np.reshape(sign, (-1, 1)) * odds + np.reshape(shift, (-1, 1)) * [0, 1, 0]
    if kind == "regression":
        outputs, labels = 10 + odds[:, 1], 10 + truth[:, 1] + random.normal(size=ages.size)
    elif kind == "binary":
        outputs, labels = softmax(odds[:, :2])[:, 1], random.random(ages.size) < softmax(truth[:, :2])[:, 1]
    else:
        outputs, labels = softmax(odds), CLASSES[(truth + random.gumbel(size=truth.shape)).argmax(axis=1)]
    return pd.DataFrame(
        {"time": NOW - ages * DAY, "a": X[:, 0], "b": X[:, 1], "label": labels, **logged(kind, outputs)}
    )


def job(folder, kind, sign=1, shift=0, bend=0, rows=None, version="v7", weight=0, end=NOW + 1):
    ages = np.linspace(12, 0, 6000)
    rows = drawn(kind, ages, np.where(ages < 4, sign, 1), shift * (ages < 4), bend=bend) if rows is None else rows
    rows.to_csv(folder / "log.csv", index=False)
    drawn(kind, ages[:2000], shift=-weight, seed=1).to_csv(folder / "held_out.csv", index=False)
    model = {"baseline": {"file": "held_out.csv"}, "predictions": {"file": "log.csv"}, "features": ["a", "b"]}
    model |= {"task": "regression"} if kind == "regression" else {}
    if kind == "probabilities":
        model["columns"] = {"probabilities": {name: f"p_{name}" for name in CLASSES.tolist()}}
    (folder / "driftkeel.yml").write_text(yaml.safe_dump({"models": {"m": model}}, sort_keys=False))
    window = {"start": iso_time(NOW - 4 * DAY), "end": iso_time(end)}
    return RetrainJob({"id": "1", "model": "m", "version": version, "train_window": window}, folder / "driftkeel.yml")


def served(folder, kind, winner, rows):
    """The rows as the saved model scores them."""
    save_model(folder, "m", winner.model)
    model = load_model(folder, "m", winner.model.version)
    outputs = model.score(rows)
    outputs = outputs[:, [model.classes.index(name) for name in CLASSES]] if model.classes else outputs
    return rows.assign(**logged(kind, outputs))


def verdict_on(folder, kind, winner, **world):
    served(folder, kind, winner, drawn(kind, np.linspace(7, 0, 4000), seed=2, **world)).to_csv(folder / "log.csv")
    winner.baseline.save(folder / "new.json")
    config = folder / "driftkeel.yml"
    config.write_text(config.read_text().replace("held_out.csv", "new.json"))
    (verdict,) = driftkeel.check(config)
    return verdict


@pytest.mark.parametrize("boosted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_reversal_is_learnt_and_the_new_model_is_stable(tmp_path, kind, boosted):
    boosting = HistGradientBoostingRegressor if kind == "regression" else HistGradientBoostingClassifier
    factory = partial(boosting, max_iter=20, max_depth=2, learning_rate=0.3) if boosted else None
    winner = retrain(job(tmp_path, kind, sign=-1), factory, tmp_path)
    assert winner.detail.startswith("v7.1, fitted on")
    assert winner.losses["refit"] < 0.6 * winner.losses["current"]
    verdict = verdict_on(tmp_path, kind, winner, sign=-1)
    assert (verdict.version, verdict.drifting) == ("v7.1", ())
    assert verdict.outcome.ratio == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_best_possible_model_stays(tmp_path, kind):
    assert "against the current model's" in retrain(job(tmp_path, kind), None, tmp_path).detail
    assert isinstance(retrain(job(tmp_path, kind), None, tmp_path), Rejection)


@pytest.mark.parametrize("kind", ["binary", "probabilities", "regression"])
def test_a_new_base_rate_is_recalibrated(tmp_path, kind):
    winner = retrain(job(tmp_path, kind, shift=1.5), None, tmp_path)
    assert winner.detail.startswith("v7.1, recalibrated on")
    assert winner.model.estimator.slope == pytest.approx(1, abs=0.15)
    verdict = verdict_on(tmp_path, kind, winner, shift=1.5)
    assert verdict.drifting == ()
    assert verdict.outcome.ratio == pytest.approx(1, abs=0.1)


def test_the_trainers_own_model_is_recalibrated_again_and_again_with_its_ranking_kept(tmp_path):
    boosting = partial(HistGradientBoostingClassifier, max_iter=30, max_depth=2, learning_rate=0.3)
    first = winner = retrain(job(tmp_path, "binary", sign=-1, bend=1), boosting, tmp_path)
    ages = np.linspace(12, 0, 6000)
    for version, shift in (("v7.2", 1.5), ("v7.3", -1.5)):
        rows = served(tmp_path, "binary", winner, drawn("binary", ages, -1, shift * (ages < 4), seed=3, bend=1))
        winner = retrain(job(tmp_path, "binary", rows=rows, version=winner.model.version), boosting, tmp_path)
        assert (winner.model.version, type(winner.model.estimator)) == (version, Recalibrated)
        assert type(winner.model.base) is HistGradientBoostingClassifier
        assert np.diff(winner.model.score(rows)[first.model.score(rows).argsort()]).min() > -1e-9
        assert winner.model.score(rows[ages < 4]).mean() == pytest.approx(rows.label[ages < 4].mean(), abs=0.01)


def test_a_class_weighted_model_is_not_replaced_by_one_that_ranks_worse(tmp_path):
    rows = drawn("binary", np.linspace(12, 0, 6000), shift=-3, bend=1)
    result = retrain(job(tmp_path, "binary", rows=rows), None, tmp_path)
    assert result.losses["refit"] < result.losses["current"]
    assert "ranks better and only needs recalibrating" in result.detail


@pytest.mark.parametrize("factory", [None, partial(LogisticRegression, class_weight="balanced")])
@pytest.mark.parametrize(("sign", "rise", "how"), [(1, 0, None), (-1, 0, "fitted"), (1, 1.2, "recalibrated")])
def test_a_cutoff_keeps_its_meaning_for_a_class_weighted_model(tmp_path, factory, sign, rise, how):
    ages = np.linspace(12, 0, 12_000)
    rows = drawn("binary", ages, np.where(ages < 4, sign, 1), rise * (ages < 4) - 3)
    result = retrain(job(tmp_path, "binary", rows=rows, weight=3), factory, tmp_path)
    if how is None:
        assert isinstance(result, Rejection)
        return
    assert result.detail.startswith(f"v7.1, {how}")
    fresh = served(tmp_path, "binary", result, drawn("binary", ages, sign, rise - 3, seed=2))
    assert fresh.label[(fresh.score - 0.5).abs() < 0.1].mean() == pytest.approx(0.047, abs=0.02)
    assert verdict_on(tmp_path, "binary", result, sign=sign, shift=rise - 3).drifting == ()


@pytest.mark.parametrize("factory", [None, partial(LogisticRegression, class_weight="balanced")])
@pytest.mark.parametrize(("sign", "rise", "how"), [(1, 0, None), (-1, 0, "fitted"), (1, 1.5, "recalibrated")])
def test_a_rare_class_that_is_weighted_up_is_still_predicted(tmp_path, factory, sign, rise, how):
    ages = np.linspace(12, 0, 12_000)
    rows = drawn("probabilities", ages, np.where(ages < 4, sign, 1), rise * (ages < 4) - 4)
    result = retrain(job(tmp_path, "probabilities", rows=rows, weight=4), factory, tmp_path)
    if how is None:
        assert isinstance(result, Rejection)
        return
    assert result.detail.startswith(f"v7.1, {how}")
    fresh = served(tmp_path, "probabilities", result, drawn("probabilities", ages, sign, rise - 4, seed=2))
    assert (fresh.p_refund[fresh.label == "refund"] > 0.5).mean() > 0.6
    assert verdict_on(tmp_path, "probabilities", result, sign=sign, shift=rise - 4).drifting == ()


@pytest.mark.parametrize("shift", [-3, -1.5, 1.5, 3])
def test_a_class_whose_share_changed_long_ago_is_not_taken_for_a_weighted_one(tmp_path, shift):
    rows = drawn("probabilities", np.linspace(12, 0, 6000), shift=shift)
    assert retrain(job(tmp_path, "probabilities", rows=rows), None, tmp_path).detail.startswith("v7.1, recalibrated")


def test_the_class_weights_of_a_baseline_that_no_longer_serves_are_not_taken_over(tmp_path):
    assert isinstance(retrain(job(tmp_path, "binary", weight=3), None, tmp_path), Rejection)


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_that_later_labels_show_to_be_over_is_not_learnt(tmp_path, kind):
    ages, end = np.linspace(12, 0, 6000), NOW - 2.5 * DAY
    rows = drawn(kind, ages, np.where((ages < 4) & (ages > 2), -1, 1))
    assert "so the change is over" in retrain(job(tmp_path, kind, rows=rows, end=end), None, tmp_path).detail
    assert retrain(job(tmp_path, kind, sign=-1, end=end), None, tmp_path).detail.startswith("v7.1, fitted")


@pytest.mark.parametrize("come", [0, 0.2])
def test_late_positives_do_not_make_a_higher_rate_look_over(tmp_path, come):
    ages = np.linspace(12, 0, 6000)
    rows = drawn("binary", ages, shift=1.5 * (ages < 4))
    rows["label"] = (1 * rows.label).mask(rows.label & (ages < 2) & (np.arange(6000) % 10 >= 10 * come))
    winner = retrain(job(tmp_path, "binary", rows=rows, end=NOW - 2 * DAY), None, tmp_path)
    assert winner.detail.startswith("v7.1, recalibrated")


def test_a_model_that_has_long_ranked_backwards_is_replaced(tmp_path):
    rows = drawn("binary", np.linspace(12, 0, 6000), sign=-1, bend=1)
    assert retrain(job(tmp_path, "binary", rows=rows), None, tmp_path).detail.startswith("v7.1, fitted on")


@pytest.mark.parametrize("ages", [[1], [2, 1], [400]])
@pytest.mark.parametrize("kind", KINDS)
def test_next_to_no_rows_are_rejected(tmp_path, kind, ages):
    few = job(tmp_path, kind, rows=drawn(kind, np.array(ages)))
    assert len(few.rows()) == (ages != [400]) * len(ages)
    assert isinstance(retrain(few, None, tmp_path), Rejection)


def test_a_new_class_is_learnt_and_a_vanished_one_keeps_its_output(tmp_path):
    ages = np.linspace(12, 0, 6000)
    rows = drawn("probabilities", ages)
    rows["label"] = rows.label.mask((ages < 4) & (rows.label == "other"), "fraud")
    boosting = partial(HistGradientBoostingClassifier, max_iter=10, max_depth=2, early_stopping=True)
    model = retrain(job(tmp_path, "probabilities", rows=rows), boosting, tmp_path).model
    shares = dict(zip(model.classes, model.score(rows).mean(axis=0), strict=True))
    assert list(shares) == [*CLASSES, "fraud"]
    assert shares["other"] < 0.01 < 0.2 < shares["fraud"]


def test_a_regression_is_known_by_its_baseline(tmp_path):
    request, config = job(tmp_path, "regression", sign=-1).request, tmp_path / "driftkeel.yml"
    Baseline.from_predictions([9, 11], [8, 12], task="regression").save(tmp_path / "baseline.json")
    config.write_text(config.read_text().replace("task: regression", "").replace("held_out.csv", "baseline.json"))
    assert retrain(RetrainJob(request, config), None, tmp_path).baseline.task == "regression"


@pytest.mark.parametrize("kind", ["probabilities", "regression"])
def test_the_traps_catch_no_other_task(tmp_path, kind):
    ages = np.linspace(12, 0, 6000)
    rows = drawn(kind, ages)
    slow = rows.label > 10 if kind == "regression" else rows.label == "refund"
    for trap in ({"label": rows.label.mask(slow & (ages < 3))}, {"b": rows.label}):
        assert isinstance(retrain(job(tmp_path, kind, rows=rows.assign(**trap)), None, tmp_path), Rejection)


@pytest.mark.parametrize("kind", ["binary", "probabilities", "regression"])
@pytest.mark.parametrize("world", [{"sign": -1}, {"shift": 1.5}], ids=min)
def test_a_log_that_keeps_few_of_some_labels_is_learnt_by_its_weights(tmp_path, kind, world):
    ages = np.linspace(12, 0, 24000)
    rows = drawn(kind, ages, np.where(ages < 4, world.get("sign", 1), 1), world.get("shift", 0) * (ages < 4))
    rows["w"] = np.where(rows.label < 10 if kind == "regression" else rows.label.isin([False, "billing"]), 5, 1)
    request = job(tmp_path, kind, rows=rows[rows.index % rows.w == 0]).request
    config = yaml.safe_load((tmp_path / "driftkeel.yml").read_text())
    config["models"]["m"].setdefault("columns", {})["weight"] = "w"
    (tmp_path / "driftkeel.yml").write_text(yaml.safe_dump(config, sort_keys=False))
    winner = retrain(RetrainJob(request, tmp_path / "driftkeel.yml"), None, tmp_path)
    verdict = verdict_on(tmp_path, kind, winner, **world)
    assert (verdict.drifting, verdict.psi.estimate < 0.03) == ((), True)
    assert verdict.outcome.ratio == pytest.approx(1, abs=0.1)
