"""Finds columns filled in after the outcome. A model that learns from one wins every trial, and then fails."""

from collections.abc import Collection

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.rows.labeled_rows import LabeledRows

_MOST_ROWS = 10_000
# The share of the label's variance that is worth a doubt.
_LEAST_SHARE = 0.005
# Of a sum of squares, in standard deviations.
_UNMISTAKABLE = 4.0
# The share of a variance that rounding may leave, where the other columns explain all of it.
_ROUNDING = 1e-4


def leaking_features(rows: LabeledRows, reference_rows: int) -> list[str]:
    """The features that told the label before the change, and more than the deployed model made of them.

    One that the model reads was known in time, and one that began to matter with the change is a real cause.
    Any other that beats the model cannot be told from a leak.
    """
    size, sample = min(reference_rows, _MOST_ROWS), rows[np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)]
    told = {name: _share_of_label(name, rows, size) for name in rows.features}
    suspects = [name for name, share in told.items() if share > _LEAST_SHARE]
    suspects = [name for name in suspects if told[name] > _share_of_score(name, sample, {name})]
    # Two features that say the same hide each other's part in the score.
    return [name for name in suspects if told[name] > _share_of_score(name, sample, suspects)]


def _share_of_label(name: str, rows: LabeledRows, size: int) -> float:
    """What it adds to the score, on the first rows in which it varies."""
    cells = cells_of(rows.features[name], slice(None))
    rows = rows[np.arange(len(rows))[np.argmax(cells != cells[0]) :][:size]]
    scores = [rows.scores, rows.target.linear(rows.scores)]
    return _explained(_inputs(rows.features[name]), rows.target.ideal(rows.labels), scores)


def _share_of_score(name: str, rows: LabeledRows, ignored: Collection[str]) -> float:
    """A leak goes with the score only by way of the label and the other features."""
    others = [_inputs(column) for key, column in rows.features.items() if key not in ignored]
    given = [rows.target.ideal(rows.labels), *others]
    return _explained(_inputs(rows.features[name]), rows.target.linear(rows.scores), given)


def _inputs(column: Column) -> Floats:
    """A 0/1 input for each cell, and any numbers themselves."""
    cells = cells_of(column, slice(None))
    numbers = [] if isinstance(column, Coded) else [Encoding.of({"": column}).matrix({"": column})]
    return np.column_stack([np.equal.outer(cells, np.unique(cells)), *numbers])


def _explained(columns: Floats, values: Floats, given: list[Floats]) -> float:
    """The columns' share of the variance that those `given` leave, or 0 where that may be chance."""
    before, used = _unexplained(values, given)
    after, all_used = _unexplained(values, [*given, columns])
    added = all_used - used
    chance = after / max(len(values) - all_used, 1) * (added + _UNMISTAKABLE * np.sqrt(2 * added))
    return 1 - after / before if before - after > max(chance, _ROUNDING * len(values) * values.var()) else 0.0


def _unexplained(values: Floats, columns: list[Floats]) -> tuple[float, int]:
    """The sum of squares that least squares leaves, and the number of inputs that it took."""
    design = np.column_stack(columns).astype(np.float64)
    design = (design - design.mean(axis=0)) / np.maximum(design.std(axis=0), 1e-30)
    centred = values - values.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)
    return float(((centred - design @ weights) ** 2).sum()), int(rank)
