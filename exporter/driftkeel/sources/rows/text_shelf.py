"""Text files, parsed once into a DuckDB table that holds only the fields in use."""

import glob
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.rows.columns import STORED_AS, is_blank
from driftkeel.sources.rows.layout import Layout
from driftkeel.sources.rows.local import Local
from driftkeel.sources.rows.shelf import ROWS_PER_FILE, by_file, measures_of, piece_from
from driftkeel.sources.rows.spellings import day_first_evidence, lacking, written
from driftkeel.sources.rows.sql import listed
from driftkeel.sources.rows.sql import number as literal
from driftkeel.sources.rows.table import FILE_TIME, Field, Kind, Piece, Role, Slice, find_column
from driftkeel.sources.rows.text_file import Stamp, TextFile
from driftkeel.sources.rows.times import in_spans

_MOST_APPENDS = 2000


@dataclass(frozen=True)
class _Lines:
    """New lines of a file, copied to the scratch folder."""

    file: TextFile
    copy: Path
    provisional: bool


class TextShelf:
    def __init__(self, local: Local, source: RowSource, fields: Collection[Field], keep: Slice | None) -> None:
        self._local, self._source, self.keep = local, source, keep
        self._name = local.new_name()
        self._columns = {field: f"f{index}" for index, field in enumerate(fields)}
        self._times = [field for field in fields if field.role is Role.TIME]
        self._day_first: dict[Field, bool] = {}
        self._files: dict[Path, TextFile] = {}
        self._numbers: dict[Piece, int] = {}
        self._last_lines: dict[Path, Piece] = {}
        self._next_number = self._deleted = 0
        self._created = False

    @property
    def pieces(self) -> Collection[Piece]:
        return self._numbers

    @property
    def kinds(self) -> dict[str, Kind]:
        layouts = dict.fromkeys(file.layout for file in self._files.values() if file.layout)
        return {name: Kind.TEXT for layout in layouts for name in layout.names}

    @property
    def files(self) -> Collection[TextFile]:
        return self._files.values()

    def update(self, stamps: Mapping[Path, Stamp]) -> None:
        gone = {path for path, file in self._files.items() if not self._stands(file, stamps.get(path))}
        self._files = {path: file for path, file in self._files.items() if path not in gone}
        changed = [path for path in stamps if path not in self._files or self._files[path].stamp != stamps[path]]
        outdated = {self._last_lines.pop(path) for path in (*gone, *changed) if path in self._last_lines}
        self._delete(outdated | {piece for piece in self._numbers if piece.path in gone} if gone else outdated)
        # Deleted rows keep their memory, and rows that have left the window keep theirs, until the table is built anew.
        if self._deleted > sum(piece.rows for piece in self._numbers) or len(self._numbers) > (
            _MOST_APPENDS + 2 * len(stamps)
        ):
            self.clear()
            changed = list(stamps)
        known = len(self._day_first)
        self._load({path: stamps[path] for path in changed})
        if len(self._day_first) > known:
            self.clear()
            self._load(stamps)

    def select(
        self, fields: Mapping[str, Field], part: Slice, pieces: Sequence[Piece], ranks: Mapping[Path, int]
    ) -> str:
        numbers = [self._numbers[piece] for piece in pieces]
        conditions = [in_spans(self._columns[part.time], part.spans)] if part.time else []
        if len(pieces) < len(self._numbers):
            conditions.append(f"piece IN ({', '.join(map(str, numbers))})")
        columns = {
            name: self._order(pieces, ranks) if field.role is Role.ORDER else self._columns[field]
            for name, field in fields.items()
        }
        return f"SELECT {listed(columns)} FROM {self._name} WHERE {' AND '.join(['NOT malformed', *conditions])}"

    def clear(self) -> None:
        if self._created:
            self._local.columns(f"DROP TABLE {self._name}")
        self._files, self._numbers, self._last_lines, self._deleted, self._created = {}, {}, {}, 0, False
        self._next_number = 0

    def _stands(self, file: TextFile, stamp: Stamp | None) -> bool:
        return stamp is not None and (file.stamp == stamp if FILE_TIME in self._columns else file.only_grew(stamp))

    def _order(self, pieces: Sequence[Piece], ranks: Mapping[Path, int]) -> str:
        if len(ranks) == 1:
            return "rowid"
        by_number = {self._numbers[piece]: ranks[piece.path] for piece in pieces}
        listing = [by_number.get(number, 0) for number in range(max(by_number) + 1)]
        return f"({listing}[piece + 1] * {ROWS_PER_FILE} + rowid)"

    def _delete(self, pieces: Collection[Piece]) -> None:
        if pieces:
            numbers = ", ".join(str(self._numbers.pop(piece)) for piece in pieces)
            self._local.columns(f"DELETE FROM {self._name} WHERE piece IN ({numbers})")
            self._deleted += sum(piece.rows for piece in pieces)

    def _load(self, stamps: Mapping[Path, Stamp]) -> None:
        if not stamps:
            return
        with self._local.scratch() as scratch:
            alike: dict[Layout, list[_Lines]] = defaultdict(list)
            for index, (path, stamp) in enumerate(stamps.items()):
                file = self._files.setdefault(path, TextFile(path, stamp, self._source.encoding))
                for lines in self._copy(file, stamp, Path(scratch, str(index))):
                    assert file.layout is not None
                    alike[file.layout].append(lines)
            for layout, batch in alike.items():
                self._insert(layout, batch)

    def _copy(self, file: TextFile, stamp: Stamp, copy: Path) -> list[_Lines]:
        try:
            with copy.open("w", encoding="utf-8", errors="replace", newline="") as target:
                file.copy_new_lines(stamp, self._columns, target)
        except DataError as error:
            raise DataError(f"{file.path.name}: {error}") from None
        copies = [_Lines(file, copy, False)] if copy.stat().st_size else []
        if file.layout and file.last_line.strip() and file.layout.is_whole(file.last_line):
            copies.append(_Lines(file, copy.with_suffix(".last"), True))
            copies[-1].copy.write_text(file.last_line + "\n", encoding="utf-8", errors="replace")
        return copies

    def _insert(self, layout: Layout, batch: Sequence[_Lines]) -> None:
        found = {field: find_column(field.name, layout.names) for field in self._columns if field != FILE_TIME}
        wanted = list(dict.fromkeys(name for name in found.values() if name is not None))
        cells = {field: f"c{wanted.index(name)}" for field, name in found.items() if name is not None}
        lines = layout.query([glob.escape(str(part.copy)) for part in batch], wanted)
        parsed = {
            column: written(field, cells[field], self._source, layout.decimal, self._day_first.get(field))
            if field in cells
            else lacking(field)
            for field, column in self._columns.items()
        }
        parsed |= {
            f"{self._columns[time]}_blank": is_blank(cells.get(time, "CAST(NULL AS VARCHAR)")) for time in self._times
        }
        if FILE_TIME in self._columns:
            parsed[self._columns[FILE_TIME]] = by_file([literal(part.file.stamp.modified) for part in batch])
        first, self._next_number = self._next_number, self._next_number + len(batch)
        rows = f"SELECT {listed({'piece': f'file_index + {first}', 'malformed': 'malformed'} | parsed)} FROM ({lines})"
        if self.keep and self.keep.time:
            rows = f"FROM ({rows}) WHERE coalesce({in_spans(self._columns[self.keep.time], self.keep.spans)}, true)"
        self._create()
        self._local.columns(f"INSERT INTO {self._name} {rows}")
        times = [
            (f"CASE WHEN NOT malformed THEN {time} END", f"NOT malformed AND {time} IS NULL AND NOT {time}_blank")
            for time in map(self._columns.__getitem__, self._times)
        ]
        numbers, malformed, *measures = self._local.columns(
            f"SELECT piece, count(*) FILTER (malformed), {measures_of(times, 'count(*) FILTER (NOT malformed)')} "
            f"FROM {self._name} WHERE piece >= {first} GROUP BY piece"
        )
        pieces = [
            piece_from(batch[number - first].file.path, self._times, row, int(faulty))
            for number, faulty, *row in zip(numbers, malformed, *measures, strict=True)
        ]
        unsure = [field for field in cells if any(piece.unreadable.get(field) for piece in pieces)]
        ambiguous = [field for field in unsure if self._is_ambiguous(field, cells[field], lines)]
        for number, piece in zip(numbers.tolist(), pieces, strict=True):
            piece.ambiguous.update(ambiguous)
            self._numbers[piece] = number
            if batch[number - first].provisional:
                self._last_lines[piece.path] = piece

    def _create(self) -> None:
        if not self._created:
            types = "".join(f", {column} {STORED_AS[field.role]}" for field, column in self._columns.items())
            types += "".join(f", {self._columns[time]}_blank BOOLEAN" for time in self._times)
            self._local.columns(f"CREATE TEMP TABLE {self._name} (piece INTEGER, malformed BOOLEAN{types})")
            self._created = True

    def _is_ambiguous(self, field: Field, cell: str, lines: str) -> bool:
        """Whether the order of day and month matters and cannot be told. Where it can, it is remembered."""
        if self._source.time_format:
            return False
        day, month, either = (
            bool(count[0]) for count in self._local.columns(f"SELECT {day_first_evidence(cell)} FROM ({lines})")
        )
        if field in self._day_first:
            return month if self._day_first[field] else day
        if day != month:
            self._day_first[field] = day
        return either
