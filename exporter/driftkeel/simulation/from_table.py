"""Decides which of a table's columns a simulation learns from, and in what order it sees the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftkeel.baselines.from_arrays import binary_labels
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column, taken
from driftkeel.training.estimator import Labeled
from driftkeel.training.features import Encoding
from driftkeel.wording import counted, listed

# What a prediction log holds besides features. The last three would give the answer away.
_NOT_FEATURES = ("id", "time", "version", "score", "label", "label_time")


@dataclass(frozen=True, eq=False)
class SimulationInput:
    rows: Labeled
    reference_rows: int
    batch_rows: int
    notes: tuple[str, ...] = ()
    # The first changed row, where that is known.
    change: int | None = None


def input_from_table(
    columns: Mapping[str, Column],
    *,
    label: str,
    time: str | None,
    features: Sequence[str],
    ignored: Sequence[str],
    reference_rows: int | None,
    batch_rows: int | None,
) -> SimulationInput:
    label = _named(columns, label, "--label")
    time = _named(columns, time, "--time") if time else next((n for n in columns if n.lower() == "time"), None)
    try:
        labels = binary_labels(columns[label])
    except DataError:
        raise DataError(f"{label} must hold 1 and 0, true and false, or yes and no; or give another --label") from None
    order = _order(columns, time, np.flatnonzero(~np.isnan(labels)))
    if not order.size:
        raise DataError(f"no row has a label in {label}")
    reference = max(order.size // 10, min(400, order.size // 2)) if reference_rows is None else reference_rows
    names = [_named(columns, name, "--feature") for name in features]
    names = names or [name for name in columns if name != time and name.strip().lower() not in _NOT_FEATURES]
    unwanted = {label, *(_named(columns, name, "--ignore") for name in ignored)}
    chosen = {name: taken(columns[name], order) for name in names if name not in unwanted}
    copies = [name for name, column in chosen.items() if _same_labels(column, labels[order])]
    # Text in which no value recurs, such as an id, gives no input.
    rules = Encoding.of(chosen, known_rows=reference).columns
    encoding = Encoding({name: rule for name, rule in rules.items() if rule != [] and name not in copies})
    if not encoding.columns:
        raise DataError("no column is left to learn from; name some with --feature")
    notes = [f"Features: {listed(list(encoding.columns), most=30)}. Leave out any that leaks the label with --ignore."]
    if copies:
        notes.append(f"Left out, as the label by another name: {listed(copies)}.")
    if order.size < labels.size:
        notes.append(f"Left out {counted(labels.size - order.size, 'row')} without a label{' or time' * bool(time)}.")
    rows = Labeled(encoding.matrix(chosen), labels[order].astype(np.int64))
    return SimulationInput(
        rows, reference, max(order.size // 100, 50) if batch_rows is None else batch_rows, tuple(notes)
    )


def _named(columns: Mapping[str, Column], name: str, option: str) -> str:
    alike = [column for column in columns if column.strip().lower() == name.strip().lower()]
    if name not in columns and len(alike) != 1:
        raise DataError(f"there is no column {name}; give {option} one of {listed(list(columns), most=30)}")
    return name if name in columns else alike[0]


def _order(columns: Mapping[str, Column], time: str | None, rows: Ints) -> Ints:
    if time is None:
        return rows
    times = columns[time]
    if isinstance(times, Coded):
        raise DataError(f"{time} holds neither times nor numbers; give --time-format, or another --time")
    rows = rows[~np.isnan(times[rows])]
    return rows[np.argsort(times[rows], kind="stable")]


def _same_labels(column: Column, labels: Floats) -> bool:
    try:
        other = binary_labels(column)
    except DataError:
        return False
    return np.array_equal(other, labels) or np.array_equal(other, 1 - labels)
