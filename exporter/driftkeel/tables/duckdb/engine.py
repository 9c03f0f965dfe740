"""DuckDB, which reads the files and joins rows from different sources."""

import os
import re
import tempfile
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Array
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.text import bind, value

_MOST_THREADS = 4
# Beyond it, loaded text and joins spill to the scratch folder. The second applies once a join or a query needs it.
_MEMORY, _MOST_MEMORY = "144MB", "640MB"

_starting = threading.Lock()


class InvalidInputError(DataError):
    """A file's content is at fault, rather than the machine."""


@cache
def _shared_instance() -> tuple[duckdb.DuckDBPyConnection, "tempfile.TemporaryDirectory[str]"]:
    """One DuckDB for the process, so that its threads and its memory limit do not multiply with the sources."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="driftkeel-", ignore_cleanup_errors=True)
    except OSError as error:
        raise DataError(f"no scratch folder can be made ({error.strerror}); set TMPDIR to a writable one") from None
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
            "python_enable_replacements": False,
            "memory_limit": _MEMORY,
            "temp_directory": str(Path(scratch.name, "spill")),
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database, scratch


class DuckDb:
    """A connection whose temporary tables are its own, and end with it."""

    dialect = DUCKDB

    def __init__(self) -> None:
        with _starting:
            database, scratch = _shared_instance()
            self._connection, self._scratch = database.cursor(), Path(scratch.name)
        self._connection.execute("SET enable_progress_bar = false")
        self._names, self._has_room = 0, False

    def new_name(self) -> str:
        self._names += 1
        return f"own_{self._names}"

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        # Cleaners of temporary folders remove those that have long stood idle.
        self._scratch.mkdir(0o700, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True)

    def columns(self, sql: str, is_large: bool = False) -> list[Array]:
        # A relation takes a millisecond longer to start, and hands over each row a third faster.
        run = self._connection.sql if is_large else self._connection.execute
        try:
            try:
                result = run(bind(sql, _literal)).fetchnumpy()
            except duckdb.OutOfMemoryException:
                self.make_room()
                result = run(bind(sql, _literal)).fetchnumpy()
        except duckdb.Error as error:
            kind = InvalidInputError if isinstance(error, duckdb.InvalidInputException) else DataError
            raise kind(_describe(error)) from None
        return [_unmasked(column) for column in result.values()]

    def make_room(self) -> None:
        """Raise the whole process's limit, for good."""
        if not self._has_room:
            self._connection.execute(f"SET GLOBAL memory_limit = '{_MOST_MEMORY}'")
            self._has_room = True

    def types(self, source: str) -> dict[str, Any]:
        """DuckDB's type for each column."""
        try:
            result = self._connection.execute(bind(f"FROM {source} LIMIT 0", _literal))
            result.fetchall()
        except duckdb.Error as error:
            raise DataError(_describe(error)) from None
        return {name: kind for name, kind, *_ in result.description}

    def insert(self, table: str, select: str, columns: Mapping[str, Array]) -> None:
        """Add what the select list makes of the arrays to a table."""
        self._run_on(dict(columns), f"INSERT INTO {table} SELECT {select} FROM arrays")

    def write_parquet(self, file: Path, select: str, frame: object) -> None:
        """Save what the select list makes of a pandas frame."""
        self._run_on(frame, f"COPY (SELECT {select} FROM arrays) TO {value(str(file))} (FORMAT parquet)")

    def close(self) -> None:
        self._connection.close()

    def _run_on(self, arrays: object, sql: str) -> None:
        self._connection.register("arrays", arrays)
        try:
            self.columns(sql)
        finally:
            self._connection.unregister("arrays")


def _literal(text: str) -> str:
    # DuckDB takes no parameters in a type or a table function's options.
    return "'" + text.replace("\0", "").replace("'", "''") + "'"


def _unmasked(column: Array) -> Array:
    # Not `isinstance`, which would import numpy.ma.
    if not hasattr(column, "mask"):
        return column
    missing = None if column.dtype == object else np.nan
    return np.where(column.mask, missing, np.asarray(column))  # type: ignore[arg-type]


def _describe(error: duckdb.Error) -> str:
    """DuckDB's own text only where it cannot quote a row."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return "out of memory and scratch space; set TMPDIR to a larger folder, or shorten the window"
    first_line = str(error).partition("\n")[0]
    if isinstance(error, duckdb.IOException) or re.search("magic bytes|too small to be a Parquet", first_line):
        return first_line[:300]
    return f"the rows cannot be read ({type(error).__name__}); the file may be damaged or half written"
