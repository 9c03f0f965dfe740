"""Parquet files, which are read where they lie."""

import glob
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import naming_place
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import FILE_TIME, ORDER, Field, Kind, Piece, Role, Slice, find_column
from driftkeel.tables.files.file_stats import ROWS_PER_FILE, by_file, piece_from, time_measures
from driftkeel.tables.files.text.text_values import lacking, numeric_time, written
from driftkeel.tables.sql.columns import is_blank, read_as
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.text import listed, number, values
from driftkeel.tables.sql.times import TimeColumn, in_spans

Schema = tuple[tuple[str, Kind], ...]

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
        self._times = [field for field in fields if field.role is Role.TIME]
        self._files: dict[Path, tuple[FileStamp, Piece]] = {}
        self._schemas: dict[Piece, Schema] = {}

    @property
    def pieces(self) -> Collection[Piece]:
        return self._schemas

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind for schema in dict.fromkeys(self._schemas.values()) for name, kind in schema}

    def update(self, stamps: Mapping[Path, FileStamp]) -> None:
        for path in [path for path, (stamp, _) in self._files.items() if stamps.get(path) != stamp]:
            del self._schemas[self._files.pop(path)[1]]
        for path in [path for path in stamps if path not in self._files]:
            with naming_place(path.name):
                self._files[path] = stamps[path], self._measure(path, stamps[path])

    def select(
        self, fields: Mapping[str, Field], part: Slice, pieces: Sequence[Piece], ranks: Mapping[Path, int]
    ) -> str:
        alike: dict[Schema, list[Path]] = defaultdict(list)
        for piece in pieces:
            alike[self._schemas[piece]].append(piece.path)
        queries = []
        for schema, paths in alike.items():
            kinds = dict(schema)
            rank = by_file(ranks[path] for path in paths)
            order = f"({rank} * {ROWS_PER_FILE} + file_row_number)" if len(ranks) > 1 else "file_row_number"
            own = {ORDER: order, FILE_TIME: by_file(number(self._files[path][0].modified) for path in paths)}
            columns = {name: own.get(field) or self._read(field, kinds) for name, field in fields.items()}
            queries.append(f"SELECT {listed(columns)} FROM {_scan(paths)} WHERE {self._condition(part, pieces, kinds)}")
        return " UNION ALL ".join(queries)

    def _condition(self, part: Slice, pieces: Sequence[Piece], kinds: Mapping[str, Kind]) -> str:
        if part.time is None or all(piece.is_within(part.time, part.spans) for piece in pieces):
            return "true"
        exact = in_spans(self._read(part.time, kinds), part.spans)
        stored = _timestamps(part.time, kinds)
        return f"{stored.near(part.spans)} AND {exact}" if stored else exact

    def _measure(self, path: Path, stamp: FileStamp) -> Piece:
        names, types, *_ = self._engine.columns(f"DESCRIBE FROM {_scan([path])}")
        kinds = {
            name: Kind.OTHER if "[" in kind else _KINDS.get(kind.partition("(")[0], Kind.OTHER)
            for name, kind in zip(names, types, strict=True)
        }
        measures = ["count(*)", *(self._time_measures(time, kinds, stamp) for time in self._times)]
        measures_found = self._engine.columns(f"SELECT {', '.join(measures)} FROM {_scan([path])}")
        piece = piece_from(path, self._times, [column[0] for column in measures_found])
        self._schemas[piece] = tuple(kinds.items())
        return piece

    def _time_measures(self, time: Field, kinds: Mapping[str, Kind], stamp: FileStamp) -> str:
        if time == FILE_TIME:
            return time_measures(number(stamp.modified), "false")
        if find_column(time.name, kinds) is None:
            return "'NaN'::DOUBLE, 'NaN'::DOUBLE, 0, 0"
        if stored := _timestamps(time, kinds):
            # Of the bare column, these come from the file's footer.
            first, last = (replace(stored, sql=f"{end}({stored.sql})").seconds for end in ("min", "max"))
            return f"{first}, {last}, count({stored.sql}), 0"
        seconds, text = self._read(time, kinds), self._read(Field(time.name, Role.TEXT), kinds)
        return time_measures(seconds, f"CASE WHEN {seconds} IS NULL THEN NOT {is_blank(text)} END")

    def _read(self, field: Field, kinds: Mapping[str, Kind]) -> str:
        name = find_column(field.name, kinds)
        if name is None:
            return lacking(field)
        column, kind = DUCKDB.quote(name), kinds[name]
        if kind in (Kind.TEXT, Kind.OTHER):
            return written(field, f"CAST({column} AS VARCHAR)", self._source, None, None)
        if field.role is not Role.TIME:
            return read_as(field.role, column, kind, DUCKDB)
        stored = _timestamps(field, kinds)
        return stored.seconds if stored else numeric_time(DUCKDB.double.format(column), field.zone)


def _timestamps(field: Field, kinds: Mapping[str, Kind]) -> TimeColumn | None:
    name = find_column(field.name, kinds)
    if name is None or kinds[name] not in (Kind.INSTANT, Kind.LOCAL_TIME):
        return None
    return TimeColumn(DUCKDB, DUCKDB.quote(name), kinds[name], field.zone)


def _scan(paths: Sequence[Path]) -> str:
    return f"read_parquet([{values(glob.escape(str(path)) for path in paths)}], hive_types_autocast=false)"
