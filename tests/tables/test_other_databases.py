"""A database that has no dialect here: Firebird."""

import json
import threading
from contextlib import closing
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy

import driftkeel
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables import reread_schedule
from driftkeel.tables.databases import fetched_table
from driftkeel.tables.databases.database import Database
from tests.support.files.histories import KINDS, History, assert_as_in_memory
from tests.support.files.rows import DAY, HOUR, NOW, ask, assert_same, only, read, read_all, scored, seconds, store
from tests.support.services.databases import execute

pytestmark = pytest.mark.usefixtures("only_corrections")

ROWS = scored(300, start=NOW - 30 * DAY)


def local(time):
    return time.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin"))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    return read(folder, predictions=store("csv", folder, "predictions", ROWS))


@pytest.fixture
def fetched(monkeypatch):
    """The number of rows in each fetch."""
    sizes, batches = [], Database.batches

    def counted(database, query):
        parts = list(batches(database, query))
        sizes.append(sum(part[0].size for part in parts))
        return parts

    monkeypatch.setattr(Database, "batches", counted)
    return sizes


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("joined", [False, True])
def test_it_agrees_with_the_rows_in_memory(firebird, tmp_path, kind, joined):
    history = History(kind, 1, joined=joined, dated=True, absent=False, delay=24, shared=True, versioned=True)
    asks = history.stored(tmp_path, firebird)
    assert_as_in_memory(history, asks, read_all(tmp_path, asks))


def test_it_is_joined_with_other_sources(firebird, sqlite, tmp_path):
    history = History("binary", 1, joined=True, dated=True, absent=True, delay=24, shared=True, versioned=True)
    for predictions, labels in [(firebird, "csv"), (sqlite, firebird)]:
        asks = history.stored(tmp_path, predictions, labels)
        assert_as_in_memory(history, asks, read_all(tmp_path, asks))


@pytest.mark.parametrize(
    ("spell", "most"),
    [
        (lambda time: local(time).replace(tzinfo=None), 72),
        (lambda time: local(time).isoformat(), 100),
        (seconds, 72),
        (lambda time: int(seconds(time) * 1000), 72),
    ],
    ids=["timestamp", "text", "seconds", "milliseconds"],
)
def test_only_the_windows_rows_are_fetched_and_only_once(firebird, tmp_path, expected, fetched, spell, most):
    source = store(firebird, tmp_path, "log", [row | {"time": spell(row["time"])} for row in ROWS])
    assert_same(read(tmp_path, predictions=source, timezone="Europe/Berlin"), expected)
    assert sum(fetched) <= most


def test_no_row_is_lost_to_a_driver_that_binds_times_in_another_zone(firebird, tmp_path, expected, monkeypatch):
    written = fetched_table._written_like
    monkeypatch.setattr(fetched_table, "_written_like", lambda like, time, zone: written(like, time - 9 * HOUR, zone))
    assert_same(read(tmp_path, predictions=store(firebird, tmp_path, "log", ROWS)), expected)


def test_a_steady_cycle_fetches_a_part_of_a_large_window(firebird, tmp_path, fetched, monkeypatch):
    monkeypatch.setattr(reread_schedule, "SMALL", 10)
    source = store(firebird, tmp_path, "log", only(scored(1000, end=NOW + 60), "time", "score"))
    with closing(RowReader(tmp_path)) as reader:
        reader.read([ask(tmp_path, predictions=source)])
        fetched.clear()
        assert reader.read([ask(tmp_path, predictions=source, now=NOW + 60)])[0].predictions.output.rows == 1000
    assert sum(fetched) < 200


def test_a_query_with_json_serves_a_baseline_a_check_and_a_backtest(firebird, tmp_path):
    rows = [{"ts": row["time"], "answer": json.dumps({"p": [row["score"]]}), "y": row["label"]} for row in scored(900)]
    table = store(firebird, tmp_path, "log", rows)["sql"]["table"]
    source = {"sql": {"url": firebird, "query": f"SELECT * FROM {table} WHERE '1:00 :a' LIKE '%:a' -- all"}}
    columns = {"time": "ts", "score": "answer.p[0]", "label": "y"}
    config = {"models": {"m": {"baseline": source, "predictions": source, "columns": columns}}}
    (verdict,) = driftkeel.check(config, NOW)
    assert (verdict.psi.samples, verdict.psi.score, verdict.outcome.ratio) == (900, 0, pytest.approx(1))
    assert driftkeel.backtest(config, end=NOW)[0].verdicts[-1].psi.samples == 900


def test_an_empty_table_is_no_data_until_it_fills(firebird, tmp_path):
    source, spare = (store(firebird, tmp_path, "log", ROWS) for _ in range(2))
    table, asked = source["sql"]["table"], ask(tmp_path, predictions=source)
    execute(firebird, f"DELETE FROM {table}")
    with closing(RowReader(tmp_path)) as reader:
        assert reader.read([asked])[0].predictions.output.rows == 0
        execute(firebird, f"INSERT INTO {table} SELECT * FROM {spare['sql']['table']}")
        assert reader.read([asked])[0].predictions.output.rows == 70


def test_faults_are_named_without_a_value(firebird, tmp_path):
    table = store(firebird, tmp_path, "log", [{"time": "10/27/2026", "score": 0.5, "who": "Ada"}])["sql"]["table"]
    for sql, words in [
        ({"table": "gone"}, "Table unknown"),
        ({"table": table}, "convert it in sql.query"),
        ({"query": f"SELECT CAST(who AS INTEGER) AS score FROM {table}"}, "conversion error"),
    ]:
        message = read(tmp_path, predictions={"sql": {"url": firebird, **sql}}).predictions.message
        assert (words in message, "Ada" in message) == (True, False), message


def test_a_query_that_hangs_is_left_behind(firebird, tmp_path):
    source, released = store(firebird, tmp_path, "log", ROWS) | {"timeout": "200ms"}, threading.Event()

    def hang(*_):
        released.wait()

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", hang)
    try:
        assert "no answer within 0.2 s" in read(tmp_path, predictions=source).predictions.message
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", hang)
        released.set()
