"""A model's labeled rows themselves, to train on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from driftkeel import limits
from driftkeel.config.model import Model
from driftkeel.config.rows import FeatureType
from driftkeel.errors import DataError
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.sources.rows.labels.freshness import LabelFreshness, Written, mature_until
from driftkeel.sources.rows.labels.recurring_ids import recurring_ids
from driftkeel.summaries.arrays import Bools, Floats, Ints
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import MISSING, as_known
from driftkeel.summaries.outcomes import LossKind, Task
from driftkeel.summaries.precision import SLACK
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window, bucket_width
from driftkeel.tables.fields import Field, Role, Slice
from driftkeel.tables.load_columns import Column, fetch, inferred_columns, taken, with_both_roles
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.text import Query, listed
from driftkeel.training.rows.spellings import has_third_label, spelled_alike
from driftkeel.training.target import Target, is_known


@dataclass(frozen=True, eq=False)
class LabeledRows:
    """Predictions with their labels, in time order."""

    target: Target
    times: Floats
    scores: Floats
    labels: Any
    # Each is blank where none was logged.
    ids: Coded
    versions: Coded
    features: dict[str, Column]
    segments: dict[str, Column]
    # None where the rows have none.
    weights: Floats | None = None

    def __len__(self) -> int:
        return self.times.size

    @property
    def hits(self) -> Bools:
        """As `Waits` has them."""
        if self.target.kind is LossKind.REGRESSION:
            errors = np.abs(self.scores - self.labels)
            return np.asarray(errors > np.median(errors))
        return np.asarray(self.labels == (self.scores.argmax(axis=1) if self.target.classes else 1))

    def __getitem__(self, rows: Ints) -> "LabeledRows":
        ids, versions = (Coded(column.codes[rows], column.names) for column in (self.ids, self.versions))
        features, segments = ({k: taken(v, rows) for k, v in part.items()} for part in (self.features, self.segments))
        times, scores, labels = self.times[rows], self.scores[rows], self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        return LabeledRows(self.target, times, scores, labels, ids, versions, features, segments, weights)


@dataclass(frozen=True, eq=False)
class Predictions:
    """With or without a label. Where there is none, or no output, `rows` has a stand-in."""

    rows: LabeledRows
    # With `absent`, a row is `labeled` although none was `given`.
    given: Bools
    labeled: Bools
    label_times: Floats | None
    # Whether the label took the place of another.
    corrects: Bools


def labeled_rows(
    name: str, model: Model, task: Task, folder: Path, start: float, end: float, now: float, known: Cells | None = None
) -> tuple[LabeledRows, float]:
    """The predictions of any version in `(start, end]` that have a label now, and until when their feed was alive.

    `known` has the baseline's spellings.
    """
    with OpenTables(folder) as tables:
        rows = _opened(tables, name, model, task, now)
        assert rows.labels is not None
        # The earlier rows only show what was usual, and what is stray among them is left out.
        recent = max(start, end - model.window - model.delay)
        rows.table.check_within(rows.time, (recent, end))
        rows.check_labels((recent, min(end, now - model.delay)))
        window = Window(start, max(start, min(end, now - model.delay)), bucket_width(model.window))
        recurring_ids(rows, (window.start, window.end), now)[0].check(rows)
        log = _read(rows, model, window, now, known or Cells())
        until = _feed_alive_until(rows, model, window, now, log)
    return log.rows[np.flatnonzero(log.labeled & _is_usable(log.rows))], until


def predictions_since(
    name: str, model: Model, task: Task, folder: Path, start: float, now: float, known: Cells | None
) -> Predictions:
    """Up to now, however few of their labels have come, and without features."""
    model = model.model_copy(update={"features": {}, "segments": ()})
    with OpenTables(folder) as tables:
        window = Window(start, max(start, now), bucket_width(model.window))
        log = _read(_opened(tables, name, model, task, now), model, window, now, known or Cells())
    kept = np.flatnonzero(_is_usable(log.rows))
    label_times = None if log.label_times is None else log.label_times[kept]
    given = log.given & log.labeled
    return Predictions(log.rows[kept], given[kept], log.labeled[kept], label_times, log.corrects[kept])


def _is_usable(rows: LabeledRows) -> Bools:
    return is_known(rows.scores) & (True if rows.weights is None else rows.weights > 0)


def _types(model: Model) -> dict[str, FeatureType | None]:
    segments: dict[str, FeatureType | None] = dict.fromkeys(model.watched_segments, "categorical")
    return segments | model.trained_features


def _opened(tables: OpenTables, name: str, model: Model, task: Task, now: float) -> Rows:
    mapping = ColumnMapping(model, task, None, tables)
    for source, fields in mapping.fields():
        ids = [field._replace(role=Role.TEXT) for field in fields if field.role is Role.ID]
        tables.refresh(source, [*fields, *ids, *with_both_roles(_types(model))], now)
    return replace(mapping.labeled(True, mapping.is_golden()), models=((name, None),))


def _read(rows: Rows, model: Model, window: Window, now: float, known: Cells) -> Predictions:
    assert rows.labels is not None
    logged, columns = _fetch_labeled(rows, window, now, _types(model))
    classes = [name for name, _ in rows.probabilities] or known.output.names
    if rows.predicted:
        logged["predicted"] = spelled_alike(logged["predicted"], classes)
        classes = [*classes, *logged["predicted"].names]
    logged["label"] = spelled_alike(logged["label"], classes)
    if rows.labels.positive is not None:
        third = has_third_label(logged["found"], logged["label"] == 0, known.negative_label)
        logged |= {"label": np.where(third, np.nan, logged["label"]), "given": logged["given"] * ~third}
    categories = {key: cells.names for key, cells in known.features.items()}
    target, scores, labels = _outcomes(rows, logged)
    blank = Coded(np.zeros(labels.size, np.int64), (MISSING,))
    found = LabeledRows(
        target,
        logged["t"],
        scores,
        np.nan_to_num(labels).astype(np.float64 if target.task == "regression" else np.int64),
        logged.get("id", blank),
        logged.get("version", blank),
        {key: spelled_alike(columns[key], categories.get(key, ())) for key in model.trained_features},
        {key: spelled_alike(columns[key], known.segments.get(key, ())) for key in model.watched_segments},
        logged.get("weight"),
    )
    # A label without a time has always been known.
    label_times = np.fmax(_readable(logged["known_from"]), found.times) if rows.labels.time else None
    corrects = logged.get("corrects", np.zeros(labels.size)) == 1
    return Predictions(found, logged["given"] > 0, ~np.isnan(labels), label_times, corrects)


def _fetch_labeled(
    rows: Rows, window: Window, now: float, types: Mapping[str, FeatureType | None]
) -> tuple[dict[str, Any], dict[str, Column]]:
    """Every prediction, with or without a label, in time order."""
    assert rows.labels is not None
    numbers = ["t", "given", *["raw_score"] * bool(rows.score), *(f"p{at}" for at in range(len(rows.probabilities)))]
    numbers += ["weight"] * bool(rows.weight) + ["corrects"] * rows.labels.may_be_corrected
    own = {key: Field(key, Role.NUMBER) for key in (*numbers, *["known_from"] * bool(rows.labels.time))}
    own |= {
        key: Field(key, Role.TEXT) for key in ["predicted"] * bool(rows.predicted) + ["version"] * bool(rows.version)
    }
    own |= {"found": Field("found", Role.TEXT)} if rows.labels.positive is not None else {}
    own["label"] = Field("label", Role.TEXT if rows.predicted or rows.probabilities else Role.NUMBER)
    slices, notes = [Slice(rows.time, [(window.start, window.end)])], list[str]()

    def query(named: dict[str, Field]) -> str:
        # The relation's own columns are told from features of the same name by identity.
        logged = {alias: field.name for alias, field in named.items() if any(field is mine for mine in own.values())}
        extra = {alias: field for alias, field in named.items() if alias not in logged}
        stages, columns = Query(), listed(logged | {alias: alias for alias in extra})
        return stages.ending(f"SELECT {columns} FROM {rows.add_to(stages, slices, now, extra)}")

    fields = own | ({"id": rows.id._replace(role=Role.TEXT)} if rows.id else {})
    logged, columns = inferred_columns(partial(fetch, rows.table.engine, query), rows.table, fields, types, notes)
    if columns.keys() != types.keys():
        raise DataError("; ".join(notes))
    # A join puts the rows of one batch in the order of their labels.
    times = np.asarray(logged["t"])
    order = np.lexsort((np.random.default_rng(0).random(times.size), times))
    return {k: taken(v, order) for k, v in logged.items()}, {k: taken(v, order) for k, v in columns.items()}


def _outcomes(rows: Rows, logged: Mapping[str, Any]) -> tuple[Target, Floats, Floats]:
    """The scores and the labels, with NaN for any that cannot be used."""
    assert rows.labels is not None
    kind, labels = rows.labels.kind, logged["label"]
    if not isinstance(labels, Coded):
        scores = _readable(logged["raw_score"]) if kind is LossKind.REGRESSION else _probabilities(logged["raw_score"])
        return Target(kind), scores, _readable(labels)
    named = [name for name, _ in rows.probabilities] or sorted(set(logged["predicted"].names) - {MISSING})
    labels = Coded(labels.codes, as_known(labels.names, named))
    target = Target(kind, (*named, *sorted(set(labels.names) - {MISSING, *named})))
    if len(target.classes) > limits.CLASSES:
        raise DataError(f"the labels have {len(target.classes):,} classes; the limit is {limits.CLASSES:,}")
    place = {name: float(at) for at, name in enumerate(target.classes)}

    def places(column: Coded) -> Floats:
        return np.array([place.get(name, np.nan) for name in column.names], np.float64)[column.codes]

    if rows.predicted:
        predicted = places(logged["predicted"])
        return target, np.where(np.isnan(predicted)[:, None], np.nan, target.ideal(predicted)), places(labels)
    table = _probabilities(np.column_stack([logged[f"p{at}"] for at in range(len(named))]))
    return target, np.pad(table, ((0, 0), (0, len(place) - len(named)))), places(labels)


def _readable(numbers: Floats) -> Floats:
    return np.where(numbers < READABLE_BELOW, numbers, np.nan)


def _probabilities(numbers: Floats) -> Floats:
    return np.where(np.abs(numbers - 0.5) <= 0.5 + SLACK, numbers.clip(0, 1), np.nan)


def _feed_alive_until(rows: Rows, model: Model, window: Window, now: float, log: Predictions) -> float:
    labels = rows.labels
    if labels is None or labels.absent is None:
        return math.inf
    times = None
    if labels.time:
        times = Written.of(LabelFreshness(labels, window.width).times(now), labels.time.zone, now).times
    found = Counts.of(np.ceil(log.rows.times / window.width) - 1, log.given, 1)
    rate = math.inf
    if labels.kind is LossKind.BINARY and found.rows:
        rate = float(np.nanmean(np.abs(log.rows.scores - float(labels.absent))))
    until = mature_until(replace(window, end=max(window.start, now - model.delay)), model.delay, times, found, rate)
    return math.inf if until is None else until
