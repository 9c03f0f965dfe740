"""Times that can be read but cannot be right, found from a column's first and last time at no further cost."""

import time as clock
from datetime import datetime

from driftkeel.errors import DataError
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import Field
from driftkeel.tables.source_table import SourceTable

# Programs write the first days of 1970, or of the year 1, for no time.
_YEAR_1971 = 365 * DAY
# More than any mistake of zones.
_AHEAD = 2 * DAY
# Each with the unit that a number of its length is taken to count.
_DIGIT_FORMATS = {"%Y%m%d%H": 1, "%Y%m%d%H%M": 1000}


def refuse_digit_dates(table: SourceTable, time: Field) -> None:
    """2027010414 passes for seconds since 1970, in 2034, and 202701041430 for milliseconds, in 1976."""
    first, last = table.earliest(time), table.latest(time)
    if first is None or last is None or 10 * _YEAR_1971 < first < clock.time() + _AHEAD:
        return
    for form, unit in _DIGIT_FORMATS.items():
        if all(_spells(f"{end * unit:.0f}", form) for end in (first, last)):
            mend = f'set time_format: "{form}"' if table.pieces else "convert it in sql.query"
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


def _spells(digits: str, form: str) -> bool:
    try:
        return digits.startswith("20") and f"{datetime.strptime(f'{digits}Z', f'{form}%z'):{form}}" == digits
    except ValueError:
        return False
