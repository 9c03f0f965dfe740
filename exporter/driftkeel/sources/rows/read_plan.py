"""What has to be read to answer one request."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.sources.request import ReadRequest
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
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
                # A window more than is summarised tells whether the source covers all of this one.
                reach = max(lookback.delay + 2 * lookback.length for lookback in request.windows.values())
                yield source, [*fields, *self.features.values()], self.mapping.logged_time, request.now - reach - 1
            elif request.cells.losses:
                yield source, fields, None, 0

    def reads(self, failures: Mapping[Hashable, Failure]) -> list["WindowRead"]:
        """The reads that remain, once it is known which sources have failed."""
        reads: list[WindowRead] = []
        for name, lookback in self.request.windows.items():
            try:
                rows = self._counted(failures) if lookback.role is SourceRole.PREDICTIONS else self._labeled(failures)
            except DataError as error:
                self.reading[name] = Failure(str(error))
                continue
            if rows is None:
                continue
            if rows.labels is None:
                reads.append(WindowRead(self, rows, lookback, counted=name))
            elif reads and reads[-1].can_also_sum(rows, lookback):
                reads[-1] = WindowRead(self, rows, lookback, counted=reads[-1].counted, labeled=name)
            else:
                reads.append(WindowRead(self, rows, lookback, labeled=name))
        return reads

    def _counted(self, failures: Mapping[Hashable, Failure]) -> Rows:
        _require(self.request.sources.predictions, failures)
        return self.mapping.predictions(versioned=self.request.version is not None)

    def _labeled(self, failures: Mapping[Hashable, Failure]) -> Rows | None:
        sources, mapping = self.request.sources, self.mapping
        if self.request.cells.losses is None or not (mapping.names_labels() or mapping.has_labels()):
            return None
        _require(sources.outcomes, failures)
        if not (golden := mapping.is_golden()):
            _require(sources.predictions, failures)
        return mapping.labeled(self.request.version is not None, golden)


@dataclass(frozen=True)
class WindowRead:
    """One pass over some rows, and the names of the windows that get its counts and its losses."""

    plan: ReadPlan
    rows: Rows
    lookback: Lookback
    counted: str | None = None
    labeled: str | None = None

    @cached_property
    def window(self) -> Window:
        return self.plan.request.window(self.lookback, versioned=self.rows.version is not None)

    @cached_property
    def features(self) -> dict[str, Field]:
        return self._present(self.plan.features) if self.counted else {}

    @cached_property
    def segments(self) -> dict[str, Field]:
        return self._present(self.plan.segments)

    @property
    def model(self) -> tuple[str, float | None]:
        """Its name in the rows, and the time from which they count."""
        request = self.plan.request
        return request.model if self.rows.model else "", None if self.rows.version else request.since

    @property
    def version(self) -> str | None:
        return class_name(self.plan.request.version) if self.rows.version else None

    def can_also_sum(self, labeled: Rows, lookback: Lookback) -> bool:
        """Whether those labels are in the very rows that this read counts."""
        labels = labeled.labels
        return (
            self.lookback == lookback._replace(role=SourceRole.PREDICTIONS)
            and self.rows == replace(labeled, labels=None)
            and labels is not None
            and labels.kind is not LossKind.REGRESSION
            and not labels.id
        )

    def fail(self, failure: Failure) -> None:
        self.plan.reading.update(dict.fromkeys(filter(None, (self.counted, self.labeled)), failure))

    def _present(self, fields: Mapping[str, Field]) -> dict[str, Field]:
        return {name: field for name, field in fields.items() if self.rows.table.kind(field)}


def _require(source: object, failures: Mapping[Hashable, Failure]) -> None:
    if failures and isinstance(source, RowSource) and (failure := failures.get(source.place)):
        raise DataError(failure.message)
