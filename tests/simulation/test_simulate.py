from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from driftkeel import simulate
from driftkeel.errors import ConfigError, DataError
from driftkeel.simulation.scenarios import concept_drift
from driftkeel.simulation.simulate import POLICIES, Simulation
from driftkeel.stats.odds import sigmoid

STREAM = concept_drift(3)
SIZES = {"reference_rows": 400, "batch_rows": 200}


@pytest.mark.parametrize("policy", POLICIES)
def test_no_score_depends_on_its_own_or_a_later_label(policy):
    flipped = np.where(np.arange(3000) < 2000, STREAM.y, 1 - STREAM.y)
    one, other = (simulate(STREAM.X, y, policy=policy, **SIZES).scores for y in (STREAM.y, flipped))
    assert np.array_equal(one[: 2200 - 400], other[: 2200 - 400])


@pytest.mark.parametrize("batch_rows", [7, 333, 5000])
def test_every_row_after_the_reference_is_scored(batch_rows):
    result = simulate(STREAM.X, STREAM.y, reference_rows=410, batch_rows=batch_rows)
    assert result.scores.shape == (2590,)
    assert ((result.scores > 0) & (result.scores < 1)).all()
    assert 1500 < result.alarms[0] <= result.promotions[0] <= 3000


@pytest.mark.parametrize(
    ("shaped", "estimator"),
    [
        (np.sign, None),
        (np.asarray, partial(DecisionTreeClassifier, max_depth=3, min_samples_leaf=30, random_state=0)),
        (np.asarray, partial(RandomForestClassifier, 15, min_samples_leaf=3, random_state=0)),
    ],
    ids=["a few categories", "a small tree", "a forest, which learns by heart"],
)
def test_a_new_model_does_not_drift_from_its_own_baseline(shaped, estimator):
    random = np.random.default_rng(0)
    X = shaped(random.normal(size=(5000, 3)))
    y = random.random(5000) < sigmoid(X @ [1.5, -1, 0.5] * np.repeat([1, -1], [2000, 3000]))
    result = simulate(X, y, estimator=estimator, **SIZES)
    assert result.alarms == [2200]
    assert result.promotions


@pytest.mark.parametrize("batch_rows", [500, 200])
def test_a_thin_model_is_refined_as_its_data_doubles_without_another_alarm(batch_rows):
    stream = concept_drift(2, rows=12_000)
    result = simulate(stream.X, stream.y, reference_rows=400, batch_rows=batch_rows)
    changed_rows = np.array(result.promotions) - stream.change
    assert len(result.alarms) == 1
    assert 3 <= changed_rows.size <= 5
    assert (changed_rows[1:] >= 1.7 * changed_rows[:-1]).all()


def test_a_third_retrain_without_a_stable_spell_needs_an_operator_who_comes_at_once():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1))
    y = random.random(3000) < sigmoid(3 * X[:, 0] * np.repeat([1, -1, 1, -1], [1000, 200, 200, 1600]))
    result = simulate(X, y, **SIZES)
    assert result.alarms == result.promotions[:3] == [1200, 1400, 1600]
    assert result.resumes == [1600]


@pytest.mark.parametrize(("rows_between_changes", "resumes"), [(200, [1600, 2000]), (800, [])])
def test_an_operator_is_needed_for_each_loop_and_not_after_a_stable_spell(rows_between_changes, resumes):
    random = np.random.default_rng(0)
    signs = np.repeat([1, -1, 1, -1, 1, -1], [1000, *[rows_between_changes] * 5])
    X = random.normal(size=(signs.size, 1))
    result = simulate(X, random.random(signs.size) < sigmoid(3 * X[:, 0] * signs), **SIZES)
    assert len(result.alarms) == 5
    assert result.resumes == resumes


def test_lists_booleans_and_data_frames_give_the_same_scores():
    expected = simulate(STREAM.X, STREAM.y, **SIZES).scores
    index = np.arange(3000)[::-1]
    for X, y in (
        (STREAM.X.tolist(), STREAM.y.astype(bool).tolist()),
        (pd.DataFrame(STREAM.X, index=index), pd.Series(STREAM.y == 1, index=index)),
    ):
        assert simulate(X, y, **SIZES).scores == pytest.approx(expected)


def test_text_gaps_and_constant_columns_are_usable():
    frame = pd.DataFrame({"use": np.where(STREAM.X[:, 1] > 50, "high", "low"), "tenure": STREAM.X[:, 0], "one": 1})
    frame["tickets"] = pd.array(STREAM.X[:, 2], dtype="Int64")
    frame["day"] = pd.Timestamp("2026-01-01")
    frame.loc[::9, ["use", "tenure", "tickets"]] = None
    result = simulate(frame, STREAM.y, **SIZES)
    assert len(result.alarms) == 1
    assert result.precision_at_k(2000) > result.base_rate(2000) + 0.08


def test_an_estimator_may_pick_a_data_frames_columns_by_name():
    def pipeline():
        return make_pipeline(make_column_transformer((StandardScaler(), ["usage"])), LogisticRegression())

    frame = pd.DataFrame({"usage": STREAM.X[:, 1], "note": "unused"})
    assert simulate(frame, STREAM.y, estimator=pipeline, **SIZES).promotions[0] > 1500


def test_gradient_boosting_is_not_judged_by_its_training_loss():
    def boosting():
        return HistGradientBoostingClassifier(max_iter=20, max_depth=3)

    result = simulate(STREAM.X, STREAM.y, estimator=boosting, **SIZES)
    assert 1500 < result.alarms[0] <= result.promotions[0]
    assert result.log_loss(2400) < result.log_loss(1500, 1600) - 0.05


@pytest.mark.parametrize("policy", POLICIES)
def test_stretches_of_one_class_break_no_estimator(policy):
    y = np.where(np.arange(3000) % 1000 < 600, 0, STREAM.y)
    assert np.isfinite(simulate(STREAM.X, y, estimator=LogisticRegression, policy=policy, **SIZES).scores).all()


def test_tied_scores_share_the_top_places():
    assert Simulation(np.full(4, 0.5), np.array([1, 0, 0, 0]), [], [], 0, 4).precision_at_k() == 0.25


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"y": STREAM.y[1:]}, "3,000 rows for 2,999 labels"),
        ({"y": STREAM.y * 2}, "labels must be 1 and 0"),
        ({"y": np.append(STREAM.y[1:], np.nan)}, "1 of the rows have no label"),
        ({"X": STREAM.X[:, 0]}, "one column per feature"),
        ({"X": np.full((3000, 1), "a")}, "table of numbers"),
        ({"reference_rows": 3000}, "fewer than the table's 3,000"),
        ({"reference_rows": 5}, "at least 30 rows"),
        ({"batch_rows": 0}, "at least one row"),
        ({"policy": "best"}, "choose from default"),
        ({"estimator": LogisticRegression()}, "class or function"),
        ({"estimator": LinearRegression}, "which LinearRegression lacks"),
    ],
)
def test_a_wrong_call_says_why(wrong, message):
    with pytest.raises((DataError, ConfigError), match=message):
        simulate(**{"X": STREAM.X, "y": STREAM.y, **SIZES} | wrong)
