"""One table of the store in memory: an immutable document per model."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from driftkeel.baselines.history import BaselineHistory
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard

T = TypeVar("T", BaselineHistory, Retrains)


class Documents(Generic[T]):
    """A model is forgotten by storing the empty document for it, so that other processes hear of that."""

    def __init__(self, kind: type[T]) -> None:
        self._codec: TypeAdapter[T] = TypeAdapter(kind)
        self._empty: T = kind()
        self._documents: dict[str, T] = {}
        self._staged: dict[str, list[Callable[[T], T]]] = {}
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

    def stage(self, model: str, change: Callable[[T], T]) -> T:
        """The change takes effect now, and is saved by the next transaction that succeeds.

        If another process writes the document before that, the change is made again on top of what it wrote.
        """
        if (changed := change(self[model])) != self[model]:
            self._set(model, changed)
            self._staged.setdefault(model, []).append(change)
        return self[model]

    @property
    def has_unsaved(self) -> bool:
        return bool(self._staged)

    def load(self, texts: Mapping[str, str], is_whole: bool, shard: Shard) -> None:
        stored = {model: self._codec.validate_json(text) for model, text in texts.items()}
        for model, document in stored.items():
            for change in self._staged.get(model, ()):
                document = change(document)
            self._set(model, document)
        for model in self._documents.keys() - stored.keys() if is_whole else ():
            # What we own and the database lacks was lost with a database that has been removed.
            if shard.owns(model):
                self._staged.setdefault(model, [])
            elif model not in self._staged:
                self._set(model, self._empty)

    def unsaved(self) -> dict[str, str]:
        documents = {model: self[model] for model in self._staged} | self._pending
        return {model: self._codec.dump_json(one, exclude_defaults=True).decode() for model, one in documents.items()}

    def end_transaction(self, committed: bool) -> None:
        if committed:
            for model, document in self._pending.items():
                self._set(model, document)
            self._staged.clear()
        self._pending.clear()

    def _set(self, model: str, document: T) -> None:
        self.revision += 1
        if document == self._empty:
            self._documents.pop(model, None)
        else:
            self._documents[model] = document
