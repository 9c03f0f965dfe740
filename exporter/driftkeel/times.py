"""Times as text, and as seconds since 1970."""

import re
from datetime import UTC, date, datetime
from numbers import Real
from zoneinfo import ZoneInfo

from driftkeel import limits
from driftkeel.errors import DataError


def parse_time(value: object, zone: str = "UTC") -> float:
    """Seconds since 1970 of an ISO 8601 time (in the zone unless it has an offset), or of such a number itself.

    >>> parse_time("1970-01-02T00:00:00Z"), parse_time("1793145600")
    (86400.0, 1793145600.0)
    """
    text = "" if value is None else str(value).strip()
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise DataError(f'"{text}" is not a time; try 2026-10-28T00:00:00Z') from None
    if not 1970 <= moment.year < 9999:
        raise DataError(f'"{text}" is not between the years 1970 and 9999')
    return moment.replace(tzinfo=moment.tzinfo or (UTC if zone == "UTC" else ZoneInfo(zone))).timestamp()


def iso_time(seconds: float) -> str:
    """A time as RFC 3339 in UTC, to the second."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(time: date | str | float, zone: str = "UTC") -> float:
    """Seconds since 1970 of a time as Python programs give it. It is in the zone unless it says otherwise."""
    seconds = float(time) if isinstance(time, Real) else parse_time(time, zone)
    if not 0 <= seconds < limits.LATEST_TIME:
        raise DataError(f"{time} is not between the years 1970 and 9999; a number counts seconds")
    return seconds
