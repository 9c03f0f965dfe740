"""Fixtures for each place that rows can be stored in."""

import pytest

from driftkeel.tables.databases.database import Database
from driftkeel.tables.duckdb.engine import DuckDb
from tests.support.services import databases


@pytest.fixture(scope="session")
def postgresql():
    with databases.postgresql() as address:
        yield address


@pytest.fixture(scope="session")
def mariadb():
    with databases.mariadb() as address:
        yield address


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with databases.mysql(tmp_path_factory.mktemp("mysql")) as address:
        yield address


@pytest.fixture(scope="session")
def firebird(tmp_path_factory):
    return databases.firebird(tmp_path_factory.mktemp("firebird"))


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/log.db"


@pytest.fixture(scope="session", params=["sqlite", "postgresql", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["csv", "jsonl", "parquet", "sqlite", "postgresql", "mariadb"])
def where(request):
    """A file's suffix, or a database's address."""
    return request.param if request.param in ("csv", "jsonl", "parquet") else request.getfixturevalue(request.param)


# It lasts for one test, but Hypothesis refuses the scope of a function.
@pytest.fixture(scope="class")
def only_corrections():
    """Random histories repeat ids and labels far more often than corrections do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("driftkeel.sources.rows.labels.recurring_ids._CORRECTED_SHARE", 1)
        yield


@pytest.fixture
def queries(monkeypatch):
    """Every query that any engine is given, with the rows in its result."""
    ran = []

    def watch(columns):
        def watched(engine, sql, *options):
            result = columns(engine, sql, *options)
            ran.append((sql, result[0].size))
            return result

        return watched

    for engine in (DuckDb, Database):
        monkeypatch.setattr(engine, "columns", watch(engine.columns))
    return ran
