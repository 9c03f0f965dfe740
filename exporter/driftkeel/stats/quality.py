"""How well a model does on labeled rows: its loss, its ranking and its calibration."""

import math
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.outcomes import CLIP, LossKind, log_loss
from driftkeel.summaries.tally import Losses


@dataclass(frozen=True, eq=False)
class Ranking:
    """Score cells that have rows, in rising order: their mean score, rows, and positives, observed or expected."""

    scores: Floats
    rows: Floats
    positives: Floats

    @classmethod
    def of(cls, losses: Losses) -> "Ranking":
        cells = losses.grid_cells
        rows = sum_by(cells, losses.counts)
        used = np.flatnonzero(rows)
        positives = sum_by(cells, losses.counts * losses.hits)[used]
        return cls(sum_by(cells, losses.score_sums)[used] / rows[used], rows[used], positives)

    @property
    def negatives(self) -> Floats:
        return self.rows - self.positives

    @property
    def observed_rate(self) -> float:
        return float(self.positives.sum() / self.rows.sum())

    @property
    def accuracy(self) -> float:
        """A score above 0.5 predicts a positive."""
        return float(np.where(self.scores > 0.5, self.positives, self.negatives).sum() / self.rows.sum())

    @property
    def log_loss(self) -> float:
        losses = self.positives @ log_loss(self.scores) + self.negatives @ log_loss(1 - self.scores)
        return float(losses / self.rows.sum())

    @property
    def auc(self) -> float | None:
        """The chance that a positive outranks a negative, a tie counting half. None without both."""
        negatives = self.negatives
        pairs = self.positives.sum() * negatives.sum()
        return float(self.positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs > 0 else None

    @property
    def auc_error(self) -> float:
        """The standard error of a useless model's AUC, which bounds that of a useful one."""
        pairs = self.positives.sum() * self.negatives.sum()
        return math.sqrt((self.rows.sum() + 1) / (12 * pairs)) if pairs > 0 else math.inf

    @property
    def precision_at_k(self) -> float | None:
        """The share of positives among the k highest scores, where k is the number of positives."""
        k = self.positives.sum()
        top_rows, top_positives = (np.cumsum(np.append(0, side[::-1])) for side in (self.rows, self.positives))
        return float(np.interp(k, top_rows, top_positives) / k) if k > 0 else None


def divergence(observed: float, expected: float) -> float:
    """What expecting one rate costs in log loss per row, when another comes (Kullback-Leibler).

    >>> round(divergence(0.5, 0.1), 3)
    0.511
    """
    observed, expected = (min(max(rate, CLIP), 1 - CLIP) for rate in (observed, expected))
    return observed * math.log(observed / expected) + (1 - observed) * math.log((1 - observed) / (1 - expected))


@dataclass(frozen=True, kw_only=True)
class Quality:
    """Each is None where the kind of model, or a window with one class, does not define it."""

    accuracy: float | None = None
    auc: float | None = None
    precision_at_k: float | None = None
    brier: float | None = None
    mean_loss: float | None = None
    predicted_rate: float | None = None
    observed_rate: float | None = None


def quality_of(kind: LossKind, losses: Losses) -> Quality:
    rows, loss, score, squared_error = losses.sums.sum(axis=1).tolist()
    hit_rate = float(losses.counts @ losses.hits) / rows
    if kind is LossKind.REGRESSION:
        return Quality(mean_loss=loss / rows)
    if kind is LossKind.CLASSES:
        return Quality(mean_loss=loss / rows, accuracy=hit_rate)
    rates = Quality(mean_loss=loss / rows, predicted_rate=score / rows, observed_rate=hit_rate)
    if kind is LossKind.PROBABILITIES:
        return replace(rates, accuracy=hit_rate, brier=squared_error / rows)
    ranking = Ranking.of(losses)
    return replace(
        rates,
        accuracy=ranking.accuracy,
        auc=ranking.auc,
        precision_at_k=ranking.precision_at_k,
        brier=squared_error / rows,
    )
