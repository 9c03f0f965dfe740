"""Queries are read-only, bounded and indexed, and a database that fails says so without a secret."""

import contextlib
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from driftkeel.replay.time_span import time_span
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables import reread_schedule
from driftkeel.tables.databases.database import Database
from driftkeel.tables.sql.text import bind
from tests.support.files.rows import DAY, NOW, ask, assert_same, at, model_of, only, read, scored, seconds, store
from tests.support.services.databases import execute
from tests.support.services.servers import free_port, wait_for

ROWS = only(scored(48), "time", "score", "label")
BERLIN = ZoneInfo("Europe/Berlin")


def query(address, sql, **settings):
    return {"sql": {"url": address, "query": sql}} | settings


def local(time):
    return time.replace(tzinfo=UTC).astimezone(BERLIN)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    return read(folder, predictions=store("csv", folder, "predictions", ROWS))


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: local(time).replace(tzinfo=None),
        lambda time: f"{local(time):%Y-%m-%d %H:%M:%S}",
        lambda time: f"{time:%Y-%m-%dT%H:%M:%S.%fZ}",
        lambda time: local(time).isoformat(),
        lambda time: f"{local(time):%Y-%m-%d %H:%M:%S%z}",
        lambda time: seconds(time),
        lambda time: int(seconds(time) * 1000),
    ],
    ids=["timestamp", "local text", "Z", "+02:00", "+0200", "seconds", "milliseconds"],
)
def test_times_are_read_however_they_are_stored(tmp_path, database, expected, spell):
    rows = [{"time": spell(row["time"]), "score": str(row["score"]), "label": bool(row["label"])} for row in ROWS]
    assert_same(read(tmp_path, predictions=store(database, tmp_path, "log", rows), timezone="Europe/Berlin"), expected)


def test_an_instant_is_no_local_time(tmp_path, postgresql, mariadb, expected):
    for address, change in [
        (postgresql, ["ALTER TABLE {} ALTER time TYPE timestamptz USING time AT TIME ZONE 'UTC'"]),
        (mariadb, ["SET time_zone = '+00:00'", "ALTER TABLE {} MODIFY time TIMESTAMP NULL"]),
    ]:
        source = store(address, tmp_path, "log", ROWS)
        execute(address, *(statement.format(source["sql"]["table"]) for statement in change))
        assert_same(read(tmp_path, predictions=source, timezone="Europe/Berlin"), expected)


@pytest.mark.parametrize("spelling", ["10/27/2026", "yesterday", 20261027])
def test_times_that_cannot_be_compared_are_an_error_and_no_empty_window(tmp_path, database, spelling):
    source = store(database, tmp_path, "log", [{"time": spelling, "score": 0.5}])
    message = read(tmp_path, predictions=source).predictions.message
    assert "sql.query" in message
    assert str(spelling) not in message


def test_an_empty_table_is_no_data_until_it_fills(tmp_path, database):
    rows = [row | {"id": 1, "label_time": row["time"]} for row in ROWS]
    source, spare = (store(database, tmp_path, "log", rows) for _ in range(2))
    table, asked = source["sql"]["table"], ask(tmp_path, predictions=source, outcomes={"sql": spare["sql"] | {}})
    execute(database, f"DELETE FROM {table}")
    with closing(RowReader(tmp_path)) as reader:
        assert reader.read([asked])[0].predictions.output.rows == 0
        execute(database, f"INSERT INTO {table} SELECT * FROM {spare['sql']['table']}")
        assert reader.read([asked])[0].predictions.output.rows == len(ROWS)


def test_names_and_values_stay_text(tmp_path, database):
    column, name = "p\"`'; -- :x %s", "it's \\ :name %(x)s '; DROP TABLE x; --"
    rows = [{"time": at(NOW), column: 0.5, "model": name}, {"time": at(NOW), column: 0.5, "model": "other"}]
    settings = {
        "predictions": store(database, tmp_path, "odd \"`' name", rows),
        "columns": {"score": column, "model": "model"},
    }
    assert read(tmp_path, name=name, **settings).predictions.output.rows == 1


def test_a_query_may_hold_colons_percents_and_comments(tmp_path, database, expected):
    table = store(database, tmp_path, "log", ROWS)["sql"]["table"]
    for ending in (";\n", " -- all of it"):
        sql = f"SELECT time, score, label FROM {table} WHERE '10:00 :a' LIKE '%:a'{ending}"
        assert_same(read(tmp_path, predictions=query(database, sql)), expected)


def test_nothing_is_written(tmp_path, postgresql, mariadb):
    for address, call in [(postgresql, "nextval('counter')"), (mariadb, "nextval(counter)")]:
        execute(address, "CREATE SEQUENCE counter")
        reading = read(tmp_path, predictions=query(address, f"SELECT {call} AS time, 0.5 AS score"))
        assert "read only transaction" in reading.predictions.message.lower().replace("-", " ")


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    reading = read(tmp_path, predictions={"sql": {"url": "sqlite:///log.db", "table": "log"}})
    assert reading.predictions.message == "table log: log.db: no such file"
    assert not list(tmp_path.iterdir())


def test_a_slow_query_is_ended(tmp_path, database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS time FROM n"
    sql = "SELECT sleep(100) + benchmark(1e12, md5('a')) AS time" if database.startswith("mariadb") else endless
    assert (
        "no answer within 0.3 s"
        in read(tmp_path, predictions=query(database, sql, timeout="300ms")).predictions.message
    )


def test_the_time_columns_index_is_used(tmp_path, postgresql, sqlite, queries):
    for address, explain in [(postgresql, "EXPLAIN"), (sqlite, "EXPLAIN QUERY PLAN")]:
        source = store(address, tmp_path, "log", only(scored(2000, start=NOW - 2000 * DAY), "time", "score"))
        execute(address, f"CREATE INDEX by_time ON {source['sql']['table']} (time)", "ANALYZE")
        queries.clear()
        assert read(tmp_path, predictions=source, timezone="Europe/Berlin").predictions.output.rows == 7
        summary = next(sql for sql, _ in queries if "GROUP BY" in sql)
        plan = execute(address, f"{explain} {bind(summary, lambda text: repr(text)).replace('%', '%%')}")
        assert "by_time" in str(plan)


def test_rows_are_summed_inside_the_database(tmp_path, database, queries):
    source = store(database, tmp_path, "log", [{"time": at(NOW), "id": index, "score": 0.5} for index in range(500)])
    labels = store(database, tmp_path, "labels", [{"id": index, "label": 1} for index in range(500)])
    assert read(tmp_path, predictions=source, outcomes=labels).outcomes.losses.rows == 500
    assert max(rows for _, rows in queries) <= 2


def test_readers_share_a_small_pool_and_outlive_its_connections(tmp_path, postgresql):
    address, ours = f"{postgresql}?application_name=pooled", "FROM pg_stat_activity WHERE application_name = 'pooled'"
    asked = ask(tmp_path, predictions=store(address, tmp_path, "log", ROWS))
    with ExitStack() as stack, ThreadPoolExecutor(8) as threads:
        readers = [stack.enter_context(closing(RowReader(tmp_path))) for _ in range(8)]
        for _ in range(2):
            readings = threads.map(lambda reader: reader.read([asked])[0], readers)
            assert [reading.predictions.output.rows for reading in readings] == [len(ROWS)] * 8
            assert 1 <= len(execute(postgresql, f"SELECT pg_terminate_backend(pid, 5000) {ours}")) <= 4


def test_a_server_that_freezes_in_a_query_is_given_up(tmp_path, postgresql):
    address = f"{postgresql}?application_name=frozen"
    asked = ask(tmp_path, predictions=store(address, tmp_path, "log", ROWS) | {"timeout": "2s"})
    with closing(RowReader(tmp_path)) as reader:
        answered = partial(wait_for, lambda: hasattr(reader.read([asked])[0].predictions, "output"))
        answered()
        [[backend]] = execute(
            postgresql,
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'frozen' ORDER BY backend_start DESC LIMIT 1",
        )
        os.kill(backend, signal.SIGSTOP)
        try:
            assert "no answer within 2 s" in reader.read([asked])[0].predictions.message
        finally:
            os.kill(backend, signal.SIGCONT)
        assert answered()


@contextlib.contextmanager
def impostor(answer):
    """The port of a server that is no database: it sends the answer and hangs up, or with None says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with contextlib.suppress(OSError):
                while answer is not None:
                    with server.accept()[0] as client:
                        client.sendall(answer)

        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
@pytest.mark.parametrize("fault", ["down", None, b"", b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>"])
def test_a_broken_server_fails_without_the_password(tmp_path, scheme, fault):
    with contextlib.nullcontext(free_port()) if fault == "down" else impostor(fault) as port:
        source = {"sql": {"url": f"{scheme}://user:hunter2@127.0.0.1:{port}/db", "table": "log"}, "timeout": "500ms"}
        message = read(tmp_path, predictions=source).predictions.message
    assert message.startswith("table log: ")
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("hunter2", "no database address"),
        ("unheard://u:hunter2@127.0.0.1/x", "the driver for unheard is missing"),
        ("snowflake://u:hunter2@127.0.0.1/x", "pip install snowflake-sqlalchemy"),
    ],
)
def test_an_unusable_address_is_explained(tmp_path, address, words):
    message = read(tmp_path, predictions={"sql": {"url": address, "table": "log"}}).predictions.message
    assert words in message
    assert "hunter2" not in message


def test_a_missing_outcomes_table_leaves_the_predictions(tmp_path, database):
    reading = read(
        tmp_path,
        predictions=store(database, tmp_path, "log", ROWS),
        outcomes={"sql": {"url": database, "table": "gone"}},
    )
    assert reading.predictions.output.rows == len(ROWS)
    assert "table gone" in reading.outcomes.message


def test_a_large_window_is_read_in_stretches(tmp_path, database, queries, monkeypatch):
    rows = [row | {"id": row["id"] % 2100} for row in only(scored(4200), "time", "id", "score")]
    source = store(database, tmp_path, "log", rows)
    whole = read(tmp_path, predictions=source).predictions
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    monkeypatch.setitem(vars(Database.at(database, tmp_path, 30).dialect), "rows_per_query", 1000)
    queries.clear()
    assert_same(read(tmp_path, predictions=source).predictions, whole)
    assert (sum("GROUP BY" in sql for sql, _ in queries), whole.distinct_ids) == (5, 2100)


def test_long_text_ids_are_joined(tmp_path, mariadb):
    rows = [row | {"id": f"c{row['id']}"} for row in scored(20)]
    source, labels = (
        store(mariadb, tmp_path, "log", only(rows, "id", *names)) for names in [("time", "score"), ["label"]]
    )
    execute(mariadb, f"ALTER TABLE {labels['sql']['table']} MODIFY id TEXT COLLATE latin1_swedish_ci")
    assert read(tmp_path, predictions=source, outcomes=labels).outcomes.losses.rows == 20


@pytest.mark.parametrize(("driver", "installed"), [("psycopg2", True), ("psycopg2", False), ("psycopg_async", True)])
def test_an_apps_own_driver_is_not_needed(tmp_path, postgresql, expected, monkeypatch, driver, installed):
    source = store(postgresql, tmp_path, "log", ROWS)
    source["sql"]["url"] = postgresql.replace(":", f"+{driver}:", 1)
    if not installed:
        monkeypatch.setitem(sys.modules, driver, None)
    assert_same(read(tmp_path, predictions=source), expected)


@pytest.mark.parametrize("spell", [float, str])
def test_scores_next_to_zero_are_scores(tmp_path, database, spell):
    rows = [row | {"score": spell(10.0 ** -(6 * index)), "label": 0} for index, row in enumerate(ROWS)]
    in_file = read(tmp_path, predictions=store("csv", tmp_path, "log", rows))
    assert in_file.outcomes.losses.rows == len(ROWS)
    assert_same(read(tmp_path, predictions=store(database, tmp_path, "log", rows)), in_file)


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_an_infinite_time_is_no_time(tmp_path, postgresql, expected, kind):
    source = store(postgresql, tmp_path, "log", [ROWS[-1] | {"score": -1.0}, ROWS[-1] | {"score": -2.0}, *ROWS])
    table = source["sql"]["table"]
    execute(
        postgresql,
        "SET TimeZone = 'UTC'",
        f"UPDATE {table} SET time = CAST(CASE score WHEN -1 THEN '' ELSE '-' END || 'infinity' AS timestamp) "
        "WHERE score < 0",
        f"ALTER TABLE {table} ALTER time TYPE {kind}, ADD valid_to date DEFAULT 'infinity'",
    )
    reading = read(tmp_path, predictions=source)
    assert_same(reading, expected, ignore=["notes"])
    assert "rows have no time" in reading.predictions.notes[0]
    span = time_span("m", model_of(tmp_path, predictions=source), tmp_path)
    assert span == (seconds(ROWS[0]["time"]), seconds(ROWS[-1]["time"]))
