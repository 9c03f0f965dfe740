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
from driftkeel.tables.files.held_columns import HeldColumns
from driftkeel.tables.files.listing import partition_values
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

PARQUET_MAGIC = b"PAR1"

_SMALL_FILE = 2**20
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
        self.held = HeldColumns(engine, self.select)

    @property
    def pieces(self) -> Collection[Piece]:
        return self._schemas

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind for schema in dict.fromkeys(self._schemas.values()) for name, (_, kind) in schema}

    @property
    def headers(self) -> dict[Path, tuple[str, ...]]:
        return {piece.path: tuple(dict(schema)) for piece, schema in self._schemas.items()}

    def update(self, stamps: Mapping[Path, FileStamp]) -> None:
        for path in [path for path, (stamp, _) in self._files.items() if stamps.get(path) != stamp]:
            del self._schemas[self._files.pop(path)[1]]
        self.faults = {}
        new = {path: stamp for path, stamp in stamps.items() if path not in self._files}
        # A large file's times come from its footer, which takes a query of its own.
        self._add({path: stamp for path, stamp in new.items() if stamp.size <= _SMALL_FILE})
        for path in [path for path in new if new[path].size > _SMALL_FILE]:
            self._add({path: new[path]})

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
            is_first = not any(ranks[path] for path in paths)
            order = "file_row_number" if is_first else f"({rank} * {ROWS_PER_FILE} + file_row_number)"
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

    def _add(self, stamps: Mapping[Path, FileStamp]) -> None:
        """Measure files together. Where that fails, halves are tried until the faulty ones stand alone."""
        try:
            for paths in self._alike(list(stamps)):
                self._measure({path: stamps[path] for path in paths})
        except DataError as error:
            left = [(path, stamp) for path, stamp in stamps.items() if path not in self._files]
            if len(left) == 1:
                self.faults[left[0][0]] = str(error)
            else:
                self._add(dict(left[::2]))
                self._add(dict(left[1::2]))

    def _alike(self, paths: Sequence[Path]) -> Collection[Sequence[Path]]:
        """In groups that have the same columns."""
        if len(paths) < 2:
            return [paths] if paths else []
        column = "column_id, name, type, repetition_type, num_children, converted_type, logical_type, scale, precision"
        schemas = f"SELECT file_name, bit_xor(hash({column})) FROM parquet_schema({_listed(paths)}) GROUP BY ALL"
        schema_of, alike = dict(zip(*self._engine.columns(schemas), strict=True)), defaultdict(list)
        for path in paths:
            alike[schema_of.get(str(path), path), tuple(partition_values(path))].append(path)
        return alike.values()

    def _measure(self, stamps: Mapping[Path, FileStamp]) -> None:
        paths, (stored, follows_paths) = list(stamps), self._columns(next(iter(stamps)))
        if follows_paths and len(paths) > 1:
            for path in paths:
                self._measure({path: stamps[path]})
            return
        modified = by_file(number(stamp.modified) for stamp in stamps.values())
        measures = ", ".join(["count(*)", *(self._time_measures(time, stored, modified) for time in self._times)])
        index, groups = ("file_index", " GROUP BY file_index") if len(paths) > 1 else ("0", "")
        found = self._engine.columns(f"SELECT {index}, {measures} FROM {_scan(paths)}{groups}")
        by_index = {row[0]: row[1:] for row in zip(*(column.tolist() for column in found), strict=True)}
        schema, nothing = tuple(stored.items()), [0] * len(found[1:])
        for at, path in enumerate(paths):
            piece = piece_from(path, self._times, by_index.get(at, nothing))
            self._files[path], self._schemas[piece] = (stamps[path], piece), schema

    def _columns(self, path: Path) -> tuple[dict[str, Stored], bool]:
        """The file's columns, with the wanted paths that lead to a value in any row; and whether any was tried."""
        types = self._engine.types(_scan([path])).items()
        leaves = dict(leaf for name, kind in types for leaf in _leaves(name, DUCKDB.quote(name), kind))
        stored = {name: _stored(*leaf) for name, leaf in leaves.items()}
        for name in self._spark_times(path, stored):
            stored[name] = stored[name]._replace(kind=Kind.INSTANT)
        follows_paths = False
        for name in sorted(self._names):
            if (found := find_path(name, leaves, self._source.base64)) and found.steps:
                follows_paths = True
                sql, kind = leaves[found.column]
                sql = in_file(f"try(decode({sql}))" if kind.id == "blob" else _as_text(sql, kind), found.steps)
                if self._engine.columns(f"SELECT 1 FROM {_scan([path])} WHERE {sql} IS NOT NULL LIMIT 1")[0].size:
                    stored[find_column(name, leaves) or name] = Stored(sql, Kind.TEXT)
        return stored, follows_paths

    def _spark_times(self, path: Path, stored: Mapping[str, Stored]) -> list[str]:
        """INT96 columns hold instants, though nothing in the file says so."""
        local = [name for name, column in stored.items() if column.kind is Kind.LOCAL_TIME]
        if not local or all(time.zone == "UTC" for time in self._times):
            return []
        schema = f"parquet_schema({value(glob.escape(str(path)))})"
        [old] = self._engine.columns(f"SELECT name FROM {schema} WHERE type = 'INT96'")
        return [name for name in local if any(f".{name}".endswith(f".{leaf}") for leaf in old)]

    def _time_measures(self, time: Field, stored: Mapping[str, Stored], modified: str) -> str:
        if time == FILE_TIME:
            return time_measures(modified, "false")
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


def _listed(paths: Sequence[Path]) -> str:
    return f"[{values(glob.escape(str(path)) for path in paths)}]"


def _scan(paths: Sequence[Path]) -> str:
    return f"read_parquet({_listed(paths)}, hive_types_autocast=false)"
