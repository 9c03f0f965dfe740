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
from driftkeel.stats.maturity import Arrivals, fair_age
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

    def __getitem__(self, rows: Ints) -> "LabeledRows":
        ids, versions = (Coded(column.codes[rows], column.names) for column in (self.ids, self.versions))
        features, segments = ({k: taken(v, rows) for k, v in part.items()} for part in (self.features, self.segments))
        times, scores, labels = self.times[rows], self.scores[rows], self.labels[rows]
        weights = None if self.weights is None else self.weights[rows]
        return LabeledRows(self.target, times, scores, labels, ids, versions, features, segments, weights)


def labeled_rows(
    name: str, model: Model, task: Task, folder: Path, start: float, end: float, now: float, known: Cells | None = None
) -> tuple[LabeledRows, float]:
    """The predictions of any version in `(start, end]` that have a label now, and until when they are mature.

    `known` has the baseline's spellings.
    """
    known = known or Cells()
    segments: dict[str, FeatureType | None] = dict.fromkeys(model.watched_segments, "categorical")
    with OpenTables(folder) as tables:
        mapping = ColumnMapping(model, task, None, tables)
        for source, fields in mapping.fields():
            ids = [field._replace(role=Role.TEXT) for field in fields if field.role is Role.ID]
            tables.refresh(source, [*fields, *ids, *with_both_roles(segments | model.trained_features)], now)
        rows = replace(mapping.labeled(True, mapping.is_golden()), models=((name, None),))
        assert rows.labels is not None
        # The earlier rows only show what was usual, and what is stray among them is left out.
        recent = max(start, end - model.window - model.delay)
        rows.table.check_within(rows.time, (recent, end))
        rows.check_labels((recent, min(end, now - model.delay)))
        window = Window(start, max(start, min(end, now - model.delay)), bucket_width(model.window))
        recurring_ids(rows, (window.start, window.end), now)[0].check(rows)
        logged, columns = _fetch_labeled(rows, window, now, segments | model.trained_features)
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
            np.nan_to_num(labels).astype(np.float64 if task == "regression" else np.int64),
            logged.get("id", blank),
            logged.get("version", blank),
            {key: spelled_alike(columns[key], categories.get(key, ())) for key in model.trained_features},
            {key: spelled_alike(columns[key], known.segments.get(key, ())) for key in segments},
            logged.get("weight"),
        )
        labeled = ~np.isnan(labels)
        until = _feed_alive_until(rows, model, window, now, logged)
    # With `absent`, the delay is part of what a label means.
    if labeled.any() and not (rows.labels.absent is not None and model.delay):
        arrived = _readable(logged["known_from"]) if rows.labels.change_with_time else None
        until = min(until, _mature_end(found, logged["given"] > 0, labeled, arrived, window, now))
    return found[np.flatnonzero(labeled & is_known(scores) & (logged.get("weight", 1) > 0))], until


def _mature_end(
    rows: LabeledRows, given: Bools, labeled: Bools, label_times: Floats | None, window: Window, now: float
) -> float:
    """As the outcome signal finds it. With `absent`, a row is `labeled` although none was `given`."""
    buckets, classes = np.ceil(rows.times / window.width) - 1, rows.target.strata(rows.labels[labeled])
    older, wait, fair_until = classes.size // 2 + 1, None, math.inf
    if label_times is not None and given.any():
        delays = np.nan_to_num(label_times - rows.times).clip(0)
        # The newest of the rows has waited a while already.
        wait = float(np.sqrt(np.mean((delays[given] - (now - window.end)).clip(0) ** 2)))
        # Only rows tell how long each class takes, which shows a late class that is too rare to dent the coverage.
        awaited = ~given & (rows.times > now - fair_age(delays[labeled][:older], classes[:older]))
        fair_until = float(np.nextafter(rows.times[awaited].min(), -math.inf)) if awaited.any() else math.inf
    rate = float(classes[:older].mean()) if rows.target.kind is LossKind.BINARY else None
    by_class = Counts.of(buckets[labeled], classes, 1)
    end = Arrivals(window, Counts.of(buckets, given, 1), by_class, wait, rate, has_earlier=True).mature_end()
    return min(window.start if end is None else end, fair_until)


def _fetch_labeled(
    rows: Rows, window: Window, now: float, types: Mapping[str, FeatureType | None]
) -> tuple[dict[str, Any], dict[str, Column]]:
    """Every prediction, with or without a label, in time order."""
    assert rows.labels is not None
    numbers = ["t", "given", *["raw_score"] * bool(rows.score), *(f"p{at}" for at in range(len(rows.probabilities)))]
    numbers += ["weight"] * bool(rows.weight)
    own = {key: Field(key, Role.NUMBER) for key in (*numbers, *["known_from"] * rows.labels.change_with_time)}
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


def _feed_alive_until(rows: Rows, model: Model, window: Window, now: float, logged: Mapping[str, Any]) -> float:
    labels = rows.labels
    if labels is None or labels.absent is None:
        return math.inf
    times = None
    if labels.time:
        times = Written.of(LabelFreshness(labels, window.width).times(now), labels.time.zone, now).times
    found = Counts.of(np.ceil(logged["t"] / window.width) - 1, logged["given"], 1)
    rate = math.inf
    if labels.kind is LossKind.BINARY and found.rows:
        rate = float(np.nanmean(np.abs(logged["raw_score"] - float(labels.absent)).clip(0, 1)))
    until = mature_until(replace(window, end=max(window.start, now - model.delay)), model.delay, times, found, rate)
    return math.inf if until is None else until
