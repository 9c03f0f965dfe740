"""A cycle costs what is new, and still sees every change."""

from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from driftkeel.sources.rows.incremental_summary import IncrementalSummary
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables import reread_schedule
from driftkeel.tables.files.text import text_file, text_files
from driftkeel.tables.sql.text import bind
from tests.support.files.rows import DAY, HOUR, NOW, ask, assert_same, only, read, scored, store, write
from tests.support.services.databases import execute

THREADS = Path("/proc/self/task")


@pytest.fixture
def cycle(tmp_path):
    with closing(RowReader(tmp_path, lasting=True)) as reader:
        yield lambda **settings: reader.read([ask(tmp_path, **settings)])[0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_cycle_with_nothing_new_reads_nothing(tmp_path, cycle, queries, suffix):
    rows = [row | {"id": row["id"] % 50, "label_time": row["time"]} for row in scored(144)]
    sources = {
        "predictions": store(suffix, tmp_path, "predictions", only(rows, "time", "id", "score")),
        "outcomes": store(suffix, tmp_path, "outcomes", only(rows, "id", "label", "label_time")),
    }
    cycle(**sources)
    queries.clear()
    later = [cycle(now=NOW + days * DAY, **sources).predictions for days in (0.01, 2, 6)]
    assert queries == []
    assert [(summary.output.rows, summary.distinct_ids) for summary in later] == [(144, 50), (120, 50), (24, 24)]


def test_only_appended_lines_are_parsed_and_summarised(tmp_path, cycle, queries):
    write(tmp_path / "predictions.csv", only(scored(1000), "time", "score"))
    cycle()
    queries.clear()
    write(tmp_path / "predictions.csv", only(scored(5, start=NOW - DAY, end=NOW + 60), "time", "score"), "a")
    assert cycle(now=NOW + 60).predictions.output.rows == 1005
    assert max(rows for _, rows in queries) == 5


def test_a_line_counts_once_however_its_bytes_arrive(tmp_path, cycle):
    content = 'time,score,label,note\n2026-10-27,0.25,1,café\r\n2026-10-27,0.5,0,"a\nb"\n'.encode()
    for index in range(len(content)):
        with (tmp_path / "predictions.csv").open("ab") as file:
            file.write(content[index : index + 1])
        reading = cycle()
    assert_same(reading, read(tmp_path))
    assert reading.predictions.output.value_sums.sum() == 0.75


def test_an_edit_in_the_middle_of_a_growing_file_is_found(tmp_path, cycle, monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK", 256)
    monkeypatch.setattr(text_files, "_COMPARED_BYTES", 8 * 256)
    rows = scored(300)
    write(tmp_path / "predictions.csv", rows[:-1])
    cycle()
    rows[200]["label"] ^= 1
    size = write(tmp_path / "predictions.csv", rows).stat().st_size
    readings = [cycle() for _ in range(size // 256 // 8 + 1)]
    assert_same(readings[-1], read(tmp_path))


def test_growing_logs_share_one_budget_for_comparing_and_are_never_parsed_again(tmp_path, cycle, queries, monkeypatch):
    monkeypatch.setattr(text_files, "_COMPARED_BYTES", 1)
    monkeypatch.setattr(text_files, "_FEW_APPENDS", 0)
    monkeypatch.setattr(text_files, "_MOST_APPENDS", 10)
    compare, compared = text_file.TextFile.compare, []
    monkeypatch.setattr(text_file.TextFile, "compare", lambda *given: compared.append(given[0].path) or compare(*given))
    for minute in range(9):
        for log in range(4):
            rows = scored(2 if minute else 100, log, NOW - DAY, NOW + 60 * minute, 1000 * (4 * minute + log))
            write(tmp_path / f"log/{log}.csv", only(rows, "time", "score", "label"), "a")
        queries.clear()
        reading = cycle(now=NOW + 60 * minute, predictions={"file": "log"})
        assert not minute or max(rows for _, rows in queries) == 8
    assert [path.stem for path in compared] == list("01230123")
    assert_same(reading, read(tmp_path, now=NOW + 480, predictions={"file": "log"}))


def test_new_labels_open_no_earlier_file_of_labels_and_the_last_by_name_counts(tmp_path, cycle, queries):
    rows, sources = scored(200), {"predictions": {"file": "log.parquet"}, "outcomes": {"file": "labels"}}
    write(tmp_path / "log.parquet", only(rows, "id", "time", "score"))
    write(tmp_path / "labels/5.parquet", only(rows[:150], "id", "label"))
    cycle(**sources)
    for name, label in (("7", 1), ("1", 0), ("6", 0)):
        write(tmp_path / f"labels/{name}.parquet", [{"id": row["id"], "label": label} for row in rows[140:170]])
        queries.clear()
        reading = cycle(**sources)
        assert not any("5.parquet" in bind(sql, str) for sql, _ in queries)
        assert_same(reading, read(tmp_path, **sources))


def test_a_large_join_in_a_database_sees_corrected_labels_within_a_turn(tmp_path, cycle, database, monkeypatch):
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    sources = {
        "predictions": store(database, tmp_path, "log", only(scored(288), "id", "time", "score")),
        "outcomes": store(database, tmp_path, "labels", only(scored(288), "id", "label")),
    }
    cycle(**sources)
    execute(database, f"UPDATE {sources['outcomes']['sql']['table']} SET label = 1 - label")
    readings = [cycle(now=NOW + turn * HOUR / 2, **sources) for turn in (1, 2)]
    assert_same(readings[-1], read(tmp_path, now=NOW + HOUR, **sources))


def test_a_table_is_not_surveyed_at_every_cycle(tmp_path, cycle, sqlite, queries):
    source = store(sqlite, tmp_path, "predictions", scored(100))
    cycle(predictions=source)
    queries.clear()
    cycle(predictions=source, now=NOW + 60)
    assert [sql for sql, _ in queries if "AS edge" in sql] == []


def test_a_parquet_file_that_is_being_written_waits(tmp_path, cycle):
    write(tmp_path / "log/1.parquet", scored(10))
    whole = write(tmp_path / "log/2.parquet", scored(5)).read_bytes()
    (tmp_path / "log/2.parquet").write_bytes(whole[:-9])
    summary = cycle(predictions={"file": "log"}).predictions
    assert (summary.output.rows, "2.parquet is cut short" in summary.notes[0]) == (10, True)
    (tmp_path / "log/2.parquet").write_bytes(whole)
    assert cycle(predictions={"file": "log"}).predictions.output.rows == 15


@pytest.mark.parametrize("written", [4, 40, -9])
def test_a_parquet_file_that_is_being_rewritten_waits_too(tmp_path, cycle, written):
    write(tmp_path / "log/1.parquet", scored(10))
    file, log = write(tmp_path / "log/2.parquet", scored(5)), {"predictions": {"file": "log"}}
    first, whole = cycle(**log), file.read_bytes()
    file.write_bytes(whole[:written])
    reading = cycle(**log)
    assert (reading.predictions.output.rows, "2.parquet is cut short" in reading.predictions.notes[0]) == (10, True)
    assert_same(reading, read(tmp_path, **log))
    file.write_bytes(whole)
    assert_same(cycle(**log), first)


def test_a_source_recovers_from_a_failure(tmp_path, cycle):
    file = write(tmp_path / "predictions.csv", scored(10))
    first, content = cycle(), file.read_bytes()
    file.write_bytes(content + b"\xff\n" * 5)
    assert "encoding" in cycle().predictions.message
    file.unlink()
    assert "no such file" in cycle().predictions.message
    file.write_bytes(content)
    assert_same(cycle(), first)


def test_ids_are_counted_again_when_as_many_rows_replace_them(tmp_path, cycle, monkeypatch):
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    write(tmp_path / "predictions.csv", [row | {"id": 100} for row in scored(200)])
    assert cycle().predictions.distinct_ids == 1
    write(tmp_path / "predictions.csv", scored(200, first_id=100))
    assert cycle().predictions.distinct_ids == 200


def test_a_replaced_file_has_its_own_order_of_day_and_month(tmp_path, cycle):
    file = tmp_path / "predictions.csv"
    file.write_text("time,score\n27/10/2026,0.5\n")
    assert cycle(window="30d").predictions.output.rows == 1
    file.write_text("time,score\n10/27/2026,0.5\n10/09/2026,0.5\n")
    assert cycle(window="30d").predictions.output.rows == 2
    file.write_text("time,score\n10/09/2026,0.5\n")
    assert "tells day from month" in cycle(window="30d").predictions.message


def test_coverage_is_the_same_after_a_long_pause(tmp_path, where):
    rows = scored(5, start=NOW - 200 * DAY, end=NOW - 190 * DAY) + scored(5, start=NOW - 600)
    assert read(tmp_path, predictions=store(where, tmp_path, "log", rows)).predictions.coverage == 1


def test_a_longer_window_reaches_rows_that_were_let_go(tmp_path, cycle):
    write(tmp_path / "predictions.csv", scored(60, start=NOW - 60 * DAY))
    assert [cycle(window=window).predictions.output.rows for window in ("2d", "30d")] == [2, 30]


def test_a_small_table_is_read_whole(tmp_path, cycle, database):
    source = store(database, tmp_path, "predictions", scored(100))
    cycle(predictions=source)
    execute(database, f"UPDATE {source['sql']['table']} SET label = 1 - label WHERE id < 20")
    assert_same(cycle(predictions=source), read(tmp_path, predictions=source))


@pytest.mark.parametrize(("interval", "cycles"), [(1, reread_schedule.CYCLES), (HOUR / 2, 2)])
def test_a_large_table_is_read_in_turns(tmp_path, cycle, sqlite, monkeypatch, queries, interval, cycles):
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    source = store(sqlite, tmp_path, "predictions", only(scored(288), "time", "score", "label"))
    cycle(predictions=source)
    queries.clear()
    execute(sqlite, f"UPDATE {source['sql']['table']} SET label = 1 - label")
    readings = [cycle(predictions=source, now=NOW + turn * interval) for turn in range(1, cycles + 1)]
    assert max(rows for _, rows in queries) < 288 * 1.5 / cycles + 10
    assert_same(readings[-1], read(tmp_path, predictions=source, now=NOW + cycles * interval))


@pytest.mark.skipif(not THREADS.exists(), reason="threads are counted as Linux lists them")
def test_many_readers_start_no_threads_of_their_own(tmp_path):
    write(tmp_path / "predictions.csv", scored(10))
    read(tmp_path)
    before = len(list(THREADS.iterdir()))
    with ExitStack() as stack:
        for _ in range(30):
            assert stack.enter_context(closing(RowReader(tmp_path))).read([ask(tmp_path)])[0].outcomes.losses.rows == 10
        assert len(list(THREADS.iterdir())) <= before


def test_a_file_replaced_just_before_it_is_read_counts_once(tmp_path, cycle, monkeypatch):
    rows, read_window = scored(60), IncrementalSummary.read

    def replacing(*arguments):
        write(tmp_path / "log.parquet", rows)
        return read_window(*arguments)

    write(tmp_path / "log.parquet", rows[:20])
    with monkeypatch.context() as patch:
        patch.setattr(IncrementalSummary, "read", replacing)
        cycle(predictions={"file": "log.parquet"})
    assert cycle(predictions={"file": "log.parquet"}).predictions.output.rows == 60
