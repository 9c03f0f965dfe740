"""Baselines from held-out rows."""

import os
import sys
import uuid
from contextlib import closing

import pandas as pd
import pytest

import driftkeel
from driftkeel.baselines.cache import BaselineCache
from driftkeel.errors import DataError
from driftkeel.summaries.readings import Failure
from tests.support.files.rows import baseline_of, column, model_of, only, scored, store, write
from tests.support.services.databases import execute

ROWS = [row | {"tenure": row["id"] % 40, "plan": "ab"[row["id"] % 2], "zip": row["id"] % 3} for row in scored(200)]


@pytest.fixture
def load(tmp_path):
    with closing(BaselineCache(tmp_path)) as baselines:

        def loaded(name="m", **settings):
            (entry,) = baselines.load({name: model_of(tmp_path, **settings)})[name]
            if isinstance(entry.baseline, Failure):
                raise DataError(entry.baseline.message)
            return entry.baseline, entry.notes

        yield loaded


def settled(path):
    os.utime(path, (0, path.stat().st_mtime - 5))
    return path


def test_stored_rows_give_the_baseline_that_a_training_script_would(tmp_path, where, load):
    features = {"tenure": None, "plan": None, "zip": "categorical"}
    baseline, notes = load(baseline=store(where, tmp_path, "held_out", ROWS), features=features, segments=["plan"])
    columns = {name: column(ROWS, name) for name in features}
    expected = baseline_of(ROWS, features=columns, categorical=["zip"], segments={"plan": columns["plan"]})
    assert (baseline.to_json(), notes) == (expected.to_json(), ())


@pytest.mark.parametrize(
    ("row", "settings", "task", "kind"),
    [
        ({"score": 0.5, "class": "a", "label": "yes"}, {}, "binary", "binary"),
        ({"class": "a", "label": "b"}, {}, "multiclass", "classes"),
        (
            {"pa": 0.2, "pb": 0.8, "label": "b"},
            {"columns": {"probabilities": {"a": "pa", "b": "pb"}}},
            "multiclass",
            "probabilities",
        ),
        ({"score": 120.5, "label": 99}, {"task": "regression"}, "regression", "regression"),
    ],
)
def test_the_columns_tell_the_task(tmp_path, load, row, settings, task, kind):
    write(tmp_path / "baseline.csv", [row] * 5)
    baseline, _ = load(**settings)
    assert (baseline.task, baseline.outcomes.kind) == (task, kind)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("score\n25.1\n", "column score is outside 0 to 1.*task"),
        ("p,label\n0.5,1\n", r"no column score \(it has p, label\); set columns.score"),
        ("score,label\n", "has no rows"),
        ("", "has no rows"),
        ("score,label\n0.5,1\n0.2", "half written"),
    ],
)
def test_unusable_rows_are_named(tmp_path, load, content, words):
    (tmp_path / "baseline.csv").write_text(content)
    with pytest.raises(DataError, match=f"baseline.csv.*{words}"):
        load()


def test_a_bad_feature_costs_only_itself(tmp_path, load):
    write(tmp_path / "baseline.csv", [row | {"zip": None} for row in ROWS])
    baseline, notes = load(features=["tenure", {"plan": "numeric"}, "gone", "zip"])
    assert list(baseline.features) == ["tenure"]
    assert all(name in note for name, note in zip(["gone", "plan", "zip"], notes, strict=True))


def test_blank_labels_are_the_absent_ones_as_they_are_later(tmp_path, load):
    write(tmp_path / "baseline.csv", [row | {"label": row["label"] or None} for row in ROWS])
    assert load(outcomes={"absent": 0})[0].identity == baseline_of(ROWS).identity


def test_a_file_is_read_again_only_when_it_changes(tmp_path, load, queries):
    write(tmp_path / "baseline.csv", ROWS)
    first, _ = load()
    queries.clear()
    assert (load()[0], queries) == (first, [])
    settled(write(tmp_path / "baseline.csv", ROWS[50:100]))
    assert load()[0].scores.counts.rows == 50


def test_a_file_that_stops_in_its_last_cell_is_no_new_baseline(tmp_path, load):
    file = write(tmp_path / "baseline.csv", only(ROWS, "label", "score"))
    load()
    file.write_text("label,score\n1,0.25\n0,0.1")
    settled(file)
    with pytest.raises(DataError, match="half written"):
        load()


def test_a_file_that_is_written_again_and_stalls_between_two_lines_is_no_new_baseline(tmp_path, load):
    file = write(tmp_path / "baseline.csv", ROWS)
    first, _ = load()
    settled(write(file, ROWS[:150]))
    with pytest.raises(DataError, match="half written"):
        load()
    settled(write(file, ROWS))
    assert load()[0] == first


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists open files")
def test_new_rows_that_stall_between_two_lines_are_no_new_baseline(tmp_path, load):
    file, rows = write(tmp_path / "baseline.csv", scored(100)), scored(400, seed=1)
    lines = write(tmp_path / "new.csv", rows).read_bytes().splitlines(keepends=True)
    load()
    with file.open("wb", buffering=0) as writer:
        writer.write(b"".join(lines[:200]))
        settled(file)
        with pytest.raises(DataError, match="half written"):
            load()
        writer.write(b"".join(lines[200:]))
    with settled(file).open("rb"):
        assert load()[0].identity == baseline_of(rows).identity


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("customer_id", "C{}".format),
        ("AccountNumber", lambda number: 7000 + number),
        ("merchantId", lambda number: 7000 + number),
        ("buyer", "buyer{}@example.com".format),
        ("origin", lambda number: str(uuid.UUID(int=2**127 * 3 // 2 + number))),
        ("mobile", lambda number: 4915100000000 + number),
    ],
)
def test_a_second_column_of_ids_leaves_no_value_even_if_a_few_fill_most_rows(tmp_path, load, name, spelled):
    rows = [row | {name: spelled(row["id"] % (4 if row["id"] > 100 else 100))} for row in scored(600)]
    write(tmp_path / "baseline.csv", rows)
    baseline, notes = load(features=[name], segments=[name])
    assert (baseline.features[name].counts.by_name(), baseline.segments[name]) == ({"(other)": 600}, {})
    assert notes == (f"{name} may hold ids, so its values are not kept or compared",)


@pytest.mark.parametrize("spelled", ["+4917012345{:02}", "(415) 555-01{:02}", "10.0.3.{}", "ann{}@example.com"])
def test_a_few_busy_people_are_no_segments(tmp_path, load, spelled):
    write(tmp_path / "baseline.csv", [row | {"origin": spelled.format(row["id"] % 30)} for row in scored(600)])
    assert load(segments=["origin"])[0].segments["origin"] == {}


def test_versions_and_large_amounts_are_no_ids(tmp_path, load):
    columns = {"app": "1.2.{}.0".format, "os_version": "10.2.{}.0".format, "browser": "120.0.6099.10{}".format}
    rows = [row | {name: spell(row["id"] % 8) for name, spell in columns.items()} for row in scored(600)]
    write(tmp_path / "baseline.csv", [row | {"income": 10**8 + 10**6 * row["id"]} for row in rows])
    baseline, notes = load(features=[*columns, "income"])
    assert ([len(baseline.features[name].counts.names) for name in columns], notes) == ([8, 8, 8], ())
    assert baseline.features["income"].grid


def test_a_given_type_says_that_a_column_holds_no_ids(tmp_path, load):
    rows = [row | {"code": f"E40063813{row['id'] % 8}", "meter": 10**9 + row["id"]} for row in scored(600)]
    write(tmp_path / "baseline.csv", rows)
    assert load(features=["code", "meter"])[0].withheld == ("code", "meter")
    baseline, notes = load(features={"code": "categorical", "meter": "numeric"}, segments=["code"])
    assert (len(baseline.features["code"].counts.names), len(baseline.segments["code"]), notes) == (8, 8, ())
    assert baseline.features["meter"].grid


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_withheld_feature_has_no_psi(dtype):
    frame = pd.DataFrame([row | {"customer_id": f"c{row['id'] % 8}", "age": row["id"] % 40} for row in scored(600)])
    frame = frame.astype({"customer_id": dtype}).drop(columns="time")
    verdict = driftkeel.compare(frame, frame, features=["customer_id", "age"])
    assert [feature.name for feature in verdict.insight.features] == ["age"]
    assert verdict.notes == ("customer_id may hold ids, so its values are not kept or compared",)


def test_categories_and_amounts_that_resemble_ids_are_kept(tmp_path, load):
    columns = {"store_id": "s{}".format, "device": "d{}".format, "zip": lambda number: f"N{number} 9GU"}
    amounts = {"paid": lambda id_: 1000 * id_, "visit_number": lambda id_: id_ % 90, "has_email": lambda id_: id_ % 2}
    rows = [row | {name: spell(row["id"] % 8) for name, spell in columns.items()} for row in scored(600)]
    write(tmp_path / "baseline.csv", [row | {name: own(row["id"]) for name, own in amounts.items()} for row in rows])
    baseline, notes = load(features=[*columns, *amounts])
    assert [len(baseline.features[name].counts.names) for name in columns] == [8, 8, 8]
    assert all(baseline.features[name].grid for name in amounts)
    assert not notes


def test_a_table_of_many_models_and_versions_is_read_once(tmp_path, load, queries):
    rows = [row | {"model": f"m{row['id'] % 20}", "version": row["id"] // 100} for row in ROWS]
    write(tmp_path / "baseline.csv", rows)
    settings = {"columns": {"model": "model"}, "baseline": {"file": "baseline.csv", "version": 1}}
    with closing(BaselineCache(tmp_path)) as cache:
        loaded = cache.load({f"m{index}": model_of(tmp_path, **settings) for index in range(20)})
    for index in range(20):
        assert loaded[f"m{index}"][0].baseline.identity == baseline_of(rows[100 + index :: 20]).identity
    assert len(queries) < 10
    with pytest.raises(DataError, match="no row has m20 in column model"):
        load("m20", **settings)


def test_a_baseline_does_not_follow_its_table(tmp_path, load, sqlite):
    source = store(sqlite, tmp_path, "held_out", ROWS)
    first, _ = load(baseline=source)
    execute(sqlite, f"DELETE FROM {source['sql']['table']} WHERE id < 50")
    assert load(baseline=source)[0] is first


@pytest.mark.parametrize("spelling", ["customer-{}", "77000{:02}", "70000000000000000{:02}"])
@pytest.mark.parametrize("kind", [None, "categorical"])
def test_the_id_column_is_no_feature(tmp_path, load, spelling, kind):
    write(tmp_path / "baseline.csv", [row | {"id": spelling.format(row["id"] % 20)} for row in ROWS])
    assert list(load(features={"ID": kind, "zip": None})[0].features) == ["zip"]


def test_the_id_column_is_dropped_from_a_saved_baseline(tmp_path, load):
    baseline_of(ROWS, features={"who": [f"customer-{row['id'] % 20}" for row in ROWS]}).save(tmp_path / "old.json")
    baseline, notes = load(baseline={"file": "old.json"}, columns={"id": "who"}, features=["who"])
    assert (baseline.features, notes) == ({}, ("who is not watched, because ids are never stored",))
