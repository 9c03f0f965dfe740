"""The table behind each source in a config, opened once however many models name it."""

from collections.abc import Collection, Hashable
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from driftkeel.config.rows import RowSource
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.fields import Field, Slice
from driftkeel.tables.files.file_table import FileTable
from driftkeel.tables.files.listing import LocalFiles
from driftkeel.tables.frames import place_of
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.dialects import UNKNOWN


class OpenTables(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._tables: dict[Hashable, SourceTable] = {}
        self.callback(self._tables.clear)

    def of(self, source: RowSource) -> SourceTable:
        place = source.place
        if place not in self._tables:
            self._tables[place] = self._table(source)
        return self._tables[place]

    def refresh(
        self, source: RowSource, fields: Collection[Field], now: float, keep: Slice | None = None
    ) -> SourceTable:
        table = self.of(source)
        if table in self._tables:
            self._tables[table].refresh(fields, now)
        table.refresh(fields, now, keep)
        return table

    def side_by_side(self, one: SourceTable, other: SourceTable) -> tuple[SourceTable, SourceTable]:
        """The tables in one engine: their own where they share it, and otherwise DuckDB."""
        if one.engine is not other.engine:
            one, other = self._near(one), self._near(other)
        if isinstance(one.engine, DuckDb):
            one.engine.make_room()
        return one, other

    def keep_only(self, places: Collection[Hashable]) -> None:
        for place in self._tables.keys() - places:
            del self._tables[place]

    @cached_property
    def _duckdb(self) -> DuckDb:
        return self.enter_context(closing(DuckDb()))

    def _near(self, table: SourceTable) -> SourceTable:
        if table.engine is self._duckdb:
            return table
        from driftkeel.tables.databases.database_table import DatabaseTable
        from driftkeel.tables.duckdb.local_copy import LocalCopy

        assert isinstance(table, DatabaseTable)
        return self._tables.setdefault(table, LocalCopy(table, self._duckdb))

    def _table(self, source: RowSource) -> SourceTable:
        if source.sql:
            from driftkeel.tables.databases.database import Database
            from driftkeel.tables.databases.database_table import DatabaseTable
            from driftkeel.tables.databases.fetched_table import FetchedTable

            database = Database.at(source.sql.url.get_secret_value(), self._folder, source.timeout)
            if database.dialect is UNKNOWN:
                return FetchedTable(database, source, self._duckdb)
            return DatabaseTable(database, source.sql, source.where, source.base64)
        if source.url:
            from driftkeel.tables.files.http import HttpDownload
            from driftkeel.tables.files.s3 import S3Download

            address, scratch = source.url.get_secret_value(), Path(self.enter_context(self._duckdb.scratch()))
            download = (S3Download if address.lower().startswith("s3:") else HttpDownload)(address, source, scratch)
            self.callback(download.close)
            fetch = download.download if isinstance(download, S3Download) else dict
            return FileTable(self._duckdb, source, download.place, download.files, fetch)
        assert source.file is not None
        return FileTable(self._duckdb, source, place_of(source.file), LocalFiles(self._folder, source.file).files)
