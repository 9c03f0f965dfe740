"""Times that can be read but cannot be right, found from a column's first and last time at no further cost."""

import time as clock
from contextlib import suppress
from datetime import datetime

from driftkeel.errors import DataError
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import Field
from driftkeel.tables.source_table import SourceTable

# Programs write the first days of 1970, or of the year 1, for no time.
_YEAR_1971 = 365 * DAY
# More than any mistake of zones.
_AHEAD = 2 * DAY
# By their length.
_DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def digit_time(number: float) -> tuple[str, float] | None:
    """The format in which a number spells a time, and that time in UTC.

    >>> digit_time(2027010414), digit_time(2027013214)
    (('%Y%m%d%H', 1799071200.0), None)
    """
    digits = f"{number:.0f}"
    with suppress(ValueError):
        if len(digits) in _DIGIT_FORMATS and "1990" <= digits[:4] < "2100":
            moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}Z")
            return _DIGIT_FORMATS[len(digits)], moment.timestamp()
    return None


def refuse_digit_dates(table: SourceTable, time: Field) -> None:
    """2027010414 passes for seconds since 1970, in 2034, and 202701041430 for milliseconds, in 1976."""
    first, last = table.earliest(time), table.latest(time)
    if first is None or last is None or 10 * _YEAR_1971 < first < clock.time() + _AHEAD:
        return
    for unit in (1, 1000):
        if (spelled := digit_time(first * unit)) and digit_time(last * unit):
            mend = f'set time_format: "{spelled[0]}"' if table.pieces else "convert it in sql.query"
            raise DataError(f"{table.place}: column {time.name} holds dates as digits, not numbers since 1970; {mend}")


def misdated_notes(table: SourceTable, time: Field, now: float) -> list[str]:
    """For a log that seems to have stopped: where its newest rows may have gone."""
    first, last = table.earliest(time), table.latest(time)
    # The rows after a moment in the past are not misdated.
    future = max(now, clock.time()) + _AHEAD
    dated = {
        "1970 or earlier": first is not None and first < _YEAR_1971 < now,
        "in the future": last is not None and last > future,
    }
    mend = "if they are the newest, check the clock and format that they are written with"
    return [
        f"{table.place}: some rows are dated {when} in column {time.name}, and are not counted; {mend}"
        for when, found in dated.items()
        if found
    ]
