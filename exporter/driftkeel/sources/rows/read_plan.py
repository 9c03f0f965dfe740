"""What has to be read to answer one request."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.request import ReadRequest
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import class_name
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import Failure, Lookback, Reading, SourceRole
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Field, Role
from driftkeel.tables.open_tables import OpenTables


class ReadPlan:
    """One request, and the reading that answers it so far."""

    def __init__(self, request: ReadRequest, tables: OpenTables) -> None:
        cells = request.cells
        self.request, self.reading = request, Reading()
        self.mapping = ColumnMapping(request.sources, cells.task, cells.losses.kind if cells.losses else None, tables)
        self.features = {
            name: Field(name, Role.NUMBER if own.grid else Role.TEXT) for name, own in cells.features.items()
        }
        self.segments = {name: Field(name, Role.TEXT) for name in cells.segments}

    def needs(self) -> Iterator[tuple[RowSource, list[Field], Field | None, float]]:
        """Each source with its fields, and for predictions their time and how far back they may be needed."""
        request = self.request
        for source, fields in self.mapping.fields():
            fields = [*fields, *self.segments.values()]
            if source is request.sources.predictions:
                start = min(_reach(lookback, request.now) for lookback in request.windows.values())
                yield source, [*fields, *self.features.values()], self.mapping.logged_time, start
            elif request.cells.losses:
                yield source, fields, None, 0

    def reads(self, failures: Mapping[Hashable, Failure]) -> list["WindowRead"]:
        """The reads that remain, once it is known which sources have failed."""
        reads: list[WindowRead] = []
        for name, lookback in self.request.windows.items():
            try:
                is_labeled = lookback.role is SourceRole.OUTCOMES
                rows = self._labeled(failures, lookback) if is_labeled else self._counted(failures)
            except DataError as error:
                self.reading[name] = Failure(str(error))
                continue
            if rows is None:
                continue
            read = WindowRead(self, replace(rows, id=None) if lookback.role is SourceRole.HISTORY else rows, lookback)
            shared = next((earlier for earlier in reads if earlier.can_also_answer(read)), read)
            if shared is read:
                reads.append(read)
            elif rows.labels:
                shared.rows = rows
            shared.windows[name] = lookback.role
        return reads

    def _counted(self, failures: Mapping[Hashable, Failure]) -> Rows:
        _require(self.request.sources.predictions, failures)
        return self.mapping.predictions(versioned=self.request.version is not None)

    def _labeled(self, failures: Mapping[Hashable, Failure], lookback: Lookback) -> Rows | None:
        sources, mapping = self.request.sources, self.mapping
        if self.request.cells.losses is None or not (mapping.names_labels() or mapping.has_labels()):
            return None
        _require(sources.logged_outcomes, failures)
        if not (golden := mapping.is_golden()):
            _require(sources.predictions, failures)
        return mapping.labeled(self.request.version is not None and not lookback.of_all_versions, golden)


@dataclass(eq=False)
class WindowRead:
    """One pass over some rows, and the windows of the request that it answers."""

    plan: ReadPlan
    rows: Rows
    lookback: Lookback
    windows: dict[str, SourceRole] = field(default_factory=dict)

    @cached_property
    def window(self) -> Window:
        return self.plan.request.window(self.lookback, versioned=self.rows.version is not None)

    @cached_property
    def cells(self) -> Cells:
        cells = self.plan.request.cells
        if self.lookback.role is not SourceRole.HISTORY:
            return cells
        grid = cells.output.grid
        return Cells(cells.task, cells.output._replace(grid=grid and Grid(grid.cuts, grid.cuts)))

    @property
    def counts_output(self) -> bool:
        return self.lookback.role is not SourceRole.OUTCOMES

    @cached_property
    def features(self) -> dict[str, Field]:
        return self._present(self.plan.features) if self.lookback.role is SourceRole.PREDICTIONS else {}

    @cached_property
    def segments(self) -> dict[str, Field]:
        return {} if self.lookback.role is SourceRole.HISTORY else self._present(self.plan.segments)

    @property
    def condition(self) -> tuple[str, float | None]:
        """The model's name in the rows, and the time from which they count."""
        request, lookback = self.plan.request, self.lookback
        whole = self.rows.version or lookback.of_all_versions or lookback.role is SourceRole.HISTORY
        return request.model if self.rows.model else "", None if whole else request.since

    @property
    def version(self) -> str | None:
        return class_name(self.plan.request.version) if self.rows.version else None

    def can_also_answer(self, other: "WindowRead") -> bool:
        """Whether the other wants the very rows that this one counts, with at most a label that is in them."""
        if self.window != other.window:
            return False
        if self.lookback.role is not SourceRole.PREDICTIONS:
            return self.lookback.role is other.lookback.role and self.rows == other.rows
        if (labels := other.rows.labels) is None:
            return other.lookback.role is SourceRole.HISTORY
        own_row = labels.kind is not LossKind.REGRESSION and not labels.id
        return own_row and self.rows == replace(other.rows, labels=None)

    def _present(self, fields: Mapping[str, Field]) -> dict[str, Field]:
        return {name: column for name, column in fields.items() if self.rows.table.kind(column)}


def _require(source: object, failures: Mapping[Hashable, Failure]) -> None:
    if failures and isinstance(source, RowSource) and (failure := failures.get(source.place)):
        raise DataError(failure.message)


def _reach(lookback: Lookback, now: float) -> float:
    # A window more than is summarised tells whether the source covers all of this one.
    return lookback.at(now).start - (0 if lookback.role is SourceRole.HISTORY else lookback.length) - 1
