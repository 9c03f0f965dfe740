"""What a labeled prediction adds to `Losses`, for each kind of model.

| Kind             | loss                       | score          | hit           | cell of | squared error        |
|------------------|----------------------------|----------------|---------------|---------|----------------------|
| `binary`         | -ln P(label), clipped      | the score      | label is 1    | score   | (score - label)^2    |
| `probabilities`  | -ln P(label), clipped      | the highest P  | top is label  | loss    | (score - hit)^2      |
| `classes`        | 1 if wrong, else 0         | 0              | class is label| loss    | 0                    |
| `regression`     | abs(score - label)         | the score      | never         | loss    | (score - label)^2    |

A row with no prediction or no label adds nothing. A label without a probability column has P = 0.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.precision import CLIP
from driftkeel.summaries.tally import Losses

BINARY_CLASSES = ("0", "1")


class LossKind(StrEnum):
    BINARY = "binary"
    PROBABILITIES = "probabilities"
    CLASSES = "classes"
    REGRESSION = "regression"


@dataclass(frozen=True, eq=False)
class Graded:
    """The table's columns for rows in memory. `known` is false for a row that adds nothing."""

    kind: LossKind
    known: Bools
    loss: Floats
    score: Floats
    hit: Bools
    squared_error: Floats

    @classmethod
    def binary(cls, scores: Floats, labels: Floats) -> "Graded":
        """Labels are 1, 0 or NaN."""
        hit, error = labels == 1, scores - labels
        return cls(
            LossKind.BINARY, ~np.isnan(error), log_loss(np.where(hit, scores, 1 - scores)), scores, hit, error**2
        )

    @classmethod
    def probabilities(cls, of_label: Floats, highest: Floats, correct: Bools, known: Bools) -> "Graded":
        return cls(LossKind.PROBABILITIES, known, log_loss(of_label), highest, correct, (highest - correct) ** 2)

    @classmethod
    def classes(cls, correct: Bools, known: Bools) -> "Graded":
        nothing = np.zeros(correct.size)
        return cls(LossKind.CLASSES, known, np.where(correct, 0.0, 1.0), nothing, correct, nothing)

    @classmethod
    def regression(cls, scores: Floats, labels: Floats) -> "Graded":
        error = scores - labels
        return cls(LossKind.REGRESSION, ~np.isnan(error), np.abs(error), scores, np.zeros(error.size, bool), error**2)

    def tally(self, grid: Grid, buckets: ArrayLike = 0, among: Bools | bool = True, weights: ArrayLike = 1.0) -> Losses:
        cells = 2 * grid.cells(self.score if self.kind is LossKind.BINARY else self.loss) + self.hit
        keep = self.known & among
        columns = (
            np.broadcast_to(buckets, cells.shape),
            cells,
            np.broadcast_to(weights, cells.shape),
            self.loss,
            self.score,
            self.squared_error,
        )
        bucket, cell, weight, *measures = columns if keep.all() else (column[keep] for column in columns)
        return Losses.of(bucket, cell, weight, *(weight * measure for measure in measures))


def log_loss(probability_of_label: Floats) -> Floats:
    return -np.log(np.clip(probability_of_label, CLIP, 1 - CLIP))


Task = Literal["binary", "multiclass", "regression"]
