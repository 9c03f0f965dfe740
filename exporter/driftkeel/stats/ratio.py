"""One mean loss over another, and how far sampling alone could have moved it."""

import math
from dataclasses import dataclass

from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.tally import Losses

_Z_95 = 1.96
# Below this, an absolute error is rounding.
_SMALLEST_ERROR = 1e-9


@dataclass(frozen=True)
class MeanLoss:
    """A mean loss with its standard error. `divisor` is the mean, kept above zero so that ratios are finite."""

    mean: float
    divisor: float
    error: float

    @classmethod
    def of(cls, losses: Losses, kind: LossKind, independent_rows: float | None = None) -> "MeanLoss":
        """A model that never erred is taken to have made half an error."""
        rows, mean = independent_rows or losses.rows, losses.mean_loss
        divisor = max(mean, 0.5 / rows if kind is LossKind.CLASSES else _SMALLEST_ERROR)
        squares = losses.squared_error_sums if kind is LossKind.REGRESSION else losses.loss_sums**2 / losses.counts
        variance = max(float(squares.sum()) / losses.rows - mean**2, 0.0)
        return cls(mean, divisor, math.sqrt(variance / rows) if mean else divisor)

    @property
    def relative_error(self) -> float:
        return min(self.error / self.divisor, 1.0)


def loss_ratio(baseline: MeanLoss, current: MeanLoss) -> float:
    """The current mean over the baseline's. Two models that never err are equally good.

    >>> loss_ratio(MeanLoss(0.5, 0.5, 0.01), MeanLoss(0.75, 0.75, 0.02))
    1.5
    """
    return 1.0 if current.mean == baseline.mean else current.mean / baseline.divisor


def ratio_interval(baseline: MeanLoss, current: MeanLoss) -> tuple[float, float]:
    """A 95% interval from the noise in both samples, by the delta method on the ratio's logarithm."""
    ratio = loss_ratio(baseline, current)
    spread = math.exp(_Z_95 * math.hypot(baseline.relative_error, current.relative_error))
    return ratio / spread, max(ratio, current.divisor / baseline.divisor) * spread
