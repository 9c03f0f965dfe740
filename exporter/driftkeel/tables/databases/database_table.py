"""A table or query in a database, with its columns' types taken from a few of its rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from driftkeel.config.rows import Sql
from driftkeel.errors import DataError, naming_place
from driftkeel.summaries.arrays import Array, Floats, floats
from driftkeel.tables.databases.database import Database
from driftkeel.tables.databases.surveyed_table import Survey, SurveyedTable
from driftkeel.tables.fields import Field, Kind, Role, Slice, Span, find_column
from driftkeel.tables.frames import is_text
from driftkeel.tables.paths import find_path
from driftkeel.tables.reread_schedule import RereadSchedule
from driftkeel.tables.sql.columns import READABLE_BELOW, read_as
from driftkeel.tables.sql.dialects import MYSQL, POSTGRESQL
from driftkeel.tables.sql.paths import in_database
from driftkeel.tables.sql.text import listed, values
from driftkeel.tables.sql.times import TimeColumn, in_spans
from driftkeel.tables.tolerance import is_few

SAMPLE_ROWS = 20
# By the driver's type code. It gives a TIMESTAMP, which is an instant, without its zone, and TEXT is no key for a join.
_MYSQL_KINDS = {7: Kind.INSTANT, **dict.fromkeys(range(249, 253), Kind.OTHER)}
_MYSQL_BIT = 16


class DatabaseTable(SurveyedTable):
    engine: Database

    def __init__(self, database: Database, sql: Sql, where: Mapping[str, str], base64: Collection[str] = ()) -> None:
        self.engine, self.kinds, self.where = database, {}, where
        self.place = f"table {sql.table}" if sql.table else "sql.query"
        if sql.table:
            self._source = ".".join(map(database.dialect.quote, sql.table.split(".")))
        else:
            self._source = f"({sql.statement})"
        self._base64 = base64
        # The SQL of each name that is a path into a column, or needs converting.
        self._paths: dict[str, str] = {}
        self._names: list[str] = []
        self._rereads = RereadSchedule()
        self._fields: set[Field] = set()
        self._examples: dict[str, Any] = {}
        self._surveys: dict[Field, Survey | DataError] = {}

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        renew = self._rereads.completes(now) or not self._fields.issuperset(fields)
        self._surveys = {
            time: found for time, found in self._surveys.items() if isinstance(found, Survey) and found.earliest
        }
        try:
            self._look(fields, renew)
        except DataError as error:
            self._fields = set()
            raise DataError(f"{self.place}: {error}") from None

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        conditions = " OR ".join(f"({self._condition(part)})" for part in slices) or "1 = 0"
        rows = f"{self._source} source WHERE {conditions}"
        stored = {name: self._column(field) for name, field in fields.items() if field.role is not Role.ORDER}
        if any(column in self._paths for column, _ in stored.values()):
            # A path is followed once for each row, and not wherever its value is used.
            cells = listed({name: sql for name, (_, sql) in stored.items()})
            rows = f"(SELECT {cells} FROM {rows}{self.engine.dialect.fence}) cells"
            stored = {name: (column, f"cells.{name}") for name, (column, _) in stored.items()}
        columns = {name: self._read(field, *stored[name]) if name in stored else "0" for name, field in fields.items()}
        return f"SELECT {listed(columns)} FROM {rows}"

    def _look(self, fields: Collection[Field], renew: bool) -> None:
        rows_wanted = SAMPLE_ROWS if renew or not self._examples else 0
        description, rows = self.engine.sample(f"SELECT * FROM {self._source} source LIMIT {rows_wanted}")
        names = [column[0] for column in description]
        if not rows_wanted:
            if names != self._names:
                self._look(fields, renew=True)
            return
        examples = {
            name: next((row[at] for row in rows if row[at] not in (None, "")), None) for at, name in enumerate(names)
        }
        for name in {find_column(field.name, names) for field in fields} if len(rows) == SAMPLE_ROWS else ():
            if name is not None and examples[name] is None:
                column = self.engine.dialect.quote(name)
                _, found = self.engine.sample(
                    f"SELECT {column} FROM {self._source} source WHERE {column} IS NOT NULL LIMIT 1"
                )
                examples[name] = found[0][0] if found else None
        declared = {column[0]: _MYSQL_KINDS.get(column[1]) for column in description if self.engine.dialect is MYSQL}
        kinds = {name: declared.get(name) or kind_of(example) for name, example in examples.items()}
        for at, name in enumerate(names):
            if not all(is_text(bytes(row[at])) for row in rows if isinstance(row[at], bytes | memoryview)):
                kinds[name] = Kind.BYTES
        self._examples = {name: example for name, example in examples.items() if example is not None}
        bits = [name for name, code in description if code == _MYSQL_BIT and self.engine.dialect is MYSQL]
        self.kinds = kinds | dict.fromkeys(bits, Kind.INTEGER)
        self._names, self._paths = names, {name: f"(source.{MYSQL.quote(name)} + 0)" for name in bits}
        for name in {field.name for field in fields}:
            self._follow(name)
        self._fields, self._surveys = set(fields), {}

    def _follow(self, name: str) -> None:
        """Take a path for a column, if it leads to a value in any row."""
        path, dialect = find_path(name, self._names, self._base64), self.engine.dialect
        for sql in (
            in_database(f"source.{dialect.quote(path.column)}", path.steps, dialect) if path and path.steps else ()
        ):
            _, found = self.engine.sample(f"SELECT {sql} FROM {self._source} source WHERE {sql} IS NOT NULL LIMIT 1")
            if found or not self._examples:
                name = find_column(name, self._names) or name
                self._paths[name], self.kinds = sql, {**self.kinds, name: Kind.OTHER}
                return

    def _column(self, field: Field) -> tuple[str, str]:
        name = find_column(field.name, self.kinds)
        assert name is not None
        return name, self._paths.get(name) or f"source.{self.engine.dialect.quote(name)}"

    def _read(self, field: Field, name: str, column: str) -> str:
        if field.role is Role.TIME:
            return self._time(field, name, column).seconds
        return read_as(field.role, column, self.kinds[name], self.engine.dialect)

    def _time(self, field: Field, name: str, column: str) -> TimeColumn:
        kind, dialect = self.kinds[name], self.engine.dialect
        if kind in (Kind.OTHER, Kind.UUID, Kind.BYTES, Kind.BOOLEAN):
            return TimeColumn(dialect, dialect.text.format(column), Kind.TEXT, field.zone)
        return TimeColumn(dialect, column, kind, field.zone)

    def _condition(self, part: Slice) -> str:
        conditions = ["1 = 1"]
        if part.time:
            time = self._time(part.time, *self._column(part.time))
            # As a plain range, a planner would take the exact test to leave one row in 200, and join them one by one.
            conditions = [
                time.near(part.spans),
                f"CASE WHEN {in_spans(time.seconds, part.spans)} THEN 1 END IS NOT NULL",
            ]
        if part.hint and self.kind(part.hint[0]) is Kind.TEXT:
            conditions.append(f"{self._column(part.hint[0])[1]} IN ({values(part.hint[1])})")
        return " AND ".join(conditions)

    def _count_dated(self, time: Field, key: Field | None, ids: Span) -> tuple[float, float]:
        source = self.select({"t": time} | ({"id": key} if key else {}))
        among = f" WHERE id BETWEEN {int(ids[0])} AND {int(ids[1])} OR id IS NULL" if key else ""
        counts = f"SELECT count(*), count(CASE WHEN t > 0 AND t < {READABLE_BELOW} THEN 1 END)"
        [rows], [dated] = self.engine.columns(f"{counts} FROM ({source}) counted{among}")
        return float(rows), float(dated)

    def _survey(self, field: Field) -> Survey:
        """It comes from the column's index. Its ends show a wrong spelling."""
        if field not in self._surveys:
            try:
                self._surveys[field] = self._new_survey(field)
            except DataError as error:
                self._surveys[field] = error
        survey = self._surveys[field]
        if isinstance(survey, DataError):
            raise DataError(str(survey))
        return survey

    def _new_survey(self, field: Field) -> Survey:
        time, table = self._time(field, *self._column(field)), f"{self._source} source"
        # What programs write for no time.
        nothing = {Kind.TEXT: "''", Kind.INTEGER: "0", Kind.FLOAT: "0"}.get(time.kind)
        blank = f"{time.sql} IS NULL" + f" OR {time.sql} <= {nothing}" * bool(nothing)
        written = f" WHERE {time.sql} > {nothing}" * bool(nothing)
        if time.dialect is POSTGRESQL and not nothing:
            blank += f" OR {time.sql} IN ('-infinity', 'infinity')"
            written = f" WHERE {time.sql} > '-infinity' AND {time.sql} < 'infinity'"
        with naming_place(f"{self.place}, column {field.name}"):
            ends, seconds = self._ends(time, written)
            [[undated]] = self.engine.columns(f"SELECT count(*) FROM {table} WHERE {blank}")
            if time.kind is Kind.TEXT and not is_comparable(time.kind, ends, seconds):
                # Only now is each row parsed, to see whether just a few are no times.
                is_time = f"{time.sql} LIKE '____-__-__%' AND {time.seconds} IS NOT NULL"
                counts = f"SELECT count(*), count(CASE WHEN {is_time} THEN 1 END) FROM {table}{written}"
                [rows], [dated] = self.engine.columns(counts)
                if is_few(rows - dated, rows):
                    (ends, seconds), undated = self._ends(time, f" WHERE {is_time}"), undated + rows - dated
        require_comparable(self.place, field, time.kind, ends, seconds)
        times = seconds.tolist()
        return Survey(min(times, default=None), max(times, default=None), float(undated))

    def _ends(self, time: TimeColumn, where: str) -> tuple[Array, Floats]:
        """The least and the greatest value, as they are stored and as seconds."""
        ends = (f"SELECT {end}({time.sql}) AS edge FROM {self._source} source{where}" for end in ("min", "max"))
        edge = TimeColumn(time.dialect, "edge", time.kind, time.zone)
        stored, seconds = self.engine.columns(
            f"SELECT edge, {edge.seconds} FROM ({' UNION ALL '.join(ends)}) ends WHERE edge IS NOT NULL"
        )
        return stored, floats(seconds)


def is_comparable(kind: Kind, ends: Array, seconds: Floats) -> bool:
    """By its least and greatest value, whether a column sorts as its times do."""
    iso = kind is not Kind.TEXT or all(str(end)[4:8:3] == "--" for end in ends)
    return iso and not any(map(math.isnan, seconds))


def require_comparable(place: str, time: Field, kind: Kind, ends: Array, seconds: Floats) -> None:
    if not is_comparable(kind, ends, seconds):
        raise DataError(
            f"{place}: column {time.name} holds neither timestamps, ISO 8601 text nor numbers since 1970; "
            "convert it in sql.query"
        )


def kind_of(example: object) -> Kind:
    match example:
        case bool():
            return Kind.BOOLEAN
        case int():
            return Kind.INTEGER
        case float() | Decimal():
            return Kind.FLOAT
        case datetime(tzinfo=zone) if zone is not None:
            return Kind.INSTANT
        case date():
            return Kind.LOCAL_TIME
        case str():
            return Kind.TEXT
        case UUID():
            return Kind.UUID
    return Kind.OTHER
