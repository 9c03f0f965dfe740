"""What a column could hold, judged by its values alone."""

import re

import numpy as np

from driftkeel import limits
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import BLANKS, NEGATIVE_LABELS, POSITIVE_LABELS
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.tables.load_columns import Column
from driftkeel.tables.misdated import digit_time
from driftkeel.tables.tolerance import is_few

_YEARS_1990_TO_2100 = (6.3e8, 4.1e9)
_MOST_NUMBERED_CLASSES = 20
# From here on, a float cannot tell a whole number from the next.
_LONG = 2**53


def coded(column: Column) -> Coded:
    return column if isinstance(column, Coded) else Coded.of(column)


def distinct(column: Column) -> int:
    return len(set(column.names) - {""}) if isinstance(column, Coded) else np.unique(filled(column)).size


def classes_of(column: Column) -> dict[str, float]:
    """The rows of each value that is no blank."""
    return {name: rows for name, rows in coded(column).counted().by_name().items() if name.lower() not in BLANKS}


def holding(column: Column, *values: str) -> Bools:
    """The rows with one of the values, in any letter case unless one is spelled exactly so."""
    own = coded(column)
    fold = str if len(values) == 1 and values[0] in own.names else str.lower
    wanted = set(map(fold, values))
    return np.array([fold(name) in wanted for name in own.names], bool)[own.codes]


def seconds(column: Column) -> Floats | None:
    """The column as times, if it could be. Each number shows its own unit, since a log's may change."""
    if isinstance(column, Coded):
        return None
    times = np.full(column.size, np.nan)
    for scaled in (column / unit for unit in (1, 1e3, 1e6, 1e9)):
        times = np.where((scaled > _YEARS_1990_TO_2100[0]) & (scaled < _YEARS_1990_TO_2100[1]), scaled, times)
    return times if 2 * filled(times).size > filled(column).size else None


def is_finer(coarse: Column, column: Column) -> bool:
    """Whether it has the same times more exactly, perhaps in another zone."""
    rounded, exact = seconds(coarse), seconds(column)
    if rounded is None or exact is None or _step(exact) >= _step(rounded):
        return False
    agrees = (exact - rounded > -14 * HOUR) & (exact - rounded < DAY + 14 * HOUR)
    return bool(agrees.sum() > 0.9 * filled(rounded).size)


def _step(times: Floats) -> float:
    """What most of the times are rounded to."""
    return next((step for step in (DAY, HOUR) if 2 * (times % step == 0).sum() > filled(times).size), 0.0)


def digit_times(column: Column) -> tuple[str, Floats] | None:
    """The format and the seconds of times such as 2027010414, which would pass for seconds since 1970."""
    if isinstance(column, Coded) or not (numbers := filled(column)).size or (numbers % 1).any():
        return None
    if (middle := digit_time(np.quantile(numbers, 0.5, method="lower"))) is None or "%H" not in middle[0]:
        return None
    written, rows = np.unique(column, return_inverse=True)
    times = np.array([own[1] if own and own[0] == middle[0] else np.nan for own in map(digit_time, written)])[rows]
    return (middle[0], times) if is_few(numbers.size - filled(times).size, numbers.size) else None


def is_long(column: Column) -> bool:
    """Whether it has ids of up to 19 digits, or else times in nanoseconds."""
    return not isinstance(column, Coded) and 2 * (np.abs(column) > _LONG).sum() > filled(column).size


def could_be_id(column: Column) -> bool:
    is_whole = isinstance(column, Coded) or not (filled(column) % 1).any()
    return is_long(column) or (is_whole and distinct(column) >= max(len(column) / 100, min(len(column), 200)))


def is_binary(column: Column) -> bool:
    if isinstance(column, Coded):
        return (
            any(column.names) and {name.lower() for name in column.names} <= POSITIVE_LABELS | NEGATIVE_LABELS | BLANKS
        )
    return bool(np.isin(filled(column), (0, 1)).all())


def is_probability(column: Column) -> bool:
    return not isinstance(column, Coded) and is_amount(column) and is_from_0_to_1(column)


def is_from_0_to_1(numbers: Floats) -> bool:
    """But for a few strays, which the exporter takes for missing."""
    return is_few(float(((numbers < 0) | (numbers > 1)).sum()), numbers.size)


def is_amount(column: Column) -> bool:
    return not isinstance(column, Coded) and not is_class(column) and seconds(column) is None


def is_class(column: Column) -> bool:
    if isinstance(column, Coded):
        return not is_free_text(column)
    return not (filled(column) % 1).any() and distinct(column) <= _MOST_NUMBERED_CLASSES


def is_free_text(column: Column) -> bool:
    """Whether it is text that differs in most rows, or that has a score in it."""
    if not isinstance(column, Coded) or distinct(column) <= _MOST_NUMBERED_CLASSES:
        return False
    has_scores = 2 * sum(bool(re.search(r"\b0\.\d", name)) for name in column.names[:100]) > len(column.names[:100])
    return has_scores or distinct(column) > min(0.8 * sum(classes_of(column).values()), limits.CLASSES)


def sum_to_1(columns: Floats) -> bool:
    totals = filled(columns.sum(axis=0))
    are_shares = totals.size and (filled(columns) % 1).any() and np.nanmin(columns) >= 0
    return bool(are_shares and np.median(np.abs(totals - 1)) < 0.02)


def filled(column: Floats) -> Floats:
    return column[~np.isnan(column)]


def has_two_classes(column: Column) -> bool:
    return is_class(column) and distinct(column) <= _MOST_NUMBERED_CLASSES and len(classes_of(column)) == 2


def could_be_weights(column: Column) -> bool:
    return not isinstance(column, Coded) and bool((column >= 0).all() and column.any())
