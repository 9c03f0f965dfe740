"""Numbers and times as people and spreadsheets write them, read by DuckDB. What is ambiguous is left unread."""

import re
from collections.abc import Iterable

from driftkeel.config.rows import RowSource
from driftkeel.tables.fields import Field, Kind, Role
from driftkeel.tables.sql.columns import LACKING, STORED_AS, UNREADABLE, finite, parsed_or_flagged, read_as
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.text import value, values
from driftkeel.tables.sql.times import from_local, named_offsets, since_1970, zone_offset

_ORNAMENTS = r"[\s\x{a0}\x{202f}\x{2009}'\x{2019}$€£¥%]"
# A minus sign, and the full-width digits and marks.
_WIDE = "".join(map(chr, [0x2212, *range(0xFF10, 0xFF1A), 0xFF0E, 0xFF0C]))
_GROUPED = {",": r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", ".": r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"}
_ONE_COMMA_GROUP = r"[-+]?[1-9]\d{0,2},\d{3}"

_CLOCK = r"(?i)[T ,_:]*(?:at )?(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
_ZONE = r"(?i)\s*(Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)"
# After the offset, as Go and Java write it.
_ZONE_NAME = r"(?: [A-Z]{3,5}|\[[-+\w/]+\])"
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?)?)?"
_WEEKDAY_OR_ORDINAL = r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b"
_DAY_AND_MONTH = r"^\s*(?:[A-Za-z]+,? )?(\d\d?)([-/. ]) ?(\d\d?)[-/. ] ?\d\d"
_FULL_YEAR = r"^\d\d?[-/.]\d\d?[-/.]\d{4}"
_NAMED_MONTHS = [order.replace("M", month) for order in ("%d M Y", "M %d Y") for month in ("%b", "%B")]
_SPREADSHEET_DAYS = 25569
_CLEAR_LEAD = 20


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells show to be the decimal one, where any does."""
    shown = {".": 0, ",": 0}
    for cell in cells:
        if len(cell) < 40 and (found := re.fullmatch(r"\W*[\d.,' ]*?\d*([.,])\d+\W*", cell)):
            digits = cell.strip(" +-%$€£")
            if not re.fullmatch(_GROUPED[found[1]], digits):
                shown[found[1]] += 1
        if abs(shown["."] - shown[","]) == _CLEAR_LEAD:
            break
    return max(shown, key=shown.__getitem__) if any(shown.values()) else None


def written_number(text: str, decimal: str | None) -> str:
    """Where the decimal mark is unknown, 1.234 has a point and 1,234 is unreadable."""
    bare = f"regexp_replace(translate({text}, {value(_WIDE)}, '-0123456789.,'), {value(_ORNAMENTS)}, '', 'g')"
    grouping = "." if decimal == "," else ","
    unsure = "" if decimal else f"WHEN regexp_full_match({bare}, '{_ONE_COMMA_GROUP}') THEN NULL "
    digits = (
        f"CASE {unsure}WHEN regexp_full_match({bare}, '{_GROUPED[grouping]}') "
        f"THEN replace({bare}, '{grouping}', '') ELSE {bare} END"
    )
    formatted = f"TRY_CAST(replace({digits}, ',', '.') AS DOUBLE) / CASE WHEN contains({text}, '%') THEN 100 ELSE 1 END"
    parsed = (
        f"{_plain_number(text, decimal)}, CASE WHEN NOT regexp_matches({text}, '[A-DF-Za-df-z]') THEN {formatted} END"
    )
    return _once(parsed_or_flagged(parsed, text), f"CASE WHEN abs(v) <= {UNREADABLE} THEN v END")


def _plain_number(text: str, decimal: str | None) -> str:
    if decimal == ",":
        return f"CASE WHEN NOT contains({text}, '.') THEN TRY_CAST(replace({text}, ',', '.') AS DOUBLE) END"
    return f"TRY_CAST({text} AS DOUBLE)"


def day_first_evidence(text: str) -> str:
    """Aggregates: the sum of `n` over dates that have to be read day first, month first, and over all such dates."""
    first, mark, second = (f"regexp_extract({text}, '{_DAY_AND_MONTH}', {group})" for group in (1, 2, 3))
    day, month = f"TRY_CAST({first} AS INTEGER)", f"TRY_CAST({second} AS INTEGER)"
    # Nobody writes the month first with dots.
    tests = (f"{day} > 12 OR ({mark} = '.' AND {month} <= 12)", f"{month} > 12", f"{day} IS NOT NULL")
    return ", ".join(f"CAST(coalesce(sum(n) FILTER ({test}), 0) AS BIGINT)" for test in tests)


def written_time(text: str, zone: str, time_format: str | None, day_first: bool | None) -> str:
    """Seconds since 1970. Dates such as 01/02/2026 are read only where `day_first` is known."""
    iso = _iso_time(text, zone)
    if time_format:
        given = f"(epoch_us(try_strptime(trim({text}), {value(time_format)})) / 1e6)"
        return f"coalesce({given if '%z' in time_format.lower() else _once(given, from_local('v', zone))}, {iso})"
    numeric = numeric_time(f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE)", zone)
    non_iso = _non_iso(text, zone, day_first)
    if day_first is None:
        return (
            f"coalesce({iso}, {numeric}, CASE WHEN NOT regexp_matches({text}, '{_DAY_AND_MONTH}') THEN {non_iso} END)"
        )
    date = "%d/%m/%Y" if day_first else "%m/%d/%Y"
    formats = values(f"{date}{clock}" for clock in (" %H:%M:%S", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p"))
    usual = _once(
        f"epoch(try_strptime(replace(replace({text}, '.', '/'), '-', '/'), [{formats}]))", from_local("v", zone)
    )
    return f"coalesce(CASE WHEN regexp_matches({text}, '{_FULL_YEAR}') THEN {usual} END, {iso}, {numeric}, {non_iso})"


def _iso_time(text: str, zone: str) -> str:
    seconds = f"epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)) / 1e6"
    if zone != "UTC":
        local = _once(seconds, from_local("v", zone))
        seconds = f"CASE WHEN regexp_matches({text}, ':.*[-+Z]') THEN {seconds} ELSE {local} END"
    return f"CASE WHEN regexp_full_match({text}, '{_ISO}') THEN {seconds} END"


def numeric_time(amount: str, zone: str) -> str:
    """Seconds to nanoseconds since 1970, 20261021, 20261021101815, or a spreadsheet's count of days."""
    digits = "epoch(try_strptime(CAST(TRY_CAST(v AS BIGINT) AS VARCHAR), ['%Y%m%d', '%Y%m%d%H%M%S']))"
    local = (
        f"CASE WHEN v BETWEEN 3e4 AND 8e4 THEN round((v - {_SPREADSHEET_DAYS}) * 86400, 3) "
        f"WHEN v BETWEEN 1.97e7 AND 2.1e7 OR v BETWEEN 1.97e13 AND 2.1e13 THEN {digits} END"
    )
    rare = _once(amount, f"coalesce({_once(local, from_local('v', zone))}, {since_1970('v')})")
    return (
        f"CASE WHEN {amount} BETWEEN 1e9 AND 1e10 THEN {amount} WHEN {amount} BETWEEN 1e12 AND 1e13 "
        f"THEN {amount} / 1e3 WHEN {amount} > 0 AND {amount} < 1e19 THEN {rare} END"
    )


def written(field: Field, text: str, source: RowSource, decimal: str | None, day_first: bool | None) -> str:
    """A field of a file that stores it as text."""
    if field.role is Role.TIME:
        return written_time(text, field.zone, source.time_format, day_first)
    if field.role is Role.NUMBER:
        return written_number(text, source.decimal or decimal)
    return read_as(field.role, text, Kind.TEXT, DUCKDB)


def plainly_written(field: Field, text: str, source: RowSource, decimal: str | None) -> str:
    """A number or time in its commonest spelling, which is far quicker to plan. Any other is `UNREADABLE`."""
    if field.role is Role.NUMBER:
        parsed = finite(_plain_number(text, source.decimal or decimal))
    else:
        parsed = "NULL" if source.time_format else _iso_time(text, field.zone)
    return f"coalesce({parsed}, CASE WHEN {text} <> '' THEN {UNREADABLE} END)"


def lacking(field: Field) -> str:
    """A field of a file that has no column for it."""
    return f"CAST({LACKING if field.needed else 'NULL'} AS {STORED_AS[field.role]})"


def _once(argument: str, body: str) -> str:
    """The body with `v` for the argument, which is then planned and computed only once."""
    return argument if body == "v" else f"list_transform([{argument}], lambda v: {body})[1]"


def _non_iso(text: str, zone: str, day_first: bool | None) -> str:
    """A date in any common order, then perhaps a clock and an offset."""
    compact = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
    spaced = rf"regexp_replace(trim(replace({text}, chr(8239), ' ')), '{compact}', '\1-\2-\3 \4:\5:\6')"
    for name, ahead_by in named_offsets(zone).items():
        spaced = rf"regexp_replace({spaced}, '(:[\d.,]+(?: ?[AP]M)?) {name}\b', '\1 {ahead_by}')"
    pattern = f"^(.*?)(?:{_CLOCK}(?:{_ZONE}{_ZONE_NAME}?)?( \\d{{4}})?)?$"
    parts = f"regexp_extract({spaced}, '{pattern}', ['day', 'h', 'm', 's', 'half', 'zone', 'year'])"
    words = rf"regexp_replace(v.day || v.year, '{_WEEKDAY_OR_ORDINAL}', '\1', 'g')"
    date = rf"trim(regexp_replace({words}, '[-/., ]+', ' ', 'g'))"
    orders = _NAMED_MONTHS + ([] if day_first is None else ["%d %m Y" if day_first else "%m %d Y"])
    formats = [order.replace("Y", year) for year in ("%y", "%Y") for order in orders]
    midnight = (
        rf"epoch(CASE WHEN regexp_matches(v.day, '^\d{{4}}') THEN try_strptime({date}, ['%Y %m %d', '%Y %b %d']) "
        f"ELSE try_strptime({date}, [{values(formats)}]) END)"
    )
    hour, minute, second = (f"coalesce(TRY_CAST(replace(v.{part}, ',', '.') AS DOUBLE), 0)" for part in "hms")
    hours = f"CASE lower(v.half) WHEN '' THEN {hour} WHEN 'a' THEN {hour} % 12 ELSE {hour} % 12 + 12 END"
    clock = f"CASE WHEN {hour} <= 24 AND {minute} < 60 THEN {hours} * 3600 + {minute} * 60 + {second} END"
    ahead = (rf"coalesce(TRY_CAST(regexp_extract(v.zone, '(\d\d??):?(\d\d)?$', {n}) AS INTEGER), 0)" for n in (1, 2))
    offset = "CASE WHEN contains(v.zone, '-') THEN -60 ELSE 60 END * ({} * 60 + {})".format(*ahead)
    both = f"{{'clock': {midnight} + {clock}, 'ahead': CASE WHEN v.zone <> '' THEN {offset} END}}"
    return _once(_once(parts, both), f"v.clock - coalesce(v.ahead, {zone_offset('v.clock', zone)})")
