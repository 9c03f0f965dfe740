"""Slow labels show a change when it may be long over. The first labels of the newest predictions can tell."""

import numpy as np

from driftkeel.stats.labels.maturity import MATURE_SHARE
from driftkeel.summaries.arrays import Bools, Floats, Ints, sum_by
from driftkeel.training.noise import standard_error
from driftkeel.training.rows.labeled_rows import Predictions

_FEWEST_LABELS = 30
# Each kind of label is cut into so many bands of the loss that it met with.
_BANDS = 5
# In standard errors.
_SURELY = 2.5


def has_passed(log: Predictions, before: Bools, changed: Bools, after: Bools) -> bool:
    """Whether the newer half of the labels `after` a change are surely more like those `before` it than like its own.

    Some labels come sooner than others. So the earlier rows are made to look as they would have at the same age or,
    without label times, to have the same share of each label.
    """
    rows, given = log.rows, log.given
    if min((given & part).sum() for part in (before, changed, after)) < _FEWEST_LABELS:
        return False
    cells, strata = _cells(log)
    newest = after & (rows.times >= np.median(rows.times[after & given]))
    if log.label_times is None:
        # Nothing would tell mistakes that are late from fewer mistakes.
        if rows.target.classes and given[newest].mean() < MATURE_SHARE * given[before].mean():
            return False
        newest &= given
        shares = [given * _as_common_as(strata[newest], strata, part & given) for part in (before, changed)]
    else:
        # The feed may be behind, and its last load may be a part.
        fed_until = log.label_times[given].max()
        ages = np.sort(fed_until - rows.times[newest])
        shares = [given * (1 - np.searchsorted(ages, log.label_times - rows.times, side="right") / ages.size)] * 2
        is_unknown = newest & (log.label_times >= fed_until)
        cells = np.where(is_unknown | _may_be_corrected(log, log.label_times - rows.times, before), 0, cells)
    size = int(cells.max()) + 1
    usual, unusual = (
        _mix(cells[part], share[part], size, log.label_times is not None)
        for part, share in zip((before, changed), shares, strict=True)
    )
    direction = np.log(unusual / unusual.sum() * usual.sum() / usual)
    old, new = (mix @ direction / mix.sum() for mix in (usual, unusual))
    # Two samples of the same differ by about this much.
    by_chance = size * (1 / usual.sum() + 1 / unusual.sum())
    seen = direction[cells[newest]]
    error = standard_error(seen, rows.ids.codes[newest] if len(rows.ids.names) > 1 else None)
    return bool(new - old > 3 * by_chance and seen.mean() + _SURELY * error < (old + new - by_chance) / 2)


def _cells(log: Predictions) -> tuple[Ints, Ints]:
    """Each prediction's cell, which is 0 without a label, and its kind of label."""
    rows, given = log.rows, log.given
    cells, strata = np.zeros((2, len(rows)), np.int64)
    losses = rows.target.losses(rows.scores, rows.labels)
    strata[given] = rows.target.strata(rows.labels[given])
    for stratum in np.unique(strata[given]):
        own = given & (strata == stratum)
        cuts = np.unique(np.quantile(losses[own], np.arange(1, _BANDS) / _BANDS))
        cells[own] = 1 + _BANDS * stratum + np.searchsorted(cuts, losses[own])
    return np.unique(np.append(cells, 0), return_inverse=True)[1][:-1], strata


def _may_be_corrected(log: Predictions, waits: Floats, old: Bools) -> Bools:
    """The usual kind of label, where the other comes later. Until then a row may have the usual one, or none."""
    hits, old = log.rows.hits, old & log.given
    is_usual = hits == (hits[old].mean() > 0.5)
    if log.rows.target.task == "regression" or is_usual[old].all():
        return np.zeros_like(old)
    return np.asarray(is_usual & (waits[old & ~is_usual].mean() > waits[old & is_usual].mean()))


def _as_common_as(wanted: Ints, strata: Ints, among: Bools) -> Floats:
    """Weights that give the rows `among` these the wanted share of each stratum."""
    size = int(strata.max()) + 1
    ratios = np.bincount(wanted, minlength=size) / np.maximum(np.bincount(strata[among], minlength=size), 1)
    weights: Floats = (ratios / ratios[wanted].mean())[strata]
    return weights


def _mix(cells: Ints, seen: Floats, size: int, counts_unseen: bool) -> Floats:
    """Rows by cell, of which each is `seen` in part. Half a row is added, so that no cell is impossible."""
    rows = sum_by(cells, seen, size) + 0.5
    rows[0] += counts_unseen * (1 - seen).sum()
    return rows
