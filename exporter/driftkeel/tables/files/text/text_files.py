"""Text files, kept parsed as they appear, grow, change and go."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import naming_place
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import FILE_TIME, Field, Kind, Piece, Slice, find_column
from driftkeel.tables.files.text.layout import Layout
from driftkeel.tables.files.text.parsed_lines import Lines, ParsedLines
from driftkeel.tables.files.text.text_file import TextFile
from driftkeel.tables.paths import find_path

_MOST_APPENDS = 2000
_FEW_ROWS = 10_000
_LAST_LINE = ".last"


class TextFiles:
    def __init__(self, engine: DuckDb, source: RowSource, fields: Collection[Field]) -> None:
        self._engine, self._encoding = engine, source.encoding
        self.parsed = ParsedLines(engine, source, fields)
        self.files: dict[Path, TextFile] = {}
        # A last line that looks whole but has no line break counts, until its file changes.
        self._last_lines: dict[Path, Piece] = {}

    @property
    def kinds(self) -> dict[str, Kind]:
        layouts = dict.fromkeys(file.layout for file in self.files.values() if file.layout)
        names, pieces = [name for layout in layouts for name in layout.names], self.parsed.pieces
        paths = {name for piece in pieces for name in piece.paths}
        if not any(piece.rows for piece in pieces):
            paths = {field.name for field in self.parsed.columns if find_path(field.name, names)}
        return dict.fromkeys([*names, *sorted(name for name in paths if not find_column(name, names))], Kind.TEXT)

    def update(self, stamps: Mapping[Path, FileStamp], keep: Slice | None) -> None:
        parsed = self.parsed
        gone = {path for path, file in self.files.items() if not self._stands(file, stamps.get(path))}
        self.files = {path: file for path, file in self.files.items() if path not in gone}
        changed = {
            path: stamp for path, stamp in stamps.items() if path not in self.files or self.files[path].stamp != stamp
        }
        outdated = {self._last_lines.pop(path) for path in {*gone, *changed} if path in self._last_lines}
        parsed.delete(outdated | {piece for piece in parsed.pieces if piece.path in gone})
        # Rows that are deleted, or have left the window, keep their memory until the table is built anew.
        wasteful = parsed.deleted_rows > _FEW_ROWS + sum(piece.rows for piece in parsed.pieces)
        if wasteful or len(parsed.pieces) > _MOST_APPENDS + 2 * len(stamps):
            self.clear()
            changed = dict(stamps)
        known = set(parsed.day_first)
        self._load(changed, keep)
        if any(piece.ambiguous & (parsed.day_first.keys() - known) for piece in parsed.pieces):
            self.clear()
            self._load(stamps, keep)

    def clear(self) -> None:
        self.parsed.clear()
        self.files, self._last_lines = {}, {}

    def _stands(self, file: TextFile, stamp: FileStamp | None) -> bool:
        return stamp is not None and (
            file.stamp == stamp if FILE_TIME in self.parsed.columns else file.only_grew(stamp)
        )

    def _load(self, stamps: Mapping[Path, FileStamp], keep: Slice | None) -> None:
        if not stamps:
            return
        with self._engine.scratch() as scratch:
            alike: dict[Layout, list[Lines]] = defaultdict(list)
            for index, (path, stamp) in enumerate(stamps.items()):
                file = self.files.setdefault(path, TextFile(path, stamp, self._encoding))
                for copy in self._copy(file, stamp, Path(scratch, str(index))):
                    assert file.layout is not None
                    alike[file.layout].append(Lines(path, stamp.modified, copy))
            for layout, batch in alike.items():
                pieces = self.parsed.insert(layout, batch, keep).items()
                self._last_lines |= {lines.path: piece for lines, piece in pieces if lines.copy.suffix == _LAST_LINE}

    def _copy(self, file: TextFile, stamp: FileStamp, copy: Path) -> list[Path]:
        with naming_place(file.path.name), copy.open("w", encoding="utf-8", errors="replace", newline="") as target:
            file.copy_new_lines(stamp, self.parsed.columns, target)
        copies = [copy] if copy.stat().st_size else []
        if file.layout and file.last_line.strip() and file.layout.is_whole(file.last_line):
            copies.append(copy.with_suffix(_LAST_LINE))
            copies[-1].write_text(file.last_line + "\n", encoding="utf-8", errors="replace")
        return copies
