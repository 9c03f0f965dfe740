"""The stored documents, mirrored in memory, so that a cycle reads nothing and a disk fault stops no monitoring."""

import contextlib
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from driftkeel.baselines.history import BaselineHistory
from driftkeel.store.database import Database
from driftkeel.store.errors import StoreError, Taken
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard

log = logging.getLogger(__name__)

T = TypeVar("T", BaselineHistory, Retrains)


class Documents(Generic[T]):
    """One immutable document per model."""

    def __init__(self, name: str, kind: type[T]) -> None:
        self._name = name
        self._codec: TypeAdapter[T] = TypeAdapter(kind)
        self._empty: T = kind()
        self._documents: dict[str, T] = {}
        self._unsaved: set[str] = set()
        self._pending: dict[str, T] = {}
        self.revision = 0

    def __getitem__(self, model: str) -> T:
        return self._documents.get(model, self._empty)

    def all(self) -> dict[str, T]:
        return self._documents.copy()

    def put(self, model: str, document: T) -> None:
        """Inside a transaction: the change takes effect only if it reaches the disk."""
        if document != self[model]:
            self._pending[model] = document

    def stage(self, model: str, document: T) -> None:
        """The change takes effect now, and is saved by the next transaction that succeeds."""
        if document != self[model]:
            self._documents[model] = document
            self._unsaved.add(model)
            self.revision += 1

    def drop(self, model: str) -> None:
        """Like `stage`. Only the model's owner may do it."""
        if self._documents.pop(model, None) is not None:
            self._unsaved.add(model)
            self.revision += 1

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def load(self, connection: sqlite3.Connection, shard: Shard) -> None:
        rows = connection.execute(f"SELECT model, document FROM {self._name}").fetchall()
        stored = {model: self._codec.validate_json(text) for model, text in rows if model not in self._unsaved}
        # What we own and the file lacks was lost with a file that has been removed.
        self._unsaved |= set(filter(shard.owns, self._documents.keys() - stored.keys()))
        self._documents = stored | {model: self[model] for model in self._unsaved & self._documents.keys()}
        self.revision += 1

    def save(self, connection: sqlite3.Connection) -> None:
        for model, document in ({model: self._documents.get(model) for model in self._unsaved} | self._pending).items():
            if document is None:
                connection.execute(f"DELETE FROM {self._name} WHERE model = ?", (model,))
            else:
                text = self._codec.dump_json(document, exclude_defaults=True).decode()
                connection.execute(f"REPLACE INTO {self._name} VALUES (?, ?)", (model, text))

    def end_transaction(self, committed: bool) -> None:
        if committed:
            self._documents.update(self._pending)
            self._unsaved.clear()
            self.revision += bool(self._pending)
        self._pending.clear()


class Store:
    """For one thread at a time. Several processes may share one: shards, and `driftkeel retrain`."""

    def __init__(self, folder: Path, owner: Shard | None = None, read_only: bool = False) -> None:
        self.baselines = Documents("baselines", BaselineHistory)
        self.retrains = Documents("retrains", Retrains)
        # Why the last attempt to use the disk failed.
        self.fault: str | None = None
        self._tables = (self.baselines, self.retrains)
        self._shard = owner or Shard()
        self._database = Database(folder, owner, read_only)
        self._seen: tuple[int, int] | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written."""
        with self._database.reading() as connection:
            if connection:
                self._load(connection)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """A block that sees the latest documents, and whose changes are on disk when it ends."""
        with self._noting_faults():
            committed = False
            try:
                with self._database.writing() as connection:
                    self._load(connection)
                    yield
                    for table in self._tables:
                        table.save(connection)
                committed = True
            finally:
                for table in self._tables:
                    table.end_transaction(committed)

    def save(self) -> None:
        """Write what is staged."""
        if any(table.has_unsaved for table in self._tables):
            with self.transaction():
                pass

    def check(self) -> None:
        """Save, refresh, and prove that the disk takes writes. Success clears `fault`."""
        with self._noting_faults():
            with self.transaction():
                self._database.probe()
            if self.fault:
                log.info("the state folder works again")
            self.fault = None

    def close(self) -> None:
        self._database.close()

    def _load(self, connection: sqlite3.Connection) -> None:
        revision = self._database.revision(connection)
        if revision != self._seen:
            try:
                for table in self._tables:
                    table.load(connection, self._shard)
            except ValidationError:
                raise self._database.damaged("a record cannot be read") from None
            self._seen = revision

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if self.fault is None and not isinstance(error, Taken):
                log.error("%s. Monitoring goes on, and retrains wait", error)
            self.fault = str(error)
            raise
