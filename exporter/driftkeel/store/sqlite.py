"""The SQLite file: its format, and connections that come back after a fault."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from driftkeel.store.database import TABLES, Changes
from driftkeel.store.errors import StoreError
from driftkeel.store.shard import Shard

FILE_NAME = "driftkeel.db"
# The statements that lead to each format version from the one before.
MIGRATIONS = (
    (
        "CREATE TABLE baselines (model TEXT PRIMARY KEY, document TEXT NOT NULL)",
        "CREATE TABLE retrains (model TEXT PRIMARY KEY, document TEXT NOT NULL)",
    ),
)


class SqliteFile:
    """Not for two threads at once. With an `owner`, nothing is written until that shard's lock is held."""

    def __init__(self, folder: Path, owner: Shard | None = None, read_only: bool = False) -> None:
        self.path = folder / FILE_NAME
        self._owner = owner
        self._read_only = read_only
        self._lock: int | None = None
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._data_version: int | None = None

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with self._faults():
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._faults():
            self._claim()
            with self._connect() as connection:
                connection.execute("BEGIN IMMEDIATE")
                found = self._format(connection)
                for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                    for statement in (*statements, f"PRAGMA user_version = {version}"):
                        connection.execute(statement)
                yield

    def changes(self) -> Changes | None:
        if not (self.path.is_file() and self._format(connection := self._connect())):
            return None
        before, self._data_version = self._data_version, connection.execute("PRAGMA data_version").fetchone()[0]
        if before == self._data_version:
            return None
        return Changes(
            {table: dict(connection.execute(f"SELECT model, document FROM {table}")) for table in TABLES}, True
        )

    def write(self, table: str, documents: Mapping[str, str]) -> None:
        assert self._connection is not None
        self._connection.executemany(f"REPLACE INTO {table} VALUES (?, ?)", documents.items())

    def report_alive(self, process: str, seconds: float) -> None:
        """Find a full disk before a request needs it."""
        with tempfile.TemporaryFile(dir=self.path.parent) as file:
            file.write(bytes(2**16))

    def alive(self) -> Collection[str]:
        """None, since the owner's lock keeps them out."""
        return ()

    def close(self) -> None:
        self._disconnect()
        self._unlock()

    def damaged(self, cause: str) -> StoreError:
        self._data_version = None
        return StoreError(f"{self.path}: damaged ({cause}); restore a backup, or move the file away to start afresh")

    def _claim(self) -> None:
        """Make the folder and take the owner's lock, again if the folder was removed meanwhile."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._lock is not None and not os.fstat(self._lock).st_nlink:
            self._unlock()
        if self._owner and self._lock is None:
            self._lock = self._owner.lock(self.path.parent)

    def _connect(self) -> sqlite3.Connection:
        if self._connection and self._inode != (self.path.stat().st_ino if self.path.exists() else None):
            self._disconnect()
        if self._connection is None:
            address = self.path.absolute().as_uri() + ("?mode=ro" if self._read_only else "")
            self._connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
            # The default rollback journal stays: unlike WAL it lets a reader write nothing, and works on network disks.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            self._inode = self.path.stat().st_ino
        return self._connection

    def _format(self, connection: sqlite3.Connection) -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > len(MIGRATIONS):
            raise StoreError(
                f"{self.path}: has format version {found}, and this release reads up to {len(MIGRATIONS)}; "
                "upgrade driftkeel"
            )
        return found

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            self._disconnect()
            if type(error) is sqlite3.DatabaseError:
                raise self.damaged(str(error)) from None
            cause = error.strerror if isinstance(error, OSError) else error
            raise StoreError(f"{self.path}: {cause}; state_dir must be a writable folder with free space") from None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._data_version = None

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None
