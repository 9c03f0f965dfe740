"""A stored column as the SQL expression that its role needs, in any dialect."""

from driftkeel.summaries.names import BLANKS, MISSING, NEGATIVE_LABELS, POSITIVE_LABELS
from driftkeel.tables.fields import Kind, Role
from driftkeel.tables.sql.dialects import DUCKDB, SQLITE, Dialect
from driftkeel.tables.sql.text import values, ways_to_write

# Stands for a value that is neither blank nor readable, so that it is counted and fails no query.
UNREADABLE = "1e100"
# The same, where a file has no such column.
LACKING = "2e100"
# The same, where the value is an array or an object.
NESTED = "5e99"
READABLE_BELOW = 1e99
# DuckDB's type for each role.
STORED_AS = dict.fromkeys(Role, "DOUBLE") | {Role.TEXT: "VARCHAR", Role.ID: "BIGINT", Role.LOOSE_ID: "BIGINT"}

_INFINITE = ("inf", "-inf", "infinity", "-infinity")


def read_as(role: Role, column: str, kind: Kind, dialect: Dialect) -> str:
    match role:
        case Role.NUMBER:
            return _number(column, kind, dialect)
        case Role.TRUTH:
            return _truth(column, kind, dialect)
        case Role.ID | Role.LOOSE_ID:
            return _id(column, kind, dialect, loose=role is Role.LOOSE_ID)
    return _text(column, kind, dialect)


def is_blank(text: str) -> str:
    return f"({text} IS NULL OR lower(trim({text})) IN ({values([*sorted(BLANKS), *_INFINITE])}))"


def parsed_or_flagged(parsed: str, text: str) -> str:
    """A number parsed from text: null where that is blank or infinite, and a flag where it is anything else."""
    nested = f"WHEN substr({text}, 1, 1) IN ({values('[{')}) THEN {NESTED}"
    return f"coalesce({parsed}, CASE WHEN {is_blank(text)} THEN NULL {nested} ELSE {UNREADABLE} END)"


def finite(double: str) -> str:
    return f"CASE WHEN abs({double}) < {READABLE_BELOW} THEN {double} END"


def _number(column: str, kind: Kind, dialect: Dialect) -> str:
    if kind is Kind.BOOLEAN:
        return dialect.double.format(f"CASE WHEN {column} THEN 1 WHEN NOT {column} THEN 0 END")
    if kind in (Kind.INTEGER, Kind.FLOAT) and dialect is not SQLITE:
        double = dialect.double.format(column)
        return finite(double) if kind is Kind.FLOAT else double
    text = dialect.text.format(column)
    # Any SQLite column may hold text, and writing its numbers as text would round them.
    return parsed_or_flagged(finite(dialect.parse_number.format(column if dialect is SQLITE else text)), text)


def _truth(column: str, kind: Kind, dialect: Dialect) -> str:
    if kind is Kind.BOOLEAN:
        return _number(column, kind, dialect)
    if kind in (Kind.INTEGER, Kind.FLOAT) and dialect is not SQLITE:
        amount = _number(column, kind, dialect)
        return f"CASE WHEN {column} = 0 THEN 0e0 WHEN {column} = 1 THEN 1e0 WHEN {amount} <> 0 THEN {UNREADABLE} END"
    text = dialect.text.format(column)
    word = f"lower(trim({text}))"
    amount = dialect.parse_number.format(f"replace({text}, ',', '.')")
    parsed = (
        f"CASE WHEN {text} = '0' THEN 0e0 WHEN {text} = '1' THEN 1e0 "
        f"WHEN {word} IN ({values(sorted(NEGATIVE_LABELS))}) THEN 0e0 "
        f"WHEN {word} IN ({values(sorted(POSITIVE_LABELS))}) THEN 1e0 "
        f"WHEN {amount} IN (0, 1) THEN {amount} END"
    )
    return parsed_or_flagged(parsed, text)


def _text(column: str, kind: Kind, dialect: Dialect) -> str:
    if kind is Kind.BYTES:
        # Sixteen are a UUID, which other sources write with dashes.
        digits = dialect.hexadecimal.format(column)
        groups = (f"substr({digits}, {start}, {size})" for start, size in ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12)))
        dashed = f"concat_ws('-', {', '.join(groups)})" if dialect is not SQLITE else " || '-' || ".join(groups)
        column = f"CASE WHEN length({column}) = 16 THEN {dashed} ELSE {digits} END"
    text = dialect.text.format(column)
    if kind is not Kind.FLOAT:
        return text
    whole = dialect.text.format(dialect.integer.format(column))
    return f"CASE WHEN abs({column}) < 9e18 AND {column} = floor({column}) THEN {whole} ELSE {text} END"


def _id(column: str, kind: Kind, dialect: Dialect, loose: bool) -> str:
    if dialect is DUCKDB:
        return _compact_id(column, kind, loose)
    if not loose:
        return column
    text = f"lower(trim({_text(column, kind, dialect)}))"
    whole = f"CASE WHEN {text} LIKE '%.0' THEN substr({text}, 1, length({text}) - 2) ELSE {text} END"
    return f"CASE WHEN {text} <> '' THEN {dialect.key.format(dialect.without_zeros.format(whole))} END"


def _compact_id(column: str, kind: Kind, loose: bool) -> str:
    """Eight bytes for any id: a whole number itself, and otherwise a hash."""
    hashed = f"CAST(hash({'lower({0})' if loose else '{0}'}) >> 1 AS BIGINT)"
    if kind is Kind.INTEGER:
        too_large = hashed.format(f"CAST({column} AS VARCHAR)")
        return f"coalesce(TRY_CAST({column} AS BIGINT), CASE WHEN {column} IS NOT NULL THEN {too_large} END)"
    text = f"trim({_text(column, kind, DUCKDB)})"
    digits = r"-?\d+" if loose else r"(0|-?[1-9]\d*)"
    whole = rf"CASE WHEN regexp_full_match({text}, '{digits}(\.0+)?') THEN TRY_CAST({text} AS BIGINT) END"
    key = f"coalesce({whole}, CASE WHEN {text} NOT IN ({ways_to_write([MISSING])}) THEN {hashed.format(text)} END)"
    if kind is not Kind.TEXT:
        return key
    # Most ids are plainly neither numbers, blanks nor padded, and skip the slower tests.
    uuid = f"strlen({column}) > 31 AND contains({column}, '-') AND {column} >= '0'"
    plain = f"strlen({column}) > 4 AND ({column} >= ':' OR {uuid})"
    return f"CASE WHEN {plain} AND NOT ends_with({column}, ' ') THEN {hashed.format(column)} ELSE {key} END"
