"""Whole columns in memory, for baselines and for training: the only places where rows leave their source."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from driftkeel.config.rows import FeatureType
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats, Ints, floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import BLANKS, MISSING, class_name
from driftkeel.tables.fields import Field, Kind, Role, Slice
from driftkeel.tables.source_table import Engine, SourceTable
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.tolerance import is_few, tolerate

K = TypeVar("K", bound=Hashable)
Column = Floats | Coded
# Takes fields, and perhaps a `limit` on the rows.
Fetch = Callable[..., dict[Any, Column]]

_STORED_TYPES = {Kind.INTEGER: "numeric", Kind.FLOAT: "numeric", Kind.TEXT: "unsure"}
_FEW_NAMES = 1000
_MOST_VALUES = 200_000_000
_LARGEST_EXACT_PRIME = 2**53 - 111


def fetch_table(table: SourceTable, fields: Mapping[K, Field], limit: int | None = None) -> dict[K, Column]:
    """Fields of all rows, in the files' order."""
    if math.inf > table.size([Slice()]) * len(fields) > _MOST_VALUES:
        raise DataError(f"{table.place} has more than the limit of {_MOST_VALUES:,} values; give a sample of its rows")
    return fetch(table.engine, table.select, fields, limit)


def fetch(
    engine: Engine, query: Callable[[dict[str, Field]], str], fields: Mapping[K, Field], limit: int | None = None
) -> dict[K, Column]:
    """The fields, with text coded, from the query that selects them under the given names."""
    named = {f"x{index}": field for index, field in enumerate(fields.values())}
    sql, texts = query(named), [name for name, field in named.items() if field.role is Role.TEXT]
    coded_there = texts if engine.dialect is DUCKDB and limit is None else []
    known = {name: names for name in coded_there if (names := _few_names(engine, query({name: named[name]}), name))}
    columns = [
        f"coalesce({DUCKDB.position(name, known[name])}, {len(known[name])}) AS {name}" if name in known else name
        for name in named
    ]
    # Neighbouring ids of 19 digits would round to the same float.
    columns = [
        f"{column} % {_LARGEST_EXACT_PRIME}" if field.role is Role.ID else column
        for column, field in zip(columns, named.values(), strict=True)
    ]
    fetched: dict[K, Column] = {}
    result = engine.columns(f"SELECT {', '.join(columns)} FROM ({sql}) r" + f" LIMIT {limit}" * bool(limit))
    for key, name, column in zip(fields, named, result, strict=True):
        if name in known:
            fetched[key] = _with_used_names(column.astype(np.int64), (*map(class_name, known[name]), MISSING))
        else:
            fetched[key] = Coded.of(column) if name in texts else floats(column)
    return fetched


def with_both_roles(names: Iterable[str]) -> list[Field]:
    """What to refresh a table with for `inferred_columns`."""
    return [Field(name, role) for name in names for role in (Role.NUMBER, Role.TEXT)]


def inferred_columns(
    fetcher: Fetch,
    table: SourceTable,
    fields: Mapping[K, Field],
    features: Mapping[str, FeatureType | None],
    notes: list[str],
) -> tuple[dict[K, Column], dict[str, Column]]:
    """The fields, and each feature as numbers or as categories. One that cannot be read is left out, with a note."""
    kinds = {name: table.kind(Field(name, Role.TEXT)) for name in features}
    notes += [f"{table.place} has no column {name}" for name, kind in kinds.items() if kind is None]
    types = {name: features[name] or _STORED_TYPES.get(kind, "categorical") for name, kind in kinds.items() if kind}
    types |= _types_of_text(fetcher, [name for name, known in types.items() if known == "unsure"])
    roles = {name: Role.NUMBER if known == "numeric" else Role.TEXT for name, known in types.items()}
    fetched = fetcher(
        {(key,): field for key, field in fields.items()} | {name: Field(name, roles[name]) for name in roles}
    )
    columns: dict[str, Column] = {}
    for name in roles:
        try:
            column, mend = fetched[name], "declare it categorical, or if it has a decimal comma, set decimal"
            columns[name] = (
                column if isinstance(column, Coded) else readable(column, table.place, "number", name, mend, notes)
            )
        except DataError as error:
            notes.append(str(error))
    return {key: fetched[key,] for key in fields}, columns


def readable(numbers: Floats, place: str, what: str, column: str, mend: str, notes: list[str]) -> Floats:
    """The numbers, with a few unreadable ones as missing. Raises DataError where there are more."""
    unreadable = numbers > READABLE_BELOW
    if not unreadable.any():
        return numbers
    fault = f"have no readable {what} in column {column}"
    notes += tolerate(place, float(unreadable.sum()), numbers.size, fault, mend, "count as missing")
    return np.where(unreadable, np.nan, numbers)


def taken(column: Column, rows: Ints | slice) -> Column:
    return _with_used_names(column.codes[rows], column.names) if isinstance(column, Coded) else column[rows]


def _with_used_names(codes: Ints, names: Sequence[str]) -> Coded:
    used = np.bincount(codes, minlength=len(names)) > 0
    return Coded((used.cumsum() - 1)[codes], tuple(compress(names, used)))


def _few_names(engine: Engine, sql: str, name: str) -> list[str]:
    """A column's distinct values where they are few, so that its rows need not become Python strings."""
    distinct = f"SELECT DISTINCT {name} FROM ({sql}) WHERE {name} IS NOT NULL LIMIT {_FEW_NAMES + 1}"
    names: list[str] = engine.columns(distinct)[0].tolist()
    return names if len(names) <= _FEW_NAMES and not any("\0" in name for name in names) else []


def _types_of_text(fetcher: Fetch, names: Sequence[str]) -> dict[str, str]:
    """Numeric where all but a few cells are numbers. Columns that begin with words are not parsed to find that out."""
    first = fetcher({name: Field(name, Role.TEXT) for name in names}, limit=_FEW_NAMES) if names else {}
    unsure = {name: Field(name, Role.NUMBER) for name, column in first.items() if not _holds_words(column)}
    numeric = {name for name, column in (fetcher(unsure) if unsure else {}).items() if _holds_numbers(column)}
    return {name: "numeric" if name in numeric else "categorical" for name in names}


def _holds_words(column: Column) -> bool:
    assert isinstance(column, Coded)
    is_word = np.array([name[:1].isalpha() and name.lower() not in BLANKS for name in column.names], bool)
    return bool(2 * is_word[column.codes].sum() > len(column))


def _holds_numbers(column: Column) -> bool:
    assert not isinstance(column, Coded)
    return is_few(float((column > READABLE_BELOW).sum()), float((~np.isnan(column)).sum()))


def fetchable_id(field: Field, table: SourceTable) -> Field:
    """An id column in the role that keeps its values apart in memory. Only DuckDB turns any id into a number."""
    return field._replace(role=Role.ID if table.engine.dialect is DUCKDB else Role.TEXT)
