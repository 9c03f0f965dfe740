"""Text and Parquet files as one table."""

import errno
import math
import os
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.summaries.window import DAY
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import ALWAYS, Field, Piece, Slice, Span
from driftkeel.tables.files.old_files import OldFiles
from driftkeel.tables.files.parquet_files import PARQUET_MAGIC, ParquetFiles
from driftkeel.tables.files.strays import Counted, Strays, in_whole
from driftkeel.tables.files.text.layout import Json
from driftkeel.tables.files.text.text_files import TextFiles
from driftkeel.tables.misdated import refuse_digit_dates
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import STORED_AS
from driftkeel.tables.sql.text import listed
from driftkeel.tables.tolerance import is_few, tolerate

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
# How long before the newest file a Parquet file without its footer may have been written, and still be in progress.
_WRITING_SECONDS = 3600
_CUT_SHORT = "the Parquet file is cut short; it may still be being written"
_TIME_FORMAT = "set time_format, such as '%d/%m/%Y %H:%M'"
_NO_TIME = "write one in each row, under the same name in every file, and give each CSV file a header"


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
        self._unfinished: list[Path] = []
        # Also those that are not read.
        self._seen: dict[Path, FileStamp] = {}
        # Those that are read: as they are listed, and as they lie here.
        self._recent: Stamps = {}
        self._copies: Stamps = {}
        self._faults: dict[Path, str] = {}
        self._checked: dict[Hashable, list[str]] = {}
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
            may_mend = is_settled and not all(self._is_old(path, start) for path in self._parquet.faults)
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

    def check(self, time: Field | None, blanks: bool = False) -> list[str]:
        return self.check_within(time, ALWAYS, blanks)

    def check_within(self, time: Field | None, span: Span, blanks: bool = False, lines: bool = True) -> list[str]:
        key = time, span, blanks, lines
        if key not in self._checked:
            if time:
                refuse_digit_dates(self, time)
            self._checked[key] = self._file_notes(span[0]) * lines + self._row_notes(time, span, blanks, lines)
        return list(self._checked[key])

    def _is_old(self, path: Path, start: float) -> bool:
        """Whether a file that shows no times of its own was left, before the start, for newer ones."""
        return self._seen[path].modified < min(start, (self.modified or 0) - _WRITING_SECONDS)

    def _file_notes(self, start: float) -> list[str]:
        faults = {path: fault for path, fault in self._faults.items() if not self._is_old(path, start)}
        for path, fault in faults.items():
            if fault != _CUT_SHORT or start == ALWAYS[0] or not self._hold_few_rows(faults, start):
                raise DataError(self._named(f"{path.name}: {fault}"))
        cut = (path.name for path in (*faults, *self.cut_short) if not self._is_old(path, start))
        notes = [f"{self.place}: {name} is cut short; it may still be being written" for name in cut]
        return notes + [f"{self.place}: a line of totals is left out"] * any(
            file.has_footer for file in self._text.files.values()
        )

    def _hold_few_rows(self, paths: Collection[Path], start: float) -> bool:
        """By their size, beside that of the Parquet files that were written since the start."""
        sound = [piece for piece in self._parquet.pieces if not self._is_old(piece.path, start)]
        rows, size = sum(piece.rows for piece in sound), sum(self._seen[piece.path].size for piece in sound)
        return bool(size) and is_few(sum(self._seen[path].size for path in paths) * rows / size, rows)

    def _row_notes(self, time: Field | None, span: Span, blanks: bool, lines: bool) -> list[str]:
        strays = self._strays_by_file(time, span, blanks)
        malformed = {path: own.malformed * lines for path, own in strays.items()}
        undated = {path: own.unreadable if blanks else own.undated for path, own in strays.items()}
        faulty = round(sum(malformed.values())), round(sum(undated.values()))
        if not any(faulty):
            return []
        rows, notes = sum(piece.rows for piece in self.pieces) + faulty[0], []
        if time and span != ALWAYS and not blanks:
            dated = self._select({"t": time}, [Slice(time, [span])])
            rows = int(self.engine.columns(f"SELECT count(*) FROM ({dated})")[0][0]) + sum(faulty)
        if faulty[0]:
            worst = _worst(malformed)
            file = self._text.files[worst]
            fault = "are not JSON objects" if isinstance(file.layout, Json) else "do not fit the header"
            mend = file.mend(sum(piece.malformed for piece in self.pieces if piece.path == worst))
            notes += tolerate(self.place, faulty[0], rows, fault + self._mostly_in(worst), mend, "are left out")
        if time and faulty[1]:
            worst = _worst(undated)
            if not is_few(faulty[1], rows) and any(time in one.ambiguous for one in self.pieces if one.path == worst):
                raise DataError(f"{self.place}: nothing in column {time.name} tells day from month; {_TIME_FORMAT}")
            is_written = 2 * strays[worst].unreadable >= undated[worst]
            fault = f"have no {'readable ' * is_written}time in column {time.name}{self._mostly_in(worst)}"
            mend, handling = _TIME_FORMAT if is_written else _NO_TIME, "count as undated" if blanks else "are left out"
            notes += tolerate(self.place, faulty[1], rows, fault, mend, handling)
        return notes

    def _strays_by_file(self, time: Field | None, span: Span, blanks: bool) -> dict[Path, Counted]:
        def is_faulty(piece: Piece) -> bool:
            return bool(piece.malformed or (time and (piece.unreadable if blanks else piece.undated)[time]))

        files: dict[Path, list[Piece]] = {piece.path: [] for piece in self.pieces if is_faulty(piece)}
        for piece in (*self._text.parsed.pieces, *self._parquet.pieces) if files else ():
            if piece.path in files:
                files[piece.path].append(piece)
        counts = {}
        for path, pieces in files.items():
            if time and span != ALWAYS and any(time in piece.times for piece in pieces):
                counts[path] = self._strays.within(pieces, time, span, self._seen[path].modified)
            elif not self._is_old(path, span[0]):
                counts[path] = in_whole(pieces, time)
        return counts

    def _lines(self, piece: Piece, time: Field) -> str:
        return (self._parquet if piece in self._parquet.pieces else self._text.parsed).lines(piece, time)

    @property
    def cut_short(self) -> list[Path]:
        """The files that end too early to be whole."""
        texts = self._text.files.values()
        return self._unfinished + [
            file.path for file in texts if file.cut_short or (file.last_line.strip() and not file.last_row)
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
            raise DataError(self._named(str(error))) from None

    def _named(self, fault: str) -> str:
        return f"{self.place}: {fault.removeprefix(f'{Path(self.place).name}: ')}"

    def _start(self, fields: Collection[Field], keep: Slice | None) -> None:
        self._fields, self._keep = frozenset(fields), keep
        self._settled = None
        self._old_files = OldFiles(self._download, not self._source.time_format)
        self._text = TextFiles(self.engine, self._source, fields)
        self._parquet = ParquetFiles(self.engine, self._source, fields)

    def _update(self, stamps: dict[Path, FileStamp]) -> None:
        formats = {path: self._is_parquet[path] for path in stamps if self.stamps.get(path) == stamps[path]}
        unfinished, faults = [], {}
        for path in [path for path in stamps if path not in formats]:
            start, end = _ends(path)
            if start in _OTHER_FORMATS:
                faults[path] = _OTHER_FORMATS[start]
            elif start != PARQUET_MAGIC or end == PARQUET_MAGIC:
                formats[path] = start == PARQUET_MAGIC
            elif stamps[path].modified < (self.modified or 0) - _WRITING_SECONDS:
                faults[path] = _CUT_SHORT
            else:
                unfinished.append(path)
        self._is_parquet, self._unfinished = formats, unfinished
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
        if len(faults) + len(unfinished) == len(stamps):
            raise DataError(next((f"{path.name}: {fault}" for path, fault in faults.items()), _CUT_SHORT))

    def _mostly_in(self, path: Path) -> str:
        return f", mostly in {path.name}" * (len(self.stamps) > 1)

    def _shares(self, part: Slice) -> Iterator[tuple[Piece, float]]:
        for piece in self.pieces if part.pieces is None else part.pieces:
            if share := piece.share_in(part.time, part.spans) if part.time else 1:
                yield piece, share


def _covers(kept: Slice | None, wanted: Slice | None) -> bool:
    return kept is None or (wanted is not None and wanted.time == kept.time and wanted.spans[0][0] >= kept.spans[0][0])


def _worst(faults: Mapping[Path, float]) -> Path:
    return max(faults, key=lambda path: (faults[path], path))


def _ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb", buffering=0) as file:
        start = file.read(4)
        # A Parquet writer begins with the bytes that it will end with.
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 4))
        return start, file.read(4)
