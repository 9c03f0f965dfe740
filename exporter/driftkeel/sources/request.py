"""What every source is asked, and how it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import Model
from driftkeel.summaries.readings import Reading
from driftkeel.summaries.window import Window


@dataclass(frozen=True)
class ReadRequest:
    """One version of one model, as of `now`: labels written after it are not known yet.

    Where the baseline has a version and the data has a version column or label, only matching predictions count.
    Otherwise only those from `baseline.effective_from` on do; `window_for` settles it.
    """

    name: str
    model: Model
    baseline: Baseline
    now: float
    # Every version of this model that has a baseline, to tell which traffic has none.
    known_versions: frozenset[str] = frozenset()

    def window_for(self, *, outcomes: bool, versioned: bool) -> Window:
        """The predictions to read. `versioned` says that they are picked by a version in the data."""
        since = None if versioned else self.baseline.effective_from
        # The window is open at its start, and a prediction made at the moment of deployment counts.
        not_before = None if since is None else since - 1e-3
        return Window.ending(self.now - (self.model.delay if outcomes else 0), self.model.window, not_before)


class Reader(Protocol):
    """A source that several models may share. It keeps its cache between reads, and one thread uses it at a time."""

    def read(self, asks: Sequence[ReadRequest]) -> list[Reading]:
        """One reading per ask, in order. What goes wrong becomes a `Failure` of just the parts that it touches."""
        ...

    def close(self) -> None: ...
