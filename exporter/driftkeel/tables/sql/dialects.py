"""The few spellings in which the engines differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from driftkeel.errors import DataError
from driftkeel.tables.sql.text import value, values

_DECIMAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE]([-+]?[0-9][0-9]?|-[0-2][0-9][0-9]))?$"
_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_DAY = "(19|20)([02468][048]|[13579][26])(?<!1900)-02-29"
_CLOCK = "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_TIMESTAMP = f"^(?!.{{{{50}}}})((?!0000)[0-9]{{{{4}}}}-({_DAY})|{_LEAP_DAY})( +{_CLOCK})? *$"


@dataclass(frozen=True)
class Dialect:
    """Templates, with `{0}` for the argument. The defaults are the SQL standard's, as far as it goes."""

    name: str
    # Seconds since 1970 of a timestamp. One without a zone is read as UTC.
    epoch: str
    # Text as a double, or null.
    parse_number: str = "TRY_CAST({0} AS DOUBLE)"
    parse_timestamp: str = "TRY_CAST({0} AS TIMESTAMP)"
    timestamp: str = "TIMESTAMP '{0}'"
    double: str = "CAST({0} AS DOUBLE)"
    integer: str = "CAST({0} AS BIGINT)"
    text: str = "CAST({0} AS VARCHAR)"
    hexadecimal: str = "lower(hex({0}))"
    greatest: str = "greatest({0}, {1})"
    least: str = "least({0}, {1})"
    without_zeros: str = "ltrim({0}, '0')"
    # Ends a subquery, so that its expressions are computed once and not at each step of a binary search.
    fence: str = ""
    quote_mark: str = '"'
    # A whole number that depends on an id as if by chance, where the engine has one.
    scatter: str | None = None
    # Text as a key on which the engine can index a subquery.
    key: str = "{0}"
    among: str = "{0} IN ({1})"
    # Longer reads are cut into stretches of time, so that each query ends well within its timeout.
    rows_per_query: float = math.inf

    def quote(self, name: str) -> str:
        if "\0" in name:
            raise DataError("the name of a table or column holds a zero byte")
        return self.quote_mark + name.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def position(self, text: str, names: Sequence[str]) -> str:
        """The index of the text among the names, or null."""
        if self is DUCKDB:
            # A hash lookup, where CASE would compare with each name in turn.
            return f"enum_code(TRY_CAST({text} AS ENUM({values(names)})))"
        return f"CASE {text} {' '.join(f'WHEN {value(name)} THEN {index}' for index, name in enumerate(names))} END"


DUCKDB = Dialect("duckdb", epoch="(epoch_us({0}) / 1e6)", scatter="hash({0})")
# No SQL is written in it: its rows are fetched into DuckDB.
UNKNOWN = Dialect("unknown", epoch="")
TRINO = Dialect(
    "trino",
    hexadecimal="lower(to_hex({0}))",
    epoch="to_unixtime({0})",
    parse_timestamp="TRY_CAST({0} AS TIMESTAMP(6))",
    scatter="crc32(to_utf8(CAST({0} AS VARCHAR)))",
)
POSTGRESQL = Dialect(
    "postgresql",
    epoch="date_part('epoch', {0})",
    parse_number=f"CASE WHEN trim({{0}}) ~ '{_DECIMAL}' THEN CAST({{0}} AS DOUBLE PRECISION) END",
    parse_timestamp=f"CASE WHEN {{0}} ~ '{_TIMESTAMP}' THEN CAST({{0}} AS TIMESTAMP) END",
    double="CAST({0} AS DOUBLE PRECISION)",
    hexadecimal="encode({0}, 'hex')",
    fence=" OFFSET 0",
    scatter="hashtext(CAST({0} AS TEXT))",
    rows_per_query=250_000,
)
MYSQL = Dialect(
    "mysql",
    epoch="(CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) AS DOUBLE) / 1e6)",
    parse_number=f"CASE WHEN trim({{0}}) REGEXP '{_DECIMAL}' THEN CAST({{0}} AS DOUBLE) END",
    parse_timestamp="CAST({0} AS DATETIME(6))",
    integer="CAST({0} AS SIGNED)",
    # The default collations take "a" and "A" for the same class.
    text="(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin)",
    without_zeros="TRIM(LEADING '0' FROM {0})",
    fence=" LIMIT 18446744073709551615",
    scatter="crc32({0})",
    key="CAST(sha2({0}, 224) AS BINARY(56))",
    rows_per_query=50_000,
    quote_mark="`",
)
SQLITE = Dialect(
    "sqlite",
    epoch="(round((julianday({0}) - 2440587.5) * 864e5) / 1e3)",
    # The comparison converts text that spells a number, and leaves any other text unequal.
    parse_number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
    parse_timestamp="{0}",
    double="CAST({0} AS REAL)",
    text="(CAST({0} AS TEXT) COLLATE BINARY)",
    greatest="max({0}, {1})",
    least="min({0}, {1})",
    fence=" LIMIT -1 OFFSET 0",
    # Through an index, the planner expects 25 rows, and then compares each of them with each prediction.
    among="+{0} IN ({1})",
    rows_per_query=250_000,
    # In double quotes, a name that is no column would be taken for text.
    quote_mark="`",
)
