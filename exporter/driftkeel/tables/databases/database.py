"""A database that answers read-only queries within a time limit, from a small pool that the whole process shares."""

import contextlib
import math
import os
import re
import socket
import sqlite3
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary, finalize

import numpy as np
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from driftkeel.config.rows import Sql
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Array
from driftkeel.tables.databases.time_limit import within
from driftkeel.tables.sql.dialects import MYSQL, POSTGRESQL, SQLITE, TRINO, UNKNOWN, Dialect
from driftkeel.tables.sql.text import bind

Query = str | sqlalchemy.Executable
Part = tuple[Sequence[tuple[str, Any]], Sequence[Sequence[Any]]]

_CONNECTIONS = 4
_BATCH = 50_000
_MOST_RESULT_ROWS = 20_000_000
# By the scheme of the address: the dialect, the default driver, and the extra that installs it.
_KNOWN = {
    "sqlite": (SQLITE, "sqlite", ""),
    "postgresql": (POSTGRESQL, "postgresql+psycopg", "postgres"),
    "postgres": (POSTGRESQL, "postgresql+psycopg", "postgres"),
    "mysql": (MYSQL, "mysql+pymysql", "mysql"),
    "mariadb": (MYSQL, "mariadb+pymysql", "mysql"),
    "trino": (TRINO, "trino", "trino"),
}
_PACKAGES = {
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "clickhousedb": "clickhouse-connect",
}


class Database:
    _lock = threading.Lock()
    _open: ClassVar["WeakValueDictionary[object, Database]"] = WeakValueDictionary()

    @classmethod
    def at(cls, address: str, folder: Path, timeout: float) -> "Database":
        """The database, shared with all who hold it. Its connections close when the last one lets go."""
        with cls._lock:
            database = cls._open.get((address, folder, timeout)) or cls(address, folder, timeout)
            return cls._open.setdefault((address, folder, timeout), database)

    def __init__(self, address: str, folder: Path, timeout: float) -> None:
        try:
            url = sqlalchemy.make_url(address)
        except (ArgumentError, ValueError):
            raise DataError(
                "sql.url is no database address; write it as postgresql://user:password@host/name"
            ) from None
        backend, self._timeout = url.get_backend_name(), timeout
        self.dialect, driver, extra = _KNOWN.get(backend, (UNKNOWN, url.drivername, ""))
        self._url = (
            url if backend in _KNOWN and "+" in url.drivername and _is_usable(url) else url.set(drivername=driver)
        )
        if self.dialect is UNKNOWN and not url.host and url.database and (folder / url.database).is_file():
            self._url = url.set(database=str(folder / url.database))
        self._file = folder / (url.database or "").removeprefix("file:") if self.dialect is SQLITE else None
        try:
            self._engine = sqlalchemy.create_engine(self._url, hide_parameters=True, **self._options())
        except (ImportError, NoSuchModuleError):
            package = f"'driftkeel[{extra}]'" if extra else _PACKAGES.get(backend)
            mend = f"pip install {package}" if package else "install SQLAlchemy's dialect for it"
            raise DataError(f"the driver for {driver} is missing; {mend}") from None
        except (SQLAlchemyError, ValueError, TypeError):
            raise DataError("sql.url has options that its driver does not take") from None
        if self._engine.driver == "psycopg":
            sqlalchemy.event.listen(self._engine, "connect", _accept_infinite_times)
        finalize(self, self._engine.dispose)

    def columns(self, sql: str, is_large: bool = False) -> list[Array]:
        parts, rows = [], 0
        for columns in self.batches(sql):
            parts.append(columns)
            if (rows := rows + columns[0].size) > _MOST_RESULT_ROWS:
                raise DataError(f"the answer has more than the limit of {_MOST_RESULT_ROWS:,} rows")
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def batches(self, query: Query) -> Iterator[list[Array]]:
        """The result as columns of objects, in at least one part."""
        for description, rows in self._answer(query):
            yield [np.fromiter((row[at] for row in rows), object, len(rows)) for at in range(len(description))]

    def sample(self, query: Query) -> Part:
        """Each column's name and the driver's code for its type, and the rows."""
        [part] = self._answer(query)
        return part

    def rows_of(self, sql: Sql) -> sqlalchemy.FromClause:
        if sql.table:
            name = ".".join(map(self._engine.dialect.identifier_preparer.quote, sql.table.split(".")))
            return sqlalchemy.table(sqlalchemy.quoted_name(name, quote=False))
        return sqlalchemy.text(sql.statement.replace(":", r"\:")).columns().subquery("source")

    def table_names(self) -> list[str]:
        try:
            inspector = sqlalchemy.inspect(self._engine)
            return sorted(inspector.get_table_names() + inspector.get_view_names())
        except Exception as error:  # noqa: BLE001
            raise DataError(self._describe(error)) from None

    def _answer(self, query: Query) -> Iterator[Part]:
        deadline = time.monotonic() + self._timeout
        try:
            parts = self._parts(query, deadline)
            yield from within(self._timeout, parts) if self.dialect is UNKNOWN else parts
        except Exception as error:  # noqa: BLE001 - some drivers raise their own errors and those of requests
            late = time.monotonic() >= deadline - 0.05
            raise DataError(
                f"no answer within {self._timeout:g} s; index the time column, or raise timeout"
                if late
                else self._describe(error)
            ) from None

    def _parts(self, query: Query, deadline: float) -> Generator[Part, None, None]:
        bound: dict[str, str] = {}
        statement = query
        if isinstance(query, str):
            text = bind(query.replace(":", r"\:"), lambda text: f":{bound.setdefault(text, f'v{len(bound)}')}")
            statement = sqlalchemy.text(text)
        assert not isinstance(statement, str)
        with self._connected(deadline) as connection:
            streaming = connection.execution_options(stream_results=self.dialect is MYSQL)
            with streaming.execute(statement, {name: text for text, name in bound.items()}) as result:
                codes = [column[1] for column in result.cursor.description or ()]
                description = list(zip(result.keys(), codes, strict=True))
                while True:
                    yield description, (rows := result.fetchmany(_BATCH))
                    if len(rows) < _BATCH:
                        return

    @contextlib.contextmanager
    def _connected(self, deadline: float) -> Iterator[sqlalchemy.Connection]:
        for remaining in reversed(range(_CONNECTIONS + 1)):
            with self._engine.connect() as connection, _cut_off(connection, self.dialect, deadline):
                try:
                    for statement in self._guards(connection):
                        connection.exec_driver_sql(statement)
                except DBAPIError as error:
                    # The server may have closed a connection while it lay in the pool.
                    if error.connection_invalidated and remaining and time.monotonic() < deadline:
                        continue
                    raise
                yield connection
                return

    def _guards(self, connection: sqlalchemy.Connection) -> list[str]:
        """Statements that make the next query read-only, bounded in time, and free of the server's time zone."""
        milliseconds = math.ceil(self._timeout * 1000)
        if self.dialect is POSTGRESQL:
            # Compiling a binary search takes far longer than running it.
            settings = {"statement_timeout": milliseconds, "TimeZone": "UTC", "jit": "off"}
            chosen = ", ".join(f"set_config('{name}', '{setting}', true)" for name, setting in settings.items())
            return ["SET TRANSACTION READ ONLY", f"SELECT {chosen}"]
        if self.dialect is MYSQL:
            mariadb = getattr(connection.dialect, "is_mariadb", False)
            limit = f"max_statement_time = {milliseconds / 1000}" if mariadb else f"max_execution_time = {milliseconds}"
            return [f"SET time_zone = '+00:00', {limit}", "START TRANSACTION READ ONLY"]
        return []

    def _options(self) -> dict[str, Any]:
        seconds = math.ceil(self._timeout)
        if file := self._file:
            timeout = self._timeout
            return {"creator": lambda: _open_sqlite(file, timeout), "poolclass": sqlalchemy.NullPool}
        arguments: dict[Dialect, dict[str, Any]] = {
            POSTGRESQL: {"connect_timeout": seconds}
            | ({"prepare_threshold": None} if self._url.get_driver_name() == "psycopg" else {}),
            MYSQL: {"connect_timeout": seconds, "read_timeout": seconds + 1, "write_timeout": seconds + 1},
            TRINO: {
                "request_timeout": self._timeout,
                "max_attempts": 1,
                "timezone": "UTC",
                "session_properties": {"query_max_run_time": f"{seconds}s"},
            },
        }
        pool = {"pool_size": _CONNECTIONS, "max_overflow": 0, "pool_timeout": self._timeout}
        if self.dialect is UNKNOWN:
            return {"poolclass": sqlalchemy.QueuePool, "pool_pre_ping": True, **pool}
        return {"connect_args": arguments[self.dialect], **pool}

    def _describe(self, error: Exception) -> str:
        """The server's own words, without the password, and only where they cannot quote a row."""
        if self._file and not self._file.is_file():
            return f"{self._file.name}: no such file"
        cause = error.orig if isinstance(error, DBAPIError) else error
        if isinstance(error, sqlalchemy.exc.DataError) or "decode" in str(cause):
            return f"a value does not suit its column's role ({type(cause).__name__}); convert it in sql.query"
        if not isinstance(error, DBAPIError) and not hasattr(cause, "message"):
            return f"the database cannot be reached ({type(cause).__name__})"
        words = str(getattr(cause, "message", None) or cause).strip().partition("\n")[0]
        if self.dialect is TRINO and not words.startswith("line "):
            words = str(getattr(cause, "error_name", type(cause).__name__))
        if self.dialect is UNKNOWN:
            # We do not know where this server's words quote a value.
            words = " ".join(re.sub(r"""(?s)(['"]).*(\1|$)""", "…", str(cause)).split())
        options = (own for key, own in self._url.query.items() if re.search("(?i)pass|pwd|token|secret|key|cred", key))
        secrets = [self._url.password, *options]
        # An unescaped @ in the password puts the rest of it into the host.
        secrets += (self._url.host or "").split("@")[:-1]
        for secret in filter(None, secrets):
            words = words.replace(str(secret), "***")
        return re.sub(r"(?i)( near | value: )['\"].*", "", words)[:300]


def _is_usable(url: sqlalchemy.URL) -> bool:
    """An address that is copied from an app may name a driver that is asynchronous, or is not installed here."""
    try:
        dialect = url.get_dialect()
        return not dialect.is_async and bool(dialect.import_dbapi())
    except (ImportError, NoSuchModuleError):
        return False


def _accept_infinite_times(connection: Any, _record: object) -> None:
    """psycopg refuses a row with a time that Python has no year for. Such a row is read only to see its types."""
    from psycopg import DataError as OutOfRange
    from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader

    def lenient(strict: Any, stand_in: date) -> type:
        def load(loader: object, text: bytes) -> Any:
            try:
                return strict.load(loader, text)
            except OutOfRange:
                return stand_in

        return type(strict.__name__, (strict,), {"load": load})

    latest = datetime.max.replace(tzinfo=UTC)
    connection.adapters.register_loader("date", lenient(DateLoader, latest.date()))
    connection.adapters.register_loader("timestamp", lenient(TimestampLoader, latest.replace(tzinfo=None)))
    connection.adapters.register_loader("timestamptz", lenient(TimestamptzLoader, latest))


def _open_sqlite(file: Path, timeout: float) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, timeout=timeout)
    deadline = time.monotonic() + timeout
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    # Some builds lack the mathematical functions.
    for function, stand_in in (("ln", math.log), ("ceil", math.ceil), ("floor", math.floor)):
        try:
            connection.execute(f"SELECT {function}(1)")
        except sqlite3.OperationalError:
            connection.create_function(function, 1, lambda x, apply=stand_in: None if x is None else apply(x))
    return connection


@contextlib.contextmanager
def _cut_off(connection: sqlalchemy.Connection, dialect: Dialect, deadline: float) -> Iterator[None]:
    """End the wait for a PostgreSQL server that has frozen: its driver has no timeout for reads."""
    driver = connection.connection.driver_connection
    if dialect is not POSTGRESQL or driver is None or not hasattr(driver, "fileno"):
        yield
        return

    def shut() -> None:
        with contextlib.suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(driver.fileno())) as line:
        timer = threading.Timer(deadline + 1 - time.monotonic(), shut)
        timer.daemon = True
        timer.start()
        try:
            yield
            connection.rollback()
        finally:
            timer.cancel()
