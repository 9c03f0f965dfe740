"""How much of a difference between two models may be chance."""

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints

_CENTRING_BLOCK = 100
# Of a sum of squares, in standard deviations.
_UNMISTAKABLE = 4.0
# The share of a variance that rounding may leave, where the other columns explain all of it.
_ROUNDING = 1e-4


def standard_error(gains: Floats, groups: Ints | None = None) -> float:
    """Of the mean of rows in the order of time. Rows of one group, and neighbours that are alike, count as fewer."""
    centred = gains - gains.mean()
    sums = centred if groups is None else np.bincount(groups, centred)
    return float(np.sqrt(sums @ sums * (1 + autocorrelation(gains))) / gains.size)


def autocorrelation(errors: Floats) -> float:
    """How many other rows repeat what one row says: twice the sum of the autocorrelations that stand out from noise."""
    # Centred block by block, so that a trend or a step is not taken for correlation.
    blocks = np.array_split(errors, max(errors.size // _CENTRING_BLOCK, 1))
    centred = np.concatenate([block - block.mean() for block in blocks])
    total = 0.0
    for lag in range(1, blocks[0].size):
        correlation = float(centred[lag:] @ centred[:-lag]) / max(float(centred @ centred), 1e-300)
        if correlation < 3 / np.sqrt(errors.size):
            break
        total += 2 * correlation
    return total


def explained_share(columns: Floats, values: Floats, given: list[Floats], groups: Ints | None = None) -> float:
    """The columns' share of the variance that those `given` leave, or 0 where that may be chance."""
    (left, used), (still_left, all_used) = residuals(values, given), residuals(values, [*given, columns])
    before, after, added = float(np.vdot(left, left)), float(np.vdot(still_left, still_left)), all_used - used
    chance = after / max(len(values) - all_used, 1) * (added + _UNMISTAKABLE * np.sqrt(2 * added))
    if groups is not None:
        gains = ((left - still_left) * still_left).reshape(len(values), -1).sum(axis=1)
        chance *= max(standard_error(gains, groups) / (standard_error(gains) or 1), 1) ** 2
    return 1 - after / before if before - after > max(chance, _ROUNDING * len(values) * values.var()) else 0.0


def residuals(values: Floats, columns: list[Floats]) -> tuple[Floats, int]:
    """What least squares with an intercept leaves, and the number of inputs that it took."""
    design = np.column_stack([np.zeros(len(values)), *columns])
    design = (design - design.mean(axis=0)) / np.maximum(design.std(axis=0), 1e-30)
    centred = values - values.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)
    return centred - design @ weights, int(rank)
