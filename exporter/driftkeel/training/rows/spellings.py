"""One spelling for each class, category and label in the rows to train on, as the exporter counts them."""

from collections.abc import Collection

import numpy as np

from driftkeel.sources.rows.labels.negative import negative_spellings
from driftkeel.summaries.arrays import Bools
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import MISSING, as_known, folded
from driftkeel.tables.load_columns import Column


def spelled_alike(column: Column, known: Collection[str]) -> Column:
    """Names as the baseline spells them, and those that it lacks as most of their rows do.

    Without a baseline, the older half of the rows stands in for one.
    """
    if not isinstance(column, Coded):
        return column
    known = known or [column.names[code] for code in np.unique(column.codes[: len(column) // 2])]
    column = Coded(column.codes, as_known(column.names, known))
    counts, exact = column.counted().by_name(), set(known)
    commonest = {folded(name): name for name in sorted(counts.keys() - exact, key=lambda name: (counts[name], name))}
    return Coded(
        column.codes, tuple(name if name in exact else commonest.get(folded(name), name) for name in column.names)
    )


def has_third_label(written: Coded, is_zero: Bools, known: str | None) -> Bools:
    """Of the rows whose label is not the positive one, those that do not have the negative either."""
    sound = {MISSING, *negative_spellings(written.counted(weights=is_zero * 1.0).by_name(), known)}
    third: Bools = np.array([name not in sound for name in written.names], bool)[written.codes] & is_zero
    return third
