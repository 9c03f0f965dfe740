"""How well a model does on labeled rows: its loss, its ranking and its calibration."""

import math
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.outcomes import LossKind, log_loss
from driftkeel.summaries.precision import CLIP
from driftkeel.summaries.tally import Counts, Losses

_PLACES_IN_CELL = 16
# In standard errors, and in AUC: how far from a half is neither chance nor a model that is merely useless.
_SURELY, _USELESS = 3.0, 0.05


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

    def accuracy(self, cutoff: float) -> float:
        """A score above the cutoff predicts a positive."""
        return float(np.where(self.scores > cutoff, self.positives, self.negatives).sum() / self.rows.sum())

    def at_cutoff(self, quality: "Quality", cutoff: float) -> "Quality":
        """With the measures that depend on it, which are only as fine as the cells."""
        found, flagged = (float(side[self.scores > cutoff].sum()) for side in (self.positives, self.rows))
        positives = float(self.positives.sum())
        return replace(
            quality,
            accuracy=self.accuracy(cutoff),
            precision=found / flagged if flagged else None,
            recall=found / positives if positives else None,
        )

    @property
    def log_loss(self) -> float:
        losses = self.positives @ log_loss(self.scores) + self.negatives @ log_loss(1 - self.scores)
        return float(losses / self.rows.sum())

    @property
    def auc(self) -> float | None:
        """The chance that a positive outranks a negative, a tie counting half. None without both."""
        return float(auc(self.rows, self.positives)) if self.auc_error < math.inf else None

    @property
    def auc_error(self) -> float:
        """The standard error of a useless model's AUC, which bounds that of a useful one."""
        pairs = self.positives.sum() * self.negatives.sum()
        return math.sqrt((self.rows.sum() + 1) / (12 * pairs)) if pairs > 0 else math.inf

    @property
    def direction(self) -> int:
        """1 where higher scores surely go with positives, -1 where lower ones do, and otherwise 0."""
        lead = float(auc(self.rows, self.positives)) - 0.5
        return int(np.sign(lead)) if abs(lead) > max(_SURELY * self.auc_error, _USELESS) else 0

    @property
    def average_precision(self) -> float | None:
        """The mean, over the positives, of the precision down to each one. They are spread evenly within a cell."""
        rows, positives = self.rows[::-1], self.positives[::-1]
        if not positives.any():
            return None
        rows_above, positives_above = rows.cumsum() - rows, positives.cumsum() - positives
        places = (np.arange(_PLACES_IN_CELL)[:, None] + 0.5) / _PLACES_IN_CELL
        precision = (positives_above + 0.5 + places * positives) / (rows_above + 0.5 + places * rows)
        return float(positives @ precision.mean(axis=0) / positives.sum())

    @property
    def precision_at_k(self) -> float | None:
        """The share of positives among the k highest scores, where k is the number of positives."""
        k = self.positives.sum()
        top_rows, top_positives = (np.cumsum(np.append(0, side[::-1])) for side in (self.rows, self.positives))
        return float(np.interp(k, top_rows, top_positives) / k) if k > 0 else None


def auc(rows: Floats, positives: Floats) -> Floats:
    """Over score cells in rising order, which are the last axis. A half without both labels."""
    negatives = rows - positives
    pairs = positives.sum(axis=-1) * negatives.sum(axis=-1)
    won = (positives * (negatives.cumsum(axis=-1) - negatives / 2)).sum(axis=-1)
    return np.where(pairs > 0, won / np.maximum(pairs, 1e-300), 0.5)


def weighted_quantiles(values: Floats, rows: Floats, levels: Floats) -> Floats:
    order = np.argsort(values)
    below = np.cumsum(rows[order])
    quantiles: Floats = values[order[np.searchsorted(below, np.maximum(levels * below[-1], 1e-9))]]
    return quantiles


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
    precision: float | None = None
    recall: float | None = None
    auc: float | None = None
    average_precision: float | None = None
    precision_at_k: float | None = None
    brier: float | None = None
    mean_loss: float | None = None
    # A regression's mean prediction less its mean label.
    bias: float | None = None
    predicted_rate: float | None = None
    observed_rate: float | None = None


def quality_of(kind: LossKind, losses: Losses, by_label: Counts | None = None, cutoff: float = 0.5) -> Quality:
    """`by_label` is as an `OutcomeSummary` has it. Without it, accuracy is only as fine as the cells."""
    rows, loss, score, squared_error = losses.sums.sum(axis=1).tolist()
    hit_rate, by_label = float(losses.counts @ losses.hits) / rows, by_label if by_label and by_label.rows else None
    if kind is LossKind.REGRESSION:
        return Quality(
            mean_loss=loss / rows, bias=float(by_label.value_sums.sum()) / by_label.rows if by_label else None
        )
    if kind is LossKind.CLASSES:
        return Quality(mean_loss=loss / rows, accuracy=hit_rate)
    rates = Quality(
        mean_loss=loss / rows, predicted_rate=score / rows, observed_rate=hit_rate, brier=squared_error / rows
    )
    if kind is LossKind.PROBABILITIES:
        return replace(rates, accuracy=hit_rate)
    ranking = Ranking.of(losses)
    ranked = replace(
        rates, auc=ranking.auc, average_precision=ranking.average_precision, precision_at_k=ranking.precision_at_k
    )
    if by_label is None:
        return replace(ranked, accuracy=ranking.accuracy(cutoff))
    (negatives, positives), (dismissed, found) = (sum_by(by_label.cells, one, 2).tolist() for one in by_label.sums)
    flagged = found + negatives - dismissed
    return replace(
        ranked,
        accuracy=(dismissed + found) / by_label.rows,
        precision=found / flagged if flagged else None,
        recall=found / positives if positives else None,
    )
