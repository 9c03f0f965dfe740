"""Rows fetched from a database into DuckDB, for a join with rows that are somewhere else."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from driftkeel.summaries.arrays import floats
from driftkeel.tables import reread_schedule
from driftkeel.tables.databases.database_table import DatabaseTable
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import ALWAYS, Field, Kind, Role, Slice, Span
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import STORED_AS, read_as
from driftkeel.tables.sql.dialects import DUCKDB

_IDS = (Role.ID, Role.LOOSE_ID)


class LocalCopy(SourceTable):
    """A fetch lasts for a cycle. One of a whole large table, as labels are, lasts until it is due to be read again."""

    engine: DuckDb

    def __init__(self, remote: DatabaseTable, engine: DuckDb) -> None:
        self.engine, self.place, self._remote = engine, remote.place, remote
        self._copies: dict[str, tuple[str, bool]] = {}
        self._rereads = reread_schedule.RereadSchedule()

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        """The database's own table is refreshed apart from this."""
        all_due = self._rereads.completes(now)
        for sql in [sql for sql, (_, lasts) in self._copies.items() if all_due or not lasts]:
            self.engine.columns(f"DROP TABLE {self._copies.pop(sql)[0]}")

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        # Ids travel as text, and take the form of those that they are joined with here.
        sent = {name: field._replace(role=Role.TEXT) if field.role in _IDS else field for name, field in fields.items()}
        sql = self._remote.select(sent, slices)
        if sql not in self._copies:
            name = self.engine.new_name()
            rows = self._copy(sql, fields, name)
            self._copies[sql] = name, rows > reread_schedule.SMALL and not any(part.time for part in slices)
        return f"SELECT * FROM {self._copies[sql][0]}"

    @property
    def origin(self) -> SourceTable:
        return self._remote

    def kind(self, column: Field) -> Kind | None:
        return self._remote.kind(column)

    def earliest(self, time: Field) -> float | None:
        return self._remote.earliest(time)

    def latest(self, time: Field) -> float | None:
        return self._remote.latest(time)

    def check_within(
        self, time: Field | None, span: Span = ALWAYS, blanks: bool = False, lines: bool = True
    ) -> list[str]:
        return self._remote.check_within(time, span, blanks, lines)

    def _copy(self, sql: str, fields: Mapping[str, Field], table: str) -> int:
        types = ", ".join(f"{name} {STORED_AS[field.role]}" for name, field in fields.items())
        stored = ", ".join(
            read_as(field.role, f"CAST({name} AS VARCHAR)", Kind.TEXT, DUCKDB) if field.role in _IDS else name
            for name, field in fields.items()
        )
        self.engine.columns(f"CREATE TEMP TABLE {table} ({types})")
        rows = 0
        try:
            for batch in self._remote.engine.batches(sql):
                arrays = {
                    name: column if field.role in (*_IDS, Role.TEXT) else np.ascontiguousarray(floats(column))
                    for (name, field), column in zip(fields.items(), batch, strict=True)
                }
                self.engine.insert(table, stored, arrays)
                rows += batch[0].size
        except BaseException:
            self.engine.columns(f"DROP TABLE {table}")
            raise
        return rows
