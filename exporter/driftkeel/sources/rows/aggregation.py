"""Rows counted and summed per time bucket and cell, by whichever engine holds them."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.sources.rows.labels.loss_sql import graded
from driftkeel.summaries.arrays import Array, Bools, Ints, floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import as_known
from driftkeel.tables.fields import Field, Slice
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.text import Query, listed, number, steps

# DuckDB skips the grouping where it costs more than it saves: for few rows, many grids at once, or numeric features.
FEW_ROWS = 100_000
_FEW_VALUES = 2_000_000
_MANY_GRIDS = 8
_ROWS_PER_FETCH = 350_000
_COLUMNS_PER_FETCH = 7
# Where a file is not in order of time, each fetch reads all of it.
_MOST_FETCHES = 6


@dataclass(frozen=True, eq=False)
class Tabulation:
    """What to group by and what to sum, as expressions over graded rows and the extra `fields`."""

    keys: Mapping[str, str]
    # The keys that are text.
    texts: frozenset[str] = frozenset()
    fields: Mapping[str, Field] = field(default_factory=dict)
    # A number that is grouped between edges, which each model has its own of. The group's least value stands for it.
    binned: str | None = None
    edges: Sequence[tuple[float, ...]] = ()
    sums: Mapping[str, str] = field(default_factory=dict)
    # Whether it needs the output or the labels. If so, it also gives each group's `newest` time.
    is_graded: bool = True

    @property
    def columns(self) -> dict[str, str]:
        others = {"binned": self.binned, "newest": "t" if self.is_graded else None}
        return {**self.keys, **self.sums} | {name: sql for name, sql in others.items() if sql}


@dataclass(frozen=True)
class GroupedRows:
    """A tabulation's result: its columns, the `count` of rows, and their weight as `rows`.

    A text key is held as indexes into its `names`.
    """

    columns: Mapping[str, Array]
    names: Mapping[str, tuple[str, ...]]

    @classmethod
    def of(cls, result: Mapping[str, Array], texts: Collection[str]) -> "GroupedRows":
        coded = {name: Coded.of(column) for name, column in result.items() if name in texts}
        columns = {name: coded[name].codes if name in coded else _numbers(column) for name, column in result.items()}
        columns |= {"count": columns["rows"], "rows": columns.get("weight", columns["rows"])}
        return cls(columns, {name: column.names for name, column in coded.items()})

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def take(self, chosen: Bools | Ints | slice) -> "GroupedRows":
        return GroupedRows({name: column[chosen] for name, column in self.columns.items()}, self.names)

    def spelled_as(self, key: str, known: Collection[str]) -> "GroupedRows":
        if key not in self.names:
            return self
        return GroupedRows(self.columns, {**self.names, key: as_known(self.names[key], known)})

    def having(self, key: str, name: str) -> "GroupedRows":
        return self.take(np.array([other == name for other in self.names[key]], bool)[self[key]])


def bucket_of(time: str, width: float) -> str:
    return f"ceil({time} / {number(width)}) - 1"


def places_of(codes: Array, count: int) -> list[Ints]:
    """For each code below the count, the indexes at which it stands."""
    small = codes.astype(np.min_scalar_type(count))
    return np.split(np.argsort(small, kind="stable"), np.bincount(small, minlength=count).cumsum()[:-1])


def tabulate(
    rows: Rows,
    tabulations: Sequence[Tabulation],
    slices: Sequence[Slice],
    now: float | None,
    expected: float = math.inf,
) -> Iterator[tuple[Tabulation, GroupedRows]]:
    """Each tabulation's cells, in one part or several. `expected` guesses the rows where the source cannot."""
    dialect, size = rows.table.engine.dialect, expected if rows.table.pieces is None else rows.table.size(slices, True)
    in_doubt = FEW_ROWS <= size < math.inf if dialect is DUCKDB else size == math.inf > dialect.rows_per_query
    size = _count(rows, slices) if in_doubt else size
    if dialect is DUCKDB and size < FEW_ROWS and size * len(tabulations) < _FEW_VALUES:
        yield from _ungrouped(rows, tabulations, slices, now)
        return
    # numpy cuts a plain number into a few bins at half the cost, and one reading of the times serves several.
    fetchable = dialect is DUCKDB and size <= _MOST_FETCHES * _ROWS_PER_FETCH
    plain = [one for one in tabulations if fetchable and one.binned and not one.is_graded]
    for first in range(0, len(plain), _COLUMNS_PER_FETCH):
        for part in _cut(slices, size / _ROWS_PER_FETCH):
            yield from _ungrouped(rows, plain[first : first + _COLUMNS_PER_FETCH], part, now, is_large=True)
    for tabulation in (one for one in tabulations if one not in plain):
        if dialect is DUCKDB and len(set(tabulation.edges)) > _MANY_GRIDS:
            for part in _cut(slices, size / _ROWS_PER_FETCH):
                yield from _ungrouped(rows, [tabulation], part, now, is_large=True)
        else:
            for part in _cut(slices, size / dialect.rows_per_query):
                yield tabulation, _grouped(rows, tabulation, part, now)


def _count(rows: Rows, slices: Sequence[Slice]) -> float:
    query = Query()
    stage = query.stage(rows.table.select({"t": rows.time}, slices))
    return float(rows.table.engine.columns(query.ending(f"SELECT count(*) FROM {stage}"))[0][0])


def _source(
    query: Query, rows: Rows, is_graded: bool, slices: Sequence[Slice], now: float | None, fields: Mapping[str, Field]
) -> str:
    if is_graded:
        return graded(query, rows, rows.add_to(query, slices, now, fields))
    return rows.bare().add_to(query, slices, now, fields)


def _grouped(rows: Rows, tabulation: Tabulation, slices: Sequence[Slice], now: float | None) -> GroupedRows:
    engine, query, names = rows.table.engine, Query(), list(tabulation.columns)
    # Positional names, since a key may have the name of a column that it is made from.
    alias = {name: f"c{index}" for index, name in enumerate(names)}
    source = _source(query, rows, tabulation.is_graded, slices, now, tabulation.fields)
    columns = listed({alias[name]: sql for name, sql in tabulation.columns.items()})
    inner = query.stage(f"SELECT {columns} FROM {source}{engine.dialect.fence}")
    groups = [alias[name] for name in tabulation.keys]
    if tabulation.binned:
        groups.append(_cell(alias["binned"], alias.get("m", "0"), tabulation.edges))
    combine = {"binned": "min({})", "newest": "max({})"} | dict.fromkeys(tabulation.sums, "sum({})")
    outer = ", ".join(combine.get(name, "{}").format(alias[name]) for name in names)
    result = engine.columns(query.ending(f"SELECT {outer}, count(*) FROM {inner} GROUP BY {', '.join(groups)}"))
    return GroupedRows.of(dict(zip([*names, "rows"], result, strict=True)), tabulation.texts)


def _ungrouped(
    rows: Rows, tabulations: Sequence[Tabulation], slices: Sequence[Slice], now: float | None, is_large: bool = False
) -> Iterator[tuple[Tabulation, GroupedRows]]:
    """The same cells with one row in each, from one query."""
    fields = {name: field for tabulation in tabulations for name, field in tabulation.fields.items()}
    wanted = list(dict.fromkeys(sql for tabulation in tabulations for sql in tabulation.columns.values()))
    query, columns = Query(), listed({f"c{index}": sql for index, sql in enumerate(wanted)})
    source = _source(query, rows, any(one.is_graded for one in tabulations), slices, now, fields)
    result = rows.table.engine.columns(query.ending(f"SELECT {columns} FROM {source}"), is_large)
    found, ones = dict(zip(wanted, result, strict=True)), np.broadcast_to(1.0, result[0].shape)
    bucket = tabulations[0].keys["bucket"]
    found[bucket] = found[bucket].astype(np.int64)
    for tabulation in tabulations:
        own = {name: found[sql] for name, sql in tabulation.columns.items()}
        yield tabulation, GroupedRows.of(own | {"rows": ones}, tabulation.texts)


def _numbers(column: Array) -> Array:
    return floats(column) if column.dtype == object else column


def _cell(binned: str, model: str, edges: Sequence[tuple[float, ...]]) -> str:
    if len(set(edges)) == 1:
        search = steps(binned, edges[0])
    else:
        search = f"CASE {model} {' '.join(f'WHEN {m} THEN {steps(binned, own)}' for m, own in enumerate(edges))} END"
    return f"CASE WHEN {binned} IS NULL THEN -1 ELSE {search} END"


def _cut(slices: Sequence[Slice], parts: float) -> Iterator[Sequence[Slice]]:
    """The slices in several stretches of time, which bounds the rows that are in memory at once."""
    if not 1 < parts < math.inf:
        yield slices
        return
    starts, ends = np.array(sorted({span for part in slices for span in part.spans})).T
    # Each stretch has an equal share of the time that the spans cover.
    covered = np.concatenate([[0], (ends - starts).cumsum()])
    shares = np.linspace(0, covered[-1], math.ceil(parts) + 1)[1:-1]
    span = np.searchsorted(covered, shares) - 1
    bounds = [-math.inf, *np.unique(starts[span] + shares - covered[span]).tolist(), math.inf]
    for low, high in pairwise(bounds):
        yield [
            replace(
                part,
                spans=[(max(start, low), min(end, high)) for start, end in part.spans if start < high and low < end],
            )
            for part in slices
        ]
