"""What a source counts by: all that it needs to know of a baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from driftkeel.summaries.grid import Grid
from driftkeel.summaries.outcomes import LossKind, Task
from driftkeel.summaries.tally import Losses


class ColumnCells(NamedTuple):
    """A grid for numbers, or else the names that are known."""

    grid: Grid | None = None
    names: tuple[str, ...] = ()


class LossCells(NamedTuple):
    kind: LossKind
    grid: Grid
    # The usual share of hits. It tells a label feed that has stopped from one with little to say.
    hit_rate: float


@dataclass(frozen=True)
class Cells:
    """Tallies stay valid for as long as their cells are equal."""

    task: Task = "multiclass"
    output: ColumnCells = field(default_factory=ColumnCells)
    # None where there is nothing to compare labels with.
    losses: LossCells | None = None
    features: Mapping[str, ColumnCells] = field(default_factory=dict, hash=False)
    # Each segment column's known values.
    segments: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    # A score above it is a decision for a positive.
    cutoff: float = 0.5
    # The baseline's word for a negative, where it had one of the user's own.
    negative_label: str | None = None
    # The baseline's own losses, for a source that sees less of a row than they do.
    held_out: Losses | None = field(default=None, compare=False)
