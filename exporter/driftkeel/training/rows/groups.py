"""Which rows are about the same customer, so that no model is graded on one that it could know by heart."""

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import MISSING
from driftkeel.training.rows.labeled_rows import LabeledRows

# A value that more of the rows share is a place or a product. It will come again, and cannot be held out.
_LARGEST_SHARE = 0.1
_FEWEST_PAIRS = 50
# A feature names the customer if labels differ at most this often within a value, against between neighbouring ones.
_MOST_DISAGREEMENT = 0.6


def groups_of(rows: LabeledRows) -> Ints | None:
    """By id or, where each prediction has a new one, by a feature so fine that it gives the customer away."""
    ids = np.where(np.equal(rows.ids.names, MISSING)[rows.ids.codes], np.nan, rows.ids.codes)
    strata = rows.target.strata(rows.labels)
    numbers = (_shared(column) for column in rows.features.values() if not isinstance(column, Coded))
    keys = _shared(ids)
    if np.isnan(keys).all():
        keys = next((column for column in numbers if _names_customers(column, strata)), keys)
    return None if np.isnan(keys).all() else np.unique(keys, return_inverse=True, equal_nan=False)[1]


def _shared(values: Floats) -> Floats:
    """NaN in place of a value that no other row has, or that too many have."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(((counts > 1) & (counts <= _LARGEST_SHARE * values.size))[codes], values, np.nan)


def _names_customers(values: Floats, strata: Ints) -> bool:
    known = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))
    order = known[values[known].argsort(kind="stable")]
    same, differ = np.diff(values[order]) == 0, np.diff(strata[order]) != 0
    return bool(
        differ[~same].sum() >= _FEWEST_PAIRS and differ[same].mean() < _MOST_DISAGREEMENT * differ[~same].mean()
    )
