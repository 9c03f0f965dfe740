"""A log that cannot be judged is told its own fault, and not another."""

import bz2
import lzma

import pyarrow as pa
import pytest

from driftkeel.baselines.cache import BaselineCache
from tests.support.files.rows import DAY, NOW, assert_same, at, model_of, read, scored, store, write

ROWS = scored(48)


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M"])
def test_dates_as_digits_need_a_format(tmp_path, where, form):
    source = store(where, tmp_path, "log", [row | {"time": int(f"{row['time']:{form}}")} for row in ROWS])
    reading = read(tmp_path, predictions=source)
    mend = "convert it in sql.query" if "sql" in source else f'set time_format: "{form}"'
    assert mend in reading.predictions.message
    assert mend in reading.outcomes.message
    if "file" in source:
        write(tmp_path / "predictions.csv", ROWS)
        assert_same(read(tmp_path, predictions=source | {"time_format": form}), read(tmp_path))


@pytest.mark.parametrize(("year", "words"), [(1970, "1970 or earlier"), (1, "1970 or earlier"), (2999, "the future")])
def test_misdated_rows_are_named_where_the_log_seems_to_stop(tmp_path, where, year, words):
    misdated = [row | {"time": at(0).replace(year=year)} for row in ROWS[-10:]]
    [note] = read(tmp_path, predictions=store(where, tmp_path, "log", ROWS[:-10] + misdated)).predictions.notes
    assert words in note
    assert not read(tmp_path, predictions=store(where, tmp_path, "alive", misdated + ROWS)).predictions.notes


def test_rows_after_a_past_moment_are_not_misdated(tmp_path):
    write(tmp_path / "predictions.csv", scored(9, start=NOW - 900 * DAY, end=NOW - 800 * DAY))
    assert not read(tmp_path, now=NOW - 895 * DAY).predictions.notes


def test_a_where_that_matches_nothing_is_named(tmp_path, where):
    source = store(where, tmp_path, "log", [row | {"env": "prod"} for row in ROWS])
    [note] = read(tmp_path, predictions=source | {"where": {"env": "Prod1"}}).predictions.notes
    assert "matches where (env: Prod1)" in note
    assert not read(tmp_path, predictions=source | {"where": {"env": "prod"}}).predictions.notes


def test_a_where_that_matches_no_folder_is_named(tmp_path):
    write(tmp_path / "log/hour=01/part.csv", ROWS)
    assert "where (hour: 1)" in read(tmp_path, predictions={"file": "log", "where": {"hour": "1"}}).predictions.notes[0]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("Zstandard", lambda text: pa.compress(text, "zstd", asbytes=True)),
        ("bzip2", bz2.compress),
        ("xz", lzma.compress),
    ],
)
def test_other_compression_is_named(tmp_path, name, pack):
    text = write(tmp_path / "log/a.jsonl", ROWS).read_bytes()
    (tmp_path / "log/b").write_bytes(pack(text))
    assert f"b: compressed with {name}" in read(tmp_path, predictions={"file": "log"}).predictions.message


@pytest.mark.parametrize("part", ["b.csv", "b.jsonl", "b.parquet", "headless.csv"])
def test_a_part_without_the_time_column_needs_no_format(tmp_path, part):
    write(tmp_path / "log/a.csv", ROWS[:24])
    file = write(tmp_path / "log" / part, [{"ts": row["time"], "score": row["score"]} for row in ROWS[24:]])
    if part == "headless.csv":
        file.write_text(file.read_text().partition("\n")[2])
    message = read(tmp_path, predictions={"file": "log"}).predictions.message
    assert f"have no time in column time, mostly in {part}" in message
    assert "time_format" not in message


def test_torn_json_lines_have_no_separators(tmp_path):
    lines = write(tmp_path / "log.jsonl", ROWS).read_text().splitlines()
    (tmp_path / "log.jsonl").write_text("\n".join([*lines[:30], *(line[:30] for line in lines[:9]), *lines[30:], ""]))
    message = read(tmp_path, predictions={"file": "log.jsonl"}).predictions.message
    assert "9 of 57 rows are not JSON objects; look for lines that were cut short" in message


def test_an_array_is_no_decimal_comma(tmp_path, where):
    source = store(where, tmp_path, "log", [row | {"score": f"[{row['score']}]"} for row in ROWS])
    [held_out] = BaselineCache(tmp_path).load({"m": model_of(tmp_path, baseline=source)})["m"]
    for failure in (read(tmp_path, predictions=source).predictions, held_out.baseline):
        assert failure.message.endswith("object in column score; name the number in it by a path, such as score[0]")
