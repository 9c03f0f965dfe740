"""Files from before the window are not parsed, and leaving them out changes no result."""

import gzip
import math
import os
from contextlib import closing

import pandas as pd
import polars as pl
import pytest

from driftkeel.file_stamp import FileStamp
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables.files import file_table, last_times, old_files
from tests.support.files.rows import DAY, NOW, ask, assert_same, read, scored, write

LOG = {"predictions": {"file": "log"}, "window": "2d"}
DAYS = 30
FORMATS = ["csv", "csv.gz", "jsonl", "parquet"]


def save(path, rows):
    write(path, rows)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(path.read_bytes()))
    return path


def daily(folder, suffix="csv", written=lambda end: end):
    for day in range(DAYS):
        end = NOW - day * DAY
        os.utime(save(folder / f"log/{day}.{suffix}", scored(4, day, end - DAY, end)), (written(end),) * 2)


@pytest.fixture
def opened(monkeypatch):
    ends, days = file_table._ends, []
    monkeypatch.setattr(file_table, "_ends", lambda path: days.append(path) or ends(path))
    return days


def read_whole(folder, monkeypatch, **settings):
    with monkeypatch.context() as patch:
        patch.setattr(old_files, "_NEWEST_OLD_FILES", DAYS)
        return read(folder, **LOG | settings)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("written", [lambda end: end, lambda end: NOW])
def test_only_a_few_old_files_are_read(tmp_path, opened, monkeypatch, suffix, written):
    daily(tmp_path, suffix, written)
    reading = read(tmp_path, **LOG)
    assert len(opened) < 19
    assert (reading.predictions.output.rows, reading.predictions.coverage) == (8, 1)
    assert_same(reading, read_whole(tmp_path, monkeypatch))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_recent_row_counts_whatever_its_files_name_and_modification_time(tmp_path, suffix):
    daily(tmp_path, suffix)
    old = scored(2, start=NOW - 21 * DAY, end=NOW - 20 * DAY)
    os.utime(save(tmp_path / f"log/20.{suffix}", [old[0], *scored(1), old[1]]), (NOW - 20 * DAY,) * 2)
    assert read(tmp_path, **LOG).predictions.output.rows == 9


def test_files_that_have_long_been_unchanged_are_not_even_opened(tmp_path, monkeypatch):
    daily(tmp_path)
    stamp, glance, glanced = FileStamp.from_status, old_files.last_time, []
    monkeypatch.setattr(FileStamp, "from_status", lambda own: stamp(own)._replace(changed=own.st_mtime_ns))
    monkeypatch.setattr(old_files, "last_time", lambda *given: glanced.append(int(given[0].stem)) or glance(*given))
    assert read(tmp_path, **LOG).predictions.output.rows == 8
    assert glanced == [*range(7 + 1)]


def test_files_on_a_disk_whose_clock_is_wrong_are_read(tmp_path, monkeypatch):
    daily(tmp_path, written=lambda end: end - 400 * DAY)
    stamp = FileStamp.from_status
    monkeypatch.setattr(FileStamp, "from_status", lambda own: stamp(own)._replace(changed=own.st_mtime_ns))
    assert read(tmp_path, **LOG).predictions.output.rows == 8


@pytest.mark.parametrize("block", [32, last_times._BLOCK])
@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("text", "is_old"),
    [
        ("id,time\n1,2026-01-01 10:00\n2,2026-01-02T10:00:00Z\n", True),
        ('\ufeff"a";"Time"\r\n"x;""y";"2026-01-01"\r\n;2026-01-02\r\n\r\n', True),
        ("time,due\n1767225600,2026-10-27\n1767312000000,2026-10-27", True),
        ('{"id": 1, "time": "2026-01-02"}\n{"time":1767225600.5}\n', True),
        ("since,time\n2026-01-01,2026-01-01\n2026-01-01,1793059200\n", False),
        ("since,time\n2026-01-01,2026-01-01\n2026-01-01,27 Oct 2026\n", False),
        ('a,b,time\n1,2,2026-01-01\n"1,2,2026-01-01",2,2026-10-27\n', False),
        ("a,time\n1,2026-01-01\ntime,a\n2026-10-27,2026-01-01\n", False),
        ("time\n2026-01-01\r2026-10-27\r", False),
        ("time\n2026-01-01\n2026-10-27", False),
        ('{"time": "2026-01-01"}\n{"Time": "2026-10-27"}\n', False),
        ('{"user": {"time": "2026-01-01"}, "time": "2026-10-27"}\n', False),
    ],
)
def test_a_text_file_is_old_only_if_each_line_shows_it(tmp_path, monkeypatch, text, is_old, packed, block):
    monkeypatch.setattr(last_times, "_BLOCK", block + 32 * (packed is not bytes))
    (tmp_path / "log").write_bytes(packed(text.encode()))
    last = last_times.last_time(tmp_path / "log", "time", NOW - 30 * DAY)
    assert 1767312000 <= last < 1767312000 + 2 * DAY if is_old else last == math.inf


def test_rows_in_a_second_gzip_member_are_not_overlooked(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(b"time\n2026-01-01\n") + gzip.compress(b"2026-10-27\n"))
    assert last_times.last_time(tmp_path / "log", "time", NOW - 30 * DAY) == math.inf


def by_polars(rows, file, **options):
    pl.from_pandas(rows).write_parquet(file, **options)


@pytest.mark.parametrize("save_as", [pd.DataFrame.to_parquet, by_polars])
def test_a_footer_tells_the_last_time_in_any_row_group(tmp_path, save_as):
    times, file = pd.Series(pd.to_datetime(["2026-01-01", "2026-03-01", "2026-01-03", "2026-01-04"])), tmp_path / "log"
    last, epoch = times.max().timestamp(), times.dt.as_unit("s").astype("int64")
    for column in (times, times.dt.tz_localize("UTC"), times.astype(str), epoch, 1000 * epoch):
        save_as(pd.DataFrame({"score": 0.5, "time": column}), file, row_group_size=2)
        assert last <= last_times.last_time(file, "time", NOW) < last + 2 * DAY
    for column in ([1000 * epoch[0], int(NOW)], ["2026-01-01", "10/27/2026"], [times[0], None], [NOW]):
        save_as(pd.DataFrame({"score": 0.5, "time": column}), file)
        assert last_times.last_time(file, "time", NOW) == math.inf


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
