"""Files as people save them give the same result as a clean one, or a message that names the mend."""

import gzip
import json
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache
from driftkeel.errors import ConfigError
from driftkeel.summaries.readings import Failure
from driftkeel.tables.files.text import parsed_lines
from tests.support.files.rows import NOW, assert_same, baseline_of, model_of, only, read, scored, seconds, write

ROWS = only(scored(96), "time", "score", "label")
BERLIN = ZoneInfo("Europe/Berlin")


def text(separator=",", header=("time", "score", "label"), time=str, score=str, label=str):
    rows = [(time(row["time"]), score(row["score"]), label(row["label"])) for row in ROWS]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def spelled(pattern, zone=UTC):
    return lambda time: time.replace(tzinfo=UTC).astimezone(zone).strftime(pattern)


def comma(number):
    return str(number).replace(".", ",")


def read_text(folder, content, source=None, **settings):
    (folder / "predictions.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(folder, predictions={"file": "predictions.csv"} | (source or {}), **settings)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    reading = read_text(tmp_path_factory.mktemp("clean"), text())
    assert reading.predictions.output.rows == reading.outcomes.losses.rows == len(ROWS)
    return reading


RECORDS = [{"Time": str(row["time"]), "score": row["score"], "label": bool(row["label"])} for row in ROWS]
SAME = {
    "semicolons and decimal commas": text(";", score=comma),
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces after commas": text(", "),
    "quoted decimal commas": text(score=lambda score: f'"{comma(score)}"'),
    "percent signs": text(score=lambda score: f"{score * 100:.3f} %"),
    "a BOM and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "CR alone": text().replace("\n", "\r"),
    "mixed line ends": text().replace("\n", "\r\n", 7),
    "no last line break": text().rstrip(),
    "case and spaces in headers": text(header=(" TIME ", '"Score"', "Label ")),
    "a padded title": "Churn scores,,\n,,\nExported,2026-10-28,\n" + text(),
    "a separator hint": "sep=;\n" + text(";"),
    "empty rows": text().replace("\n", "\n\n,,\n", 9) + "\n , ,\n",
    "a separator at each line's end": text().replace("\n", ",\n"),
    "two files joined with cat": text().replace("\n", "\ntime,score,label\n", 3),
    "a row of units": text().replace("\n", "\nUTC,probability,0/1\n", 1),
    "an unnamed index": "".join(f"{index or ''},{line}\n" for index, line in enumerate(text().splitlines())),
    "notes with line breaks": text(header=("time", "score", "label,note"), label='{},"a, ""b""\nc"'.format),
    "a very long note": text(header=("time", "score", "label,note")).replace(",1\n", f",1,{'x' * 200_000}\n", 1),
    "words for labels": text(label=lambda label: [" No", "TRUE"][label]),
    "floats for labels": text(label="{:.1f}".format),
    "gzip": gzip.compress(text().encode()),
    "JSON Lines": "".join(json.dumps(record) + "\n\n" for record in RECORDS),
    "a JSON array": json.dumps(RECORDS, indent=1),
    "a JSON array on one line": json.dumps(RECORDS),
    "a JSON array below a comment": "// scores\n" + json.dumps(RECORDS, indent=1),
    "full-width digits": text(score=lambda score: str(score).replace("0", "\uff10")),
    "epoch seconds": text(time=lambda time: str(seconds(time))),
    "epoch milliseconds": text(time=lambda time: f"{seconds(time) * 1e3:.0f}"),
    "epoch nanoseconds": text(time=lambda time: f"{seconds(time):.0f}000000000"),
    "a spreadsheet's days": text(time=lambda time: str((time - datetime.fromisoformat("1899-12-30")) / timedelta(1))),
    "an offset": text(time=spelled("%Y-%m-%dT%H:%M:%S%z", timezone(timedelta(hours=-9.5)))),
    "day first": text(time=spelled("%d/%m/%Y %H:%M")),
    "dots": text(time=spelled("%d.%m.%y %H:%M:%S")),
    "month first": text(time=spelled("%m/%d/%Y %I:%M %p")),
    "mail dates": text(time=spelled('"%a, %d %b %Y %H:%M:%S GMT"')),
    "no punctuation": text(time=spelled("%Y%m%dT%H%M%SZ")),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("large", [False, True])
def test_it_reads_as_the_clean_file(tmp_path, clean, monkeypatch, form, large):
    if large:
        monkeypatch.setattr(parsed_lines, "_FEW_BYTES", 0)
    assert_same(read_text(tmp_path, SAME[form]), clean)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%S%z"])
def test_local_times_cross_a_clock_change(tmp_path, pattern):
    # Without an offset, the hour that happens twice is read as its first time.
    twice = {} if "%z" in pattern else {"2026-10-25 01:30:00": "2026-10-25 00:30:00"}
    expected = read_text(tmp_path, text(time=lambda time: twice.get(str(time), str(time))))
    assert_same(read_text(tmp_path, text(time=spelled(pattern, BERLIN)), timezone="Europe/Berlin"), expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_setting(tmp_path, clean, encoding):
    content = ("Kündigungen\n" + text()).encode(encoding)
    assert "predictions.csv: not utf-8 text; set encoding" in read_text(tmp_path, content).predictions.message
    assert_same(read_text(tmp_path, content, {"encoding": encoding}), clean)


def test_dates_that_could_be_either_need_time_format(tmp_path):
    content = "time,score\n01/10/2026 10:00,0.5\n02/10/2026 10:00,0.5\n"
    assert "column time tells day from month; set time_format" in read_text(tmp_path, content).predictions.message
    summary = read_text(tmp_path, content, {"time_format": "%d/%m/%Y %H:%M"}, window="30d").predictions
    assert summary.newest == datetime(2026, 10, 2, 10, tzinfo=UTC).timestamp()


def test_one_file_tells_day_from_month_for_the_others(tmp_path):
    (tmp_path / "1.csv").write_text("time,score\n01/10/2026,0.5\n")
    (tmp_path / "2.csv").write_text("score;time\n0,5;13/10/2026\n")
    assert read(tmp_path, predictions={"file": "*.csv"}, window="30d").predictions.output.rows == 2


@pytest.mark.parametrize(
    ("cells", "decimal", "total"),
    [
        (["1,234", "2.5"], None, 1236.5),
        (["1.234", "2,5"], None, 1236.5),
        (["1,234"], ",", 1.234),
        (["$1 000"], None, 1e3),
    ],
)
def test_a_column_shows_its_decimal_mark(tmp_path, cells, decimal, total):
    content = "time;score\n" + "".join(f"2026-10-27;{cell}\n" for cell in cells)
    reading = read_text(tmp_path, content, {"decimal": decimal}, baseline=baseline_of(ROWS, task="regression"))
    assert reading.predictions.output.value_sums.sum() == pytest.approx(total)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text(score=lambda score: f"{score * 100:.1f}"), ["column score is outside 0 to 1", "task"]),
        (text(";", score=lambda _: "1,234"), ["no readable number in column score", "decimal"]),
        (text(score=comma), ["do not fit the header"]),
        (text(time=lambda _: "yesterday"), ["no readable time in column time", "time_format"]),
        (text(header=("when", "score", "label")), ["no column time", "when, score", "columns.time"]),
        (text().replace(",0\n", ',"0\n'), ["do not fit the header", "quotes"]),
        (b"PK\x03\x04 and so on", ["spreadsheet", "CSV"]),
        (b"PAR1 and no footer", ["cut short"]),
        (b"PAR1 and nonsense PAR1", []),
        ("time,score\n" + "9" * 3_000_000, ["line is longer than the limit"]),
        ("time,score" + ",x" * 10_000, ["limit of 10,000 columns"]),
        (gzip.compress(b"time,score\n") + gzip.compress((b" " * 9999 + b"\n") * 1000) * 20, ["200 times its size"]),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_named(tmp_path, content, words):
    message = read_text(tmp_path, content).predictions.message
    assert all(word in message for word in ["predictions.csv", *words]), message


def test_no_message_shows_the_first_row_of_a_file_without_a_header(tmp_path):
    assert "alice" not in read_text(tmp_path, "alice,spam,ham\nbob,spam,spam\n").predictions.message


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        ("Total,31.5,30\n", "totals"),
        ("2026-10-27 23:5", "cut short"),
        ("a crash\n", "1 of 97 rows"),
        (",0.5,1\n", "1 of 97"),
    ],
)
def test_a_stray_line_is_left_out_with_a_note(tmp_path, clean, ending, note):
    reading = read_text(tmp_path, text() + ending)
    assert note in reading.predictions.notes[0]
    assert_same(reading, clean, ignore=["notes"])


def test_gzip_that_is_still_being_written_gives_what_it_has(tmp_path):
    summary = read_text(tmp_path, gzip.compress(text().encode())[:-200]).predictions
    assert 0 < summary.output.rows < len(ROWS)
    assert "cut short" in summary.notes[0]


@pytest.mark.parametrize("content", ["", "time,score,label", "time,score,label\n"])
def test_a_file_without_rows_is_no_data(tmp_path, content):
    assert read_text(tmp_path, content).predictions.output.rows == 0


def test_json_keys_may_be_nested_and_come_late(tmp_path):
    early = json.dumps({"time": NOW - 9, "out": {"p": 0.2}, "padding": "x" * 1000}) + "\n"
    late = json.dumps({"time": NOW, "out": {"p": 0.9}, "label": 1}) + "\n"
    reading = read_text(tmp_path, early * 200 + late, columns={"score": "out.p"})
    assert (reading.predictions.output.rows, reading.outcomes.losses.rows) == (201, 1)


@pytest.mark.parametrize(
    "time", ["time::TIMESTAMP_NS", "timezone('UTC', time)", "epoch_ms(time)", "epoch(time)", "time::VARCHAR"]
)
def test_parquet_types(tmp_path, clean, time):
    columns = f"{time} AS Time, score::DECIMAL(9, 5) AS score, label::BOOLEAN AS label, [1] AS unused"
    duckdb.sql(f"COPY (SELECT {columns} FROM '{write(tmp_path / 'a.parquet', ROWS)}') TO '{tmp_path}/b.parquet'")
    assert_same(read(tmp_path, predictions={"file": "b.parquet"}), clean)


def test_a_folder_may_mix_formats_and_have_any_name(tmp_path, clean):
    write(tmp_path / "1.parquet", ROWS[:30])
    folder = tmp_path / "it's [here]"
    write(folder / "log/2.csv", ROWS[30:60])
    write(folder / "log/deep/3.jsonl", ROWS[60:])
    (tmp_path / "1.parquet").rename(folder / "log/1[a].parquet")
    (folder / "log/_SUCCESS").write_text("done")
    assert_same(read(folder, predictions={"file": "log"}), clean)


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("first", [3, 60])
def test_an_appended_export_has_its_own_header(tmp_path, clean, separator, first):
    later = [f"{row['label']},x,{row['score']},{row['time']}\n" for row in ROWS[first:80]]
    second = "".join(["\ufeffLabel,note,score,time\n", *later]).replace(",", separator)
    lines = text().splitlines(keepends=True)
    assert_same(read_text(tmp_path, "".join([*lines[: first + 1], second, lines[0], *lines[81:]])), clean)


def test_a_row_of_units_is_no_held_out_row(tmp_path):
    (tmp_path / "baseline.csv").write_text("score,label\n%,yes/no\n0.2,0\n0.7,1\n")
    [loaded] = BaselineCache(tmp_path).load({"m": model_of(tmp_path)})["m"]
    assert (loaded.baseline.output.counts.rows, loaded.notes) == (2, ())


def test_a_first_row_of_words_among_classes_that_are_numbers_is_a_row(tmp_path):
    (tmp_path / "baseline.csv").write_text("class\nother\n1\n2\n")
    assert BaselineCache(tmp_path).load({"m": model_of(tmp_path)})["m"][0].baseline.output.counts.rows == 3


def test_a_first_row_whose_date_begins_with_a_word_is_a_row(tmp_path):
    baseline = Baseline.from_distribution({"spam": 1})
    assert read_text(tmp_path, "time,class\nOct 27 2026,spam\n", baseline=baseline).predictions.output.rows == 1


def test_a_file_that_lacks_the_score_is_no_drift(tmp_path):
    write(tmp_path / "1.csv", ROWS[:60])
    write(tmp_path / "2.csv", only(ROWS[60:], "time", "label"))
    message = read(tmp_path, predictions={"file": "*.csv"}).predictions.message
    assert "36 of 96 rows are in files that have no column score; if it was renamed" in message


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([*',;"\n\r{}[]:\0 é', "time", "score", "0.5", "2026-10-27", '"time":', "\ufeff"]), max_size=30
    )
)
def test_any_text_gives_a_summary_or_a_message(tmp_path_factory, parts):
    for start in ("", "time,score\n", '{"time": 1793145000, "score": 0.5}\n'):
        summary = read_text(tmp_path_factory.mktemp("fuzz"), start + "".join(parts)).predictions
        assert "predictions.csv" in summary.message if isinstance(summary, Failure) else summary.output.rows <= 31


def test_a_stray_file_in_a_folder_is_named(tmp_path):
    write(tmp_path / "log/1.csv", ROWS)
    write(tmp_path / "log/notes.csv", [{"author": "me", "note": "hello"}] * 9)
    assert "mostly in notes.csv" in read(tmp_path, predictions={"file": "log"}).predictions.message


@pytest.mark.parametrize("setting", [{"encoding": "klingon"}, {"encoding": "hex"}, {"time_format": "DD/MM/YYYY"}])
def test_a_setting_that_cannot_work_is_refused_with_the_config(tmp_path, setting):
    with pytest.raises(ConfigError, match=f"predictions.{next(iter(setting))}: .*; try"):
        read_text(tmp_path, text(), setting)
