"""Which rows are about the same customer, so that no model is graded on one that it could know by heart."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import MISSING
from driftkeel.training.rows.labeled_rows import LabeledRows

# A value that more of the rows share is a place or a product. It will come again, and cannot be held out.
_LARGEST_SHARE = 0.1
_FEWEST_PAIRS = 50
_MOST_COMBINED, _MOST_VISITS = 12, 50
# A feature names the customer if labels differ at most this often within a value, against between neighbouring ones.
_MOST_DISAGREEMENT = 0.6


def groups_of(rows: LabeledRows) -> Ints | None:
    """By id or, where each prediction has a new one, by features so fine that they give the customer away."""
    ids = np.where(np.equal(rows.ids.names, MISSING)[rows.ids.codes], np.nan, rows.ids.codes)
    keys, strata = _shared(ids), rows.target.strata(rows.labels)
    if np.isnan(keys).all():
        # A feature that wobbles between visits names only the few customers for whom it came out the same.
        naming = (one for one in map(_shared, _signatures(rows)) if _names_customers(one, strata))
        keys = min(naming, key=lambda one: np.isnan(one).sum(), default=keys)
    return None if np.isnan(keys).all() else np.unique(keys, return_inverse=True, equal_nan=False)[1]


def _signatures(rows: LabeledRows) -> Iterator[Floats]:
    """Each number alone. Then the features that repeat, together: all but one, since one may tick on, or all."""
    yield from (column for column in rows.features.values() if not isinstance(column, Coded))
    columns = (column.codes if isinstance(column, Coded) else column for column in rows.features.values())
    codes = [np.unique(column, return_inverse=True)[1] for column in columns]
    steady = sorted((one for one in codes if one.max() < len(rows) / 2), key=np.max)[-_MOST_COMBINED:]
    for kept in (*combinations(steady, max(len(steady) - 1, 0)), steady):
        if len(kept) > 1:
            signature = np.unique(np.column_stack(kept), axis=0, return_inverse=True)[1].ravel()
            # A few large groups are kinds of customer, and will come again.
            if signature.max() * _MOST_VISITS > len(rows):
                yield signature.astype(np.float64)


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
