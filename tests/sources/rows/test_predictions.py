"""Which predictions count for a model, and what is said of their features, segments and ids."""

import os
from dataclasses import replace

import numpy as np
import pytest

from driftkeel.baselines.baseline import Baseline
from driftkeel.sources.rows import aggregation
from driftkeel.sources.rows.reader import group_key
from driftkeel.summaries.distribution import count_numbers
from driftkeel.tables import reread_schedule
from tests.support.files.rows import (
    BASELINE,
    DAY,
    NOW,
    ask,
    assert_same,
    at,
    baseline_of,
    column,
    model_of,
    only,
    read,
    read_all,
    scored,
    store,
    write,
)


def test_traffic_without_a_baseline_is_reported_once(tmp_path, where):
    rows = [row | {"version": ["v7", "v7", "v8", "v9", None][row["id"] % 5]} for row in scored(50)]
    settings = {"predictions": store(where, tmp_path, "predictions", rows), "versions": ["v7", "v8"]}
    first, second = (
        ask(tmp_path, replace(BASELINE, version=name, effective_from=NOW), **settings) for name in ("v7", "v8")
    )
    stable, canary = (one.predictions for one in read_all(tmp_path, [first, replace(second, known_versions=None)]))
    assert (stable.output.rows, canary.output.rows) == (20, 10)
    assert (stable.unmatched_versions, canary.unmatched_versions) == ({"v9": 10, "(none)": 10}, {})


def test_stray_values_in_the_version_column_are_not_named_and_hide_no_version(tmp_path):
    versions = ["v7"] * 20 + ["v8"] * 10 + [f"ann{number}@example.com" for number in range(30)]
    write(tmp_path / "predictions.csv", [row | {"version": versions[row["id"]]} for row in scored(60)])
    summary = read(tmp_path, baseline=replace(BASELINE, version="v7"), versions=["v7"]).predictions
    assert summary.unmatched_versions == {"v8": 10, "(other)": 30}


def test_without_versions_in_the_rows_each_baseline_counts_from_its_own_time(tmp_path):
    write(tmp_path / "predictions.csv", scored(60))
    asks = [ask(tmp_path, replace(BASELINE, version=str(days), effective_from=NOW - days * DAY)) for days in (1, 3, -1)]
    assert [reading.predictions.output.rows for reading in read_all(tmp_path, asks)] == [11, 31, 0]


def test_many_models_in_one_table_keep_their_own_bins(tmp_path, where, monkeypatch, queries):
    monkeypatch.setattr(aggregation, "FEW_ROWS", 0)
    rows = [row | {"model": f"m{row['id'] % 40}"} for row in scored(400)]
    settings = {"predictions": store(where, tmp_path, "predictions", rows), "columns": {"model": "model"}}
    asks = [ask(tmp_path, baseline_of(scored(50, seed)), name=f"m{seed}", **settings) for seed in range(40)]
    for index, (asked, reading) in enumerate(zip(asks, read_all(tmp_path, asks), strict=True)):
        scores = np.array(column(rows[index::40], "score"))
        assert_same(reading.predictions.output.pooled(), count_numbers(scores, asked.cells.output.grid))
    assert len(queries) < 12


def test_one_bad_column_stops_nothing_else(tmp_path, where):
    names = ["tenure", "usage", "gone"]
    baseline = Baseline.from_predictions(
        [0.5] * 9, features=dict.fromkeys(names, range(9)), segments={"gone": ["a"] * 9}
    )
    rows = [row | {"tenure": 3, "usage": "much"} for row in scored(20)]
    source = store(where, tmp_path, "predictions", rows)
    summary = read(
        tmp_path, baseline=baseline, predictions=source, features=[*names, "new"], segments=["gone"]
    ).predictions
    assert summary.output.rows == summary.features["tenure"].rows == 20
    assert "no readable number in column usage" in summary.features["usage"].message
    assert "has no column gone" in summary.features["gone"].message
    assert "has no column gone" in summary.segments["gone"].message
    assert "new" not in summary.features


def test_ids_in_a_categorical_feature_are_never_named(tmp_path):
    baseline = Baseline.from_predictions([0.5] * 9, features={"plan": ["basic"] * 9})
    write(tmp_path / "predictions.csv", [row | {"plan": f"customer {row['id']}"} for row in scored(20)])
    names = read(tmp_path, baseline=baseline, features=["plan"]).predictions.features["plan"].names
    assert set() < set(names) <= {f"(other) {slot}" for slot in range(256)}


def test_classes_are_counted_under_one_spelling(tmp_path):
    write(tmp_path / "predictions.csv", [{"time": at(NOW), "class": name} for name in ["1.0", " 1", "0", "", "2"]])
    reading = read(tmp_path, baseline=Baseline.from_distribution({"0": 0.5, "1": 0.5}))
    assert reading.predictions.output.by_name() == {"": 1, "0": 1, "1": 2, "2": 1}


@pytest.mark.parametrize("customers", [7, 4000, 12_000])
def test_a_large_window_knows_its_distinct_ids_nearly(tmp_path, monkeypatch, customers):
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    write(tmp_path / "predictions.csv", [row | {"id": row["id"] % customers} for row in scored(12_000)])
    assert read(tmp_path).predictions.distinct_ids == pytest.approx(customers, rel=0.02)


def test_coverage_is_the_share_of_the_window_since_the_first_row(tmp_path, where):
    source = store(where, tmp_path, "predictions", scored(3, start=NOW - 3 * DAY))
    assert read(tmp_path, predictions=source, window="8d").predictions.coverage == 0.25


def test_where_picks_rows(tmp_path, where):
    rows = [row | {"split": ["train", "live"][row["id"] % 2], "shard": row["id"] % 3} for row in scored(60)]
    source = store(where, tmp_path, "predictions", rows)
    assert read(tmp_path, predictions=source | {"where": {"split": "live", "shard": 1}}).outcomes.losses.rows == 10
    assert "no column stage" in read(tmp_path, predictions=source | {"where": {"stage": "x"}}).predictions.message


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_batches_may_be_dated_by_their_files(tmp_path, suffix):
    for days in (1, 2, 9):
        os.utime(write(tmp_path / f"{days}.{suffix}", only(scored(days), "score")), (0, NOW - days * DAY))
    assert "dated_by" in read(tmp_path, predictions={"file": f"*.{suffix}"}).predictions.message
    summary = read(tmp_path, predictions={"file": f"*.{suffix}", "dated_by": "file"}).predictions
    assert (summary.output.rows, summary.newest) == (3, NOW - DAY)


def test_models_share_a_reader_where_they_share_their_sources(tmp_path):
    same = model_of(tmp_path, predictions={"file": "predictions.csv", "columns": {"score": "p"}}, window="1d")
    assert group_key(same) == group_key(model_of(tmp_path))
    assert group_key(same) != group_key(model_of(tmp_path, outcomes={"file": "labels.csv"}))
