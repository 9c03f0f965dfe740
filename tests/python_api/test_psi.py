from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import driftkeel

BEFORE, NOW = np.random.default_rng(0).beta(2, 5, (2, 5000))
SEQUENCES = [list, tuple, np.array, pd.Series, pd.Index, pl.Series, pa.array, lambda values: pa.chunked_array([values])]


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_numbers_are_binned_as_a_baselines_are(sequence):
    assert driftkeel.psi(sequence(BEFORE), sequence(NOW)) < 0.01
    halved = [*(NOW / 2).tolist(), *[None] * 50]
    verdict = driftkeel.compare(pl.DataFrame({"score": BEFORE}), pl.DataFrame({"score": halved}))
    assert driftkeel.psi(sequence(BEFORE), sequence(halved)) == pytest.approx(verdict.psi.score)
    assert verdict.psi.score > 1


@pytest.mark.parametrize("sequence", [*SEQUENCES, pd.Categorical])
@pytest.mark.parametrize("classes", [("a", "b", None), (True, False, None), (0, 1, 2)])
def test_classes_are_counted(sequence, classes):
    before, now = (np.repeat(np.array(classes, object), rows).tolist() for rows in ([95, 3, 2], [80, 15, 5]))
    expected = driftkeel.psi({"a": 95, "b": 3, "c": 2}, {"a": 80, "b": 15, "c": 5})
    assert driftkeel.psi(sequence(before), sequence(now)) == pytest.approx(expected)
    assert driftkeel.psi(dict(zip(classes, [95, 3, 2], strict=True)), sequence(now)) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [np.arange(3), np.array(list("abc")), np.arange(60), np.arange(60).astype(str)])
@pytest.mark.parametrize(
    "count",
    [
        pd.Series.value_counts,
        lambda side: side.value_counts(normalize=True),
        lambda side: side.value_counts().sort_index(),
    ],
)
def test_a_series_of_counts_is_no_sample(classes, count):
    before, now = (pd.Series(classes[(side * classes.size).astype(int)]) for side in (BEFORE, NOW**0.5))
    expected = driftkeel.psi(before.value_counts().to_dict(), now.value_counts().to_dict())
    assert driftkeel.psi(count(before), count(now)) == pytest.approx(expected)


def test_a_column_vector_is_a_sample():
    assert driftkeel.psi(BEFORE[:, None], NOW[:, None]) == driftkeel.psi(BEFORE, NOW)


def test_a_few_numbers_by_name_are_counts():
    assert driftkeel.psi(pd.Series({"a": 0.5, "b": 0.5}), pd.Series({"b": 20, "a": 80})) == pytest.approx(0.416, 1e-3)


@pytest.mark.parametrize("index", [np.arange(5000)[::-1], np.arange(5000).astype(str), pd.date_range(0, periods=5000)])
def test_a_samples_index_and_name_do_not_matter(index):
    before, now = (BEFORE * 100).astype(int), (NOW * 50).astype(int)
    series = (pd.Series(side, index, name="count") for side in (before, now))
    assert driftkeel.psi(*series) == driftkeel.psi(before, now)


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (BEFORE, [], "actual needs"),
        (pd.DataFrame({"score": BEFORE}), NOW, "use compare"),
        (BEFORE, NOW.astype(str), "two of a kind"),
        ({"a": 1}, NOW, "two of a kind"),
        ([0.5, 0.5], [0.8, 0.2], "counts or shares as a dict"),
        (pd.Series([50, 50]), pd.Series([80, 20]), "counts or shares as a dict"),
        ([np.nan], NOW, "no number"),
    ],
)
def test_what_has_no_psi_says_why(expected, actual, message):
    with pytest.raises(ValueError, match=message):
        driftkeel.psi(expected, actual)


@pytest.mark.parametrize("side", [np.array, pd.Series, Counter, lambda values: pd.Series(values).value_counts()])
@pytest.mark.parametrize(
    ("known", "written"), [(["cat", "dog"], ["Cat", "DOG"]), ([True, False], [1, 0]), ([1.0, 0.0], [True, False])]
)
def test_classes_match_as_in_compare(side, known, written):
    before, now = np.repeat(known, [70, 30]).tolist(), np.repeat(written, [40, 60]).tolist()
    assert driftkeel.psi(side(before), side(now)) == pytest.approx(driftkeel.psi({0: 70, 1: 30}, {0: 40, 1: 60}))


def test_spellings_that_the_first_side_has_both_of_stay_apart():
    assert driftkeel.psi({"US": 9, "us": 1}, {"US": 1, "us": 9}) > 3
