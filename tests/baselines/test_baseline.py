import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel import Baseline
from driftkeel.errors import DataError
from driftkeel.signals.detector import Evidence
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import NOW, calibrated, reading

FORMATS = Path(__file__).with_name("formats")
SCORES, LABELS = calibrated(np.random.default_rng(0), 600)
REGIONS = np.tile(["EU", "US"], 300)
FULL = Baseline.from_predictions(
    SCORES,
    LABELS,
    features={"tenure": SCORES * 40, "plan": REGIONS},
    segments={"region": REGIONS},
    version="v7",
    effective_from=datetime.fromisoformat("2026-10-01"),
    provisional=True,
)
KINDS = {
    "binary": FULL,
    "shares": Baseline.from_distribution({"a": 60, "b": 40}),
    "classes": Baseline.from_predictions(classes=REGIONS, labels=np.sort(REGIONS), segments={"region": REGIONS}),
    "probabilities": Baseline.from_predictions(probabilities={"US": SCORES, "EU": 1 - SCORES}, labels=REGIONS),
    "regression": Baseline.from_predictions(SCORES * 100, LABELS * 100, task="regression"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_baseline_comes_back_whole(tmp_path, kind):
    KINDS[kind].save(tmp_path / "new" / "baseline.json")
    loaded = Baseline.load(tmp_path / "new" / "baseline.json")
    assert (loaded.to_json(), loaded.identity) == (KINDS[kind].to_json(), KINDS[kind].identity)


def test_format_1_opens_with_the_same_identity():
    baseline = Baseline.load(FORMATS / "1.json")
    assert (baseline.version, baseline.effective_from, baseline.provisional) == ("v7", 1790812800, True)
    assert (baseline.output.counts.rows, list(baseline.features)) == (600, ["tenure", "plan"])
    assert (list(baseline.segments["region"]), baseline.identity) == (["EU", "US"], "66c20e7d0364")


def test_a_newer_format_is_refused():
    with pytest.raises(DataError, match=r"format version 2.*upgrade driftkeel"):
        Baseline.from_json(json.dumps(json.loads(FULL.to_json()) | {"format_version": 2}))


def test_half_a_file_is_named(tmp_path):
    (tmp_path / "half.json").write_text(FULL.to_json()[:900])
    with pytest.raises(DataError, match=r"half\.json: not complete JSON"):
        Baseline.load(tmp_path / "half.json")


junk = st.sampled_from([None, -1, 0, 1e308, "x", [], {}, [[1]], [None], True, 10**30])


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_file_is_refused_or_can_be_judged(data):
    document = node = json.loads(FULL.to_json())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 3))):
            break
        node = node[key]
    node[key] = data.draw(junk)
    try:
        baseline = Baseline.from_json(json.dumps(document))
    except DataError:
        return
    assert judge(
        "m",
        Evidence(baseline, reading(baseline, SCORES, LABELS if baseline.outcomes else None), NOW),
        VerdictSettings(),
    ).explanation


def test_identity_is_the_predictions_and_not_the_settings():
    assert Baseline.from_predictions(SCORES[::-1], LABELS[::-1], bins=7).identity == FULL.identity
    assert Baseline.from_predictions(SCORES, 1 - LABELS).identity != FULL.identity
    assert Baseline.from_predictions(SCORES[1:], LABELS[1:]).identity != FULL.identity


def test_the_file_is_small_and_holds_no_ids():
    scores, labels = calibrated(np.random.default_rng(0), 100_000)
    ids = [f"customer-{row}" for row in range(100_000)]
    text = Baseline.from_predictions(scores, labels, features={"who": ids}, segments={"who": ids}).to_json()
    assert len(text) < 50_000
    assert "customer" not in text


@pytest.mark.parametrize(("customers", "id_of"), [(30, int), (30, "u{}".format), (150, None)])
def test_a_column_that_holds_recurring_ids_names_none_of_them(customers, id_of):
    scores, labels = calibrated(np.random.default_rng(0), 3000)
    owners = np.arange(3000) % customers
    columns = {"email": [f"customer-{owner}" for owner in owners], "plan": ["ab"[owner % 2] for owner in owners]}
    ids = id_of and list(map(id_of, owners))
    baseline = Baseline.from_predictions(scores, labels, features=columns, segments=columns, ids=ids)
    assert "customer" not in baseline.to_json()
    assert baseline.features["plan"].counts.names == tuple(baseline.segments["plan"]) == ("a", "b")


@pytest.mark.parametrize("id_of", [int, str])
def test_numeric_ids_do_not_become_the_edges_of_bins(id_of):
    scores, labels = calibrated(np.random.default_rng(0), 3000)
    owners = 7_700_000 + np.arange(3000) % 30
    features = {"who": owners.astype(float), "tenure": owners % 100}
    baseline = Baseline.from_predictions(scores, labels, features=features, ids=list(map(id_of, owners)))
    assert list(baseline.features) == ["tenure"]


@pytest.mark.parametrize(("weights", "exact"), [((0.7, 0.29), True), ((70, 30), True), ((700, 300), False)])
def test_shares_are_told_from_counts(weights, exact):
    assert Baseline.from_distribution(dict(zip("ab", weights, strict=True))).output.exact is exact


@pytest.mark.parametrize("labels", [[True, False], ["Yes", "no"], [1.0, 0.0]])
def test_labels_in_ordinary_spellings(labels):
    assert Baseline.from_predictions([0.9, 0.1], labels).outcomes.losses.mean_loss == pytest.approx(-np.log(0.9))


def test_probabilities_belong_to_classes_by_name():
    baseline = Baseline.from_predictions(probabilities={"z": [0.8], "a": [0.2]}, labels=["a"])
    assert baseline.output.counts.by_name() == {"z": 1}
    assert baseline.outcomes.losses.mean_loss == pytest.approx(-np.log(0.2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no scores, classes or probabilities"),
        ({"scores": []}, "no scores"),
        ({"scores": [20, 80]}, "divide percentages by 100"),
        ({"scores": [[0.2, 0.8]]}, "pass column 1"),
        ({"scores": [0.2, 0.8], "labels": [1]}, "labels has 1 values for 2 predictions"),
        ({"scores": [0.2, 0.8], "labels": ["cat", "dog"]}, "labels must be 1 and 0"),
        ({"scores": [0.2, 0.8], "classes": [1]}, "classes has 1 values for 2 predictions"),
        ({"probabilities": np.full((4, 2), 0.5)}, "a column for each name"),
        ({"classes": REGIONS, "labels": LABELS}, "the labels have no class in common"),
        ({"probabilities": {"p_0": 1 - SCORES, "p_1": SCORES}, "labels": LABELS}, "the labels have no class in common"),
    ],
)
def test_unusable_rows_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Baseline.from_predictions(**arguments)


def test_shares_that_do_not_add_up_are_not_taken_for_a_baseline_of_one_row():
    with pytest.raises(DataError, match=r"shares sum to 0\.8"):
        Baseline.from_distribution({"a": 0.5, "b": 0.3})


@pytest.mark.parametrize(
    ("values", "dtype", "names"),
    [
        ([True, False, None], "boolean", ("", "false", "true")),
        ([1, 2, 3], "category", ("1", "2", "3")),
        (["007", "010", None], "string", ("", "007", "010")),
        ([0.5, 1.5, pd.NA], "object", ()),
        ([1, 2, None], "Int64", ()),
    ],
)
def test_a_data_frames_types_say_which_features_are_numeric(values, dtype, names):
    frame = pd.DataFrame({"x": pd.Series(values * 200, dtype=dtype)})
    assert Baseline.from_predictions(SCORES, features=frame).features["x"].counts.names == names


@pytest.mark.parametrize("time", ["2026-10-01", date(2026, 10, 1), np.datetime64("2026-10-01"), np.int64(1790812800)])
def test_arguments_as_a_training_script_has_them(time):
    made = Baseline.from_predictions([np.float32(1 + 1e-7), pd.NA, 0.2], effective_from=time, provisional=np.True_)
    saved = Baseline.from_json(made.to_json())
    assert (saved.effective_from, saved.provisional, saved.output.counts.rows) == (1790812800, True, 3)


def test_a_name_that_is_not_text_is_refused():
    with pytest.raises(DataError):
        Baseline.from_json(KINDS["shares"].to_json().replace('"a"', '"\\ud800"'))


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"])
def test_a_time_off_the_calendar_is_refused(time):
    with pytest.raises(DataError, match="not between the years"):
        Baseline.from_json(json.dumps(json.loads(FULL.to_json()) | {"effective_from": time}))
