"""What text files and Parquet files share: how a piece is measured, and how rows are put in order."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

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
    spans = zip(times, np.nan_to_num(firsts, nan=-1e18), np.nan_to_num(lasts, nan=1e18), dated, strict=True)
    return Piece(
        path,
        rows,
        {time: (float(first), float(last)) for time, first, last, count in spans if count},
        {time: rows - int(count) for time, count in zip(times, dated, strict=True)},
        dict(zip(times, map(int, faulty), strict=True)),
        malformed,
    )
