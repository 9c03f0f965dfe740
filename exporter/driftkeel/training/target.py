"""What a model predicts, and how its outputs are graded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftkeel.stats.odds import logit
from driftkeel.summaries.arrays import Bools, Floats, Ints
from driftkeel.summaries.outcomes import LossKind, Task, log_loss

_LABEL_QUANTILES = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Target:
    """Outputs have a number for each row or, with `classes`, a probability for each class. Labels index the classes."""

    kind: LossKind = LossKind.BINARY
    classes: tuple[str, ...] = ()

    @property
    def task(self) -> Task:
        return "multiclass" if self.classes else "regression" if self.kind is LossKind.REGRESSION else "binary"

    @property
    def loss_name(self) -> str:
        return {LossKind.CLASSES: "error rate", LossKind.REGRESSION: "absolute error"}.get(self.kind, "log loss")

    def losses(self, outputs: Floats, labels: Any) -> Floats:
        """The same losses as the outcome signal's."""
        losses: Floats
        match self.kind:
            case LossKind.BINARY:
                losses = log_loss(np.where(labels == 1, outputs, 1 - outputs))
            case LossKind.PROBABILITIES:
                losses = log_loss(outputs[np.arange(len(labels)), labels])
            case LossKind.CLASSES:
                losses = (outputs.argmax(axis=1) != labels).astype(np.float64)
            case LossKind.REGRESSION:
                losses = np.abs(outputs - labels)
        return losses

    def linear(self, outputs: Floats) -> Floats:
        """The outputs on the scale on which a linear model adds its inputs up."""
        if not self.classes:
            return logit(outputs) if self.task == "binary" else outputs
        logs = -log_loss(outputs)
        centred: Floats = logs - logs.mean(axis=1, keepdims=True)
        return centred

    def ideal(self, labels: Any) -> Floats:
        """The outputs of a model that knew the labels."""
        return np.asarray(np.equal.outer(labels, range(len(self.classes))) if self.classes else labels, np.float64)

    def strata(self, labels: Any) -> Ints:
        """Each label's class or, for a regression, its fifth of the labels."""
        cuts = np.quantile(labels, _LABEL_QUANTILES) if self.task == "regression" else np.unique(labels)
        return np.unique(np.searchsorted(cuts, labels), return_inverse=True)[1]


BINARY = Target()


def is_known(outputs: Floats) -> Bools:
    return np.asarray(np.isfinite(outputs).all(axis=tuple(range(1, outputs.ndim))))
