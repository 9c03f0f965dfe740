"""Fits a candidate after a change, and decides whether it replaces the current model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.training.cross_fit import CrossFit
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit, score

FEWEST_ROWS = 60

_FEWEST_OF_EACH_CLASS = 3
# Candidates are judged on the last part of the changed rows, in steps, each scored by a fit on the rows before it.
_TRIAL = np.array([0.6, 0.73, 0.87, 1.0])
# Where else a training window may start, in multiples of its length. A later start suits a gradual change.
_EARLIER, _LATER = (-1, -3, -15), (0.3,)
# Where rows resemble their neighbours, a window needs this many rows for each unit of summed autocorrelation.
_ROWS_PER_AUTOCORRELATION = 400
_CENTRING_BLOCK = 100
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
    folds = CrossFit.of(factory, changed)
    first, loss = _best_window(
        factory, rows, _starts(len(rows), onset, _autocorrelation(changed.y - folds.scores)), cuts
    )
    current = later.losses(current_scores[cuts[0] :]).mean()
    detail = f"log loss {loss:.4f} against the current model's {current:.4f}, on the latest {len(later):,} rows"
    if not loss < current:
        return Rejection(detail)
    window = rows[first:]
    if first != onset:
        folds = CrossFit.of(factory, window, max(onset - first, 0))
    final = fit(factory, window)
    return Promotion(final, first, folds.scores_like(final), _is_thin(changed), detail)


def _starts(rows: int, onset: int, autocorrelation: float) -> list[int]:
    """Where a training window may start, the best guess first.

    Rows that are correlated in time say less than their number suggests. A short window of them wins any trial held
    inside the same episode, and fails once that has passed, so it is not offered.
    """
    guess = max(min(onset, rows - int(_ROWS_PER_AUTOCORRELATION * autocorrelation)), 0)
    steps = (0, *_EARLIER, *(() if autocorrelation else _LATER))
    return list(dict.fromkeys(max(guess + int(step * (rows - guess)), 0) for step in steps))


def _best_window(factory: Factory, rows: Labeled, starts: list[int], cuts: list[int]) -> tuple[int, float]:
    """The start that does best on later rows, and its loss there. The first holds unless beaten by more than noise."""

    def trial(first: int) -> Floats:
        scores = [score(fit(factory, rows[first:cut]), rows[cut:end].X) for cut, end in pairwise(cuts)]
        return rows[cuts[0] :].losses(np.concatenate(scores))

    guessed = trial(starts[0])
    best, least = starts[0], guessed.mean()
    for first in starts[1:]:
        gains = guessed - trial(first)
        noise = gains.std() * np.sqrt((1 + _autocorrelation(gains)) / gains.size)
        if gains.mean() > noise and guessed.mean() - gains.mean() < least:
            best, least = first, guessed.mean() - gains.mean()
    return best, float(least)


def _autocorrelation(errors: Floats) -> float:
    """How many other rows repeat what one row says: twice the sum of the autocorrelations that stand out from noise."""
    # Centred block by block, so that a trend or a step is not taken for correlation.
    blocks = np.array_split(errors, max(errors.size // _CENTRING_BLOCK, 1))
    centred = np.concatenate([block - block.mean() for block in blocks])
    autocorrelation = 0.0
    for lag in range(1, blocks[0].size):
        correlation = float(centred[lag:] @ centred[:-lag]) / max(float(centred @ centred), 1e-300)
        if correlation < 3 / np.sqrt(errors.size):
            break
        autocorrelation += 2 * correlation
    return autocorrelation


def _is_thin(rows: Labeled) -> bool:
    weights = int(rows.X.shape[1]) + 1
    return len(rows) < _AMPLE_ROWS * weights or rows.rarer_class_rows < _AMPLE_RARER_ROWS * weights
