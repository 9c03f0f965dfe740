"""What every source is asked, and how it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from driftkeel.config.data import DataSources
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.names import class_name
from driftkeel.summaries.readings import Lookback, Reading
from driftkeel.summaries.window import Window


@dataclass(frozen=True)
class ReadRequest:
    """Some windows of one version of one model, as of `now`: labels written after it are not known yet.

    Where there is a `version` and the data has a version column or label, only matching predictions count.
    Otherwise only those from `since` on do.
    """

    model: str
    sources: DataSources
    windows: Mapping[str, Lookback]
    cells: Cells
    now: float
    version: str | None = None
    since: float | None = None
    # On one of a model's requests: all versions that are asked for. That one reports the predictions of any other.
    known_versions: frozenset[str] | None = None

    def window(self, lookback: Lookback, versioned: bool) -> Window:
        """The predictions to read. `versioned` says that they are picked by a version in the data."""
        # The window is open at its start, and a prediction made at the moment of deployment counts.
        not_before = None if versioned or lookback.of_all_versions or self.since is None else self.since - 1e-3
        return lookback.at(self.now, not_before)

    def is_unmatched(self, version: str) -> bool:
        known = self.known_versions
        return known is not None and class_name(version) not in map(class_name, {*known, self.version})


class Reader(Protocol):
    """A source that several models may share. It keeps its cache between reads, and one thread uses it at a time."""

    def read(self, requests: Sequence[ReadRequest]) -> list[Reading]:
        """One reading per request, in order. What goes wrong becomes a `Failure` of just the windows it touches."""
        ...

    def close(self) -> None: ...
