"""Text and Parquet files as one table."""

import errno
import math
import os
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.summaries.window import DAY
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import ALWAYS, Field, Piece, Role, Slice, Span, find_column
from driftkeel.tables.files.damage import CUT_SHORT, Damage, in_place
from driftkeel.tables.files.old_files import OldFiles
from driftkeel.tables.files.parquet_files import PARQUET_MAGIC, ParquetFiles
from driftkeel.tables.files.strays import Strays
from driftkeel.tables.files.text.text_files import TextFiles
from driftkeel.tables.misdated import refuse_digit_dates
from driftkeel.tables.paths import find_path
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import READABLE_BELOW, STORED_AS, is_blank
from driftkeel.tables.sql.text import listed
from driftkeel.tables.tolerance import tolerate

_MOSTLY = 0.9
_PACKED = "compressed with {}; unpack it, or use gzip"
# By a file's first four bytes.
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or zip file; save it as CSV",
    b"Obj\x01": "an Avro file; write it as Parquet",
    b"\x28\xb5\x2f\xfd": _PACKED.format("Zstandard"),
    b"\xfd7zX": _PACKED.format("xz"),
    b"\x04\x22\x4d\x18": _PACKED.format("LZ4"),
    b"\xff\x06\x00\x00": _PACKED.format("Snappy"),
    **{b"BZh%d" % level: _PACKED.format("bzip2") for level in range(1, 10)},
}


class FileTable(SourceTable):
    engine: DuckDb
    pieces: frozenset[Piece]
    _keep: Slice | None
    _text: TextFiles
    _parquet: ParquetFiles
    # The listing, and the day from which rows are kept, for which nothing is left to do.
    _settled: tuple[Stamps, float] | None

    def __init__(
        self,
        engine: DuckDb,
        source: RowSource,
        place: str,
        listing: Callable[[], Stamps],
        download: Callable[[Stamps], Stamps] = dict,
    ) -> None:
        """`download` fetches those of the listed files that are to be read."""
        self.engine, self.place, self.where = engine, place, source.where
        self.kinds, self.pieces = {}, frozenset()
        self.stamps: dict[Path, FileStamp] = {}
        self._source, self._listing, self._download = source, listing, download
        self._is_parquet: dict[Path, bool] = {}
        # Also those that are not read.
        self._seen: dict[Path, FileStamp] = {}
        # Those that are read: as they are listed, and as they lie here.
        self._recent: Stamps = {}
        self._copies: Stamps = {}
        self._faults: dict[Path, str] = {}
        self._checked: dict[Hashable, list[str]] = {}
        self._other_names: dict[Field, dict[Path, str]] = {}
        self._lookalikes: dict[tuple[Path, Field], tuple[FileStamp, bool]] = {}
        self._strays = Strays(engine, self._lines)
        self._start([], None)

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        if not self._fields.issuperset(fields):
            self.forget()
            self._start(fields, keep)
        elif not _covers(self._keep, keep):
            # Only text is kept in part. What is known of Parquet files stands, and so do the tallies made of them.
            self._text.clear()
            self._settled, self._old_files = None, OldFiles(self._download, not self._source.time_format)
        self._keep, self._checked, self.merged = keep, {}, {}
        with self._naming_the_place():
            stamps, start = self._listing(), keep.spans[0][0] // DAY * DAY if keep and keep.time else -math.inf
            is_settled = self._settled == (stamps, start) and self._download(self._recent) == self._copies
            damage = self.damage
            may_mend = is_settled and not all(damage.is_old(path, start) for path in self._parquet.faults)
            if not is_settled or may_mend or not self._text.is_verified:
                self._settled = None
                self._read_recent(stamps, start)
                self._settled = stamps, start

    def _read_recent(self, stamps: Stamps, start: float) -> None:
        """What is read may show that more files are recent, or fewer."""
        self.modified, self._seen, self._recent = max(stamp.modified for stamp in stamps.values()), stamps, {}
        time = self._keep.time if self._keep else None
        while (recent := self._old_files.without(stamps, start, time)) != self._recent:
            self._recent, self._copies = recent, self._download(recent)
            self._update(self._copies)
            if time:
                self._old_files.learn(self.pieces, stamps, time, bool(self._text.parsed.date_orders.day_first))

    def look(self) -> Stamps:
        """The files as they are now, without reading them."""
        with self._naming_the_place():
            return self._download(self._listing())

    def forget(self) -> None:
        """Free the rows that were loaded."""
        self._text.clear()
        self._parquet.held.clear()
        self._start([], None)

    def _hold(self, fields: Collection[Field]) -> None:
        self._parquet.held.hold(fields, self._parquet.pieces)

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        ranks = {path: rank for rank, path in enumerate(self.stamps)}
        queries = []
        for part in slices:
            chosen = sorted((piece for piece, _ in self._shares(part)), key=lambda piece: ranks[piece.path])
            for files, select in (
                (self._text.parsed, self._text.parsed.select),
                (self._parquet, self._parquet.held.select),
            ):
                if pieces := [piece for piece in chosen if piece in files.pieces]:
                    queries.append(select(fields, part, pieces, ranks))
        nothing = {name: f"CAST(NULL AS {STORED_AS[field.role]})" for name, field in fields.items()}
        return " UNION ALL ".join(queries) or f"SELECT {listed(nothing)} WHERE false"

    def size(self, slices: Sequence[Slice], at_most: bool = False) -> float:
        return sum(piece.rows * (1 if at_most else share) for part in slices for piece, share in self._shares(part))

    def earliest(self, time: Field) -> float | None:
        return min((piece.times[time][0] for piece in self.pieces if time in piece.times), default=None)

    def check_within(
        self, time: Field | None, span: Span = ALWAYS, blanks: bool = False, lines: bool = True
    ) -> list[str]:
        key = time, span, blanks, lines
        if key not in self._checked:
            if time:
                refuse_digit_dates(self, time)
            rows = partial(self._count, Slice(time, [span])) if time and span != ALWAYS and not blanks else None
            notes = self.damage.file_notes(span[0]) * lines
            self._checked[key] = notes + self.damage.row_notes(time, span, blanks, lines, rows)
        return list(self._checked[key])

    def check_renamed(self, column: Field, part: Slice) -> list[str]:
        if column not in self._other_names:
            self._other_names[column] = self._find_other_names(column)
        others = self._other_names[column]
        pieces = [piece for piece in self.pieces if piece.path in others] if others else []
        # A file that lacks this column may lack the time's too.
        rows = sum(
            self.size([Slice(part.time if part.time in one.times else None, part.spans, [one])]) for one in pieces
        )
        later = [file.lines_in_last_layout if (file := self._text.files.get(path)) else None for path in others]
        if not (rows := min(rows, sum(math.inf if lines is None else lines for lines in later))):
            return []
        path = max(others)
        fault = f"are in files that have no column {column.name}, such as {path.name}, which has {others[path][:40]}"
        mend = "if it was renamed, give it one name in every file, and otherwise add it to them, even if empty"
        return tolerate(self.place, math.ceil(rows), max(self.size([part]), rows), fault, mend, "are left out")

    def _find_other_names(self, column: Field) -> dict[Path, str]:
        """In each file that lacks the column: one that reads as it does, and that no file has beside it."""
        layouts = [(path, layout.names) for path, file in self._text.files.items() for layout in file.layouts]
        headers = self._parquet.headers | dict(layouts)
        # One file answers for all that have its header.
        first = {names: path for path, names in reversed([*headers.items(), *layouts])}
        having = [names for names in first if find_path(column.name, names)]
        known = {"", *(name for names in having for name in names), *(field.name for field in self._fields)}
        found = {
            names: name
            for names, path in first.items()
            for name in (names if having else ())
            if find_column(name, known) is None and self._reads_as(column, path, name)
        }
        return {path: found[names] for path, names in headers.items() if names in found}

    def _reads_as(self, column: Field, path: Path, name: str) -> bool:
        stamp, other = self.stamps[path], column._replace(name=name)
        if self._lookalikes.get((path, other), [None])[0] != stamp:
            file = FileTable(self.engine, self._source, self.place, lambda: {path: stamp})
            try:
                file.refresh([other], 0)
                cells, is_alike = f"({file.select({'cell': other})})", f"cell < {READABLE_BELOW}"
                if column.role is Role.TEXT:
                    cells, is_alike = (
                        f"{cells} WHERE NOT {is_blank('cell')}",
                        f"cell IN ({self.select({'own': column})})",
                    )
                [filled], [alike] = self.engine.columns(
                    f"SELECT count(cell), count(*) FILTER ({is_alike}) FROM {cells}"
                )
            finally:
                file.forget()
            self._lookalikes[path, other] = stamp, bool(alike > _MOSTLY * filled)
        return self._lookalikes[path, other][1]

    @property
    def damage(self) -> Damage:
        return Damage(self.place, self._seen, self.modified or 0, self._faults, self._text, self._parquet, self._strays)

    def _count(self, part: Slice) -> int:
        assert part.time is not None
        return int(self.engine.columns(f"SELECT count(*) FROM ({self._select({'t': part.time}, [part])})")[0][0])

    def _lines(self, piece: Piece, time: Field) -> str:
        return (self._parquet if piece in self._parquet.pieces else self._text.parsed).lines(piece, time)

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
            raise DataError(in_place(self.place, str(error))) from None

    def _start(self, fields: Collection[Field], keep: Slice | None) -> None:
        self._fields, self._keep = frozenset(fields), keep
        self._settled = None
        self._old_files = OldFiles(self._download, not self._source.time_format)
        self._text = TextFiles(self.engine, self._source, fields)
        self._parquet = ParquetFiles(self.engine, self._source, fields)

    def _update(self, stamps: dict[Path, FileStamp]) -> None:
        formats = {path: self._is_parquet[path] for path in stamps if self.stamps.get(path) == stamps[path]}
        faults = {}
        for path in [path for path in stamps if path not in formats]:
            start, end = _ends(path)
            if start in _OTHER_FORMATS:
                faults[path] = _OTHER_FORMATS[start]
            elif start != PARQUET_MAGIC or end == PARQUET_MAGIC:
                formats[path] = start == PARQUET_MAGIC
            else:
                faults[path] = CUT_SHORT
        self._is_parquet, self._other_names = formats, {}
        self.stamps = {path: stamp for path, stamp in stamps.items() if path in formats}
        self._parquet.update({path: stamp for path, stamp in self.stamps.items() if formats[path]})
        try:
            self._text.update({path: stamp for path, stamp in self.stamps.items() if not formats[path]}, self._keep)
        except (DataError, OSError):
            self._text.clear()
            raise
        faults |= self._parquet.faults | {path: file.fault for path, file in self._text.files.items() if file.fault}
        self._faults, self.merged = faults, {**self.merged, **self._text.merged}
        self.kinds = self._text.kinds | self._parquet.kinds
        self.pieces = frozenset((*self._text.parsed.pieces, *self._parquet.pieces))
        if len(faults) == len(stamps):
            raise DataError(next(f"{path.name}: {fault}" for path, fault in faults.items()))

    def _shares(self, part: Slice) -> Iterator[tuple[Piece, float]]:
        for piece in self.pieces if part.pieces is None else part.pieces:
            if share := piece.share_in(part.time, part.spans) if part.time else 1:
                yield piece, share


def _covers(kept: Slice | None, wanted: Slice | None) -> bool:
    return kept is None or (wanted is not None and wanted.time == kept.time and wanted.spans[0][0] >= kept.spans[0][0])


def _ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb", buffering=0) as file:
        start = file.read(4)
        # A Parquet writer begins with the bytes that it will end with.
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 4))
        return start, file.read(4)
