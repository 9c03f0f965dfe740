"""What files and databases have in common: columns that can be read in a role, over stretches of time."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Protocol

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Array
from driftkeel.summaries.names import MISSING, NEGATIVE_LABELS, class_name
from driftkeel.summaries.window import HOUR
from driftkeel.tables.fields import ALWAYS, FILE_TIME, USUAL_NAMES, Field, Kind, Piece, Role, Slice, Span, find_column
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.dialects import Dialect
from driftkeel.tables.sql.spellings import is_one_of
from driftkeel.tables.sql.text import listed, ways_to_write
from driftkeel.tables.sql.times import time_of_day
from driftkeel.tables.tolerance import is_few

_RECENT_FILES = 8
_MOST_STRAYS = 1000


class Engine(Protocol):
    dialect: Dialect

    def columns(self, sql: str, is_large: bool = False) -> list[Array]:
        """A query's result. Null is NaN among floats, and None among objects."""
        ...


class SourceTable(ABC):
    engine: Engine
    # What messages call it.
    place: str
    # The columns, in order.
    kinds: Mapping[str, Kind]
    # None where the source announces no change, as a database does not.
    pieces: frozenset[Piece] | None = None
    # The pieces that the last refresh has made of several earlier ones.
    merged: Mapping[Piece, frozenset[Piece]] = MappingProxyType({})
    # When it was last written to, where that is known.
    modified: float | None = None

    # Only rows with these values in these columns are selected.
    where: Mapping[str, str] = MappingProxyType({})

    def refresh(self, fields: Collection[Field], now: float, keep: Slice | None = None) -> None:
        """Catch up with the source, so that those of the fields that it has can be selected.

        Rows outside `keep` will not be asked for.
        """
        filters = [Field(name, Role.TEXT) for name in self.where]
        classes = [_class_of(field) for field in fields if field.confidence_in]
        self._refresh(list(dict.fromkeys((*fields, *filters, *classes))), now, keep)
        for column in filters:
            self.require(column, "the key under where")

    def hold(self, fields: Collection[Field]) -> None:
        """Keep fields at hand that will be selected at every cycle, where that saves reading them."""
        self._hold([*fields, *(Field(name, Role.TEXT) for name in self.where)])

    def _hold(self, fields: Collection[Field]) -> None:
        return None

    def as_merged(self, seen: frozenset[Piece]) -> frozenset[Piece]:
        """The same rows as in some earlier pieces, in today's."""
        merged = {piece: parts for piece, parts in self.merged.items() if parts <= seen}
        return seen.difference(*merged.values()).union(merged) if merged else seen

    def select(self, fields: Mapping[str, Field], slices: Sequence[Slice] = (Slice(),)) -> str:
        """A query for the fields under the given names, from slices that do not overlap."""
        filters = {f"w{index}": Field(name, Role.TEXT) for index, name in enumerate(self.where)}
        classes = {f"{name}_class": _class_of(field) for name, field in fields.items() if field.confidence_in}
        rows = self._select({**fields, **filters, **classes}, slices)
        if classes:
            scores = {name: self._score(name, field) for name, field in {**fields, **filters}.items()}
            rows = f"SELECT {listed(scores)} FROM ({rows}) confidences"
        ways = (ways_to_write([class_name(wanted)]) for wanted in self.where.values())
        chosen = " AND ".join(f"trim({name}) IN ({wanted})" for name, wanted in zip(filters, ways, strict=True))
        return f"SELECT {', '.join(fields)} FROM ({rows}) unfiltered WHERE {chosen}" if filters else rows

    def _score(self, name: str, field: Field) -> str:
        """A confidence as the probability of the positive class. One that is unreadable stays so."""
        if field.confidence_in is None:
            return name
        predicted, positive = f"{name}_class", field.confidence_in[1]
        cases = f"WHEN {predicted} = 1 THEN {name} WHEN {predicted} = 0 THEN 1 - {name} ELSE {predicted}"
        if positive is not None:
            ways = [class_name(positive), *["1"] * (positive.isalpha() and positive.lower() not in NEGATIVE_LABELS)]
            is_positive, is_missing = (is_one_of(predicted, own, self.engine.dialect) for own in (ways, [MISSING]))
            cases = f"WHEN {is_positive} THEN {name} WHEN {predicted} IS NOT NULL AND NOT {is_missing} THEN 1 - {name}"
        return f"CASE WHEN {name} > {READABLE_BELOW} THEN {name} {cases} END"

    @abstractmethod
    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None: ...

    @abstractmethod
    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str: ...

    @abstractmethod
    def earliest(self, time: Field) -> float | None: ...

    def latest(self, time: Field) -> float | None:
        """The last time in a column, where that is known. A database's may be some cycles old."""
        return max((piece.times[time][1] for piece in self.pieces or () if time in piece.times), default=None)

    @abstractmethod
    def check_within(
        self, time: Field | None, span: Span = ALWAYS, blanks: bool = False, lines: bool = True
    ) -> list[str]:
        """Notes on a few stray rows that may be in the span; more raise DataError.

        `blanks` allows empty times. Without `lines`, only times are checked.
        """

    def check_renamed(self, column: Field, part: Slice) -> list[str]:
        """For a column that some files may rightly lack. Rows that have it under another name are stray rows."""
        return []

    def holds_dates(self, time: Field) -> bool:
        """Whether a column has days and not moments: all of its times are midnights, but for stray rows."""
        seen = self.pieces, self.latest(time)
        if time not in self._holds_dates or self._holds_dates[time][0] != seen:
            moments = self._count_times(time, f" AND {time_of_day('t', time.zone)} > 0 LIMIT {_MOST_STRAYS}")
            is_days = moments < _MOST_STRAYS and (not moments or is_few(moments, self._count_times(time)))
            self._holds_dates[time] = seen, is_days
        return self._holds_dates[time][1]

    def _count_times(self, time: Field, among: str = "") -> int:
        times = (
            f"SELECT t FROM ({self.select({'t': time})}{self.engine.dialect.fence}) dated WHERE t IS NOT NULL{among}"
        )
        return int(self.engine.columns(f"SELECT count(*) FROM ({times}) counted")[0][0])

    @cached_property
    def _holds_dates(self) -> dict[Field, tuple[object, bool]]:
        return {}

    def delivery_interval(self, time: Field, until: float) -> float:
        """The time between files, if rows come a file at a time and one that is whole ends in the hour `until`."""
        if until % HOUR or not self.pieces:
            return 0.0
        last_times: dict[Path, float] = {}
        for piece in (piece for piece in self.pieces if time in piece.times):
            last_times[piece.path] = max(piece.times[time][1], last_times.get(piece.path, -math.inf))
        ends = sorted(end for end in {math.ceil(last / HOUR) * HOUR for last in last_times.values()} if end <= until)
        gaps = [later - earlier for earlier, later in pairwise(ends[-_RECENT_FILES:])]
        # A file that is still being written, or whose writer has died, ends early.
        return gaps[-1] if len(gaps) > 1 and ends[-1] == until and gaps[-1] == statistics.median(gaps) else 0.0

    @property
    def origin(self) -> "SourceTable":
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
        if column.confidence_in:
            self.require(column._replace(confidence_in=None), "columns.confidence")
            self.require(_class_of(column), "columns.class")
        if self.kind(column) is None:
            names = [name for name in self.kinds if name.strip()][:12]
            # Where a file has no header, its first row stands in for one, and rows are never shown.
            usual = any(find_column(name, names) for name in USUAL_NAMES)
            is_header = set(self.kinds.values()) != {Kind.TEXT} or (usual and not any(n[0].isdigit() for n in names))
            shown = f" (it has {', '.join(name[:40] for name in names)})" * is_header
            is_undated = setting == "columns.time" and self.pieces
            batches = ", or if each file is one batch, set dated_by: file" if is_undated else ""
            raise DataError(f"{self.place} has no column {column.name}{shown}; set {setting} to its name{batches}")
        return column


def _class_of(confidence: Field) -> Field:
    assert confidence.confidence_in is not None
    name, positive = confidence.confidence_in
    return Field(name, Role.TRUTH if positive is None else Role.TEXT)
