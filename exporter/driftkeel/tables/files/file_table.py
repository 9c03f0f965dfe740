"""Text and Parquet files as one table."""

import errno
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import Field, Piece, Slice
from driftkeel.tables.files.parquet_files import ParquetFiles
from driftkeel.tables.files.text.text_files import TextFiles
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import STORED_AS
from driftkeel.tables.sql.text import listed
from driftkeel.tables.tolerance import tolerate

_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
# How long before the newest file a Parquet file without its footer may have been written, and still be in progress.
_WRITING_SECONDS = 3600
_TIME_FORMAT = "set time_format, such as '%d/%m/%Y %H:%M'"


class FileTable(SourceTable):
    engine: DuckDb
    pieces: frozenset[Piece]
    _keep: Slice | None
    _text: TextFiles

    def __init__(self, engine: DuckDb, source: RowSource, place: str, listing: Callable[[], list[Path]]) -> None:
        self.engine, self.place, self.where = engine, place, source.where
        self.kinds, self.pieces = {}, frozenset()
        self.stamps: dict[Path, FileStamp] = {}
        self._source, self._listing = source, listing
        self._is_parquet: dict[Path, bool] = {}
        self._unfinished: list[Path] = []
        self._start([], None)

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        if not self._fields.issuperset(fields) or not _covers(self._keep, keep):
            self._text.clear()
            self._start(fields, keep)
        self._keep = keep
        stamps = self.look()
        with self._naming_the_place():
            self._update(stamps)

    def look(self) -> dict[Path, FileStamp]:
        """The files as they are now, without reading them."""
        with self._naming_the_place():
            return {path: FileStamp.of(path) for path in self._listing()}

    def forget(self) -> None:
        """Free the rows that were loaded."""
        self._text.clear()
        self._start([], None)

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        ranks = {path: rank for rank, path in enumerate(self.stamps)}
        queries = []
        for part in slices:
            chosen = sorted((piece for piece, _ in self._shares(part)), key=lambda piece: ranks[piece.path])
            for files in (self._text.parsed, self._parquet):
                if pieces := [piece for piece in chosen if piece in files.pieces]:
                    queries.append(files.select(fields, part, pieces, ranks))
        nothing = {name: f"CAST(NULL AS {STORED_AS[field.role]})" for name, field in fields.items()}
        return " UNION ALL ".join(queries) or f"SELECT {listed(nothing)} WHERE false"

    def size(self, slices: Sequence[Slice], at_most: bool = False) -> float:
        return sum(piece.rows * (1 if at_most else share) for part in slices for piece, share in self._shares(part))

    def earliest(self, time: Field) -> float | None:
        return min((piece.times[time][0] for piece in self.pieces if time in piece.times), default=None)

    def check(self, time: Field | None, blanks: bool = False) -> list[str]:
        texts = self._text.files.values()
        malformed = sum(piece.malformed for piece in self.pieces) + sum(file.swallowed for file in texts)
        rows = sum(piece.rows for piece in self.pieces) + malformed
        if self._keep:
            rows = max(rows, sum(file.lines for file in texts))
        notes = [f"{self.place}: {name} is cut short; it may still be being written" for name in self.cut_short]
        notes += [f"{self.place}: a line of totals is left out"] * any(file.has_footer for file in texts)
        mend = "check their separators and quotes"
        fault = f"do not fit the header{self._mostly_in({piece: piece.malformed for piece in self.pieces})}"
        notes += tolerate(self.place, malformed, rows, fault, mend, "are left out")
        if time is None:
            return notes
        if any(time in piece.ambiguous for piece in self.pieces):
            raise DataError(f"{self.place}: nothing in column {time.name} tells day from month; {_TIME_FORMAT}")
        undated = {piece: (piece.unreadable if blanks else piece.undated)[time] for piece in self.pieces}
        fault = f"have no readable time in column {time.name}{self._mostly_in(undated)}"
        handling = "count as undated" if blanks else "are left out"
        return notes + tolerate(self.place, sum(undated.values()), rows, fault, _TIME_FORMAT, handling)

    @property
    def cut_short(self) -> list[str]:
        """The names of the files that end too early to be whole."""
        return [path.name for path in self._unfinished] + [
            file.path.name
            for file in self._text.files.values()
            if file.cut_short or (file.layout and file.last_line.strip() and not file.layout.is_whole(file.last_line))
        ]

    @property
    def ends_in_line_break(self) -> bool:
        return not any(file.last_line for file in self._text.files.values())

    @contextmanager
    def _naming_the_place(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            mend = "; free some in the scratch folder, or set TMPDIR" * (error.errno == errno.ENOSPC)
            raise DataError(f"{self.place}: {error.strerror}{mend}") from None
        except DataError as error:
            named = str(error).startswith(f"{Path(self.place).name}:")
            raise DataError(f"{self.place}: {str(error).partition(': ')[2] if named else error}") from None

    def _start(self, fields: Collection[Field], keep: Slice | None) -> None:
        self._fields, self._keep = frozenset(fields), keep
        self._text = TextFiles(self.engine, self._source, fields)
        self._parquet = ParquetFiles(self.engine, self._source, fields)

    def _update(self, stamps: dict[Path, FileStamp]) -> None:
        self.modified = max(stamp.modified for stamp in stamps.values())
        formats = {path: self._is_parquet[path] for path in stamps if self.stamps.get(path) == stamps[path]}
        unfinished = []
        for path in [path for path in stamps if path not in formats]:
            if (parquet := _is_parquet(path)) is not None:
                formats[path] = parquet
            elif self._is_parquet.get(path) or stamps[path].modified < self.modified - _WRITING_SECONDS:
                raise DataError(f"{path.name}: the Parquet file is cut short; it may still be being written")
            else:
                unfinished.append(path)
        if not formats:
            raise DataError("the Parquet file is cut short; it may still be being written")
        self._is_parquet, self._unfinished = formats, unfinished
        self.stamps = {path: stamp for path, stamp in stamps.items() if path in formats}
        self._parquet.update({path: stamp for path, stamp in self.stamps.items() if formats[path]})
        try:
            self._text.update({path: stamp for path, stamp in self.stamps.items() if not formats[path]}, self._keep)
        except (DataError, OSError):
            self._text.clear()
            raise
        self.kinds = self._text.kinds | self._parquet.kinds
        self.pieces = frozenset((*self._text.parsed.pieces, *self._parquet.pieces))

    def _mostly_in(self, faults: Mapping[Piece, int]) -> str:
        if len(self.stamps) == 1 or not any(faults.values()):
            return ""
        return f", mostly in {max(faults, key=lambda piece: (faults[piece], piece.path)).path.name}"

    def _shares(self, part: Slice) -> Iterator[tuple[Piece, float]]:
        for piece in self.pieces if part.pieces is None else part.pieces:
            if share := piece.share_in(part.time, part.spans) if part.time else 1:
                yield piece, share


def _covers(kept: Slice | None, wanted: Slice | None) -> bool:
    return kept is None or (wanted is not None and wanted.time == kept.time and wanted.spans[0][0] >= kept.spans[0][0])


def _is_parquet(path: Path) -> bool | None:
    """None for a Parquet file that has no footer yet."""
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == _ZIP_MAGIC:
            raise DataError(f"{path.name}: a spreadsheet or zip file; save it as CSV")
        if magic != _PARQUET_MAGIC:
            return False
        return True if file.seek(-4, os.SEEK_END) and file.read() == _PARQUET_MAGIC else None
