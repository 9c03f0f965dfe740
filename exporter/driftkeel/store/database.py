"""What the store needs of a database."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from driftkeel.store.errors import StoreError

TABLES = ("baselines", "retrains")


class Changes(NamedTuple):
    # By table and model.
    documents: Mapping[str, Mapping[str, str]]
    # Whether these are all that there are.
    is_whole: bool


class Database(Protocol):
    """Not for two threads at once. Its faults are StoreErrors, and it connects again after one."""

    def reading(self) -> AbstractContextManager[None]: ...

    def writing(self) -> AbstractContextManager[None]:
        """One transaction, durable when the block ends. No other process writes meanwhile."""
        ...

    def changes(self) -> Changes | None:
        """What others may have written since the last call."""
        ...

    def write(self, table: str, documents: Mapping[str, str]) -> None: ...

    def report_alive(self, process: str, seconds: float) -> None:
        """While writing: prove that writes work, and have this process count as alive for so long."""
        ...

    def alive(self) -> Collection[str]:
        """While writing: the processes that may be delivering a request for one of the same models."""
        ...

    def damaged(self, cause: str) -> StoreError: ...

    def close(self) -> None: ...
