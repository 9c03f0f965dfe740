"""Files from before the window cost a listing, and leaving them out changes no result."""

import os
from contextlib import closing

import pytest

from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables.files import file_table, old_files
from tests.support.files.rows import DAY, NOW, ask, assert_same, read, scored, write

LOG = {"predictions": {"file": "log"}, "window": "2d"}
DAYS = 30


def daily(folder, suffix="csv", written=lambda end: end):
    for day in range(DAYS):
        end = NOW - day * DAY
        os.utime(write(folder / f"log/{day}.{suffix}", scored(4, day, end - DAY, end)), (written(end),) * 2)


@pytest.fixture
def opened(monkeypatch):
    ends, days = file_table._ends, []
    monkeypatch.setattr(file_table, "_ends", lambda path: days.append(int(path.stem)) or ends(path))
    return days


def read_whole(folder, monkeypatch, **settings):
    with monkeypatch.context() as patch:
        patch.setattr(old_files, "_NEWEST_OLD_FILES", DAYS)
        return read(folder, **LOG | settings)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_only_a_few_old_files_are_opened(tmp_path, opened, monkeypatch, suffix):
    daily(tmp_path, suffix)
    reading = read(tmp_path, **LOG)
    assert sorted(opened) == [*range(16), DAYS - 1]
    assert (reading.predictions.output.rows, reading.predictions.coverage) == (8, 1)
    assert_same(reading, read_whole(tmp_path, monkeypatch))


def test_footers_show_that_copied_parquet_files_are_old(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(file_table, "_MANY_FILES", 0)
    daily(tmp_path, "parquet", lambda end: NOW)
    write(tmp_path / "log/20.parquet", [*scored(2, end=NOW - 20 * DAY, start=NOW - 21 * DAY), *scored(1)])
    reading = read(tmp_path, **LOG)
    assert sorted(opened) == [*range(16), 20, DAYS - 1]
    assert reading.predictions.output.rows == 9
    assert_same(reading, read_whole(tmp_path, monkeypatch))


@pytest.mark.parametrize("written", [lambda end: 0, lambda end: end - 400 * DAY, lambda end: NOW])
def test_files_whose_own_times_mean_nothing_are_read(tmp_path, written):
    daily(tmp_path, written=written)
    assert read(tmp_path, **LOG).predictions.output.rows == 8


def test_old_files_still_tell_day_from_month(tmp_path):
    (tmp_path / "log").mkdir()
    for back, date in enumerate(["10/11/2026", *["01/02/2026"] * 10, "25/01/2026", "02/01/2026"]):
        (tmp_path / f"log/{back}.csv").write_text(f"time,score\n{date} 12:00,0.5\n")
        os.utime(tmp_path / f"log/{back}.csv", (NOW + (14 - 10 * back) * DAY,) * 2)
    assert read(tmp_path, now=NOW + 14 * DAY, **LOG).predictions.output.rows == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("written", [lambda end: end, lambda end: NOW])
def test_a_running_reader_lets_files_go_and_takes_back_one_that_is_written_to(tmp_path, monkeypatch, suffix, written):
    daily(tmp_path, suffix, written)
    with closing(RowReader(tmp_path, lasting=True)) as reader:
        for now in (NOW - 12 * DAY, NOW - 11 * DAY, NOW - 2 * DAY, NOW):
            if now == NOW:
                os.utime(write(tmp_path / f"log/25.{suffix}", scored(3, start=NOW - DAY)), (NOW, NOW))
            [reading] = reader.read([ask(tmp_path, now=now, **LOG)])
            assert_same(reading, read_whole(tmp_path, monkeypatch, now=now))
    assert reading.predictions.output.rows == 11


def test_many_parquet_files_are_measured_together_and_a_damaged_one_apart(tmp_path, queries):
    daily(tmp_path, "parquet", lambda end: NOW)
    write(tmp_path / "log/other.parquet", [{"score": 0.5, "time": "2026-10-27T12:00:00Z"}])
    assert read(tmp_path, **LOG).predictions.output.rows == 9
    assert len(queries) < 10
    (tmp_path / "log/bad.parquet").write_bytes(b"PAR1" + bytes(40) + b"PAR1")
    assert read(tmp_path, **LOG).predictions.message.startswith("log: bad.parquet: ")
