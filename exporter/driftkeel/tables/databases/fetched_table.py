"""A table in a database whose SQL we do not know. SQLAlchemy asks for a window's rows, and DuckDB does the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy
from sqlalchemy import ColumnElement, func

from driftkeel.config.rows import RowSource
from driftkeel.errors import naming_place
from driftkeel.summaries.arrays import Array
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.tables import reread_schedule
from driftkeel.tables.databases.database import Database
from driftkeel.tables.databases.database_table import SAMPLE_ROWS, kind_of, require_comparable
from driftkeel.tables.databases.surveyed_table import Survey, SurveyedTable
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import Field, Kind, Role, Slice, Span, find_column
from driftkeel.tables.frames import cell_text
from driftkeel.tables.paths import ColumnPath, find_path
from driftkeel.tables.sql.columns import STORED_AS, read_as
from driftkeel.tables.sql.dialects import DUCKDB
from driftkeel.tables.sql.paths import in_file
from driftkeel.tables.sql.text import listed, values
from driftkeel.tables.sql.times import TimeColumn, in_spans

_ROWS_FOR_A_PATH = 1000
_NUMBERS = (Kind.INTEGER, Kind.FLOAT)
# The years 1970 to 2100, which every engine's timestamps can hold.
_REACH = (2 * DAY, 4.1e9)


class _Copy(NamedTuple):
    table: str
    fields: list[Field]
    # The rows that it has: those in the spans, or without a time all.
    part: Slice
    rows: int

    def covers(self, fields: Collection[Field], part: Slice) -> bool:
        inside = (any(low <= start and end <= high for low, high in self.part.spans) for start, end in part.spans)
        has_rows = self.part.time is None or (self.part.time == part.time and all(inside))
        return has_rows and set(fields) <= set(self.fields)


@dataclass(frozen=True)
class _Survey(Survey):
    # How far a bound must be moved out, since the driver or the server may take it to be in another zone.
    margin: float


class FetchedTable(SurveyedTable):
    """A fetch lasts for a cycle. One of a whole large table, as labels are, lasts until it is due to be read again."""

    engine: DuckDb

    def __init__(self, database: Database, source: RowSource, engine: DuckDb) -> None:
        assert source.sql is not None
        self.engine, self.kinds, self.where = engine, {}, source.where
        self.place = f"table {source.sql.table}" if source.sql.table else "sql.query"
        self._database, self._rows, self._base64 = database, database.rows_of(source.sql), source.base64
        self._rereads = reread_schedule.RereadSchedule()
        self._fields: list[Field] = []
        self._examples: dict[str, Any] = {}
        self._surveys: dict[Field, _Survey] = {}
        self._copies: list[_Copy] = []

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        renew = self._rereads.completes(now) or not set(fields) <= set(self._fields)
        for copy in [copy for copy in self._copies if renew or copy.part.time or copy.rows <= reread_schedule.SMALL]:
            self._copies.remove(copy)
            self.engine.columns(f"DROP TABLE {copy.table}")
        with naming_place(self.place):
            names, _ = self._database.sample(self._query().where(sqlalchemy.false()))
            paths = filter(None, map(self._path, self._fields))
            is_known = all(self._examples[path.column] is not None for path in paths)
            if renew or not is_known or [name for name, *_ in names] != list(self._examples):
                self._fields, self._surveys = [], {}
                self._look(fields)
                self._fields = list(fields)

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        queries = []
        for part in slices:
            wanted = [*fields.values(), *([part.time] if part.time else [])]
            copy = next((copy for copy in self._copies if copy.covers(wanted, part)), None) or self._fetch(wanted, part)
            columns = listed({name: f"f{copy.fields.index(field)}" for name, field in fields.items()})
            within = in_spans(f"f{copy.fields.index(part.time)}", part.spans) if part.time else "true"
            queries.append(f"SELECT {columns} FROM {copy.table} WHERE {within}")
        return " UNION ALL ".join(queries) or self._select(fields, [Slice(Field("", Role.ORDER))])

    def _query(self, *columns: ColumnElement[Any]) -> sqlalchemy.Select[Any]:
        return sqlalchemy.select(*columns or [sqlalchemy.literal_column("*")]).select_from(self._rows)

    def _path(self, field: Field) -> ColumnPath | None:
        return find_path(field.name, self._examples, self._base64)

    def _look(self, fields: Collection[Field]) -> None:
        """The columns, with a value of each that shows its type."""
        description, rows = self._database.sample(self._query().limit(SAMPLE_ROWS))
        self._examples = {
            name: next((row[at] for row in rows if row[at] is not None), None)
            for at, (name, *_) in enumerate(description)
        }
        paths = {field.name: path for field in fields if (path := self._path(field))}
        for name in {path.column for path in paths.values() if self._examples[path.column] is None and rows}:
            column: ColumnElement[Any] = sqlalchemy.column(name)
            _, found = self._database.sample(self._query(column).where(column.is_not(None)).limit(1))
            self._examples[name] = found[0][0] if found else None
        kinds = {name: kind_of(example) for name, example in self._examples.items()}
        found_paths = [name for name, path in paths.items() if path.steps and self._leads_somewhere(path)]
        self.kinds = kinds | {find_column(name, kinds) or name: Kind.TEXT for name in found_paths}

    def _leads_somewhere(self, path: ColumnPath) -> bool:
        column: ColumnElement[Any] = sqlalchemy.column(path.column)
        _, rows = self._database.sample(self._query(column).where(column.is_not(None)).limit(_ROWS_FOR_A_PATH))
        return not rows or bool(self._apply(f"count({in_file('text', path.steps)})", [row[0] for row in rows])[0])

    def _apply(self, expression: str, cells: Sequence[object]) -> Array:
        """What an expression of `text` makes of some values."""
        return self.engine.columns(f"SELECT {expression} FROM unnest([{values(map(cell_text, cells))}]) cells(text)")[0]

    def _fetch(self, wanted: Sequence[Field], part: Slice) -> _Copy:
        """With every field of this cycle, so that one query serves all that are asked of these rows."""
        fields = [field for field in dict.fromkeys((*wanted, *self._fields)) if field in wanted or self.kind(field)]
        names = list(dict.fromkeys(path.column for path in map(self._path, fields) if path))
        condition = self._near(part.time, part.spans) if part.time and part.spans else None
        query = self._query(*map(sqlalchemy.column, names))
        stored, rows = ", ".join(self._read(field, names) for field in fields), 0
        with self._new_table(fields) as table:
            if part.spans or not part.time:
                for batch in self._database.batches(query if condition is None else query.where(condition)):
                    self.engine.insert(table, stored, {f"c{at}": _texts(column) for at, column in enumerate(batch)})
                    rows += batch[0].size
        self._copies.append(_Copy(table, fields, part, rows))
        return self._copies[-1]

    @contextmanager
    def _new_table(self, fields: Sequence[Field]) -> Iterator[str]:
        table, types = self.engine.new_name(), (f"f{at} {STORED_AS[field.role]}" for at, field in enumerate(fields))
        self.engine.columns(f"CREATE TEMP TABLE {table} ({', '.join(types)})")
        try:
            yield table
        except BaseException:
            self.engine.columns(f"DROP TABLE {table}")
            raise

    def _read(self, field: Field, names: Sequence[str]) -> str:
        if (path := self._path(field)) is None:
            return "0"
        text = in_file(f"CAST(c{names.index(path.column)} AS VARCHAR)", path.steps)
        if field.role is not Role.TIME:
            return read_as(field.role, text, Kind.TEXT, DUCKDB)
        return _seconds(text, self.kind(field), field.zone)

    def _near(self, time: Field, spans: Sequence[Span]) -> ColumnElement[bool] | None:
        """A condition on the bare column that holds for all rows in the spans, and for few others."""
        path, margin = self._path(time), self._survey(time).margin
        if path is None or path.steps or (example := self._examples[path.column]) is None:
            return None
        column: ColumnElement[Any] = sqlalchemy.column(path.column)
        bounded = [np.clip([start - margin, end + margin], *_REACH).tolist() for start, end in spans]
        ranges: list[list[object]]
        if self.kind(time) in _NUMBERS:
            units = product(bounded, (1, 1e3, 1e6, 1e9))
            ranges = [[sqlalchemy.literal_column(str(int(end * unit))) for end in ends] for ends, unit in units]
        else:
            ranges = [[_written_like(example, end, time.zone) for end in ends] for ends in bounded]
        return sqlalchemy.or_(*(column.between(low, high) for low, high in ranges))

    def _count_dated(self, time: Field, key: Field | None, ids: Span) -> tuple[float, float]:
        counted = self._query(func.count())
        if key:
            column: ColumnElement[Any] = sqlalchemy.column(find_column(key.name, self.kinds) or key.name)
            ends: list[Any] = [sqlalchemy.literal_column(str(int(end))) for end in ids]
            counted = counted.where(sqlalchemy.or_(column.between(ends[0], ends[1]), column.is_(None)))
        written = _is_written(sqlalchemy.column(find_column(time.name, self.kinds) or time.name), self.kind(time))
        rows, dated = (float(self._database.sample(query)[1][0][0]) for query in (counted, counted.where(written)))
        return rows, dated

    def _survey(self, time: Field) -> _Survey:
        if time not in self._surveys:
            path = self._path(time)
            if path is None or path.steps or self._examples[path.column] is None:
                return _Survey(None, None, 0, DAY)
            self._surveys[time] = self._new_survey(time, sqlalchemy.column(path.column))
        return self._surveys[time]

    def _new_survey(self, time: Field, column: ColumnElement[Any]) -> _Survey:
        kind = self.kind(time) or Kind.OTHER
        with naming_place(f"{self.place}, column {time.name}"):
            _, [(first, last, dated)] = self._database.sample(
                self._query(func.min(column), func.max(column), func.count()).where(_is_written(column, kind))
            )
            _, [[rows]] = self._database.sample(self._query(func.count()))
            if not dated:
                return _Survey(None, None, rows, DAY)
            seconds = self._apply(_seconds("text", kind, time.zone), [first, last])
            margin = 1.0 if kind in _NUMBERS else 2 * DAY
            if isinstance(first, datetime) and _REACH[0] < seconds[0] < _REACH[1]:
                low, high = (_written_like(first, seconds[0] + side, time.zone) for side in (-1, 1))
                _, [[found]] = self._database.sample(self._query(func.min(column)).where(column.between(low, high)))
                # An hour repeats when clocks go back.
                margin = HOUR + 1 if found == first else margin
        require_comparable(self.place, time, kind, np.array([first, last], object), seconds)
        return _Survey(float(seconds.min()), float(seconds.max()), rows - dated, margin)


def _is_written(time: ColumnElement[Any], kind: Kind | None) -> ColumnElement[bool]:
    return time > 0 if kind in _NUMBERS else time > "" if kind is Kind.TEXT else time.is_not(None)


def _texts(column: Array) -> Array:
    return np.array([None if cell is None else cell_text(cell) for cell in column], object)


def _seconds(text: str, kind: Kind | None, zone: str) -> str:
    number = TimeColumn(DUCKDB, f"nullif(TRY_CAST({text} AS DOUBLE), 0)", Kind.FLOAT, zone).seconds
    return (
        number if kind in _NUMBERS else f"coalesce(try({TimeColumn(DUCKDB, text, Kind.TEXT, zone).seconds}), {number})"
    )


def _written_like(example: object, seconds: float, zone: str) -> object:
    """A time as a value of the column's own type."""
    moment = datetime.fromtimestamp(round(seconds), UTC)
    if isinstance(example, datetime):
        return moment if example.tzinfo else moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return moment.date().isoformat() if isinstance(example, str) else moment.date()
