"""Ridge logistic regression by damped Newton steps."""

import numpy as np

from driftkeel.stats.odds import sigmoid, softplus
from driftkeel.summaries.arrays import Floats

_MOST_STEPS = 50


def fit_logistic(
    design: Floats, positives: Floats, rows: Floats, offset: Floats | float, penalty: Floats, least_gain: float
) -> tuple[Floats, float]:
    """The weights for log odds of `offset + design @ weights`, and the log likelihood that they gain over zeros.

    Each line of `design` stands for some `rows`, of which some are `positives`. The likelihood is lowered by
    `penalty @ weights**2 / 2`, and the fit ends with the first step that adds less than `least_gain` to it.

    >>> weights, gain = fit_logistic(np.ones((1, 1)), np.array([75.0]), np.array([100.0]), 0, np.zeros(1), 1e-6)
    >>> sigmoid(weights).round(3), round(gain, 2)
    (array([0.75]), 13.08)
    """

    def evaluate(weights: Floats) -> tuple[Floats, float]:
        odds = offset + design @ weights
        return sigmoid(odds), float(positives @ odds - rows @ softplus(odds) - penalty @ weights**2 / 2)

    weights, prior = np.zeros(design.shape[1]), np.diag(penalty)
    chance, start = evaluate(weights)
    best = start
    for _ in range(_MOST_STEPS):
        expected = rows * chance
        curvature = (design.T * (expected * (1 - chance))) @ design + prior
        step = np.linalg.solve(curvature, design.T @ (positives - expected) - penalty * weights)
        # A full step can overshoot where the classes nearly separate.
        while (reached := evaluate(weights + step))[1] < best - 1e-9:
            step /= 2
        weights, gain = weights + step, reached[1] - best
        chance, best = reached
        if gain < least_gain:
            break
    return weights, best - start
