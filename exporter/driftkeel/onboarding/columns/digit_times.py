"""Times such as 2027010414, which would pass for seconds since 1970."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from driftkeel.onboarding.columns.values import filled
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column
from driftkeel.tables.tolerance import is_few

_FORMATS = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def digit_times(column: Column) -> tuple[str, Floats] | None:
    """The column's format, and its times as seconds."""
    if isinstance(column, Coded) or not (numbers := filled(column)).size or (numbers % 1).any():
        return None
    middle = f"{np.median(numbers):.0f}"
    if len(middle) not in _FORMATS or not "1990" <= middle[:4] < "2100":
        return None
    written, rows = np.unique(column, return_inverse=True)
    seconds = np.array([_seconds(f"{number:.0f}", len(middle)) for number in written])[rows]
    return (_FORMATS[len(middle)], seconds) if is_few(numbers.size - filled(seconds).size, numbers.size) else None


def _seconds(digits: str, length: int) -> float:
    with suppress(ValueError):
        if len(digits) == length:
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}").replace(tzinfo=UTC).timestamp()
    return np.nan
