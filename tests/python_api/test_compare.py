import json
import subprocess
import sys
import tempfile
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

import driftkeel
from driftkeel.errors import ConfigError, DataError
from tests.support.simulated.summaries import calibrated

ROWS = 2000
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "backed by Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "filtered": lambda frame: frame.sample(frac=1, random_state=1).set_axis(np.arange(len(frame)) % 7),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: pa.Table.from_pandas(frame).to_reader(300),
}


def rows(seed, shift=0.0, size=ROWS):
    random = np.random.default_rng(seed)
    scores, labels = calibrated(random, size, shift)
    plans = random.choice(["basic", "pro", None], size, p=[0.6 - shift / 3, 0.3 + shift / 3, 0.1])
    return pd.DataFrame({"score": scores, "label": labels, "plan": plans, "age": random.normal(40, 9, size)})


def by_hand(expected, actual):
    cuts = np.quantile(expected, np.arange(1, 10) / 10)
    e, a = (np.bincount(np.searchsorted(cuts, side), minlength=10) / len(side) for side in (expected, actual))
    return ((a - e) * np.log((a + 1e-4) / (e + 1e-4))).sum()


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_each_kind_of_table_gives_the_figures_of_a_calculation_by_hand(convert):
    before, now = rows(0), rows(1, shift=1.0)
    now.loc[::10, "label"] = np.nan
    verdict = driftkeel.compare(convert(before), convert(now), features=["plan", "age"])
    labeled = now.dropna(subset="label")
    assert (verdict.psi.state, verdict.psi.score) == ("drift", pytest.approx(by_hand(before.score, now.score)))
    assert verdict.outcome.ratio == pytest.approx(
        log_loss(labeled.label, labeled.score) / log_loss(before.label, before.score)
    )
    plan, age = verdict.insight.features
    assert (plan.name, plan.moved, age.moved) == ("plan", True, False)
    assert plan.current_missing == pytest.approx(now.plan.isna().mean())
    assert (verdict.notes, "since" in verdict.explanation) == ((), False)


def test_the_same_world_is_stable_and_shuffled_labels_are_not():
    before, now = rows(0), rows(1)
    assert driftkeel.compare(before, now).state == "stable"
    verdict = driftkeel.compare(before, now.assign(label=now.label.to_numpy()[::-1]))
    assert (verdict.psi.state, verdict.outcome.state) == ("stable", "drift")
    assert driftkeel.compare(before, now.drop(columns="label")).outcome is None
    assert driftkeel.compare(before, now[:12]).psi.reason == "too_few"
    assert driftkeel.compare(before, now[:0]).psi.reason == "no_data"


def test_a_psi_just_past_the_limit_is_drift_and_times_do_not_matter():
    before, now = rows(0, size=9000), rows(1, shift=0.66, size=9000)
    now["time"] = now["label_time"] = pd.date_range("2001-01-01", periods=len(now), freq="7D", unit="s")
    verdict = driftkeel.compare(before, now, outcomes={"delay": "30d"})
    assert (verdict.psi.state, verdict.psi.samples, verdict.outcome.samples) == ("drift", 9000, 9000)
    assert verdict.psi.score < 0.3
    assert driftkeel.compare(before, now, thresholds={"psi": 0.4}).psi.state == "watch"


SCORES = {
    "float32": lambda scores: scores.astype("float32"),
    "float16": lambda scores: scores.astype("float16"),
    "nullable": lambda scores: scores.astype("Float64"),
    "sparse": lambda scores: scores.astype(pd.SparseDtype(float)),
    "categorical": lambda scores: scores.astype("category"),
    "decimal": lambda scores: scores.map(Decimal),
    "text": lambda scores: scores.astype(str),
    "mixed": lambda scores: pd.concat([scores[:1500].astype(object), scores[1500:].astype(str)]),
}


@pytest.mark.parametrize("convert", SCORES.values(), ids=SCORES)
def test_scores_of_any_type_and_their_gaps(convert):
    before, now = rows(0), rows(1)
    now["score"] = (now.score * 1024).round().mask(now.index % 100 == 0) / 1024
    verdict = driftkeel.compare(before, now.assign(score=convert(now.score)))
    assert verdict.psi.score == pytest.approx(driftkeel.psi(before.score, now.score))
    assert (verdict.psi.bins[0].current, verdict.notes) == (0.01, ())


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_a_categorical_of_digits_is_no_amount(convert):
    stores = np.arange(ROWS) % 40
    # Within each tenth of the stores, traffic moves to one.
    before, now = (rows(0).assign(store=pd.Categorical(side.astype(str))) for side in (stores, stores // 4 * 4))
    (store,) = driftkeel.compare(convert(before), convert(now), features=before.columns[-1:]).insight.features
    assert store.psi == pytest.approx(driftkeel.psi(before.store, now.store))


def test_names_that_are_not_text_and_columns_that_nothing_can_read():
    before, now = (
        side.set_axis([0, 1.5, ("x", "plan"), "a b"], axis=1).assign(z=1j, model=object(), band=pd.cut(side.age, 3))
        for side in (rows(0), rows(1, 1.0))
    )
    untouched = now.copy()
    verdict = driftkeel.compare(before, now, columns={"score": 0, "label": 1.5}, features=("x.plan", "A_B"))
    assert verdict.psi.score == pytest.approx(by_hand(before[0], now[0]))
    assert (verdict.outcome.samples, [one.name for one in verdict.insight.features]) == (ROWS, ["x.plan", "A_B"])
    assert now.equals(untouched)


def test_names_of_two_levels_and_categories_that_are_ranges():
    sides = [side.assign(age=pd.cut(side.age, [0, 40, 200])) for side in (rows(0), rows(1))]
    names = pd.MultiIndex.from_tuples([("y", "p"), ("y", "true"), ("x", "plan"), ("x", "age")])
    before, now = (side.set_axis(names, axis=1) for side in sides)
    verdict = driftkeel.compare(before, now, columns={"score": ("y", "p")}, features=names[3:])
    (age,) = verdict.insight.features
    assert (age.name, age.psi) == ("x.age", pytest.approx(driftkeel.psi(sides[0].age, sides[1].age)))


def test_labels_in_a_table_of_their_own():
    now = rows(1).assign(id=[uuid.UUID(int=number) for number in range(ROWS)])
    labels = pl.DataFrame(
        {"id": pl.Series(now.id.tolist(), dtype=pl.Object), "label": now.label, "label_time": "2001-01-01"}
    )
    verdict = driftkeel.compare(rows(0), now.drop(columns="label"), outcomes={"frame": labels})
    assert verdict.outcome.ratio == pytest.approx(driftkeel.compare(rows(0), now).outcome.ratio)


def test_an_index_of_ids_counts_each_id_once():
    ids = pd.Index([uuid.UUID(int=number % 500) for number in range(ROWS)], name="customer")
    verdict = driftkeel.compare(rows(0), rows(1).set_axis(ids), columns={"id": "customer"})
    assert verdict.psi.effective_samples == pytest.approx(500)


def test_classes_and_probabilities_by_number():
    random = np.random.default_rng(0)
    before, now = (pd.DataFrame(random.dirichlet(weights, ROWS)) for weights in ([1, 1, 1], [3, 1, 1]))
    expected = driftkeel.psi(before.idxmax(axis=1).value_counts(), now.idxmax(axis=1).value_counts())
    assert driftkeel.compare(before, now, columns={"probabilities": {0: 0, 1: 1, 2: 2}}).psi.score == expected
    classes = [side.idxmax(axis=1).astype("category").to_frame("class") for side in (before, now)]
    assert driftkeel.compare(*classes).psi.score == expected


@pytest.mark.parametrize(
    ("current", "keys", "error", "message"),
    [
        (rows(1).rename(columns={"score": "p"}), {}, DataError, r"^the current frame has no column score \(it has p, "),
        (rows(1)[["score", "score"]], {}, DataError, "the current frame has 2 columns called score"),
        (pd.DataFrame(), {}, DataError, "the current frame has no column"),
        (pl.DataFrame(), {}, DataError, "the current frame has no column"),
        (rows(1).assign(score=50), {}, DataError, "outside 0 to 1"),
        (rows(1).score, {}, ConfigError, "current: expected a pandas, Polars or Arrow table, not a Series"),
        (rows(1), {"feature": ["age"]}, ConfigError, "^feature: unknown key; did you mean features"),
        (rows(1), {"window": "1d"}, ConfigError, "use check"),
    ],
)
def test_what_cannot_be_judged_raises(current, keys, error, message):
    with pytest.raises(error, match=message):
        driftkeel.compare(rows(0), current, **keys)


def test_of_two_names_that_differ_in_case_the_exact_one_is_read():
    now = rows(1)
    now.insert(0, "Score", 0.99)
    assert driftkeel.compare(rows(0), now).psi.state == "stable"


def test_no_copy_is_left(tmp_path, monkeypatch):
    driftkeel.compare(rows(0), rows(1))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    driftkeel.compare(rows(0), rows(1))
    with pytest.raises(DataError):
        driftkeel.compare(rows(0), rows(1)[["age"]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_one_library_needs_none_of_the_others(library):
    absent = {"pandas", "polars", "pyarrow"} - {library}
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
import driftkeel, {library} as library
frames = (library.DataFrame({{"class": ["a"] * rows + ["b"] * (1000 - rows)}}) for rows in (500, 800))
print(driftkeel.compare(*frames).psi.score)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == pytest.approx(0.416, abs=1e-3)


def test_labels_that_only_the_reference_has_earn_a_note():
    scores = np.linspace(0.01, 0.99, 500)
    table = pd.DataFrame({"score": scores, "label": np.random.default_rng(0).random(500) < scores})
    [note] = driftkeel.compare(table, table.rename(columns={"label": "y"})).notes
    assert "the current frame has no column label" in note
    assert not driftkeel.compare(table[["score"]], table[["score"]]).notes


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_duration_is_seconds_in_every_library(library):
    frame = rows(1).assign(age=pd.to_timedelta(np.arange(ROWS), unit="s"))
    [age] = driftkeel.compare(
        frame.assign(age=np.arange(ROWS)), LIBRARIES[library](frame), features=["age"]
    ).insight.features
    assert (age.psi, age.direction.current) == (pytest.approx(0), pytest.approx((ROWS - 1) / 2))


@pytest.mark.parametrize("digits", [9, 11, 14])
def test_ids_that_pass_for_amounts_are_neither_kept_nor_shown(digits):
    ids = np.random.default_rng(0).integers(10 ** (digits - 1), 10**digits, 1001)
    held_out = rows(1, size=1001).assign(ref=ids)
    saved = driftkeel.Baseline.from_predictions(held_out.score, features={"ref": ids}).features["ref"].grid.edges
    assert np.abs(saved[:, None] - ids).min() > 0
    assert np.allclose([float(f"{edge:.5g}") for edge in saved], saved, rtol=2e-7, atol=0)

    [ref] = driftkeel.compare(held_out, held_out.assign(ref=ids[0]), features=["ref"]).insight.features
    assert ref.direction.current == float(f"{ids[0]:.5g}")
