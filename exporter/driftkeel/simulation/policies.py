"""What a retraining policy is, and the simple ones that the default is compared with."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.stats.psi import psi
from driftkeel.summaries.arrays import Floats
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit, score

_PSI_LIMIT = 0.25
_LOSS_LIMIT = 1.3
_BINS = 10


@dataclass(eq=False)
class Policy:
    """Keeps its first model for ever. Other policies override `observe`."""

    factory: Factory
    reference: Labeled
    batch_rows: int
    # How many rows had been seen at each alarm, at each change of model, and whenever an operator had to resume.
    alarms: list[int] = field(default_factory=list)
    promotions: list[int] = field(default_factory=list)
    resumes: list[int] = field(default_factory=list)
    estimator: Estimator = field(init=False)

    def __post_init__(self) -> None:
        self.estimator = fit(self.factory, self.reference)
        self.begin()

    def begin(self) -> None:
        """Called once the first model is fitted."""

    def observe(self, seen: Labeled, scores: Floats, first: int) -> None:
        """Called after each batch, which starts at row `first`, with every row so far and the score it was given."""

    def promote(self, estimator: Estimator, seen: Labeled) -> None:
        self.estimator = estimator
        self.promotions.append(len(seen))


class PsiOnly(Policy):
    """Retrains on the last two batches when a batch's PSI, over ten equal-width score bins, reaches 0.25."""

    def begin(self) -> None:
        self._remember(self.reference)

    def observe(self, seen: Labeled, scores: Floats, first: int) -> None:
        if psi(self._bins, self._binned(scores[first:])) >= _PSI_LIMIT:
            self._retrain(seen, max(first - self.batch_rows, 0))

    def _retrain(self, seen: Labeled, first: int) -> None:
        self.alarms.append(len(seen))
        self.promote(fit(self.factory, seen[first:]), seen)
        self._remember(seen[first:])

    def _remember(self, training: Labeled) -> None:
        scores = score(self.estimator, training.X)
        self._edges = np.linspace(scores.min(), scores.max(), _BINS + 1)[1:-1]
        self._bins, self._training_loss = self._binned(scores), training.losses(scores).mean()

    def _binned(self, scores: Floats) -> dict[str, float]:
        return {str(at): float(rows) for at, rows in enumerate(np.bincount(np.searchsorted(self._edges, scores)))}


class FixedThreshold(PsiOnly):
    """Also retrains, on that batch alone, when a batch's log loss is 1.3 times the training loss."""

    def observe(self, seen: Labeled, scores: Floats, first: int) -> None:
        if seen[first:].losses(scores[first:]).mean() >= _LOSS_LIMIT * self._training_loss:
            self._retrain(seen, first)
        else:
            super().observe(seen, scores, first)
