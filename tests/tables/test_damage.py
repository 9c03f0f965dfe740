"""Damage outside the window does not matter. Inside it, a stray row earns a note, and many an error."""

import gzip
import os
from contextlib import closing

import pytest

from driftkeel.baselines.cache import BaselineCache
from driftkeel.replay.time_span import time_span
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables.files.text import text_file
from driftkeel.training.rows.labeled_rows import labeled_rows
from tests.support.files.rows import DAY, NOW, ask, assert_same, model_of, only, read, scored, seconds, store, write

OLD, RECENT = scored(20, start=NOW - 100 * DAY, end=NOW - 90 * DAY), scored(96)
LINES = {
    "csv": {
        "torn inside a character": b"2026-10-27,5,0.5,caf\xc3",
        "torn inside quotes": b'2026-10-27,5,"0.',
        "junk": b"Traceback (most recent call last):",
        "zeros": b"\0" * 500,
        "an odd date": b"03/04/2026,5,0.5,1",
        "too long": b"2026-10-27,5,0.5," + b"x" * 4_000_000,
    },
    "jsonl": {
        "torn inside a character": b'{"time": "2026-10-27", "note": "caf\xc3',
        "junk": b"Traceback (most recent call last):",
        "no time": b'{"score": 0.5}',
        "too long": b'{"time": "2026-10-27", "note": "' + b"x" * 4_000_000 + b'"}',
    },
}
KINDS = [(suffix, kind) for suffix, kinds in LINES.items() for kind in kinds]


def damaged(folder, suffix, line, place):
    file = write(folder / f"log.{suffix}", OLD + RECENT)
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join([*lines[:place], line, *lines[place:]]))
    return {"file": file.name}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write(folder / "predictions.csv", OLD + RECENT)
    return read(folder)


@pytest.mark.parametrize(("suffix", "kind"), KINDS)
def test_old_damage_does_not_matter(tmp_path, clean, suffix, kind):
    source = damaged(tmp_path, suffix, (LINES[suffix][kind] + b"\n") * (3 if kind == "too long" else 30), 10)
    assert_same(read(tmp_path, predictions=source), clean)
    model = model_of(tmp_path, predictions=source)
    assert time_span("m", model, tmp_path) == (seconds(OLD[0]["time"]), NOW)
    assert len(labeled_rows("m", model, "binary", tmp_path, NOW - 200 * DAY, NOW, NOW)[0]) == len(OLD + RECENT)


@pytest.mark.parametrize(("suffix", "kind"), KINDS)
def test_a_stray_line_in_the_window_is_left_out(tmp_path, clean, suffix, kind):
    reading = read(tmp_path, predictions=damaged(tmp_path, suffix, LINES[suffix][kind] + b"\n", 60))
    assert "1 of 97 rows" in reading.predictions.notes[0]
    assert "cp1252" not in reading.predictions.notes[0]
    assert_same(reading, clean, ignore=["notes"])


@pytest.mark.parametrize("place", [60, 999])
@pytest.mark.parametrize(
    ("kind", "words"),
    [("junk", "do not fit the header"), ("an odd date", "day from month"), ("torn inside a character", "set encoding")],
)
def test_many_in_the_window_are_an_error(tmp_path, kind, words, place):
    source = damaged(tmp_path, "csv", (LINES["csv"][kind] + b"\n") * 30, place)
    message = read(tmp_path, predictions=source, now=NOW + 60).predictions.message
    assert words in message


@pytest.mark.parametrize("ending", ["\n\n", ",\n", ',"a, b"\n', ',"a\nb"\n'])
def test_a_stray_quote_swallows_no_rows(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(text_file, "_BLOCK", 64)
    lines = [f"{row['time']},{row['score']}{ending}" for row in RECENT]
    header = "time,score,note\n" if '"' in ending else "time,score\n"
    (tmp_path / "predictions.csv").write_text("".join([header, *lines[:50], '2026-10-25,"0.\n', *lines[50:]]))
    summary = read(tmp_path).predictions
    assert (summary.output.rows, "1 of 97 rows" in summary.notes[0]) == (96, True)


@pytest.mark.parametrize("row", ['"{time}","{score}","a"\n', '{time},{score},"{{""a"": 1, ""b"": ""x""}}"\n'])
def test_a_writer_that_dies_in_any_place_of_a_line_and_goes_on_loses_only_that_line(tmp_path, row):
    old, recent = (row.format(**one) for one in (OLD[0], RECENT[0]))
    torn = [f"{old[:cut]}{old}{old * 4}" for cut in range(1, len(old))]
    for cut, lines in enumerate(torn):
        (tmp_path / f"{cut}.csv").write_text(f"time,score,note\n{old}{lines}{recent}")
    assert read(tmp_path, predictions={"file": "*.csv"}).predictions.output.rows == len(torn)


def test_a_log_that_turned_unreadable_long_ago_is_still_an_error(tmp_path):
    write(tmp_path / "predictions.csv", OLD + [row | {"time": "today"} for row in RECENT])
    os.utime(tmp_path / "predictions.csv", (NOW, NOW))
    assert "no readable time" in read(tmp_path).predictions.message


@pytest.mark.parametrize(
    "content",
    [
        b"PAR1 and no footer" * 20,
        b"PAR1 nonsense PAR1",
        b'[{"time": 1, "score": 0.5}, {"ti',
        gzip.compress(b"x", mtime=0)[:10] + b"junk" * 9,
    ],
)
def test_an_unreadable_file_counts_where_it_was_written(tmp_path, clean, content):
    os.utime(write(tmp_path / "log/sound.parquet", OLD + RECENT), (NOW, NOW))
    (broken := tmp_path / "log/broken").write_bytes(content)
    os.utime(broken, (NOW - 90 * DAY,) * 2)
    assert_same(read(tmp_path, predictions={"file": "log"}), clean)
    os.utime(broken, (NOW - DAY,) * 2)
    assert read(tmp_path, predictions={"file": "log"}).predictions.message.startswith("log: broken: ")


def test_a_parquet_file_that_was_barely_begun_is_a_stray_row(tmp_path, clean):
    os.utime(write(tmp_path / "log/sound.parquet", OLD + RECENT), (NOW, NOW))
    (tmp_path / "log/begun").write_bytes(b"PAR1\x15")
    os.utime(tmp_path / "log/begun", (NOW - DAY,) * 2)
    reading = read(tmp_path, predictions={"file": "log"})
    assert "begun is cut short" in reading.predictions.notes[0]
    assert_same(reading, clean, ignore=["notes"])


def test_old_rows_without_a_time_in_parquet(tmp_path, clean):
    write(tmp_path / "log.parquet", OLD[:9] + [OLD[0] | {"time": None}] * 30 + OLD[9:] + RECENT)
    assert_same(read(tmp_path, predictions={"file": "log.parquet"}), clean)


def test_one_score_out_of_range_counts_as_missing(tmp_path, where):
    source = store(where, tmp_path, "log", [*RECENT[1:], RECENT[0] | {"score": -1.0}])
    write(tmp_path / "predictions.csv", [*RECENT[1:], RECENT[0] | {"score": None}])
    reading = read(tmp_path, predictions=source)
    assert "1 of 96 rows have no probability" in reading.predictions.notes[0]
    assert_same(reading, read(tmp_path), ignore=["notes"])
    [loaded] = BaselineCache(tmp_path).load({"m": model_of(tmp_path, baseline=source)})["m"]
    assert (loaded.baseline.outcomes.losses.rows, len(loaded.notes)) == (95, 1)


def daily_files(folder, suffix, change=lambda row, days_ago: row):
    days = {ago: scored(20, ago, NOW - (ago + 1) * DAY, NOW - ago * DAY, 100 * ago) for ago in range(11, -1, -1)}
    return {
        ago: write(folder / f"log/{20 - ago}.{suffix}", [change(row, ago) for row in rows])
        for ago, rows in days.items()
    }


@pytest.mark.parametrize("backdated", ["all", "the broken one"])
def test_a_broken_file_cannot_hide_behind_a_false_modification_time(tmp_path, backdated):
    files = daily_files(tmp_path, "parquet")
    os.truncate(files[3], 900)
    for ago, path in files.items():
        os.utime(path, (NOW - (ago + 400 * (ago == 3 or backdated == "all")) * DAY,) * 2)
        if backdated == "all":
            path.rename(path.with_stem(str(ago)))
    assert "cut short" in read(tmp_path, predictions={"file": "log"}).predictions.message


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("new", ["y", "tenure", None])
def test_the_newest_files_may_lack_labels_but_not_rename_them(tmp_path, suffix, joined, new):
    def change(row, days_ago):
        label = {"label": row["label"]} if days_ago > 1 else {"y": {"y": row["label"]}, "tenure": {new: 7}}.get(new, {})
        return {name: row[name] for name in ("time", "id", "score")} | label

    daily_files(tmp_path, suffix, change)
    outcomes = {"outcomes": {"file": "log", "columns": {"score": "none"}}} if joined else {}
    summary = read(tmp_path, predictions={"file": "log"}, **outcomes).outcomes
    if new == "y":
        assert f"rows are in files that have no column label, such as 20.{suffix}, which has y" in summary.message
    else:
        assert (summary.losses.rows, summary.notes) == (100, ())


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb", "mysql", "firebird"])
def test_rows_without_a_time_in_a_database_count_where_their_ids_are(tmp_path, request, engine):
    def summary(undated, key=int):
        rows = enumerate(scored(300, start=NOW - 21 * DAY))
        rows = [row | {"id": key(at)} | ({"time": None} if at in undated else {}) for at, row in rows]
        return read(tmp_path, predictions=store(request.getfixturevalue(engine), tmp_path, "log", rows)).predictions

    assert (summary(range(50)).output.rows, summary(range(50)).notes) == (100, ())
    assert "1 of 100 rows have no time in column time, and are left out" in summary([*range(50), 250]).notes[0]
    assert "20 of 100 rows have no time" in summary(range(280, 300)).message
    assert "20 of 300 rows have no time" in summary(range(280, 300), "r{}".format).message


@pytest.mark.parametrize("between", ["", " "])
@pytest.mark.parametrize("block", [64, 2**20])
def test_json_objects_need_no_line_breaks(tmp_path, monkeypatch, clean, between, block):
    monkeypatch.setattr(text_file, "_BLOCK", block)
    rows = [{"request": {"text": 'a}{"b": 1}{', "end": "}{"}} | row for row in OLD + RECENT]
    file = write(tmp_path / "log.jsonl", rows)
    file.write_text(file.read_text().replace("\n", between))
    assert_same(read(tmp_path, predictions={"file": file.name}), clean)


@pytest.mark.parametrize("renamed", [False, True])
def test_a_renamed_column_of_words_is_told_from_a_new_one_by_its_words(tmp_path, renamed):
    def change(row, days_ago):
        word = ["legit", "fraud"][row.pop("label")]
        return row | ({"label": word} if days_ago > 1 else {"new": word if renamed else "gold"})

    daily_files(tmp_path, "csv", change)
    summary = read(tmp_path, predictions={"file": "log"}, positive="fraud").outcomes
    assert "which has new" in summary.message if renamed else summary.losses.rows == 100


@pytest.mark.parametrize("is_copy", [False, True])
def test_an_old_modification_time_is_believed_only_of_a_file_that_was_copied_with_others(tmp_path, is_copy):
    files = daily_files(tmp_path, "csv")
    for ago, path in files.items() if is_copy else ():
        os.utime(path, (NOW - ago * DAY,) * 2)
    (broken := tmp_path / "log/0.parquet").write_bytes(b"PAR1 nonsense PAR1")
    os.utime(broken, (NOW - 400 * DAY,) * 2)
    summary = read(tmp_path, predictions={"file": "log"}).predictions
    assert summary.output.rows == 140 if is_copy else summary.message.startswith("log: 0.parquet: ")


@pytest.mark.parametrize("block", [500, 2**20])
@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize(("new", "rows"), [("y", 40), ("y", 1), ("tenure", 40), (None, 40)])
def test_a_label_that_is_renamed_within_a_json_file(tmp_path, monkeypatch, block, is_running, new, rows):
    monkeypatch.setattr(text_file, "_BLOCK", block)
    log = scored(600 + rows)
    later = [row | {"y": row["label"], "tenure": 7} for row in log[600:]]
    write(tmp_path / "log.jsonl", log[:600])
    request = ask(tmp_path, predictions={"file": "log.jsonl"})
    with closing(RowReader(tmp_path, lasting=True)) as reader:
        for row in only(later, "time", "id", "score", *[new] * bool(new)):
            reader.read([request] * is_running)
            write(tmp_path / "log.jsonl", [row], "a")
        [reading] = reader.read([request])
    assert reading.predictions.output.rows == 600 + rows
    if (new, rows) == ("y", 40):
        assert "40 of 640 rows" in reading.outcomes.message
        assert "no column label, such as log.jsonl, which has y" in reading.outcomes.message
    else:
        assert (reading.outcomes.losses.rows, len(reading.outcomes.notes)) == (600, new == "y")
