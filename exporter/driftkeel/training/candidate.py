"""Fits a candidate after a change, and decides whether it replaces the current model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit, out_of_sample, score

FEWEST_ROWS = 60

_FEWEST_OF_EACH_CLASS = 3
# Candidates are judged on the last part of the changed rows, in steps, each scored by a fit on the rows before it.
_TRIAL = np.array([0.6, 0.73, 0.87, 1.0])
# Where else a training window may start, in multiples of the changed rows before or after the onset.
_OTHER_STARTS = (0.3, -1, -3, -15)
# A window is thin, and more rows would still clearly help, below this many for each weight of a linear model.
_AMPLE_ROWS = 400
_AMPLE_RARER_ROWS = 40


@dataclass(frozen=True, eq=False)
class Promotion:
    estimator: Estimator
    # The first row that it was fitted on.
    first_row: int
    # Out-of-sample scores of the last rows, for the new baseline.
    scores: Floats
    provisional: bool
    detail: str


@dataclass(frozen=True)
class Rejection:
    detail: str


def train(factory: Factory, rows: Labeled, current_scores: Floats, onset: int) -> Promotion | Rejection:
    """`current_scores` are what the deployed model said of each row, and `onset` is the first changed row."""
    changed = rows[onset:]
    if len(changed) < FEWEST_ROWS or changed.rarer_class_rows < _FEWEST_OF_EACH_CLASS:
        return Rejection(
            f"{len(changed):,} labeled rows, {changed.rarer_class_rows:,} of the rarer class; "
            f"{FEWEST_ROWS} and {_FEWEST_OF_EACH_CLASS} are needed"
        )
    cuts = [onset + int(part * len(changed)) for part in _TRIAL]
    later = rows[cuts[0] :]
    first, loss = _best_window(factory, rows, onset, cuts)
    current = later.losses(current_scores[cuts[0] :]).mean()
    detail = f"log loss {loss:.4f} against the current model's {current:.4f}, on the latest {len(later):,} rows"
    if not loss < current:
        return Rejection(detail)
    window = rows[first:]
    scores = out_of_sample(factory, window, max(onset - first, 0))
    return Promotion(fit(factory, window), first, scores, _is_thin(changed), detail)


def _best_window(factory: Factory, rows: Labeled, onset: int, cuts: list[int]) -> tuple[int, float]:
    """The start that does best on later rows, and its loss there."""

    def trial(first: int) -> Floats:
        scores = [score(fit(factory, rows[first:cut]), rows[cut:end].X) for cut, end in pairwise(cuts)]
        return rows[cuts[0] :].losses(np.concatenate(scores))

    from_onset = trial(onset)
    best, least = onset, from_onset.mean()
    for first in sorted({max(onset + int(step * (len(rows) - onset)), 0) for step in _OTHER_STARTS} - {onset}):
        losses = trial(first)
        # The onset is the better guess unless another start wins by more than noise.
        if losses.mean() < min(least, from_onset.mean() - (losses - from_onset).std() / np.sqrt(losses.size)):
            best, least = first, losses.mean()
    return best, float(least)


def _is_thin(rows: Labeled) -> bool:
    weights = int(rows.X.shape[1]) + 1
    return len(rows) < _AMPLE_ROWS * weights or rows.rarer_class_rows < _AMPLE_RARER_ROWS * weights
