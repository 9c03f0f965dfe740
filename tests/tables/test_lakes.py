"""Folders as Spark and the table formats leave them."""

import sys
from contextlib import closing

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyarrow import parquet

from driftkeel.sources.rows.reader import RowReader
from tests.support.files.lakes import write_delta
from tests.support.files.rows import NOW, ask, assert_same, baseline_of, read, scored, seconds, store, write


def rows_in(folder, pattern):
    summary = read(folder, predictions={"file": pattern}).predictions
    return getattr(summary, "message", None) or summary.output.rows


def test_what_spark_skips_is_skipped(tmp_path):
    for name in ("a.csv", "_day=1/b.csv", "_temporary/0/c.csv", "day=1/_temporary/d.csv", ".staging/e.csv"):
        write(tmp_path / "_logs" / name, scored(10))
    assert [rows_in(tmp_path, pattern) for pattern in ("_logs", "_logs/**/*.csv", "_logs/_temporary")] == [20, 20, 10]


def test_a_delta_table_is_read_by_its_log(tmp_path):
    write_delta(tmp_path / "log")
    assert [rows_in(tmp_path, pattern) for pattern in ("log", "log/*/*.parquet", "log/day=2")] == [30, 30, 15]
    asks = [ask(tmp_path, predictions={"file": "log"})]
    with closing(RowReader(tmp_path)) as reader:
        reader.read(asks)
        DeltaTable(tmp_path / "log").delete("day = '2'")
        DeltaTable(tmp_path / "log").create_checkpoint()
        assert reader.read(asks)[0].predictions.output.rows == 15


def test_a_delta_table_needs_its_extra(tmp_path, monkeypatch):
    write_delta(tmp_path / "log")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "pip install 'driftkeel[delta]'" in rows_in(tmp_path, "log")


def test_deletion_vectors_are_refused_once_there_are_any(tmp_path):
    write_delta(tmp_path / "log", 60, configuration={"delta.enableDeletionVectors": "true"})
    assert rows_in(tmp_path, "log") == 60
    # Six rows, deleted inline. The library writes no such vectors itself.
    vector = '"deletionVector":{"storageType":"i","pathOrInlineDv":"^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L","sizeInBytes":44,"cardinality":6},'  # noqa: E501
    commit = tmp_path / f"log/_delta_log/{1:020}.json"
    commit.write_text(commit.read_text().replace('"add":{', '"add":{' + vector, 1))
    assert "has deletion vectors" in rows_in(tmp_path, "log")


@pytest.mark.parametrize(
    ("marker", "name"), [("metadata/00001-ab.metadata.json", "an Iceberg"), (".hoodie/hoodie.properties", "a Hudi")]
)
def test_other_table_formats_are_refused_by_name(tmp_path, marker, name):
    write(tmp_path / "log/data/1.parquet", scored(5))
    write(tmp_path / "log" / marker, [{"a": 1}])
    assert all(f"{name} table" in rows_in(tmp_path, pattern) for pattern in ("log", "log/data/*.parquet"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_folders_are_columns(tmp_path, suffix):
    write(tmp_path / f"log/version=v%201/part.{suffix}", scored(10))
    write(tmp_path / f"log/version=v2/part.{suffix}", scored(5))
    baseline = baseline_of(scored(50), version="v 1")
    summary = read(tmp_path, baseline=baseline, versions=["v 1"], predictions={"file": "log"}).predictions
    assert (summary.output.rows, summary.unmatched_versions) == (10, {"v2": 5})


def test_int96_times_are_instants(tmp_path):
    parquet.write_table(pa.Table.from_pylist(scored(9)), tmp_path / "log.parquet", use_deprecated_int96_timestamps=True)
    assert read(tmp_path, predictions={"file": "log.parquet"}, timezone="Asia/Tokyo").predictions.newest == NOW


def test_each_number_since_1970_shows_its_own_unit(tmp_path, where):
    rows = scored(42)
    write(tmp_path / "predictions.csv", rows)
    counted = [row | {"time": int(seconds(row["time"])) * 1000 ** (at % 4)} for at, row in enumerate(rows)]
    source = store(where, tmp_path, "log", [rows[0] | {"time": 0}, *counted])
    assert_same(read(tmp_path, predictions=source), read(tmp_path), ignore=["notes"])
