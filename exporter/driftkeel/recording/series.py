"""The names and ranges in the series that a Recorder writes, and that the exporter reads."""

import math
from enum import StrEnum
from functools import lru_cache

PREDICTIONS = "driftkeel_recorded_predictions_total"
OUTCOMES = "driftkeel_recorded_outcomes_total"
LOSS = "driftkeel_recorded_loss_total"

# Targets often have `model` and `version` labels of their own, and Prometheus would rename ours.
MODEL, VERSION = "ml_model", "ml_version"
RANGE, RESULT, CLASS = "ml_range", "ml_result", "ml_class"


class Result(StrEnum):
    """What a label said of its prediction."""

    # Of a class.
    RIGHT = "right"
    WRONG = "wrong"
    # Of a score.
    POSITIVE = "positive"
    NEGATIVE = "negative"
    # Of a regression's output.
    OVER = "over"
    UNDER = "under"
    UNUSABLE = "unusable"


def _decades(hundredths: tuple[int, ...], powers: range) -> list[float]:
    return [float(f"{step}e{power - 2}") for power in powers for step in hundredths]


_COARSE, _FINE = (100, 150, 200, 300, 500, 700), (*range(100, 200, 5), *range(200, 400, 10), *range(400, 1000, 25))
_TAIL = [1e-6, 1e-5, *_decades(_COARSE, range(-4, -1))]
# Finest near 0 and 1, where the loss changes fastest.
SCORE_BOUNDS = (0.0, *_TAIL, *(step / 40 for step in range(4, 37)), *(round(1 - one, 6) for one in _TAIL[::-1]), 1.0)
_POSITIVE_BOUNDS = {*SCORE_BOUNDS[1:], *_decades(_FINE, range(12))}
OUTPUT_BOUNDS = tuple(sorted({0.0, *_POSITIVE_BOUNDS, *(-bound for bound in _POSITIVE_BOUNDS)}))
ERROR_BOUNDS = (0.0, *_decades(_COARSE, range(-6, 12)))


def range_label(low: float, high: float) -> str:
    """The numbers above `low`, up to `high`.

    >>> range_label(0.25, 0.3), range_label(1000, math.inf)
    ('0.25..0.3', '1000.0..inf')
    """
    return f"{float(low)!r}..{float(high)!r}"


@lru_cache(maxsize=8192)
def parse_range(label: str) -> tuple[float, float] | None:
    """None for text that is no range."""
    try:
        low, high = map(float, label.split(".."))
    except ValueError:
        return None
    return (low, high) if low <= high and (math.isfinite(low) or math.isfinite(high)) else None
