"""Baselines from rows: those in memory, and a table of held-out ones that is read once for all its models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import Model
from driftkeel.config.rows import Columns, RowSource
from driftkeel.errors import DataError, naming_place
from driftkeel.sources.rows.aggregation import places_of
from driftkeel.sources.rows.column_mapping import NOT_BINARY, ColumnNames, absent_label, usual_kind
from driftkeel.sources.rows.labels.loss_sql import Fault
from driftkeel.sources.rows.labels.negative import negative_spellings, third_labels
from driftkeel.sources.rows.to_summary import LABEL_MEND, NUMBER_MEND, output_notes, weightless
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import BLANKS, MISSING, OTHER, class_name, is_positive
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.precision import SLACK
from driftkeel.tables.fields import Field, Role
from driftkeel.tables.load_columns import (
    Column,
    fetch_table,
    fetchable_id,
    inferred_columns,
    readable,
    taken,
    with_both_roles,
)
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import LACKING, NESTED, READABLE_BELOW

_TASKS: tuple[Task, ...] = ("binary", "multiclass")


@dataclass(frozen=True)
class PredictionRows:
    task: Task
    # By their keys under `columns`.
    columns: Mapping[str, Column]
    features: Mapping[str, Column]
    segments: Mapping[str, Column]

    def only(self, rows: Ints) -> Self:
        columns, features, segments = (
            {name: taken(column, rows) for name, column in part.items()}
            for part in (self.columns, self.features, self.segments)
        )
        return replace(self, columns=columns, features=features, segments=segments)

    def summarised(self, bins: int = 10, typed: Collection[str] = ()) -> Baseline:
        """Rows that share an id count as one sample, and a feature without any value is left out."""
        numbers = {key: column for key, column in self.columns.items() if not isinstance(column, Coded)}
        return Baseline.from_predictions(
            numbers.get("score"),
            self.columns.get("label"),
            classes=self.columns.get("class"),
            probabilities={key.partition(".")[2]: numbers[key] for key in numbers if key.startswith("probabilities.")},
            features={name: column for name, column in self.features.items() if not _is_blank(column)},
            categorical=[name for name in typed if isinstance(self.features.get(name), Coded)],
            numeric=[name for name in typed if not isinstance(self.features.get(name), Coded)],
            segments=self.segments,
            ids=self.columns.get("id"),
            weights=numbers.get("weight"),
            task=self.task,
            bins=bins,
        )


@dataclass(frozen=True)
class HeldOutRows(PredictionRows):
    place: str
    naming: ColumnNames
    # The rows of each model, where the table names them.
    models: Mapping[str, Ints] | None
    notes: tuple[str, ...]
    filtered: bool

    @classmethod
    def read(cls, table: SourceTable, model: Model, names: Columns) -> "HeldOutRows":
        tasks = [model.task] if model.task else _TASKS
        namings = {
            task: ColumnNames(names, model.timezone, usual_kind(task, names), positive=model.positive) for task in tasks
        }
        keyed = {task: _wanted(naming, table) for task, naming in namings.items()}
        segments = {name: Field(name, Role.TEXT) for name in model.watched_segments}
        fields = [field for wanted in keyed.values() for field in wanted.values()]
        table.refresh([*fields, *with_both_roles(model.features), *segments.values()], 0)
        if flat := _flat_names(table, names, model.columns):
            return cls.read(table, model, names.model_copy(update=flat))
        task = model.task or _task(table, namings)
        naming, notes = namings[task], table.check_within(None)
        for key in naming.output:
            naming.required(table, key)
        if model.positive is not None and task != "binary":
            raise DataError(NOT_BINARY)
        if names.weight != model.columns.weight and names.weight:
            naming.required(table, "weight")
        notes += naming.weight_notes(table, model.features)
        if "label" in names.model_fields_set and not naming.present(table, "label"):
            notes.append(f"{table.place} has no column {names.label}, so outcomes cannot be judged")
        notes += [f"{table.place} has no column {name}" for name, field in segments.items() if not table.kind(field)]
        present = {("column", key): field for key, field in keyed[task].items() if table.kind(field)}
        present |= {("segment", name): field for name, field in segments.items() if table.kind(field)}
        fetched, features = inferred_columns(partial(fetch_table, table), table, present, model.features, notes)
        columns, split = (
            {key: part for (of, key), part in fetched.items() if of == kind} for kind in ("column", "segment")
        )
        models = _rows_by_name(columns.get("model"))
        return cls(task, columns, features, split, table.place, naming, models, tuple(notes), bool(table.where))

    def baseline(self, name: str, model: Model, version: str | None) -> tuple[Baseline, tuple[str, ...]]:
        rows = self if self.models is None else self._only_named(name, self.models, "model", "columns.model")
        if version and (versions := _rows_by_name(rows.columns.get("version"))) and len(versions) > 1:
            rows = rows._only_named(version, versions, "version", "version")
        notes, columns = list(self.notes), rows.columns
        if not any(map(len, columns.values())):
            raise DataError(f"{self.place} has no rows{' that match where' * self.filtered}")
        numbers = {key: rows._output(key, notes) for key in self.naming.output if key != "class"}
        numbers |= {"weight": rows._weights(notes)} if "weight" in columns else {}
        blank = [name for name, column in rows.features.items() if _is_blank(column)]
        notes += [f"{self.place}: column {name} is empty, so there is nothing to compare it with" for name in blank]
        unlabeled = {key: column for key, column in columns.items() if key != "label"} | numbers

        def summarised(labels: Mapping[str, Column]) -> Baseline:
            with naming_place(self.place):
                return replace(rows, columns={**unlabeled, **labels}).summarised(model.bins, model.typed_features)

        try:
            baseline = summarised({"label": rows._labels(model, notes)} if "label" in columns else {})
        except DataError as error:
            # PSI needs no labels. Any other fault is raised again here.
            baseline = replace(summarised({}), label_fault=str(error))
        return replace(baseline, negative_label=negative_label(columns.get("label"), model.positive)), tuple(notes)

    def _only_named(self, name: str, rows: Mapping[str, Ints], key: str, setting: str) -> Self:
        if class_name(name) not in rows:
            column = getattr(self.naming.columns, key)
            raise DataError(f"{self.place}: no row has {name} in column {column}; check {setting}")
        return self.only(rows[class_name(name)])

    def _output(self, key: str, notes: list[str]) -> Floats:
        column, name = self.columns[key], self.naming.fields[key].name
        assert not isinstance(column, Coded)
        is_outside = (np.abs(column - 0.5) > 0.5 + SLACK) & (self.task != "regression")
        tests = [column == float(LACKING), column == float(NESTED), column > READABLE_BELOW, is_outside]
        faults = np.select(tests, [Fault.NO_OUTPUT, Fault.NESTED_OUTPUT, Fault.UNREADABLE_OUTPUT, Fault.OUT_OF_RANGE])
        notes += output_notes(self.place, [name], np.bincount(faults, minlength=len(Fault)).astype(float), faults.size)
        return np.where(faults, np.nan, column)

    def _weights(self, notes: list[str]) -> Floats:
        column = self.columns["weight"]
        assert not isinstance(column, Coded)
        usable = (column >= 0) & (column < READABLE_BELOW)
        notes += weightless(self.place, self.naming.fields["weight"].name, float((~usable).sum()), usable.size)
        return np.where(usable, column, 0)

    def _as_binary(self, labels: Coded, positive: str, notes: list[str]) -> Floats:
        column, counts = self.naming.fields["label"].name, labels.counted().by_name()
        given = {name: rows for name, rows in counts.items() if name.lower() not in BLANKS}
        negatives = {name: rows for name, rows in given.items() if not is_positive(name, positive)}
        if given and negatives == given:
            raise DataError(f"{self.place}: no label in column {column} is {positive}; check positive")
        notes += third_labels(self.place, column, negatives, sum(given.values()))
        return np.array([name not in negatives if name in given else np.nan for name in labels.names], float)[
            labels.codes
        ]

    def _labels(self, model: Model, notes: list[str]) -> Column:
        labels, field = self.columns["label"], self.naming.fields["label"]
        absent = absent_label(model, self.naming.kind)
        if isinstance(labels, Coded) and model.positive is not None:
            labels = self._as_binary(labels, model.positive, notes)
        if isinstance(labels, Coded):
            fill = class_name(absent) if any(labels.names) else MISSING
            return Coded(labels.codes, tuple(name or fill for name in labels.names))
        blank, binary = np.isnan(labels), self.task == "binary"
        labels = readable(labels, self.place, "label", field.name, LABEL_MEND if binary else NUMBER_MEND, notes)
        if absent is not None and not blank.all():
            labels = np.where(blank, float(absent), labels)
        return Coded(np.where(np.isnan(labels), 2, labels).astype(np.int64), ("0", "1", MISSING)) if binary else labels


def negative_label(labels: Column | None, positive: str | None) -> str | None:
    """The word for a negative, unless it is so rare that it may be an id."""
    if positive is None or not isinstance(labels, Coded):
        return None
    counts = labels.commonest(len(labels.names)).counted().by_name()
    others = {name: counts[name] for name in counts if name.lower() not in {*BLANKS, OTHER}}
    return next(iter(negative_spellings({n: rows for n, rows in others.items() if not is_positive(n, positive)})), None)


def _is_blank(column: Column) -> bool:
    return not any(column.names) if isinstance(column, Coded) else bool(np.isnan(column).all())


def _wanted(naming: ColumnNames, table: SourceTable) -> dict[str, Field]:
    kept = {key: field for key, field in naming.fields.items() if key not in ("time", "label_time")}
    return kept | {"id": fetchable_id(kept["id"], table), "class": Field(naming.columns.predicted_class, Role.TEXT)}


def _flat_names(table: SourceTable, names: Columns, of_model: Columns) -> dict[str, str]:
    """A model's paths lead through its log. Held-out rows that lack them may have the usual names."""
    usual = {key: getattr(Columns(), key) for key in ("id", "score", "predicted_class", "label", "version")}
    return {
        key: name
        for key, name in usual.items()
        if (path := getattr(names, key)) == getattr(of_model, key) and ("." in path or "[" in path)
        if not table.kind(Field(path, Role.TEXT)) and table.kind(Field(name, Role.TEXT))
    }


def task_of(tables: OpenTables, source: RowSource, model: Model, names: Columns) -> Task:
    """By the columns that a source has."""
    namings = {task: ColumnNames(names, model.timezone, usual_kind(task, names)) for task in _TASKS}
    return _task(
        tables.refresh(source, [field for one in namings.values() for field in one.output.values()], 0), namings
    )


def _task(table: SourceTable, namings: Mapping[Task, ColumnNames]) -> Task:
    binary, multiclass = namings["binary"], namings["multiclass"]
    scored = binary.present(table, "score") or not multiclass.present(table, "class")
    return "binary" if scored and not multiclass.columns.probabilities else "multiclass"


def _rows_by_name(column: Column | None) -> dict[str, Ints] | None:
    if not isinstance(column, Coded):
        return None
    names = {name: index for index, name in enumerate(dict.fromkeys(column.names))}
    parts = places_of(np.array([names[name] for name in column.names], np.int32)[column.codes], len(names))
    return {name: rows for name, rows in zip(names, parts, strict=False) if rows.size}
