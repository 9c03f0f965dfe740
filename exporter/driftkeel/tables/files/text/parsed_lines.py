"""Lines of text, parsed into a DuckDB table that holds only the fields in use."""

import glob
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import FILE_TIME, Field, Piece, Role, Slice, find_column
from driftkeel.tables.files.file_stats import ROWS_PER_FILE, by_file, merged, piece_from, time_measures
from driftkeel.tables.files.listing import partition_values
from driftkeel.tables.files.text.date_orders import DateOrders, order_shown
from driftkeel.tables.files.text.layout import Layout
from driftkeel.tables.files.text.text_values import day_first_evidence, lacking, plainly_written, written
from driftkeel.tables.paths import find_path
from driftkeel.tables.sql.columns import READABLE_BELOW, STORED_AS, UNREADABLE, is_blank
from driftkeel.tables.sql.paths import in_file
from driftkeel.tables.sql.text import listed, number, value
from driftkeel.tables.sql.times import in_spans

# Up to this size for each field, planning every spelling costs more than parsing the lines twice.
_FEW_BYTES = 2**20
_FIRST_ROWS = 2000


@dataclass(frozen=True)
class Lines:
    """New lines of a file, copied to the scratch folder."""

    path: Path
    modified: float
    copy: Path
    # Whether it is a last line without its line break.
    is_last: bool = False

    @cached_property
    def size(self) -> int:
        return self.copy.stat().st_size


class ParsedLines:
    def __init__(self, engine: DuckDb, source: RowSource, fields: Collection[Field]) -> None:
        self._engine, self._source, self._table = engine, source, engine.new_name()
        self.columns = {field: f"f{index}" for index, field in enumerate(fields)}
        self._times = [field for field in fields if field.role is Role.TIME]
        self.date_orders = DateOrders()
        # The fields in which a plain spelling has not been enough.
        self._unusual: set[Field] = set()
        self.pieces: dict[Piece, int] = {}
        self.deleted_rows = self._next_index = 0

    def insert(self, layout: Layout, batch: Sequence[Lines], keep: Slice | None) -> dict[Lines, Piece]:
        """Parse lines that share a layout. Those that leave any row become a piece."""
        named = (field for field in self.columns if field != FILE_TIME)
        found = {field: path for field in named if (path := find_path(field.name, layout.names, self._source.base64))}
        wanted = list(dict.fromkeys(path.column for path in found.values()))
        cells = {field: in_file(f"c{wanted.index(path.column)}", path.steps) for field, path in found.items()}
        cells = _in_folders(self.columns.keys() - cells.keys(), batch) | cells
        lines = layout.query([glob.escape(str(part.copy)) for part in batch], wanted, max(part.size for part in batch))
        pieces = self._parse_into_pieces(layout, batch, cells, lines, keep)
        self._note_paths([field for field, path in found.items() if path.steps], pieces.values())
        for time in () if self._source.time_format else cells.keys() & self._times:
            if time in self.date_orders.day_first or any(piece.unreadable[time] for piece in pieces.values()):
                for index, day, month, either in self._date_evidence(cells[time], lines):
                    part = batch[index]
                    self.date_orders.evidence[part.path, part.is_last].update({(time, True): day, (time, False): month})
                    if either and part in pieces and time not in self.date_orders.day_first:
                        pieces[part].ambiguous.add(time)
        return pieces

    def delete(self, pieces: Collection[Piece]) -> None:
        if pieces:
            indexes = ", ".join(str(self.pieces.pop(piece)) for piece in pieces)
            self._engine.columns(f"DELETE FROM {self._table} WHERE piece IN ({indexes})")
            self.deleted_rows += sum(piece.rows for piece in pieces)

    def merge(self, pieces: Collection[Piece], time: Field | None) -> dict[Piece, frozenset[Piece]]:
        """Make one of each run of a file's pieces that has no stray line. Gives what each new piece is made of."""
        by_path: dict[Path, list[Piece]] = defaultdict(list)
        for piece in sorted(pieces, key=self.pieces.__getitem__):
            by_path[piece.path].append(piece)

        def kind(piece: Piece) -> object:
            has_strays = piece.malformed or any(piece.unreadable.values()) or (time and piece.undated[time])
            return piece if has_strays else None

        runs = [run for own in by_path.values() for _, alike in groupby(own, kind) if len(run := list(alike)) > 1]
        moved = {self.pieces[piece]: self.pieces[run[0]] for run in runs for piece in run[1:]}
        if not moved:
            return {}
        first = min(moved)
        targets = [moved.get(index, index) for index in range(first, self._next_index)]
        self._engine.columns(f"UPDATE {self._table} SET piece = {targets}[piece - {first - 1}] WHERE piece >= {first}")
        made = {merged(run): run for run in runs}
        for piece, run in made.items():
            self.pieces[piece] = min([self.pieces.pop(part) for part in run])
        self.pieces = dict(sorted(self.pieces.items(), key=lambda item: item[1]))
        self._next_index = max(self.pieces.values()) + 1
        return {piece: frozenset(run) for piece, run in made.items()}

    def clear(self) -> None:
        if self._next_index:
            self._engine.columns(f"DROP TABLE {self._table}")
        self.pieces, self.deleted_rows, self._next_index = {}, 0, 0
        self.date_orders.evidence.clear()

    def lines(self, piece: Piece, time: Field) -> str:
        """A query for `strays.py`."""
        seconds, is_unreadable = (
            f"CASE WHEN NOT malformed THEN {self._stored(time)} END",
            f"{self.columns[time]} = {UNREADABLE}",
        )
        columns = {"place": "rowid", "t": seconds, "malformed": "malformed", "unreadable": is_unreadable}
        return f"SELECT {listed(columns)} FROM {self._table} WHERE piece = {self.pieces[piece]}"

    def select(
        self, fields: Mapping[str, Field], part: Slice, pieces: Sequence[Piece], ranks: Mapping[Path, int]
    ) -> str:
        conditions = [in_spans(self.columns[part.time], part.spans)] if part.time else []
        if len(pieces) < len(self.pieces):
            conditions.append(f"piece IN ({', '.join(str(self.pieces[piece]) for piece in pieces)})")
        columns = {
            name: self._order(pieces, ranks) if field.role is Role.ORDER else self._stored(field)
            for name, field in fields.items()
        }
        return f"SELECT {listed(columns)} FROM {self._table} WHERE {' AND '.join(['NOT malformed', *conditions])}"

    def _note_paths(self, fields: Sequence[Field], pieces: Collection[Piece]) -> None:
        by_index = {self.pieces[piece]: piece for piece in pieces}
        for field in fields if pieces else ():
            filled = f"piece >= {min(by_index)} AND {self.columns[field]} IS NOT NULL"
            for index in self._engine.columns(f"SELECT DISTINCT piece FROM {self._table} WHERE {filled}")[0]:
                by_index[index].paths.add(field.name)

    def _parse_into_pieces(
        self, layout: Layout, batch: Sequence[Lines], cells: Mapping[Field, str], lines: str, keep: Slice | None
    ) -> dict[Lines, Piece]:
        plain = {field for field in cells.keys() - self._unusual if field.role in (Role.NUMBER, Role.TIME)}
        if sum(part.size for part in batch) > _FEW_BYTES * max(len(plain), 2):
            plain = set()
            for time in (
                cells.keys() & self._times if self.date_orders.may_guess and not self._source.time_format else ()
            ):
                for _, day, month, _ in self._date_evidence(cells[time], f"{lines} LIMIT {_FIRST_ROWS}"):
                    if (order := order_shown(day, month)) is not None and not self._next_index:
                        self.date_orders.day_first[time] = order
        while True:
            parsed = {
                column: self._parse(field, cells.get(field), layout, batch, field in plain)
                for field, column in self.columns.items()
            }
            first = self._append(parsed, lines, len(batch), keep)
            pieces, unusual = self._measure(first, batch, list(plain))
            if not unusual:
                return pieces
            self.delete(pieces.values())
            self._unusual |= unusual
            plain -= unusual

    def _parse(self, field: Field, cell: str | None, layout: Layout, batch: Sequence[Lines], plain: bool) -> str:
        if field == FILE_TIME:
            return by_file(number(part.modified) for part in batch)
        if cell is None:
            return lacking(field)
        if plain:
            return plainly_written(field, cell, self._source, layout.decimal)
        parsed = written(field, cell, self._source, layout.decimal, self.date_orders.day_first.get(field))
        flag = f"CASE WHEN NOT {is_blank(cell)} THEN {UNREADABLE} END"
        return f"coalesce({parsed}, {flag})" if field.role is Role.TIME else parsed

    def _stored(self, field: Field) -> str:
        return f"nullif({self.columns[field]}, {UNREADABLE})" if field.role is Role.TIME else self.columns[field]

    def _append(self, parsed: Mapping[str, str], lines: str, files: int, keep: Slice | None) -> int:
        """Store the lines of some files, each as a piece. Gives the index of the first."""
        first, self._next_index = self._next_index, self._next_index + files
        if not first:
            types = "".join(f", {column} {STORED_AS[field.role]}" for field, column in self.columns.items())
            self._engine.columns(
                f"CREATE OR REPLACE TEMP TABLE {self._table} (piece INTEGER, malformed BOOLEAN{types})"
            )
        rows = f"SELECT {listed({'piece': f'file_index + {first}', 'malformed': 'malformed', **parsed})} FROM ({lines})"
        if keep and keep.time:
            # Old rows at a file's ends, or beside a kept one, show how far it reaches and when it was damaged.
            is_kept = f"(malformed OR coalesce({self.columns[keep.time]} > {number(keep.spans[0][0])}, true))"
            beside = (
                f"{side}(CASE WHEN NOT {is_kept} THEN piece END) OVER () IS DISTINCT FROM piece"
                for side in ("lag", "lead")
            )
            rows = f"FROM ({rows}) QUALIFY {' OR '.join([is_kept, *beside])}"
        self._engine.columns(f"INSERT INTO {self._table} {rows}")
        return first

    def _measure(
        self, first: int, batch: Sequence[Lines], plain: Sequence[Field]
    ) -> tuple[dict[Lines, Piece], set[Field]]:
        """The new pieces, and those of the plainly read fields that hold anything unreadable."""
        measures = [*(f"max({self.columns[field]})" for field in plain), "count(*) FILTER (NOT malformed)"]
        for time in self._times:
            seconds, column = f"CASE WHEN NOT malformed THEN {self._stored(time)} END", self.columns[time]
            measures.append(time_measures(seconds, f"NOT malformed AND {column} = {UNREADABLE}"))
        new = f"{self._table} WHERE piece >= {first} GROUP BY piece"
        indexes, malformed, *result = self._engine.columns(
            f"SELECT piece, count(*) FILTER (malformed), {', '.join(measures)} FROM {new}"
        )
        pieces = {}
        for index, faulty, *row in zip(indexes, malformed, *result[len(plain) :], strict=True):
            lines = batch[index - first]
            pieces[lines] = piece_from(lines.path, self._times, row, int(faulty))
            self.pieces[pieces[lines]] = int(index)
        return pieces, {field for field, most in zip(plain, result, strict=False) if (most > READABLE_BELOW).any()}

    def _order(self, pieces: Sequence[Piece], ranks: Mapping[Path, int]) -> str:
        if len(ranks) == 1:
            return "rowid"
        by_index = {self.pieces[piece]: ranks[piece.path] for piece in pieces}
        return (
            f"({[by_index.get(index, 0) for index in range(max(by_index) + 1)]}[piece + 1] * {ROWS_PER_FILE} + rowid)"
        )

    def _date_evidence(self, cell: str, lines: str) -> list[tuple[int, ...]]:
        """Each file's index, and its counts for `day_first_evidence`."""
        days = f"SELECT file_index, left({cell}, 20) AS day, count(*) AS n FROM ({lines}) GROUP BY ALL"
        columns = self._engine.columns(f"SELECT file_index, {day_first_evidence('day')} FROM ({days}) GROUP BY ALL")
        return [tuple(map(int, row)) for row in zip(*columns, strict=True)]


def _in_folders(fields: Collection[Field], batch: Sequence[Lines]) -> dict[Field, str]:
    """The fields that `column=value` folders give. Every file of a batch has the same such columns."""
    folders = [partition_values(part.path) for part in batch]
    names = {field: name for field in fields if field.name and (name := find_column(field.name, folders[0]))}
    return {field: by_file(value(own[name]) for own in folders) for field, name in names.items()}
