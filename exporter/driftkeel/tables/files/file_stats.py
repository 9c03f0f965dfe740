"""What text files and Parquet files share: how a piece is measured, and how rows are put in order."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from driftkeel.tables.fields import Field, Piece

# A row's place is its file's rank times this, plus its place in the file.
ROWS_PER_FILE = 2**36


def by_file(terms: Iterable[object]) -> str:
    """The term at the place of a row's file among those that one query reads."""
    return f"[{', '.join(map(str, terms))}][CAST(file_index AS INTEGER) + 1]"


def time_measures(time: str, unreadable: str) -> str:
    """The aggregates that `piece_from` takes for each time field, after the count of rows."""
    return f"min({time}), max({time}), count({time}), count(*) FILTER ({unreadable})"


def piece_from(path: Path, times: Sequence[Field], measures: Sequence[float], malformed: int = 0) -> Piece:
    rows, (firsts, lasts, dated, faulty) = int(measures[0]), (measures[start::4] for start in range(1, 5))
    # An infinite timestamp has no number of seconds.
    spans = zip(times, firsts, lasts, dated, strict=True)
    return Piece(
        path,
        rows,
        {time: (_or(first, -1e18), _or(last, 1e18)) for time, first, last, count in spans if count},
        {time: rows - int(count) for time, count in zip(times, dated, strict=True)},
        dict(zip(times, map(int, faulty), strict=True)),
        malformed,
    )


def merged(pieces: Sequence[Piece]) -> Piece:
    """Of one file, and without stray lines."""
    first = pieces[0]
    spans = {time: [piece.times[time] for piece in pieces if time in piece.times] for time in first.undated}
    return Piece(
        first.path,
        sum(piece.rows for piece in pieces),
        {time: (min(start for start, _ in own), max(end for _, end in own)) for time, own in spans.items() if own},
        {time: sum(piece.undated[time] for piece in pieces) for time in spans},
        first.unreadable,
        paths=set().union(*(piece.paths for piece in pieces)),
    )


def _or(seconds: float, otherwise: float) -> float:
    return float(seconds) if math.isfinite(seconds) else otherwise
