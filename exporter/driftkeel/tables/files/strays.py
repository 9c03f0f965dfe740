"""When the lines without a readable time were written, so that they count only against the windows that they are in.

Each run of them is spread evenly between the dated rows above and below it. After the last, that is until the file was
last written to.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from driftkeel.summaries.arrays import Floats, floats
from driftkeel.tables.fields import Field, Piece, Span
from driftkeel.tables.source_table import Engine


class Counted(NamedTuple):
    # Lines that are no row, rows without a readable time, and those among them that are not blank there.
    malformed: float = 0
    undated: float = 0
    unreadable: float = 0


def in_whole(pieces: Iterable[Piece], time: Field | None) -> Counted:
    counts = ((one.malformed, *((one.undated[time], one.unreadable[time]) if time else (0, 0))) for one in pieces)
    return Counted(*map(sum, zip(*counts, strict=True)))


class Strays:
    def __init__(self, engine: Engine, lines: Callable[[Piece, Field], str]) -> None:
        """`lines` selects each line's `place`, its time `t`, and whether it is `malformed` or its time `unreadable`."""
        self._engine, self._lines = engine, lines
        self._found: WeakKeyDictionary[Piece, dict[tuple[Field, str], Floats]] = WeakKeyDictionary()

    def within(self, pieces: Sequence[Piece], time: Field, span: Span, modified: float) -> Counted:
        """Of one file that has dated rows, from its pieces in their order."""
        total = np.zeros(len(Counted._fields))
        for index, piece in enumerate(pieces):
            if piece.malformed or piece.undated[time]:
                above, below, *counts = self._runs(piece, time)
                above = np.where(np.isnan(above), self._nearest(pieces[:index][::-1], time, "max"), above)
                below = np.where(np.isnan(below), self._nearest(pieces[index + 1 :], time, "min"), below)
                below = np.where(np.isnan(below), np.fmax(above, min(modified, span[1])), below)
                total += np.array(counts) @ _share_in(np.fmin(above, below), np.fmax(above, below), span)
        return Counted(*total.tolist())

    def _runs(self, piece: Piece, time: Field) -> Floats:
        above = "last_value(t IGNORE NULLS) OVER (ORDER BY place)"
        below = "last_value(t IGNORE NULLS) OVER (ORDER BY place DESC)"
        counts = (
            f"count(*) FILTER ({test})" for test in ("malformed", "NOT malformed", "NOT malformed AND unreadable")
        )
        placed = f"SELECT *, {above} AS above, {below} AS below FROM lines"
        return self._once(
            piece, time, f"SELECT above, below, {', '.join(counts)} FROM ({placed}) WHERE t IS NULL GROUP BY ALL"
        )

    def _nearest(self, pieces: Sequence[Piece], time: Field, end: str) -> float:
        dated = next((piece for piece in pieces if time in piece.times), None)
        return float(self._once(dated, time, f"SELECT arg_{end}(t, place) FROM lines")[0, 0]) if dated else np.nan

    def _once(self, piece: Piece, time: Field, sql: str) -> Floats:
        found = self._found.setdefault(piece, {})
        if (time, sql) not in found:
            columns = self._engine.columns(f"WITH lines AS ({self._lines(piece, time)}) {sql}")
            found[time, sql] = np.array([floats(column) for column in columns])
        return found[time, sql]


def _share_in(first: Floats, last: Floats, span: Span) -> Floats:
    start, end = span
    overlap = (np.minimum(last, end) - np.maximum(first, start)).clip(0)
    return np.where(last > first, overlap / np.maximum(last - first, 1e-9), (start < first) & (first <= end))
