"""Finds columns filled in after the outcome. A model that learns from one wins every trial, and then fails."""

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.rows.labeled_rows import LabeledRows

_MOST_ROWS = 20_000
# Shares of a variance: of the label's, that matters, and of the score's, that shows that the model reads a column.
_TELLS, _READS = 0.002, 0.1
# Of a sum of squares, in standard deviations.
_UNMISTAKABLE = 4.0


def leaking_features(rows: LabeledRows, reference_rows: int) -> list[str]:
    """The features that the deployed model does not read, but that told the label before the change.

    A feature that the model reads was known in time, and one that began to matter with the change is a real cause.
    Any other that beats the model cannot be told from a leak. A column is judged on the first rows in which it varies.
    """
    leaks, size = [], min(reference_rows, _MOST_ROWS)
    for name, column in rows.features.items():
        cells = cells_of(column, slice(None))
        first = int(np.argmax(cells != cells[0]))
        among = np.arange(first, min(first + size, len(rows)))
        if _leaks(name, rows[among], cells[among]):
            leaks.append(name)
    return leaks


def _leaks(name: str, rows: LabeledRows, cells: Ints) -> bool:
    target, own = rows.target, np.equal.outer(cells, np.unique(cells))
    labels, scores = target.ideal(rows.labels), target.linear(rows.scores)
    if not _explains(own, labels, [rows.scores, scores], _TELLS):
        return False
    # A leak goes with the score only by way of the label.
    encoding = Encoding.of(rows.features)
    inputs = {key: encoding.inputs(key, column) for key, column in rows.features.items()}
    return not _explains(np.column_stack([own, inputs.pop(name)]), scores, [labels, *inputs.values()], _READS)


def _explains(columns: Floats, values: Floats, given: list[Floats], share: float) -> bool:
    """Whether the columns explain this share of the variance that those `given` leave, by more than chance."""
    before, used = _unexplained(values, given)
    after, all_used = _unexplained(values, [*given, columns])
    added, variance = all_used - used, after / max(len(values) - all_used, 1)
    return bool(added and before - after > max(share * before, variance * (added + _UNMISTAKABLE * np.sqrt(2 * added))))


def _unexplained(values: Floats, columns: list[Floats]) -> tuple[float, int]:
    """The sum of squares that least squares leaves, and the number of inputs that it took."""
    design = np.column_stack(columns).astype(np.float64)
    design = (design - design.mean(axis=0)) / np.maximum(design.std(axis=0), 1e-30)
    centred = values - values.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(design, centred, rcond=1e-8)
    return float(((centred - design @ weights) ** 2).sum()), int(rank)
