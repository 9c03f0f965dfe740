"""Which columns, and which rows, a table is asked for."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from driftkeel.config.rows import column_key

# The times in `(start, end]`.
Span = tuple[float, float]
ALWAYS: Span = (-math.inf, math.inf)
USUAL_NAMES = ("id", "time", "score", "class", "label")


class Role(Enum):
    TIME = auto()
    NUMBER = auto()
    # A binary label, as 1 or 0.
    TRUTH = auto()
    TEXT = auto()
    ID = auto()
    # An id that is compared with ids of another type, so that 007 is 7.
    LOOSE_ID = auto()
    # A row's place in the source. It needs no column.
    ORDER = auto()


class Kind(Enum):
    """How a column is stored."""

    TEXT = auto()
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    INSTANT = auto()
    LOCAL_TIME = auto()
    UUID = auto()
    # Bytes that are no text.
    BYTES = auto()
    OTHER = auto()


class Field(NamedTuple):
    """A column by the user's name for it, and the role in which it is read."""

    name: str
    role: Role
    zone: str = "UTC"
    # Whether a file that lacks the column is at fault, rather than older than it.
    needed: bool = False
    # For a confidence: the column of the class that it is in, and the positive class unless that is 1.
    confidence_in: tuple[str, str | None] | None = None


ORDER = Field("", Role.ORDER)
# The time at which a row's file was last written. It needs no column either.
FILE_TIME = Field("", Role.TIME)


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows that arrived together and never change: a file, or lines appended to one."""

    path: Path
    rows: int
    # The first and last time in each time field that has any.
    times: Mapping[Field, tuple[float, float]] = field(default_factory=dict)
    # Rows that have no readable value in each time field.
    undated: Mapping[Field, int] = field(default_factory=dict)
    # Those among them that are not blank there.
    unreadable: Mapping[Field, int] = field(default_factory=dict)
    # Lines that are no row at all.
    malformed: int = 0
    # Time fields with dates such as 01/02/2026, where nothing tells day from month.
    ambiguous: set[Field] = field(default_factory=set)
    # The wanted paths that lead to a value in any of the rows.
    paths: set[str] = field(default_factory=set)

    def is_within(self, time: Field, spans: Iterable[Span]) -> bool:
        first, last = self.times.get(time, ALWAYS)
        return not self.undated[time] and any(start < first and last <= end for start, end in spans)

    def share_in(self, time: Field, spans: Iterable[Span]) -> float:
        """Roughly the share of the rows that are in the spans, and 0 only where none is."""
        first, last = self.times.get(time, (math.inf, -math.inf))
        overlaps = (min(end, last) - max(start, first) for start, end in spans if start < last and first <= end)
        return sum((overlap + 1) / (last - first + 1) for overlap in overlaps)


@dataclass(frozen=True)
class Slice:
    """The rows whose time is in one of the spans, or without a time all rows, in some pieces or in all."""

    time: Field | None = None
    spans: Sequence[Span] = ()
    pieces: Collection[Piece] | None = None
    # A column, and its only values of interest. A source may use it to skip rows.
    hint: tuple[Field, Sequence[str]] | None = None


def find_column(name: str, names: Collection[str]) -> str | None:
    """The column that the name means, whatever its letter case and spaces."""
    return name if name in names else next((other for other in names if column_key(other) == column_key(name)), None)
