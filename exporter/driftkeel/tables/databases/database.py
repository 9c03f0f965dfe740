"""A database that answers read-only queries within a time limit, from a small pool that the whole process shares."""

import contextlib
import math
import os
import re
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary, finalize

import numpy as np
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Array
from driftkeel.tables.sql.dialects import MYSQL, POSTGRESQL, SQLITE, TRINO, Dialect
from driftkeel.tables.sql.text import bind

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
        if url.get_backend_name() not in _KNOWN:
            raise DataError("sql.url names no database that is supported: SQLite, PostgreSQL, MySQL, MariaDB or Trino")
        self.dialect, driver, extra = _KNOWN[url.get_backend_name()]
        self._url, self._timeout = url if "+" in url.drivername else url.set(drivername=driver), timeout
        self._file = folder / (url.database or "").removeprefix("file:") if self.dialect is SQLITE else None
        try:
            self._engine = sqlalchemy.create_engine(self._url, hide_parameters=True, **self._options())
        except (ImportError, NoSuchModuleError):
            raise DataError(f"the database's driver is missing; pip install 'driftkeel[{extra}]'") from None
        except (SQLAlchemyError, ValueError, TypeError):
            raise DataError("sql.url has options that its driver does not take") from None
        finalize(self, self._engine.dispose)

    def columns(self, sql: str) -> list[Array]:
        parts, rows = [], 0
        for columns in self.batches(sql):
            parts.append(columns)
            if (rows := rows + columns[0].size) > _MOST_RESULT_ROWS:
                raise DataError(f"the answer has more than the limit of {_MOST_RESULT_ROWS:,} rows")
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def batches(self, sql: str) -> Iterator[list[Array]]:
        """The result as columns of objects, in at least one part."""
        with self._result(sql) as result:
            while True:
                rows = result.fetchmany(_BATCH)
                yield [np.fromiter((row[at] for row in rows), object, len(rows)) for at in range(len(result.keys()))]
                if len(rows) < _BATCH:
                    return

    def sample(self, sql: str) -> tuple[Sequence[Sequence[Any]], Sequence[Sequence[Any]]]:
        """The driver's description of each column, and the rows."""
        with self._result(sql) as result:
            return list(result.cursor.description), result.fetchall()

    @contextlib.contextmanager
    def _result(self, sql: str) -> Iterator[sqlalchemy.CursorResult[Any]]:
        bound: dict[str, str] = {}
        text = bind(sql.replace(":", r"\:"), lambda text: f":{bound.setdefault(text, f'v{len(bound)}')}")
        deadline = time.monotonic() + self._timeout
        try:
            with self._connected(deadline) as connection:
                streaming = connection.execution_options(stream_results=self.dialect is MYSQL)
                with streaming.execute(sqlalchemy.text(text), {name: text for text, name in bound.items()}) as result:
                    yield result
        except DataError:
            raise
        except Exception as error:  # noqa: BLE001 - Trino's driver raises its own errors and those of requests
            late = time.monotonic() >= deadline - 0.05
            raise DataError(
                f"no answer within {self._timeout:g} s; index the time column, or raise timeout"
                if late
                else self._describe(error)
            ) from None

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
        secrets = [self._url.password, self._url.query.get("password")]
        # An unescaped @ in the password puts the rest of it into the host.
        secrets += (self._url.host or "").split("@")[:-1]
        for secret in filter(None, secrets):
            words = words.replace(str(secret), "***")
        return re.sub(r"(?i)( near | value: )['\"].*", "", words)[:300]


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
