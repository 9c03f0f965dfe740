"""How much of a difference between two models' losses may be chance."""

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints

_CENTRING_BLOCK = 100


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
