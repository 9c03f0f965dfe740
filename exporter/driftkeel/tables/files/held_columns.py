"""A few columns of Parquet files, kept in DuckDB, so that a running join does not read the files at every cycle."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import ORDER, Field, Piece, Slice
from driftkeel.tables.files.file_stats import ROWS_PER_FILE
from driftkeel.tables.sql.text import listed
from driftkeel.tables.sql.times import in_spans

_MOST_ROWS = 8_000_000

Select = Callable[[Mapping[str, Field], Slice, Sequence[Piece], Mapping[Path, int]], str]


class HeldColumns:
    def __init__(self, engine: DuckDb, from_files: Select) -> None:
        self._engine, self._from_files, self._table = engine, from_files, engine.new_name()
        self._columns = {ORDER: "f0"}
        # The number that stands for each file in `ORDER`. Those of files that have gone are not used again.
        self._numbers: dict[Piece, int] = {}
        self._next_number = self._stored_rows = 0

    def hold(self, fields: Collection[Field], pieces: Collection[Piece]) -> None:
        rows = sum(piece.rows for piece in pieces)
        if not set(fields) <= self._columns.keys() or self._stored_rows > 2 * rows or rows > _MOST_ROWS:
            self.clear()
            self._columns = {field: f"f{at}" for at, field in enumerate(dict.fromkeys([*self._columns, *fields]))}
        self._numbers = {piece: number for piece, number in self._numbers.items() if piece in pieces}
        if rows <= _MOST_ROWS and (new := [piece for piece in pieces if piece not in self._numbers]):
            numbers = {piece: number for number, piece in enumerate(new, self._next_number)}
            ranks = {piece.path: number for piece, number in numbers.items()}
            select = self._from_files({name: field for field, name in self._columns.items()}, Slice(), new, ranks)
            verb = f"INSERT INTO {self._table}" if self._next_number else f"CREATE TEMP TABLE {self._table} AS"
            self._engine.columns(f"{verb} {select}")
            self._numbers, self._next_number = self._numbers | numbers, self._next_number + len(new)
            self._stored_rows += sum(piece.rows for piece in new)

    def clear(self) -> None:
        if self._next_number:
            self._engine.columns(f"DROP TABLE {self._table}")
        self._numbers, self._next_number, self._stored_rows = {}, 0, 0

    def select(
        self, fields: Mapping[str, Field], part: Slice, pieces: Sequence[Piece], ranks: Mapping[Path, int]
    ) -> str:
        """From the files, unless all that is asked for is held."""
        has_fields = {*fields.values(), part.time or ORDER} <= self._columns.keys()
        if not (has_fields and all(piece in self._numbers for piece in pieces)):
            return self._from_files(fields, part, pieces, ranks)
        numbers = [self._numbers[piece] for piece in pieces]
        conditions = [f"f0 >= {min(numbers) * ROWS_PER_FILE} AND f0 < {(max(numbers) + 1) * ROWS_PER_FILE}"]
        if len(numbers) <= max(numbers) - min(numbers):
            conditions.append(f"f0 // {ROWS_PER_FILE} IN ({', '.join(map(str, numbers))})")
        conditions += [in_spans(self._columns[part.time], part.spans)] if part.time else []
        columns = {name: self._columns[field] for name, field in fields.items()}
        if ORDER in fields.values() and any(self._numbers[piece] != ranks[piece.path] for piece in pieces):
            rank_of = {number: ranks[piece.path] for number, piece in zip(numbers, pieces, strict=True)}
            rank = f"{[rank_of.get(number, 0) for number in range(max(numbers) + 1)]}[f0 // {ROWS_PER_FILE} + 1]"
            order = f"(CAST({rank} AS BIGINT) * {ROWS_PER_FILE} + f0 % {ROWS_PER_FILE})"
            columns |= {name: order for name, field in fields.items() if field == ORDER}
        return f"SELECT {listed(columns)} FROM {self._table} WHERE {' AND '.join(conditions)}"
