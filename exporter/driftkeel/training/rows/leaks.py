"""Finds columns filled in after the outcome. A model that learns from one wins every trial, and then fails."""

from collections.abc import Collection

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.noise import explained_share, residuals
from driftkeel.training.rows.groups import groups_of
from driftkeel.training.rows.labeled_rows import LabeledRows

_MOST_ROWS = 10_000
# The share of the label's variance that is worth a doubt.
_LEAST_SHARE = 0.005


def leaking_features(rows: LabeledRows, reference_rows: int) -> list[str]:
    """The features that told the label before the change, and more than the deployed model made of them.

    One that the model read as it is logged was known in time, and one that began to matter with the change is a real
    cause. Any other that beats the model cannot be told from a leak.
    """
    size, sample = min(reference_rows, _MOST_ROWS), rows[np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)]
    told = {name: _share_of_label(name, rows, size) for name in rows.features}
    suspects = [name for name, share in told.items() if share > _LEAST_SHARE]
    unread = [name for name in suspects if told[name] > _share_of_score(name, sample, {name})]
    # Two features that say the same hide each other's part in the score.
    unread = [name for name in unread if told[name] > _share_of_score(name, sample, unread)]
    return suspects if suspects != unread and _is_overwritten(rows[np.arange(size)], unread) else unread


def _share_of_label(name: str, rows: LabeledRows, size: int) -> float:
    """What it adds to the score, on the first rows in which it varies."""
    cells = cells_of(rows.features[name], slice(None))
    rows = rows[np.arange(len(rows))[np.argmax(cells != cells[0]) :][:size]]
    told = _inputs(rows.features[name]), rows.target.ideal(rows.labels), [rows.scores, rows.target.linear(rows.scores)]
    # Groups are costly to find, and can only turn a share into chance.
    return explained_share(*told) and explained_share(*told, groups_of(rows))


def _share_of_score(name: str, rows: LabeledRows, ignored: Collection[str]) -> float:
    """A leak goes with the score only by way of the label and the other features."""
    given = [rows.target.ideal(rows.labels), *_all_inputs(rows, ignored)]
    return explained_share(_inputs(rows.features[name]), rows.target.linear(rows.scores), given)


def _is_overwritten(rows: LabeledRows, ignored: Collection[str]) -> bool:
    """Whether the logged features differ from those that the model saw, by something that the outcome wrote.

    In a sound log, the part of the score that the features do not explain comes from other inputs. It then goes with
    the label as the whole score does, only less. A leak makes it run against the label, or be the label.
    """
    labels, scores, given = rows.target.ideal(rows.labels), rows.target.linear(rows.scores), _all_inputs(rows, ignored)
    share = explained_share(labels, scores, given)
    whole, rest = (np.vdot(residuals(scores, known)[0], labels) for known in ([], given))
    least = _LEAST_SHARE if rest < 0 else max(explained_share(labels, scores, []), 0.5)
    return bool(whole > 0 and share > least)


def _all_inputs(rows: LabeledRows, ignored: Collection[str]) -> list[Floats]:
    return [_inputs(column) for name, column in rows.features.items() if name not in ignored]


def _inputs(column: Column) -> Floats:
    """A 0/1 input for each cell, and any numbers themselves."""
    cells = cells_of(column, slice(None))
    numbers = [] if isinstance(column, Coded) else [Encoding.of({"": column}).matrix({"": column})]
    return np.column_stack([np.equal.outer(cells, np.unique(cells)), *numbers])
