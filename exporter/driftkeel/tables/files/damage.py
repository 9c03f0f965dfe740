"""What is wrong with a table's files in a span of time: a note where it is little, and otherwise an error."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from driftkeel.errors import DataError
from driftkeel.file_stamp import Stamps
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import ALWAYS, Field, Piece, Span
from driftkeel.tables.files.old_files import is_backdated, last_change
from driftkeel.tables.files.parquet_files import ParquetFiles
from driftkeel.tables.files.strays import Counted, Strays, in_whole
from driftkeel.tables.files.text.layout import Json
from driftkeel.tables.files.text.text_files import TextFiles
from driftkeel.tables.tolerance import is_few, tolerate

CUT_SHORT = "the Parquet file is cut short; it may still be being written"

# How long before the newest file another may have been written, and still be in progress.
_WRITING_SECONDS = 3600
# Fewer may be in order by chance.
_DAYS_IN_ORDER = 5
_TIME_FORMAT = "set time_format, such as '%d/%m/%Y %H:%M'"
_NO_TIME = "write one in each row, under the same name in every file, and give each CSV file a header"


@dataclass(frozen=True)
class Damage:
    place: str
    # Every file that is listed, and when the newest was written.
    listed: Stamps
    newest: float
    # The files in which nothing can be read, and why.
    faults: Mapping[Path, str]
    text: TextFiles
    parquet: ParquetFiles
    strays: Strays

    @property
    def cut_short(self) -> list[Path]:
        """The files that end too early to be whole."""
        texts = self.text.files.values()
        return [path for path, fault in self.faults.items() if fault == CUT_SHORT] + [
            file.path for file in texts if file.cut_short or (file.last_line.strip() and not file.last_row)
        ]

    def is_old(self, path: Path, start: float) -> bool:
        """Whether a file that shows no times of its own was left, before the start, for newer ones."""
        return self._is_left(path) and max(self._written(path), self._day_by_name.get(path, -math.inf)) < start

    def _is_left(self, path: Path) -> bool:
        return self.listed[path].modified < self.newest - _WRITING_SECONDS

    def _written(self, path: Path) -> float:
        """Any program can set a modification time, so it counts only where the file came with a copy of others."""
        stamp = self.listed[path]
        return stamp.modified if last_change(stamp) < self._copied_at + _WRITING_SECONDS else last_change(stamp)

    @cached_property
    def _copied_at(self) -> float:
        """When readable files last came with old modification times, unless any file's rows prove those wrong."""
        if any(is_backdated(piece, self.listed[piece.path]) for piece in self._pieces):
            return -math.inf
        stamps = (self.listed[piece.path] for piece in self._pieces if piece.times)
        return max((last_change(one) for one in stamps if last_change(one) > one.modified + DAY), default=-math.inf)

    @cached_property
    def _day_by_name(self) -> dict[Path, float]:
        """Where names are in order of time, no file is older than the last dated one before it."""
        days = {one.path: min(last for _, last in one.times.values()) // DAY * DAY for one in self._pieces if one.times}
        ordered = [days[path] for path in self.listed if path in days]
        if ordered != sorted(ordered) or len(set(ordered)) < _DAYS_IN_ORDER:
            return {}
        return dict(zip(self.listed, accumulate((days.get(path, -math.inf) for path in self.listed), max), strict=True))

    @property
    def _pieces(self) -> list[Piece]:
        return [*self.text.parsed.pieces, *self.parquet.pieces]

    def file_notes(self, start: float) -> list[str]:
        faults = {path: fault for path, fault in self.faults.items() if not self.is_old(path, start)}
        lost = [path for path, fault in faults.items() if fault != CUT_SHORT or self._is_left(path)]
        for path in lost:
            if faults[path] != CUT_SHORT or start == ALWAYS[0] or not self._hold_few_rows(lost, start):
                raise DataError(in_place(self.place, f"{path.name}: {faults[path]}"))
        cut = (path.name for path in self.cut_short if not self.is_old(path, start))
        notes = [f"{self.place}: {name} is cut short; it may still be being written" for name in cut]
        has_footer = any(file.has_footer for file in self.text.files.values())
        return notes + [f"{self.place}: a line of totals is left out"] * has_footer

    def row_notes(
        self, time: Field | None, span: Span, blanks: bool, lines: bool, dated_rows: Callable[[], int] | None
    ) -> list[str]:
        """Without `dated_rows`, which counts those in the span, strays are weighed against all rows."""
        pieces = self._pieces
        strays = self._strays_by_file(pieces, time, span, blanks)
        malformed = {path: own.malformed * lines for path, own in strays.items()}
        undated = {path: own.unreadable if blanks else own.undated for path, own in strays.items()}
        faulty = round(sum(malformed.values())), round(sum(undated.values()))
        if not any(faulty):
            return []
        rows = dated_rows() + sum(faulty) if dated_rows else sum(piece.rows for piece in pieces) + faulty[0]
        notes = []
        if faulty[0]:
            file = self.text.files[worst := _worst(malformed)]
            fault = "are not JSON objects" if isinstance(file.layout, Json) else "do not fit the header"
            mend = file.mend(sum(piece.malformed for piece in pieces if piece.path == worst))
            notes += tolerate(self.place, faulty[0], rows, fault + self._mostly_in(worst), mend, "are left out")
        if time and faulty[1]:
            worst = _worst(undated)
            if not is_few(faulty[1], rows) and any(time in one.ambiguous for one in pieces if one.path == worst):
                raise DataError(f"{self.place}: nothing in column {time.name} tells day from month; {_TIME_FORMAT}")
            is_written = 2 * strays[worst].unreadable >= undated[worst]
            fault = f"have no {'readable ' * is_written}time in column {time.name}{self._mostly_in(worst)}"
            mend, handling = _TIME_FORMAT if is_written else _NO_TIME, "count as undated" if blanks else "are left out"
            notes += tolerate(self.place, faulty[1], rows, fault, mend, handling)
        return notes

    def _hold_few_rows(self, paths: Collection[Path], start: float) -> bool:
        """By their size, beside that of the Parquet files that were written since the start."""
        sound = [piece for piece in self.parquet.pieces if not self.is_old(piece.path, start)]
        rows, size = sum(piece.rows for piece in sound), sum(self.listed[piece.path].size for piece in sound)
        return bool(size) and is_few(sum(self.listed[path].size for path in paths) * rows / size, rows)

    def _strays_by_file(self, pieces: list[Piece], time: Field | None, span: Span, blanks: bool) -> dict[Path, Counted]:
        def is_faulty(piece: Piece) -> bool:
            return bool(piece.malformed or (time and (piece.unreadable if blanks else piece.undated)[time]))

        files: dict[Path, list[Piece]] = {piece.path: [] for piece in pieces if is_faulty(piece)}
        for piece in pieces if files else ():
            if piece.path in files:
                files[piece.path].append(piece)
        counts = {}
        for path, own in files.items():
            if time and span != ALWAYS and any(time in piece.times for piece in own):
                counts[path] = self.strays.within(own, time, span, self._written(path))
            elif not self.is_old(path, span[0]):
                counts[path] = in_whole(own, time)
        return counts

    def _mostly_in(self, path: Path) -> str:
        return f", mostly in {path.name}" * (len(self.listed) > 1)


def in_place(place: str, fault: str) -> str:
    """A fault after its source's place, which may itself be the file's name."""
    return f"{place}: {fault.removeprefix(f'{Path(place).name}: ')}"


def _worst(faults: Mapping[Path, float]) -> Path:
    return max(faults, key=lambda path: (faults[path], path))
