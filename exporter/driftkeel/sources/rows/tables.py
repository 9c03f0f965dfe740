"""The table behind each source in a config, opened once however many models name it."""

from collections.abc import Collection, Hashable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.sources.rows.files import FileTable, matching_files
from driftkeel.sources.rows.local import Local
from driftkeel.sources.rows.table import Field, Slice, Table


class Tables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tables: dict[Hashable, Table] = {}
        self._open = ExitStack()

    def of(self, source: RowSource) -> Table:
        place = source.place
        if place not in self._tables:
            self._tables[place] = self._table(source)
        return self._tables[place]

    def refresh(self, source: RowSource, fields: Collection[Field], now: float, keep: Slice | None = None) -> Table:
        table = self.of(source)
        if table in self._tables:
            self._tables[table].refresh(fields, now)
        table.refresh(fields, now, keep)
        return table

    def side_by_side(self, one: Table, other: Table) -> tuple[Table, Table]:
        """The tables in one engine: their own where they share it, and otherwise DuckDB."""
        return (one, other) if one.engine is other.engine else (self._near(one), self._near(other))

    def close(self) -> None:
        self._tables.clear()
        self._open.close()

    def __enter__(self) -> "Tables":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _local(self) -> Local:
        local = Local()
        self._open.callback(local.close)
        return local

    def _near(self, table: Table) -> Table:
        if table.engine is self._local:
            return table
        from driftkeel.sources.rows.database_table import DatabaseTable
        from driftkeel.sources.rows.fetched import Fetched

        assert isinstance(table, DatabaseTable)
        return self._tables.setdefault(table, Fetched(table, self._local))

    def _table(self, source: RowSource) -> Table:
        if source.sql:
            from driftkeel.sources.rows.database import Database
            from driftkeel.sources.rows.database_table import DatabaseTable

            database = Database.at(source.sql.url.get_secret_value(), self._folder, source.timeout)
            return DatabaseTable(database, source.sql, source.where)
        if source.url:
            from driftkeel.sources.rows.download import HttpDownload
            from driftkeel.sources.rows.s3 import S3Download

            address, scratch = source.url.get_secret_value(), Path(self._open.enter_context(self._local.scratch()))
            download = (S3Download if address.lower().startswith("s3:") else HttpDownload)(address, source, scratch)
            self._open.callback(download.close)
            return FileTable(self._local, source, download.place, download.files)
        assert source.file is not None
        return FileTable(self._local, source, source.file, partial(matching_files, self._folder, source.file))
