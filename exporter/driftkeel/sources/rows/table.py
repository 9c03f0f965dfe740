"""What files and databases have in common: columns that can be read in a role, over stretches of time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from driftkeel.config.rows import column_key
from driftkeel.errors import DataError
from driftkeel.sources.rows.sql import Dialect, ways_to_write
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import class_name

Array = NDArray[Any]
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
    OTHER = auto()


class Field(NamedTuple):
    """A column by the user's name for it, and the role in which it is read."""

    name: str
    role: Role
    zone: str = "UTC"
    # Whether a file that lacks the column is at fault, rather than older than it.
    needed: bool = False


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


class Engine(Protocol):
    dialect: Dialect

    def columns(self, sql: str) -> list[Array]:
        """A query's result. Null is NaN among floats, and None among objects."""
        ...


class Table(ABC):
    engine: Engine
    # What messages call it.
    place: str
    # The columns, in order.
    kinds: Mapping[str, Kind]
    # None where the source announces no change, as a database does not.
    pieces: frozenset[Piece] | None = None
    # When it was last written to, where that is known.
    modified: float | None = None

    # Only rows with these values in these columns are selected.
    where: Mapping[str, str] = MappingProxyType({})

    def refresh(self, fields: Collection[Field], now: float, keep: Slice | None = None) -> None:
        """Catch up with the source, so that those of the fields that it has can be selected.

        Rows outside `keep` will not be asked for.
        """
        filters = [Field(name, Role.TEXT) for name in self.where]
        self._refresh(list(dict.fromkeys((*fields, *filters))), now, keep)
        for column in filters:
            self.require(column, "the key under where")

    def select(self, fields: Mapping[str, Field], slices: Sequence[Slice] = (Slice(),)) -> str:
        """A query for the fields under the given names, from slices that do not overlap."""
        filters = {f"w{index}": Field(name, Role.TEXT) for index, name in enumerate(self.where)}
        rows = self._select({**fields, **filters}, slices)
        ways = (ways_to_write([class_name(wanted)]) for wanted in self.where.values())
        chosen = " AND ".join(f"trim({name}) IN ({wanted})" for name, wanted in zip(filters, ways, strict=True))
        return f"SELECT {', '.join(fields)} FROM ({rows}) unfiltered WHERE {chosen}" if filters else rows

    @abstractmethod
    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None: ...

    @abstractmethod
    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str: ...

    @abstractmethod
    def earliest(self, time: Field) -> float | None: ...

    @abstractmethod
    def check(self, time: Field | None, blanks: bool = False) -> list[str]:
        """Notes on a few rows without a readable time; more raise DataError. `blanks` allows empty cells."""

    @property
    def origin(self) -> "Table":
        """Itself, unless it is a copy of another."""
        return self

    def size(self, slices: Sequence[Slice], at_most: bool = False) -> float:
        """Roughly the rows in the slices, or a number that they do not pass. It is 0 only where there are none."""
        return math.inf if any(part.spans or not part.time for part in slices) else 0

    def kind(self, column: Field) -> Kind | None:
        """None where there is no such column. An empty file may yet have any."""
        if not self.kinds or column == FILE_TIME:
            return Kind.TEXT
        name = find_column(column.name, self.kinds)
        return None if name is None else self.kinds[name]

    def require(self, column: Field, setting: str) -> Field:
        if self.kind(column) is None:
            names = [name for name in self.kinds if name.strip()][:12]
            # Where a file has no header, its first row stands in for one, and rows are never shown.
            usual = any(find_column(name, names) for name in USUAL_NAMES)
            is_header = set(self.kinds.values()) != {Kind.TEXT} or (usual and not any(n[0].isdigit() for n in names))
            shown = f" (it has {', '.join(name[:40] for name in names)})" * is_header
            batches = ", or if each file is one batch, set dated_by: file" * (
                setting == "columns.time" and bool(self.pieces)
            )
            raise DataError(f"{self.place} has no column {column.name}{shown}; set {setting} to its name{batches}")
        return column


def find_column(name: str, names: Collection[str]) -> str | None:
    """The column that the name means, whatever its letter case and spaces."""
    return name if name in names else next((other for other in names if column_key(other) == column_key(name)), None)


def floats(column: Array) -> Floats:
    return np.asarray(column, np.float64)


def is_few(faulty: float, rows: float) -> bool:
    return faulty <= min(2 + rows / 1000, rows / 2)


def tolerate(place: str, faulty: float, rows: float, fault: str, mend: str, handling: str) -> list[str]:
    """A note on a few faulty rows, such as a crash or a footer leaves. Any more are an error."""
    if not faulty:
        return []
    problem = f"{place}: {faulty:,.0f} of {rows:,.0f} rows {fault}"
    if not is_few(faulty, rows):
        raise DataError(f"{problem}; {mend}")
    return [f"{problem}, and {handling}; {mend}"]
