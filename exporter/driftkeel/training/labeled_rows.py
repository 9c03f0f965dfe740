"""A model's labeled rows themselves, to train on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from driftkeel.config.model import Model
from driftkeel.config.rows import FeatureType
from driftkeel.errors import DataError
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.label_freshness import LabelFreshness, mature_until
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.summaries.arrays import Floats, floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window, bucket_width
from driftkeel.tables.fields import Field, Role, Slice
from driftkeel.tables.load_columns import Column, fetch, fetchable_id, inferred_columns, taken, with_both_roles
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.text import Query, listed


@dataclass(frozen=True, eq=False)
class LabeledRows:
    """Predictions that have a mature label, in time order. A score is NaN where none was logged."""

    times: Floats
    features: dict[str, Column]
    scores: Floats
    labels: Floats
    # Blank where none was logged.
    ids: Column


def labeled_rows(
    name: str,
    model: Model,
    folder: Path,
    start: float,
    end: float,
    now: float,
    features: Sequence[str] | Mapping[str, FeatureType | None],
) -> LabeledRows:
    """The predictions of any version made in `(start, end]`, with the labels that the monitor would give them now."""
    types = dict(features) if isinstance(features, Mapping) else {key: model.features.get(key) for key in features}
    if model.task == "multiclass" or model.columns.probabilities:
        raise DataError(f"{name} has classes, and only rows with a score can be trained on")
    with OpenTables(folder) as tables:
        mapping = ColumnMapping(model, model.task or "binary", None, tables)
        for source, fields in mapping.fields():
            tables.refresh(source, [*fields, *with_both_roles(types)], now)
        rows = replace(mapping.labeled(False, mapping.is_golden()), models=((name, None),))
        assert rows.labels is not None
        rows.table.check(rows.time)
        rows.labels.table.check(rows.labels.time, blanks=True)
        window = Window(start, max(start, min(end, now - model.delay)), bucket_width(model.window))
        logged, columns, ids = _fetch_labeled(rows, window, now, types)
        times, scores, labels = logged["t"], logged["raw_score"], logged["label"]
        usable = (labels < READABLE_BELOW) & (times <= _mature_until(rows, model, window, now, logged))
        order = np.flatnonzero(usable)[np.argsort(times[usable], kind="stable")]
        scores = np.where(scores < READABLE_BELOW, scores, np.nan)
        columns = {key: taken(columns[key], order) for key in types}
        return LabeledRows(times[order], columns, scores[order], labels[order], taken(ids, order))


def _fetch_labeled(
    rows: Rows, window: Window, now: float, types: Mapping[str, FeatureType | None]
) -> tuple[dict[str, Floats], dict[str, Column], Column]:
    own = {key: Field(key, Role.NUMBER) for key in ("t", "raw_score", "label", "given")}
    slices, notes = [Slice(rows.time, [(window.start, window.end)])], list[str]()

    def query(named: dict[str, Field]) -> str:
        # The relation's own columns are told from features of the same name by identity.
        logged = {alias: field.name for alias, field in named.items() if any(field is mine for mine in own.values())}
        extra = {alias: field for alias, field in named.items() if alias not in logged}
        stages, columns = Query(), listed(logged | {alias: alias for alias in extra})
        return stages.ending(f"SELECT {columns} FROM {rows.add_to(stages, slices, now, extra)}")

    fields = own | ({"id": fetchable_id(rows.id, rows.table)} if rows.id else {})
    logged, columns = inferred_columns(partial(fetch, rows.table.engine, query), rows.table, fields, types, notes)
    if columns.keys() != types.keys():
        raise DataError("; ".join(notes))
    ids = logged.pop("id", np.full(len(logged["t"]), np.nan))
    return {key: floats(column) for key, column in logged.items() if not isinstance(column, Coded)}, columns, ids


def _mature_until(rows: Rows, model: Model, window: Window, now: float, logged: Mapping[str, Floats]) -> float:
    labels = rows.labels
    if labels is None or labels.absent is None:
        return math.inf
    times = LabelFreshness(labels, window.width).times(now) if labels.time else None
    found = Counts.of(np.ceil(logged["t"] / window.width) - 1, logged["given"], 1)
    rate = float(np.nanmean(np.abs(logged["raw_score"] - float(labels.absent)).clip(0, 1))) if found.rows else 0.0
    until = mature_until(replace(window, end=max(window.start, now - model.delay)), model.delay, times, found, rate)
    return math.inf if until is None else until
