"""A window of hours or days lacks inputs that the model usually meets. A new model must be better on those too."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from driftkeel import RetrainJob
from driftkeel.times import iso_time
from driftkeel.trainer.retraining import Winner, retrain
from driftkeel.training.logistic import softmax
from tests.support.files.trainer_cases import DAY
from tests.trainer.test_tasks import CLASSES, KINDS, NOW, job, logged

EFFECTS = np.array([[0, 1.5, -1], [0, -0.5, 1.2]])


# Each gives the feature `c` of rows of these ages, in days, and its effect. A negative age is in the future.
def weekend(ages, random):
    flag = (ages - 3) % 7 < 2
    return 1.0 * flag, -5.0 * flag


def weekday(ages, random):
    day = (ages % 7).astype(int)
    return np.array(list("abcdefg"))[day], np.array([0, 0, 3, -3, 3, -3, 0])[day]


def hour(ages, random):
    hours = -ages % 1 * 24 // 1
    return hours, -2 * np.sin((hours - 2) / 6 * np.pi)


def idle_weekend(ages, random):
    return weekend(ages, random)[0], 0 * ages


def in_the_weekend(ages, random):
    return 1.0 * (ages % 7 < 2), 0 * ages


def lasting_shift(ages, random):
    values = random.normal(size=ages.size) + 2 * (ages < 2)
    return values, np.tanh(values - 2)


def new_category(ages, random):
    names = np.where(random.random(ages.size) < 0.6, "kept", np.where(ages < 2, "new", "old"))
    return names, 3.0 * (names == "old")


def tenure(ages, random):
    values = random.uniform(0, 3, ages.size) - ages
    return values, values / 10


def drawn(kind, feature, ages, changed, change, seed):
    random = np.random.default_rng(seed)
    X, (values, effect) = random.normal(size=(ages.size, 2)), feature(ages, random)
    usual = X @ EFFECTS
    odds = usual + np.outer(effect, [0, 1, 0])
    moved = {"level": [0, 1.5, 0], "slope": np.outer(1 + X[:, 1], [0, 1, 0]), "reversal": -2 * usual}[change]
    truth = odds + changed[:, None] * moved
    if kind == "regression":
        outputs, labels = odds[:, 1], truth[:, 1] + random.normal(size=ages.size)
    elif kind == "binary":
        outputs, labels = softmax(odds[:, :2])[:, 1], random.logistic(size=ages.size) < truth[:, 1]
    else:
        outputs, labels = softmax(odds), CLASSES[(truth + random.gumbel(size=truth.shape)).argmax(axis=1)]
    columns = {"time": NOW - ages * DAY, "a": X[:, 0], "b": X[:, 1], "c": values, "label": labels}
    return pd.DataFrame(columns | logged(kind, outputs)), outputs


def retrained(folder, kind, feature, days, change, boosted=False, seed=0):
    """The result, and the loss of whichever model then serves over that of the old one, in the next week."""
    ages = np.linspace(14, 0, int(min(14_000 / days, 30_000)))
    job(folder, kind, rows=drawn(kind, feature, ages, ages < days, change, seed)[0])
    config = yaml.safe_load((folder / "driftkeel.yml").read_text())
    config["models"]["m"]["features"].append("c")
    (folder / "driftkeel.yml").write_text(yaml.safe_dump(config, sort_keys=False))
    drawn(kind, feature, ages[::5] + 14, ages[::5] < 0, change, seed + 1)[0].to_csv(folder / "held_out.csv")
    window = {"start": iso_time(NOW - days * DAY), "end": iso_time(NOW + 1)}
    request = RetrainJob({"id": "1", "model": "m", "train_window": window}, folder / "driftkeel.yml")
    boosting = HistGradientBoostingRegressor if kind == "regression" else HistGradientBoostingClassifier
    result = retrain(
        request, partial(boosting, max_iter=15, max_depth=2, learning_rate=0.4) if boosted else None, folder
    )
    if not isinstance(result, Winner):
        return result, 1
    ages, model = np.linspace(0, -7, 10_000), result.model
    week, old = drawn(kind, feature, ages, ages <= 0, change, seed + 2)
    labels = week.label.map(model.classes.index) if model.classes else week.label
    old = old[:, [CLASSES.tolist().index(name) for name in model.classes]] if model.classes else old
    new, old = (model.target.losses(scores, labels.to_numpy()).mean() for scores in (model.score(week), old))
    return result, new / old


@pytest.mark.parametrize("boosted", [False, True])
@pytest.mark.parametrize(
    ("feature", "days", "change"), [(weekend, 2, "slope"), (weekday, 2, "slope"), (hour, 0.15, "level")]
)
@pytest.mark.parametrize("kind", KINDS)
def test_no_model_is_promoted_that_is_worse_over_a_week(tmp_path, kind, feature, days, change, boosted):
    result, ratio = retrained(tmp_path, kind, feature, days, change, boosted)
    assert ratio <= 1
    assert "usual values of c that the window lacks" in result.detail


@pytest.mark.parametrize("kind", ["binary", "probabilities", "regression"])
def test_a_recalibration_keeps_an_effect_that_the_window_does_not_show(tmp_path, kind):
    result, ratio = retrained(tmp_path, kind, weekend, 2, "level")
    assert ("recalibrated" in result.detail, ratio < 0.95) == (True, True)


@pytest.mark.parametrize("kind", KINDS)
def test_lacking_values_that_do_not_matter_delay_nothing(tmp_path, kind):
    assert retrained(tmp_path, kind, idle_weekend, 0.3, "reversal")[1] < 0.7


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_that_began_with_the_weekend_waits_for_a_weekday(tmp_path, kind):
    assert "may end when they are back" in retrained(tmp_path, kind, in_the_weekend, 2, "level")[0].detail


@pytest.mark.parametrize(("feature", "days"), [(lasting_shift, 2), (new_category, 2), (tenure, 2), (hour, 1)])
@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_values_that_are_gone_for_good_or_all_there_are_not_allowed_for(tmp_path, kind, feature, days):
    result, ratio = retrained(tmp_path, kind, feature, days, "reversal", boosted=True)
    assert ("lacks" in result.detail, ratio < 0.8) == (False, True)
