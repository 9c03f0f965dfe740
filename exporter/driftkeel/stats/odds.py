"""Between probabilities and log odds."""

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.precision import CLIP


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def softplus(log_odds: Floats) -> Floats:
    """log(1 + exp(x)), several times faster than np.logaddexp gives it."""
    values: Floats = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return values


def logit(probabilities: Floats, clip: float = CLIP) -> Floats:
    """The log odds, of probabilities kept at least `clip` away from 0 and 1."""
    clipped = np.clip(probabilities, clip, 1 - clip)
    return np.log(clipped / (1 - clipped))
