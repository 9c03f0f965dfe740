"""From a model's settings to the columns that its tables really have."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from driftkeel.config.data import DataSources
from driftkeel.config.rows import Columns, RowSource
from driftkeel.errors import DataError
from driftkeel.sources.rows.labeled_predictions import Labels, Rows
from driftkeel.summaries.names import binary_label, class_name, is_positive
from driftkeel.summaries.outcomes import LossKind
from driftkeel.tables.fields import FILE_TIME, Field, Kind, Role, find_column
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.source_table import SourceTable

NOT_BINARY = "positive is for a binary model, whose score is that label's probability; remove it"

_WEIGHT_NAMES = ("weight", "weights", "sample_weight", "sampling_weight", "row_weight")
_LABEL_ROLES = {LossKind.BINARY: Role.TRUTH, LossKind.REGRESSION: Role.NUMBER}


@dataclass(frozen=True)
class ColumnNames:
    """What one source calls the columns of a model whose outcomes are, or would be, of some kind."""

    columns: Columns
    zone: str
    kind: LossKind
    dated_by_file: bool = False
    positive: str | None = None

    @cached_property
    def fields(self) -> dict[str, Field]:
        """By their keys under `columns`."""
        names = self.columns
        given = {
            "time": FILE_TIME if self.dated_by_file else Field(names.time, Role.TIME, self.zone),
            "id": Field(names.id, Role.ID),
            "version": Field(names.version, Role.TEXT),
            "label": Field(names.label, _LABEL_ROLES.get(self.kind, Role.TEXT) if self.positive is None else Role.TEXT),
            "label_time": Field(names.label_time, Role.TIME, self.zone),
        }
        given |= {"weight": Field(names.weight, Role.NUMBER, needed=True)} if names.weight else {}
        return given | self.output | ({"model": Field(names.model, Role.TEXT)} if names.model else {})

    @cached_property
    def output(self) -> dict[str, Field]:
        if self.kind is LossKind.CLASSES:
            return {"class": Field(self.columns.predicted_class, Role.TEXT)}
        if self.kind is LossKind.PROBABILITIES:
            named = self.columns.probabilities.items()
            return {f"probabilities.{name}": Field(column, Role.NUMBER, needed=True) for name, column in named}
        if self.columns.confidence and self.kind is LossKind.BINARY:
            of_class = self.columns.predicted_class, self.positive
            return {"score": Field(self.columns.confidence, Role.NUMBER, needed=True, confidence_in=of_class)}
        return {"score": Field(self.columns.score, Role.NUMBER, needed=True)}

    def required(self, table: SourceTable, key: str) -> Field:
        return table.require(self.fields[key], f"columns.{key}")

    def present(self, table: SourceTable, key: str) -> Field | None:
        field = self.fields.get(key)
        return field if field and table.kind(field) else None

    def optional(self, table: SourceTable, key: str) -> Field | None:
        """A column that may be missing, unless the config names it."""
        named = key in self.fields and key in self.columns.model_fields_set
        return self.required(table, key) if named else self.present(table, key)

    def weight_notes(self, table: SourceTable, features: Collection[str]) -> list[str]:
        """Says so where weights are named and not there, or there and not named."""
        if self.columns.weight:
            lacks = f"{table.place} has no column {self.columns.weight}, so its rows are not weighted"
            return [] if self.present(table, "weight") else [lacks]
        found = (find_column(name, table.kinds) for name in _WEIGHT_NAMES if not find_column(name, features))
        mend = "is not used; set columns.weight to it, or to null if it holds no weights of rows"
        is_settled = "weight" in self.columns.model_fields_set
        return [f"{table.place}: column {name} {mend}" for name in found if name and not is_settled]

    def rows(self, table: SourceTable, time: str = "time") -> Rows:
        if not self.output:
            raise DataError("the baseline's losses come from probabilities; set columns.probabilities")
        when = self.required(table, time)
        output = [self.required(table, key) for key in self.output]
        rows = Rows(table, when, self.present(table, "id"), is_probability=self.kind is not LossKind.REGRESSION)
        if self.positive is not None and self.kind is not LossKind.BINARY:
            raise DataError(NOT_BINARY)
        rows = replace(rows, weight=self.present(table, "weight"))
        if self.kind is LossKind.PROBABILITIES:
            return replace(
                rows, probabilities=tuple(zip(map(class_name, self.columns.probabilities), output, strict=True))
            )
        return replace(rows, predicted=output[0]) if self.kind is LossKind.CLASSES else replace(rows, score=output[0])


class ColumnMapping:
    """A model's sources. Once they are refreshed with `fields`, it finds the rows in them."""

    def __init__(self, sources: DataSources, task: str, kind: LossKind | None, tables: OpenTables) -> None:
        self.sources, self._tables = sources, tables
        self._logged = sources.predictions if isinstance(sources.predictions, RowSource) else None
        outcomes = sources.logged_outcomes
        self._outcomes = outcomes if outcomes and outcomes.has_place else None
        logged = sources.columns.under(self._logged.columns if self._logged else None)
        labeled = (sources.columns if self._outcomes else logged).under(outcomes.columns if outcomes else None)
        usual = usual_kind(task, logged)
        self._of_output = ColumnNames(logged, sources.timezone, usual, _dated_by_file(self._logged), sources.positive)
        self._of_graded = self._of_output if kind in (None, usual) else replace(self._of_output, kind=kind or usual)
        own = replace(self._of_graded, columns=labeled, dated_by_file=_dated_by_file(self._outcomes or self._logged))
        self._of_labels = own if outcomes else self._of_graded

    @property
    def logged_time(self) -> Field:
        return self._of_output.fields["time"]

    def fields(self) -> Iterator[tuple[RowSource, list[Field]]]:
        """Each source, and the fields that may be read from it."""
        own, labels = [*self._of_output.fields.values(), *self._of_graded.fields.values()], self._of_labels.fields
        outcomes = self.sources.logged_outcomes
        written = [_written(labels["label_time"])] if outcomes and outcomes.absent is not None else []
        if self._logged:
            others = [_loose(own[1])] if self._outcomes else [labels["label"], labels["label_time"], *written]
            yield self._logged, own + others
        if self._outcomes:
            yield self._outcomes, [*labels.values(), _loose(labels["id"]), *written]

    def predictions(self, versioned: bool) -> Rows:
        assert self._logged is not None
        return self._logged_rows(self._of_output, versioned)

    def bare_predictions(self, model: str | None, now: float) -> Rows:
        """Only their times, owners and versions. It refreshes their source itself."""
        assert self._logged is not None
        naming = self._of_output
        fields = [naming.fields[key] for key in naming.fields.keys() & {"time", "model", "version"}]
        table = self._tables.refresh(self._logged, fields, now)
        owner, version = naming.optional(table, "model"), naming.optional(table, "version")
        models = () if model is None else ((model, None),)
        return Rows(table, naming.required(table, "time"), model=owner, version=version, models=models)

    def weight_notes(self, rows: Rows, features: Collection[str]) -> list[str]:
        is_logged = self._logged is not None and rows.table.origin is self._tables.of(self._logged)
        return (self._of_output if is_logged else self._of_labels).weight_notes(rows.table.origin, features)

    def has_labels(self) -> bool:
        if self.sources.logged_outcomes or self._logged is None:
            return self.sources.logged_outcomes is not None
        return bool(self._of_labels.present(self._tables.of(self._logged), "label"))

    def names_labels(self) -> bool:
        return self._logged is not None and "label" in self._of_labels.columns.model_fields_set

    def is_golden(self) -> bool:
        """Whether the outcomes carry their own predictions."""
        if self._logged is None or self._outcomes is None:
            return self._logged is None
        table, naming = self._tables.of(self._outcomes), self._of_labels
        dated = naming.present(table, "time") or not naming.present(table, "id")
        return bool(
            table.kinds and dated and naming.output and all(naming.present(table, key) for key in naming.output)
        )

    def labeled(self, versioned: bool, golden: bool) -> Rows:
        source, naming = self._outcomes or self._logged, self._of_labels
        assert source is not None
        table = self._tables.of(source)
        labels = self._labels(table, may_be_events=self._outcomes is not None and not golden)
        if golden:
            require_own_weight(source, naming, table)
            rows = naming.rows(table, "label_time" if labels.time and not naming.present(table, "time") else "time")
            version = naming.present(table, "version") if versioned else None
            return replace(rows, model=naming.present(table, "model"), version=version, labels=labels)
        rows = self._logged_rows(self._of_graded, versioned)
        if self._outcomes is None:
            return replace(rows, labels=labels)
        if naming.present(table, "weight") and not rows.weight:
            raise DataError(f"{table.place}: a weight is read with the prediction, not its label; log it there")
        require_own_weight(source, naming, table)
        ids = [self._of_graded.required(rows.table, "id"), naming.required(table, "id")]
        kinds = {rows.table.kind(ids[0]), table.kind(ids[1])}
        if len(kinds) > 1 or Kind.OTHER in kinds:
            ids = list(map(_loose, ids))
        model = naming.present(table, "model") if rows.model else None
        logged, table = self._tables.side_by_side(rows.table, table)
        return replace(rows, table=logged, id=ids[0], labels=replace(labels, table=table, id=ids[1], model=model))

    def _logged_rows(self, naming: ColumnNames, versioned: bool) -> Rows:
        assert self._logged is not None
        table = self._tables.of(self._logged)
        require_own_weight(self._logged, naming, table)
        rows, version = naming.rows(table), naming.optional(table, "version") if versioned else None
        return replace(rows, model=naming.optional(table, "model"), version=version)

    def _labels(self, table: SourceTable, may_be_events: bool) -> Labels:
        naming, delay, outcomes = self._of_labels, self.sources.delay, self.sources.logged_outcomes
        time, absent = naming.optional(table, "label_time"), absent_label(self.sources, naming.kind)
        horizon = delay if absent is not None and time and delay else None
        labels = Labels(naming.kind, table, naming.fields["label"], time, absent=absent, horizon=horizon)
        if time and horizon and not table.holds_dates(time):
            labels = replace(labels, written_time=_written(time))
        is_named = outcomes and outcomes.columns and "label" in outcomes.columns.model_fields_set
        is_unlabeled = may_be_events and not is_named and not naming.present(table, "label")
        if is_unlabeled and naming.kind is LossKind.BINARY and absent is not None:
            return replace(labels, label=labels.label._replace(role=Role.TRUTH), event=1 - float(absent))
        naming.required(table, "label")
        return replace(labels, positive=naming.positive)


def require_own_weight(source: RowSource, naming: ColumnNames, table: SourceTable) -> None:
    """A model's name for the weight may be meant for only one of its sources, but a source's own must be there."""
    if source.columns and source.columns.weight:
        naming.required(table, "weight")


def usual_kind(task: str, columns: Columns) -> LossKind:
    if task != "multiclass":
        return LossKind(task)
    return LossKind.PROBABILITIES if columns.probabilities else LossKind.CLASSES


def absent_label(sources: DataSources, kind: LossKind) -> float | str | None:
    text = sources.logged_outcomes.absent if sources.logged_outcomes else None
    if text is None or kind not in _LABEL_ROLES:
        return text
    if sources.positive is not None:
        # Among labels that are words, 1 can only mean the positive one.
        return float(is_positive(text, sources.positive) or (text == "1" and sources.positive.isalpha()))
    with suppress(ValueError):
        label = binary_label(text) if kind is LossKind.BINARY else float(text)
        if label is not None and math.isfinite(label):
            return float(label)
    raise DataError(f"outcomes.absent is {text}, which is no label of this model; try 0")


def _loose(field: Field) -> Field:
    return field._replace(role=Role.LOOSE_ID)


def _written(field: Field) -> Field:
    return Field(field.name, Role.TEXT)


def _dated_by_file(source: RowSource | None) -> bool:
    return source is not None and source.dated_by == "file"
