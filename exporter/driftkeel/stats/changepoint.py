"""When a distribution changed, and which stretch of time stands out."""

import numpy as np

from driftkeel.summaries.arrays import Floats

# Start times whose log likelihood is this close to the best are as plausible as it is.
_PLAUSIBLE = 1.0


def first_changed_bucket(by_bucket: Floats, expected: Floats, epsilon: float) -> int:
    """The row of `by_bucket` from which on the counts are best explained by shares other than those expected.

    `expected` has shares, or counts for each row. Of the plausible rows it takes the last, since rows from before a
    change do a retrain more harm than a few lost.

    >>> first_changed_bucket(np.array([[50, 50], [49, 51], [90, 10], [88, 12.0]]), np.array([0.5, 0.5]), 1e-4)
    2
    """
    after, usual = (np.cumsum(side[::-1], axis=0)[::-1] for side in np.broadcast_arrays(by_bucket, expected))
    shares, usual = (side / np.maximum(side.sum(axis=1, keepdims=True), 1e-300) for side in (after, usual))
    fit = (after * np.log((shares + epsilon) / (usual + epsilon))).sum(axis=1)
    return int(np.flatnonzero(fit >= fit.max() - _PLAUSIBLE)[-1])


def heaviest_run(weights: Floats) -> slice:
    """The shortest of the consecutive stretches that have the largest sum. Empty where no weight is positive.

    >>> heaviest_run(np.array([1, -3, 0, 2, -1, 2, 0, -5.0]))
    slice(3, 6, None)
    """
    running = np.concatenate([[0], np.cumsum(weights)])
    stop = int(np.argmax(running - np.minimum.accumulate(running)))
    return slice(stop - int(np.argmin(running[stop::-1])), stop)
