"""Parquet files, which are read where they lie."""

import glob
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import FILE_TIME, ORDER, Field, Kind, Piece, Role, Slice, find_column
from driftkeel.tables.files.file_stats import ROWS_PER_FILE, by_file, piece_from, time_measures
from driftkeel.tables.files.text.text_values import lacking, numeric_time, written
from driftkeel.tables.paths import find_path
from driftkeel.tables.sql.columns import is_blank, read_as
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.paths import in_file
from driftkeel.tables.sql.text import listed, number, value, values
from driftkeel.tables.sql.times import TimeColumn, in_spans


class Stored(NamedTuple):
    """A column, or a value inside one."""

    sql: str
    kind: Kind


Schema = tuple[tuple[str, Stored], ...]

_KINDS = {
    "VARCHAR": Kind.TEXT,
    "BOOLEAN": Kind.BOOLEAN,
    "TIMESTAMP WITH TIME ZONE": Kind.INSTANT,
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP_MS", "TIMESTAMP_S", "DATE"), Kind.LOCAL_TIME),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL"), Kind.FLOAT),
    **{f"{sign}{size}": Kind.INTEGER for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")},
}


class ParquetFiles:
    def __init__(self, engine: DuckDb, source: RowSource, fields: Collection[Field]) -> None:
        self._engine, self._source = engine, source
        self._names = {field.name for field in fields}
        self._times = [field for field in fields if field.role is Role.TIME]
        self._files: dict[Path, tuple[FileStamp, Piece]] = {}
        self._schemas: dict[Piece, Schema] = {}
        # The files that cannot be read, and why. They are tried again, since the cause may pass.
        self.faults: dict[Path, str] = {}

    @property
    def pieces(self) -> Collection[Piece]:
        return self._schemas

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind for schema in dict.fromkeys(self._schemas.values()) for name, (_, kind) in schema}

    def update(self, stamps: Mapping[Path, FileStamp]) -> None:
        for path in [path for path, (stamp, _) in self._files.items() if stamps.get(path) != stamp]:
            del self._schemas[self._files.pop(path)[1]]
        self.faults = {}
        for path in [path for path in stamps if path not in self._files]:
            try:
                self._files[path] = stamps[path], self._measure(path, stamps[path])
            except DataError as error:
                self.faults[path] = str(error)

    def lines(self, piece: Piece, time: Field) -> str:
        """A query for `strays.py`."""
        stored = dict(self._schemas[piece])
        is_written = f"NOT {is_blank(self._read(Field(time.name, Role.TEXT), stored))}"
        columns = {
            "place": "file_row_number",
            "t": self._read(time, stored),
            "malformed": "false",
            "unreadable": is_written,
        }
        return f"SELECT {listed(columns)} FROM {_scan([piece.path])}"

    def select(
        self, fields: Mapping[str, Field], part: Slice, pieces: Sequence[Piece], ranks: Mapping[Path, int]
    ) -> str:
        alike: dict[Schema, list[Path]] = defaultdict(list)
        for piece in pieces:
            alike[self._schemas[piece]].append(piece.path)
        queries = []
        for schema, paths in alike.items():
            stored = dict(schema)
            rank = by_file(ranks[path] for path in paths)
            order = f"({rank} * {ROWS_PER_FILE} + file_row_number)" if len(ranks) > 1 else "file_row_number"
            own = {ORDER: order, FILE_TIME: by_file(number(self._files[path][0].modified) for path in paths)}
            columns = {name: own.get(field) or self._read(field, stored) for name, field in fields.items()}
            queries.append(
                f"SELECT {listed(columns)} FROM {_scan(paths)} WHERE {self._condition(part, pieces, stored)}"
            )
        return " UNION ALL ".join(queries)

    def _condition(self, part: Slice, pieces: Sequence[Piece], stored: Mapping[str, Stored]) -> str:
        if part.time is None or all(piece.is_within(part.time, part.spans) for piece in pieces):
            return "true"
        exact = in_spans(self._read(part.time, stored), part.spans)
        column = _timestamps(part.time, stored)
        return f"{column.near(part.spans)} AND {exact}" if column else exact

    def _measure(self, path: Path, stamp: FileStamp) -> Piece:
        stored = self._columns(path)
        measures = ["count(*)", *(self._time_measures(time, stored, stamp) for time in self._times)]
        measures_found = self._engine.columns(f"SELECT {', '.join(measures)} FROM {_scan([path])}")
        piece = piece_from(path, self._times, [column[0] for column in measures_found])
        self._schemas[piece] = tuple(stored.items())
        return piece

    def _columns(self, path: Path) -> dict[str, Stored]:
        """The file's columns, and those of the wanted paths that lead to a value in any row."""
        types = self._engine.types(_scan([path])).items()
        leaves = dict(leaf for name, kind in types for leaf in _leaves(name, DUCKDB.quote(name), kind))
        stored = {name: _stored(*leaf) for name, leaf in leaves.items()}
        for name in self._spark_times(path, stored):
            stored[name] = stored[name]._replace(kind=Kind.INSTANT)
        for name in sorted(self._names):
            if (found := find_path(name, leaves, self._source.base64)) and found.steps:
                sql, kind = leaves[found.column]
                sql = in_file(f"try(decode({sql}))" if kind.id == "blob" else _as_text(sql, kind), found.steps)
                if self._engine.columns(f"SELECT 1 FROM {_scan([path])} WHERE {sql} IS NOT NULL LIMIT 1")[0].size:
                    stored[find_column(name, leaves) or name] = Stored(sql, Kind.TEXT)
        return stored

    def _spark_times(self, path: Path, stored: Mapping[str, Stored]) -> list[str]:
        """INT96 columns hold instants, though nothing in the file says so."""
        local = [name for name, column in stored.items() if column.kind is Kind.LOCAL_TIME]
        if not local or all(time.zone == "UTC" for time in self._times):
            return []
        schema = f"parquet_schema({value(glob.escape(str(path)))})"
        [old] = self._engine.columns(f"SELECT name FROM {schema} WHERE type = 'INT96'")
        return [name for name in local if any(f".{name}".endswith(f".{leaf}") for leaf in old)]

    def _time_measures(self, time: Field, stored: Mapping[str, Stored], stamp: FileStamp) -> str:
        if time == FILE_TIME:
            return time_measures(number(stamp.modified), "false")
        if find_column(time.name, stored) is None:
            return "'NaN'::DOUBLE, 'NaN'::DOUBLE, 0, 0"
        if column := _timestamps(time, stored):
            # Of the bare column, these come from the file's footer.
            first, last = (replace(column, sql=f"{end}({column.sql})").seconds for end in ("min", "max"))
            return f"{first}, {last}, count({column.sql}), 0"
        seconds, text = self._read(time, stored), self._read(Field(time.name, Role.TEXT), stored)
        return time_measures(seconds, f"CASE WHEN {seconds} IS NULL THEN NOT {is_blank(text)} END")

    def _read(self, field: Field, stored: Mapping[str, Stored]) -> str:
        name = find_column(field.name, stored)
        if name is None:
            return lacking(field)
        column, kind = stored[name]
        if kind in (Kind.TEXT, Kind.OTHER):
            return written(field, f"CAST({column} AS VARCHAR)", self._source, None, None)
        if field.role is not Role.TIME:
            return read_as(field.role, column, kind, DUCKDB)
        if time := _timestamps(field, stored):
            return time.seconds
        seconds = numeric_time(DUCKDB.double.format(column), field.zone)
        if not self._source.time_format:
            return seconds
        digits = read_as(Role.TEXT, column, kind, DUCKDB)
        return f"coalesce({written(field, digits, self._source, None, None)}, {seconds})"


def _leaves(name: str, sql: str, kind: Any) -> Iterator[tuple[str, tuple[str, Any]]]:
    """A struct's members are columns, named with dots."""
    if kind.id != "struct":
        yield name, (sql, kind)
    for key, member in kind.children if kind.id == "struct" else ():
        yield from _leaves(f"{name}.{key}", f"struct_extract({sql}, {value(key)})", member)


def _stored(sql: str, kind: Any) -> Stored:
    known = None if "[" in str(kind) else _KINDS.get(str(kind).partition("(")[0])
    return Stored(sql, known) if known else Stored(_as_text(sql, kind), Kind.OTHER)


def _as_text(sql: str, kind: Any) -> str:
    is_nested = kind.id in ("list", "array", "map", "variant")
    return DUCKDB.text.format(f"CAST({sql} AS JSON)" if is_nested else sql)


def _timestamps(field: Field, stored: Mapping[str, Stored]) -> TimeColumn | None:
    name = find_column(field.name, stored)
    if name is None or stored[name].kind not in (Kind.INSTANT, Kind.LOCAL_TIME):
        return None
    return TimeColumn(DUCKDB, *stored[name], field.zone)


def _scan(paths: Sequence[Path]) -> str:
    return f"read_parquet([{values(glob.escape(str(path)) for path in paths)}], hive_types_autocast=false)"
