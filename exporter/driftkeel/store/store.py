"""The stored documents, mirrored in memory, so that a cycle reads nothing and a disk fault stops no monitoring."""

import contextlib
import logging
import secrets
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.root import Config
from driftkeel.store.database import TABLES, Database
from driftkeel.store.documents import Documents
from driftkeel.store.errors import StoreError, Taken
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.store.sqlite import SqliteFile

log = logging.getLogger(__name__)

# A process that has not checked the store for this long has died, and another takes over its deliveries.
ALIVE_SECONDS = 10.0


class Store:
    """For one thread at a time. Several processes may share one: replicas, shards, and commands."""

    def __init__(self, place: Path | Database, owner: Shard | None = None, read_only: bool = False) -> None:
        self.baselines = Documents(BaselineHistory)
        self.retrains = Documents(Retrains)
        # Why the last attempt to use the database failed.
        self.fault: str | None = None
        # This process, and the others that were alive at the last transaction.
        self.process = secrets.token_hex(8)
        self.others: Collection[str] = ()
        self._tables: list[Documents[Any]] = [self.baselines, self.retrains]
        self._shard = owner or Shard()
        self._database = SqliteFile(place, owner, read_only) if isinstance(place, Path) else place
        self.refresh()

    @classmethod
    def of(cls, config: Config, owner: Shard | None = None, read_only: bool = False) -> "Store":
        if config.store is None:
            return cls(config.state_dir, owner, read_only)
        try:
            from driftkeel.store.postgres import Postgres
        except ImportError:
            raise StoreError("store: PostgreSQL needs an extra; install driftkeel[postgres]") from None
        return cls(Postgres(config.store.get_secret_value()), owner)

    def refresh(self) -> None:
        """Take in what other processes have written."""
        with self._database.reading():
            self._load()

    def catch_up(self) -> None:
        """The same while it works. A fault is only noted, and `check` finds its end."""
        if not self.fault:
            with contextlib.suppress(StoreError), self._noting_faults():
                self.refresh()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """A block that sees the latest documents, and whose changes are on disk when it ends."""
        with self._noting_faults():
            committed = False
            try:
                with self._database.writing():
                    self._load()
                    self.others = set(self._database.alive()) - {self.process}
                    yield
                    for name, table in zip(TABLES, self._tables, strict=True):
                        if unsaved := table.unsaved():
                            self._database.write(name, unsaved)
                committed = True
            finally:
                for table in self._tables:
                    table.end_transaction(committed)

    def save(self) -> None:
        """Write what is staged."""
        if any(table.has_unsaved for table in self._tables):
            with self.transaction():
                pass

    def check(self, alive_for: float = ALIVE_SECONDS) -> None:
        """Save, refresh, and prove that the database takes writes. Success clears `fault`."""
        with self.transaction():
            self._database.report_alive(self.process, alive_for)
        if self.fault:
            log.info("the store works again")
        self.fault = None

    def close(self) -> None:
        self._database.close()

    def _load(self) -> None:
        if changes := self._database.changes():
            try:
                for name, table in zip(TABLES, self._tables, strict=True):
                    table.load(changes.documents[name], changes.is_whole, self._shard)
            except ValidationError:
                raise self._database.damaged("a record cannot be read") from None

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if self.fault is None and not isinstance(error, Taken):
                log.error("%s. Monitoring goes on, and retrains wait", error)
            self.fault = str(error)
            raise
