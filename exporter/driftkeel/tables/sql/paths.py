"""What a path leads to in a column of JSON, as text. It is null where the path leads nowhere."""

import json
from collections.abc import Sequence
from itertools import groupby

from driftkeel.errors import DataError
from driftkeel.tables.paths import CSV_CELL, NUMPY_ARRAY, Step
from driftkeel.tables.sql.dialects import DUCKDB, MYSQL, POSTGRESQL, SQLITE, Dialect
from driftkeel.tables.sql.text import value

_BASE64 = "^([A-Za-z0-9+/]{{4}})*([A-Za-z0-9+/]{{2}}==|[A-Za-z0-9+/]{{3}}=)?$"
# UTF-8 without a zero byte, in hexadecimal.
_UTF8 = "^(0[^0]|[1-7].|(c[^01]|d.)T|(e0[ab].|ed[89].|e[^0d]T)T|(f0[9ab].|f[1-3]T|f48.)TT)*$".replace("T", "[89ab].")
_DECODED = {
    # A word such as "null" is base64 too, of bytes that are no text.
    POSTGRESQL.name: (
        f"coalesce(CASE WHEN {{0}} ~ '{_BASE64}' THEN (SELECT convert_from(bytes, 'UTF8') FROM "
        f"decode({{0}}, 'base64') bytes WHERE encode(bytes, 'hex') ~ '{_UTF8}') END, {{0}})"
    ),
    MYSQL.name: "coalesce(CONVERT(FROM_BASE64({0}) USING utf8mb4), CONVERT({0} USING utf8mb4))",
}
_STRING = (
    r'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u(?!0000|[dD][89a-fA-F])H{4}|\\u[dD][89abAB]HH\\u[dD][c-fC-F]HH)*"'.replace(
        "H", "[0-9a-fA-F]"
    )
)
_VALUE = r'_(?:""|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null)_'
# An array or object that holds no other, once its strings are emptied.
_INNERMOST = rf'\[(?:_|{_VALUE}(?:,{_VALUE})*)\]|\{{(?:_|_""_:{_VALUE}(?:,_""_:{_VALUE})*)\}}'.replace(
    "_", r"[ \t\n\r]*"
)
_NULL = r"^[ \t\n\r]*null[ \t\n\r]*$"
_DEEPEST = 100
# By the database's encoding, the escapes of characters that it may lack.
_LACKED = {"UTF8": "$.", "LATIN1": r"\\u(?!00)....", "WIN1252": r"\\u(?!00[^89])...."}
_NOT_ASCII = r"\\u(?!00[0-7])...."
# What Python writes for a number that JSON lacks.
_NOT_FINITE = r"([\s,:[])(?:NaN|-?Infinity)(?=\s*[],}])"
_EXTRACTED = {
    MYSQL.name: "WHEN JSON_VALID({0}) THEN nullif(JSON_UNQUOTE(JSON_EXTRACT({0}, {1})), 'null')",
    SQLITE.name: "WHEN json_valid({0}) THEN json_extract({0}, {1})",
}


def in_file(text: str, steps: Sequence[Step]) -> str:
    """A step at a time, so that JSON inside a JSON string is entered like any object."""
    for step in steps:
        if step is None:
            body = "coalesce(try(decode(from_base64(v))), v)"
        elif isinstance(step, int):
            cell = f"trim(regexp_extract_all(v || ',', '{CSV_CELL}', 1)[{step + 1}], ' \"' || chr(13))"
            printed = f"regexp_extract_all(v, '[^][\\s]+')[{step + 1}]"
            element = (
                f"coalesce(try(v ->> '$[{step}]'), CASE WHEN regexp_full_match(v, '{NUMPY_ARRAY}') THEN {printed} END)"
            )
            body = f"CASE WHEN regexp_matches(v, '^\\s*[[{{]') THEN {element} ELSE {cell} END"
        else:
            body = f"try(v ->> {value('/' + step.replace('~', '~0').replace('/', '~1'))})"
        text = f"list_transform([{text}], lambda v: {body})[1]"
    return text


def in_database(column: str, steps: Sequence[Step], dialect: Dialect) -> list[str]:
    """The ways to try: as one document, and with JSON inside a JSON string at each step in turn."""
    if dialect is DUCKDB:
        return [in_file(DUCKDB.text.format(column), steps)]
    if dialect.name not in (_DECODED if None in steps else {POSTGRESQL.name, *_EXTRACTED}):
        what = "decode base64" if None in steps else "follow a path into a column"
        raise DataError(f"driftkeel cannot {what} in {dialect.name}; extract the value in sql.query")
    text = _postgresql_text(column) if dialect is POSTGRESQL else column
    splits = range(len(steps))
    return list(dict.fromkeys(_along(_along(text, steps[:at], dialect), steps[at:], dialect) for at in splits))


def _along(text: str, steps: Sequence[Step], dialect: Dialect) -> str:
    for decodes, run in groupby(steps, lambda step: step is None):
        if decodes:
            text = _DECODED[dialect.name].format(text)
        elif dialect is POSTGRESQL:
            text = _in_postgresql(text, ", ".join(f"CAST({value(str(step))} AS TEXT)" for step in run))
        else:
            path = (
                f"[{step}]" if isinstance(step, int) else f".{json.dumps(step, ensure_ascii=False)}" for step in run
            )
            finite = f"replace(replace(replace({text}, 'NaN', 'null'), '-Infinity', 'null'), 'Infinity', 'null')"
            where = value("$" + "".join(path))
            text = f"CASE {' '.join(_EXTRACTED[dialect.name].format(way, where) for way in (text, finite))} END"
    return text


def _postgresql_text(column: str) -> str:
    """Text for text, and JSON for JSON, arrays and composite types. The type `json` admits escapes that are no text."""
    as_stored = f"pg_typeof({column}) = to_regtype('json') AND CAST({column} AS TEXT) !~ {value(f'^{_STRING}$')}"
    return f"(CASE WHEN {as_stored} THEN CAST({column} AS TEXT) ELSE to_json({column}) #>> '{{}}' END)"


def _in_postgresql(text: str, keys: str) -> str:
    """One text that is not JSON would fail the whole query, and before version 16 the server has no test for it.

    It is JSON if putting null for its innermost arrays and objects, again and again, leaves only null.
    """
    lacked = " ".join(f"WHEN '{encoding}' THEN {value(escapes)}" for encoding, escapes in _LACKED.items())
    lacked = f"CASE CAST(getdatabaseencoding() AS TEXT) {lacked} ELSE {value(_NOT_ASCII)} END"
    finite = rf"regexp_replace({text}, {value(_NOT_FINITE)}, '\1null', 'g')"
    cell = rf"SELECT regexp_replace({finite}, {lacked}, '\\u003f', 'g') AS doc{POSTGRESQL.fence}"
    shapes = (
        f"SELECT regexp_replace(doc, {value(_STRING)}, '\"\"', 'g'), 0 UNION ALL "
        f"SELECT regexp_replace(shape, {value(_INNERMOST)}, 'null', 'g'), depth + 1 FROM shapes "
        f"WHERE depth < {_DEEPEST} AND shape ~ '[]}}]'"
    )
    is_json = f"WITH RECURSIVE shapes(shape, depth) AS ({shapes}) SELECT 1 FROM shapes WHERE shape ~ {value(_NULL)}"
    extracted = f"CASE WHEN EXISTS ({is_json}) THEN json_extract_path_text(CAST(doc AS JSON), {keys}) END"
    return f"(SELECT {extracted} FROM ({cell}) cell)"
