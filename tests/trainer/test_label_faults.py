"""A fault in the labels' feed is not learned, and a real change in them is."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import HistGradientBoostingClassifier

from driftkeel import RetrainJob
from driftkeel.trainer.retraining import Winner, retrain
from tests.support.files.trainer_cases import DAY
from tests.trainer.test_tasks import drawn, job

AGES = np.linspace(21, 0, 15_000)
SOME = np.random.default_rng(1).random(AGES.size) < 0.4
FAULTS = {
    "cents": ("regression", lambda labels: 100 * labels),
    "thousands": ("regression", lambda labels: labels / 1000),
    "zeros": ("regression", lambda labels: labels * SOME),
    "a stand-in": ("regression", lambda labels: labels.where(~SOME, -1)),
    "all positive": ("binary", lambda labels: labels | True),
    "a default class": ("probabilities", lambda labels: pd.Series("other", labels.index)),
}


def retrained(folder, kind, rows):
    return retrain(job(folder, kind, rows=rows), None, folder)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_feed_is_left_out(tmp_path, fault):
    kind, spoiled = FAULTS[fault]
    rows = drawn(kind, AGES)
    result = retrained(tmp_path, kind, rows.assign(label=rows.label.where(AGES > 3, spoiled(rows.label))))
    assert (isinstance(result, Winner), "the label looks broken" in result.detail) == (False, True)


@pytest.mark.parametrize(("kind", "shift"), [("regression", 20), ("regression", -7), ("binary", 2.5), ("binary", -2.5)])
def test_a_large_real_change_is_learned(tmp_path, kind, shift):
    result = retrained(tmp_path, kind, drawn(kind, AGES, shift=shift * (AGES < 7)))
    assert (isinstance(result, Winner), "left out" in result.detail) == (True, False)


def with_keys(folder, kind, rows, **keys):
    request = job(folder, kind, rows=rows).request
    config = yaml.safe_load((folder / "driftkeel.yml").read_text())
    config["models"]["m"] |= keys
    (folder / "driftkeel.yml").write_text(yaml.safe_dump(config, sort_keys=False))
    window = {"start": request.train_window.start, "end": request.train_window.end}
    return RetrainJob({"id": "1", "model": "m", "train_window": window}, folder / "driftkeel.yml")


@pytest.mark.parametrize(("effect", "is_learned"), [(2, True), (0, False)])
def test_a_new_category_is_sound_if_its_labels_differ(tmp_path, effect, is_learned):
    is_new = SOME & (AGES < 7)
    plans = np.where(is_new, "max", np.resize(["basic", "plus"], AGES.size))
    rows = drawn("regression", AGES, shift=effect * is_new).assign(plan=plans)
    result = retrain(with_keys(tmp_path, "regression", rows, features=["a", "b", "plan"]), None, tmp_path)
    assert (isinstance(result, Winner), "looks broken" in result.detail) == (is_learned, not is_learned)


def test_labels_that_are_rewritten_for_days_are_waited_for(tmp_path):
    rows = drawn("regression", AGES).assign(id=range(AGES.size))
    drafts = [
        rows.assign(label=share * rows.label, label_time=rows.time + day * DAY)
        for day, share in enumerate([0.6, 0.8, 1])
    ]
    pd.concat(drafts)[["id", "label", "label_time"]].to_csv(tmp_path / "labels.csv", index=False)
    request = with_keys(tmp_path, "regression", rows, outcomes={"file": "labels.csv"})
    result = retrain(request, None, tmp_path)
    assert (isinstance(result, Winner), "other labels are still to come" in result.detail) == (False, True)


@pytest.mark.parametrize(("bend", "result"), [(0, "recalibrated"), (1, "never get a label")])
def test_where_only_low_scores_get_labels_no_new_model_is_fitted(tmp_path, bend, result):
    rows = drawn("binary", AGES, shift=1.5 * (AGES < 4), bend=bend)
    request = job(tmp_path, "binary", rows=rows.assign(label=(1.0 * rows.label).where(rows.score < 0.6)))
    assert result in retrain(request, HistGradientBoostingClassifier, tmp_path).detail
