"""Text files, kept parsed as they appear, grow, change and go."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count, groupby
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.file_stamp import FileStamp
from driftkeel.summaries.window import WEEK
from driftkeel.tables.duckdb.engine import DuckDb, InvalidInputError
from driftkeel.tables.fields import FILE_TIME, Field, Kind, Piece, Slice, find_column
from driftkeel.tables.files.text.layout import Json, Layout
from driftkeel.tables.files.text.parsed_lines import Lines, ParsedLines
from driftkeel.tables.files.text.text_file import TextFile
from driftkeel.tables.paths import find_path

_FEW_APPENDS, _MOST_APPENDS = 200, 2000
_COMPARED_BYTES = 2**22
_FEW_ROWS = 10_000


class TextFiles:
    def __init__(self, engine: DuckDb, source: RowSource, fields: Collection[Field]) -> None:
        self._engine, self._encoding = engine, source.encoding
        self.parsed = ParsedLines(engine, source, fields)
        self.files: dict[Path, TextFile] = {}
        # A last line that looks whole but has no line break counts, until its file changes.
        self._last_lines: dict[Path, Piece] = {}
        # What the last update has merged.
        self.merged: dict[Piece, frozenset[Piece]] = {}
        self._built_from = 0.0
        self._turns = count(1)

    @property
    def kinds(self) -> dict[str, Kind]:
        layouts = dict.fromkeys(layout for file in self.files.values() for layout in file.layouts)
        names, pieces = [name for layout in layouts for name in layout.names], self.parsed.pieces
        names += dict.fromkeys(name for file in self.files.values() for name in file.folders)
        paths = {name for piece in pieces for name in piece.paths}
        if not any(piece.rows for piece in pieces):
            paths = {field.name for field in self.parsed.columns if find_path(field.name, names)}
        return dict.fromkeys([*names, *sorted(name for name in paths if not find_column(name, names))], Kind.TEXT)

    @property
    def is_verified(self) -> bool:
        """Whether all that was read has been compared with the files since they last grew."""
        return not any(file.unchecked for file in self.files.values())

    def update(self, stamps: Mapping[Path, FileStamp], keep: Slice | None) -> None:
        parsed = self.parsed
        gone = {path for path, file in self.files.items() if not self._stands(file, stamps.get(path))}
        gone |= self._edited([file for path, file in self.files.items() if path not in gone])
        self.files = {path: file for path, file in self.files.items() if path not in gone}
        changed = {
            path: stamp for path, stamp in stamps.items() if path not in self.files or self.files[path].stamp != stamp
        }
        outdated = {self._last_lines.pop(path) for path in {*gone, *changed} if path in self._last_lines}
        parsed.date_orders.forget(gone, changed)
        parsed.delete(outdated | {piece for piece in parsed.pieces if piece.path in gone})
        self.merged = {}
        if len(parsed.pieces) > _FEW_APPENDS + 2 * len(stamps):
            self.merged = parsed.merge(parsed.pieces.keys() - self._last_lines.values(), keep.time if keep else None)
        # Rows that are deleted, or have left the window, keep their memory until the table is built anew.
        start = keep.spans[0][0] if keep and keep.time else 0.0
        self._built_from = self._built_from if self.files else start
        wasteful = parsed.deleted_rows > _FEW_ROWS + sum(piece.rows for piece in parsed.pieces)
        if wasteful or start > self._built_from + WEEK or len(parsed.pieces) > _MOST_APPENDS + 2 * len(stamps):
            self._built_from = start
            self.clear()
            changed = dict(stamps)
        self._load(changed, keep)
        if parsed.date_orders.settle():
            self.clear()
            self._load(stamps, keep)

    def clear(self) -> None:
        self.parsed.clear()
        self.files, self._last_lines = {}, {}

    def _edited(self, files: list[TextFile]) -> set[Path]:
        """Compare a part of what has grown, starting with the files that have waited longest."""
        edited, budget = set(), _COMPARED_BYTES
        for file in sorted((file for file in files if file.unchecked), key=lambda file: file.compared_at):
            if budget <= 0:
                break
            is_same, size = file.compare(budget)
            budget -= size
            if not is_same:
                edited.add(file.path)
            file.compared_at = next(self._turns)
        return edited

    def _stands(self, file: TextFile, stamp: FileStamp | None) -> bool:
        return stamp is not None and (
            file.stamp == stamp if FILE_TIME in self.parsed.columns else file.only_grew(stamp)
        )

    def _load(self, stamps: Mapping[Path, FileStamp], keep: Slice | None) -> None:
        if not stamps:
            return
        with self._engine.scratch() as scratch:
            # A file's parts are parsed in their order, and alike parts of different files together.
            alike: dict[tuple[int, Layout, tuple[str, ...]], list[Lines]] = defaultdict(list)
            for index, (path, stamp) in enumerate(stamps.items()):
                file = self.files.get(path) or TextFile(path, stamp, self._encoding)
                self.files[path] = file
                for turn, (layout, lines) in enumerate(self._copy(file, stamp, Path(scratch, str(index)))):
                    alike[turn, layout, tuple(file.folders)].append(lines)
            for (_, layout, _), batch in sorted(alike.items(), key=lambda item: item[0][0]):
                self._insert(layout, batch, keep)

    def _insert(self, layout: Layout, batch: list[Lines], keep: Slice | None) -> None:
        try:
            pieces = self.parsed.insert(layout, batch, keep).items()
        except InvalidInputError:
            if not (isinstance(layout, Json) and layout.array):
                raise
            # An array cannot be read in part, but its fault is no other file's.
            for lines in batch if len(batch) > 1 else ():
                self._insert(layout, [lines], keep)
            if len(batch) == 1:
                self.files[
                    batch[0].path
                ].fault = "not a valid JSON array; look for a stray comma, or text after its end"
            return
        self._last_lines |= {lines.path: piece for lines, piece in pieces if lines.is_last}

    def _copy(self, file: TextFile, stamp: FileStamp, stem: Path) -> list[tuple[Layout, Lines]]:
        copies: dict[int, Path] = {}
        written = (part for part in file.new_rows(stamp, self.parsed.columns) if part[1])
        for index, parts in groupby(written, lambda part: part[0]):
            copies[index] = stem.with_suffix(f".{index}")
            with copies[index].open("w", encoding="utf-8", errors="replace", newline="") as target:
                target.writelines(rows for _, rows in parts)
        if file.last_row:
            copies[-1] = stem
            stem.write_text(file.last_row + "\n", encoding="utf-8", errors="replace")
        return [
            (file.layouts[index], Lines(file.path, stamp.modified, copy, is_last=index < 0))
            for index, copy in copies.items()
            if not file.fault
        ]
