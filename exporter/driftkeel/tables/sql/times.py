"""Times in SQL as seconds since 1970, however a column stores them, and conditions that can use its index."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise, product
from zoneinfo import ZoneInfo

from driftkeel.tables.fields import Kind, Span
from driftkeel.tables.sql.dialects import Dialect
from driftkeel.tables.sql.text import Query, number, steps

_DAY = 86400
_YEARS = range(20 * 365 * _DAY, 80 * 365 * _DAY, 7 * _DAY)
# Outside these, a number is a moment that no log holds: a year, a row's index, or a time in another unit.
_PLAUSIBLE = (-2e9, 1e11)
_UNITS = (1.0, 1e3, 1e6, 1e9)


@lru_cache(maxsize=64)
def _clock_changes(zone: str) -> tuple[list[float], list[int]]:
    """The local times after which the offset differs, and the offsets. An hour that repeats is read as its first."""
    if zone == "UTC":
        return [], [0]
    info = ZoneInfo(zone)

    def offset(local: int) -> int:
        return local - int(datetime.fromtimestamp(local, UTC).replace(tzinfo=info).timestamp())

    edges, offsets = [], [offset(_YEARS[0])]
    for start, end in pairwise(_YEARS):
        if offset(end) != offsets[-1]:
            change = start + bisect_left(range(start, end), True, key=lambda local: offset(local) != offsets[-1])
            edges.append(change - 1e-4)
            offsets.append(offset(end))
    return edges, offsets


def zone_offset(local: str, zone: str) -> str:
    """Seconds by which the zone is ahead of UTC at a local time. It needs no zone tables in the database."""
    return f"({steps(local, *_clock_changes(zone))})"


def named_offsets(zone: str) -> dict[str, str]:
    """What the zone calls its winter and summer time. Alone, such a name is ambiguous.

    >>> named_offsets("Europe/Berlin")
    {'CET': '+0100', 'CEST': '+0200'}
    """
    seasons = () if zone == "UTC" else (datetime(2026, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    return {f"{day:%Z}": f"{day:%z}" for day in seasons if f"{day:%Z}".isalpha()}


def from_local(local: str, zone: str) -> str:
    return local if zone == "UTC" else f"({local} - {zone_offset(local, zone)})"


def _to_local(seconds: str, zone: str) -> str:
    edges, offsets = _clock_changes(zone)
    offset = steps(seconds, [edge - before for edge, before in zip(edges, offsets, strict=False)], offsets)
    return f"({seconds} + ({offset}))"


def time_of_day(seconds: str, zone: str) -> str:
    """Seconds since the zone's last midnight. Every format holds a date as a midnight."""
    clock = _to_local(seconds, zone)
    return f"({clock} - floor({clock} / {_DAY}) * {_DAY})"


def with_day_end(query: Query, rows: str, seconds: str, zone: str, dialect: Dialect) -> str:
    """The stage of the rows with `day_end`: the zone's next midnight where the time is a midnight, or else null."""
    fence = dialect.fence * bool(_clock_changes(zone)[0])
    rows = query.stage(f"SELECT * FROM {rows}{fence}")
    clocks = query.stage(f"SELECT *, {_to_local(seconds, zone)} AS clock FROM {rows}{fence}")
    end = f"CASE WHEN floor(clock / {_DAY}) * {_DAY} = clock THEN {from_local(f'(clock + {_DAY})', zone)} END"
    return query.stage(f"SELECT *, {end} AS day_end FROM {clocks}")


def since_1970(amount: str) -> str:
    """Seconds, from seconds to nanoseconds. Each number shows its own unit, since a column's may change."""
    smaller = " ".join(f"WHEN {amount} < {number(_PLAUSIBLE[1] * unit)} THEN {number(unit)}" for unit in _UNITS[:-1])
    return f"({amount} / CASE {smaller} ELSE {number(_UNITS[-1])} END)"


def in_spans(seconds: str, spans: Sequence[Span]) -> str:
    bounded = ((max(start, -1e18), min(end, 1e18)) for start, end in spans)
    ranges = [f"{seconds} > {number(start)} AND {seconds} <= {number(end)}" for start, end in bounded]
    return f"({' OR '.join(ranges) or '1 = 0'})"


@dataclass(frozen=True)
class TimeColumn:
    """A column of timestamps, of numbers since 1970, or of ISO 8601 text."""

    dialect: Dialect
    sql: str
    kind: Kind
    zone: str

    @property
    def seconds(self) -> str:
        match self.kind:
            case Kind.INSTANT:
                return self.dialect.epoch.format(self.sql)
            case Kind.LOCAL_TIME:
                return from_local(self.dialect.epoch.format(self.sql), self.zone)
            case Kind.INTEGER | Kind.FLOAT:
                return since_1970(self.dialect.double.format(self.sql))
        return self._from_text()

    def near(self, spans: Sequence[Span]) -> str:
        """A condition on the bare column that holds for all rows in the spans, and for few others."""
        ranges = []
        for (start, end), unit in product(spans, _UNITS if self.kind in (Kind.INTEGER, Kind.FLOAT) else [1.0]):
            low, high = self._bound(start, -1, unit), self._bound(end, 1, unit)
            ranges.append(f"{self.sql} >= {low} AND {self.sql} <= {high}")
        return f"({' OR '.join(ranges) or '1 = 0'})"

    def _bound(self, seconds: float, side: int, unit: float) -> str:
        seconds = min(max(seconds, _PLAUSIBLE[0]), _PLAUSIBLE[1]) + side
        if self.kind in (Kind.INTEGER, Kind.FLOAT):
            return str(max(min(math.floor(seconds * unit), 2**63 - 1), 1 - 2**63))
        if self.kind is Kind.TEXT:
            # Text sorts by its local date, which an offset moves by less than a day.
            return f"'{datetime.fromtimestamp(seconds + side * _DAY + (side > 0) * _DAY, UTC):%Y-%m-%d}'"
        if self.kind is Kind.LOCAL_TIME:
            edges, offsets = _clock_changes(self.zone)
            nearby = [offsets[bisect_left(edges, seconds + shift)] for shift in (-_DAY, _DAY)]
            seconds += max(nearby) if side > 0 else min(nearby)
        return self.dialect.timestamp.format(f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}")

    def _from_text(self) -> str:
        text, dialect = self.sql, self.dialect

        def local(suffix: int) -> str:
            clock = f"replace(substr({text}, 1, length({text}) - {suffix}), 'T', ' ')"
            return dialect.epoch.format(dialect.parse_timestamp.format(clock))

        def part(back: int, length: int) -> str:
            return f"substr({text}, length({text}) - {back - 1}, {length})"

        branches = [f"WHEN {text} LIKE '%Z' THEN {local(1)}", f"WHEN {text} LIKE '% UTC' THEN {local(4)}"]
        if self.zone == "UTC":
            plain = dialect.epoch.format(dialect.parse_timestamp.format(f"replace({text}, 'T', ' ')"))
            branches.insert(0, f"WHEN length({text}) = 19 THEN {plain}")
        # +02:00, +0200 and +02.
        for suffix in (6, 5, 3):
            minutes = dialect.parse_number.format(part(2, 2)) if suffix > 3 else "0"
            offset = f"({dialect.parse_number.format(part(suffix - 1, 2))} * 60 + {minutes}) * 60"
            branches.append(
                f"WHEN length({text}) > 18 AND {part(suffix, 1)} IN ('+', '-') "
                f"THEN {local(suffix)} - CASE WHEN {part(suffix, 1)} = '+' THEN 1 ELSE -1 END * {offset}"
            )
        return f"CASE {' '.join(branches)} ELSE {from_local(local(0), self.zone)} END"
