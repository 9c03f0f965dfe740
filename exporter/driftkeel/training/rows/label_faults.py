"""Finds stretches in which the labels' feed is wrong: filled in, or in other units. A model would learn the fault."""

from collections.abc import Iterator

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.summaries.arrays import Floats
from driftkeel.training.rows.input_faults import EVIDENCE, Fault
from driftkeel.training.rows.labeled_rows import LabeledRows

# Amounts are in other units if most are so many times as large or as small as they were.
_OTHER_UNITS = 8
# The share of a stretch's labels that one value must have: of amounts, and of classes.
_FILLED, _CONSTANT = 0.2, 0.97


def label_faults(rows: LabeledRows, reference_rows: int, longest: float) -> list[Fault]:
    """The first `reference_rows` must have no such stretch. One that has lasted `longest` seconds is the new normal."""
    faults = []
    for signs in _signs(rows, reference_rows):
        earlier = signs[:reference_rows]
        if earlier[heaviest_run(earlier)].sum() > EVIDENCE / 4:
            continue
        while signs[run := heaviest_run(signs)].sum() > EVIDENCE:
            start, end = rows.times[run][[0, -1]].tolist()
            faults += [Fault("the label", start, end)] * (end - start < longest)
            signs[run] = -signs.size
    return faults


def _signs(rows: LabeledRows, reference_rows: int) -> Iterator[Floats]:
    """For each kind of fault: how far each row speaks for it."""
    labels, is_amount = rows.labels, rows.target.task == "regression"
    values, counts = np.unique(labels[reference_rows:], return_counts=True)
    for value in values[np.argsort(-counts)[: 3 if is_amount else None]]:
        # A value that was common before may really have become more so.
        if (labels[:reference_rows] == value).mean() < (_FILLED / 10 if is_amount else 0.9):
            yield (labels == value) - (_FILLED if is_amount else _CONSTANT)
    if is_amount and (usual := np.median(np.abs(labels[:reference_rows]))):
        yield (np.abs(labels) > _OTHER_UNITS * usual) - 0.5
        yield (np.abs(labels) < usual / _OTHER_UNITS) - 0.5
