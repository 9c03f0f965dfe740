"""The SQLite file: its format, and connections that come back after a fault."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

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


class Database:
    """Not for two threads at once. With an `owner`, nothing is written until that shard's lock is held."""

    def __init__(self, folder: Path, owner: Shard | None = None, read_only: bool = False) -> None:
        self.path = folder / FILE_NAME
        self._owner = owner
        self._read_only = read_only
        self._lock: int | None = None
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._connections = 0

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """Yields None where nothing has been stored yet."""
        with self._faults():
            connection = self._connect() if self.path.is_file() else None
            yield connection if connection and self._format(connection) else None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk when the block ends."""
        with self._faults():
            self._claim()
            with self._connect() as connection:
                connection.execute("BEGIN IMMEDIATE")
                found = self._format(connection)
                for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                    for statement in (*statements, f"PRAGMA user_version = {version}"):
                        connection.execute(statement)
                yield connection

    def probe(self) -> None:
        """Find a full disk before a request needs it."""
        with self._faults(), tempfile.TemporaryFile(dir=self.path.parent) as file:
            file.write(bytes(2**16))

    def revision(self, connection: sqlite3.Connection) -> tuple[int, int]:
        """Changes whenever anyone else may have written."""
        return self._connections, connection.execute("PRAGMA data_version").fetchone()[0]

    def close(self) -> None:
        self._disconnect()
        self._unlock()

    def damaged(self, cause: str) -> StoreError:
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
            self._connections += 1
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
        self._connection = None

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None
