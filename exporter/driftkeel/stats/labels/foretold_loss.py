"""How much loss an output foretells: an unsure class is more often wrong, and a large amount further off."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.summaries.arrays import Floats, floats
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.tally import Counts, Losses

# Labels are selected if that moves their loss by this share, and by so many standard errors.
_SELECTED, _SURE = 0.03, 3.5


@dataclass(frozen=True)
class ForetoldLoss:
    """A straight line through a baseline's rows. The score is a regression's output, or the highest probability."""

    mean_score: float
    score_spread: float
    mean_loss: float
    # In parts of the mean loss.
    slope: float

    @classmethod
    def of(cls, kind: LossKind, losses: Losses, score_spread: float) -> "ForetoldLoss | None":
        """`score_spread` is needed for a regression, whose sums do not hold it."""
        mean = _mean_score(losses)
        if kind is LossKind.PROBABILITIES:
            squares = losses.squared_error_sums.sum() + (2 * losses.score_sums - losses.counts) @ losses.hits
            score_spread = float(np.sqrt(max(squares / losses.rows - mean**2, 0)))
        if kind not in (LossKind.PROBABILITIES, LossKind.REGRESSION) or not (score_spread > 1e-6 and losses.mean_loss):
            return None
        covariance = (losses.loss_sums / losses.counts) @ (losses.score_sums - mean * losses.counts) / losses.rows
        return cls(mean, score_spread, losses.mean_loss, float(covariance) / score_spread**2 / losses.mean_loss)

    def sums(self, losses: Losses) -> Floats:
        """For each entry: the loss that its scores foretold."""
        return self.mean_loss * (losses.counts + self.slope * (losses.score_sums - self.mean_score * losses.counts))

    def inflation(self, error: ArrayLike) -> Floats:
        """The part of that which comes from a regression's signed error. Amounts that are too high are no harder."""
        return floats(np.maximum(self.mean_loss * self.slope * np.asarray(error), 0))

    def selection(self, labeled: Losses, unlabeled: Counts) -> float | None:
        """By what factor the choice of the predictions to label moves their loss, if it surely does."""
        if not (labeled.rows and unlabeled.rows):
            return None
        every = float(labeled.score_sums.sum() + unlabeled.value_sums.sum()) / (labeled.rows + unlabeled.rows)
        # The baseline's rows may have been chosen in the same way.
        chosen = self._at(_mean_score(labeled))
        ratio = float(np.median([1, chosen, chosen / self._at(every)]))
        by_chance = _SURE * abs(self.slope) * self.score_spread / np.sqrt(labeled.rows)
        return ratio if abs(ratio - 1) > max(_SELECTED, by_chance) else None

    def _at(self, score: float) -> float:
        # Far from the baseline's scores, the line would reach zero.
        return max(1 + self.slope * (score - self.mean_score), 0.1)


def tilted_to(losses: Losses, ratio: float) -> Floats:
    """Weights that make the mean loss so many times as high."""
    each = losses.loss_sums / losses.counts
    tilts = (each + losses.mean_loss / 10) ** np.linspace(-3, 3, 601)[:, None]
    means = tilts @ losses.loss_sums / (tilts @ losses.counts)
    weights: Floats = tilts[np.abs(means - ratio * losses.mean_loss).argmin()]
    return weights


def _mean_score(losses: Losses) -> float:
    return float(losses.score_sums.sum()) / losses.rows
