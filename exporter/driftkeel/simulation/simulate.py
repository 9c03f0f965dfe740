"""Runs a retraining policy over a labeled table, batch by batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.baselines.from_arrays import binary_labels
from driftkeel.errors import DataError
from driftkeel.signals.outcome.judge import FEWEST_LABELS
from driftkeel.simulation.default_policy import DefaultPolicy
from driftkeel.simulation.policies import FixedThreshold, Policy, PsiOnly
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.outcomes import log_loss
from driftkeel.training.estimator import Factory, Labeled, checked_factory, score
from driftkeel.training.features import Encoding
from driftkeel.training.logistic import LogisticRegression

POLICIES: dict[str, type[Policy]] = {
    "default": DefaultPolicy,
    "fixed-threshold": FixedThreshold,
    "psi-only": PsiOnly,
    "static": Policy,
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """`scores` and `labels` cover the rows after the reference. Every other number of rows counts from the first."""

    scores: Floats
    labels: Ints
    alarms: list[int]
    promotions: list[int]
    reference_rows: int
    batch_rows: int
    # Where the `loop` hold would have paged an operator, who is taken to resume retraining at once.
    resumes: list[int] = field(default_factory=list)

    def log_loss(self, start: int = 0, end: int | None = None) -> float:
        scores, labels = self._between(start, end)
        return float(log_loss(np.where(labels == 1, scores, 1 - scores)).mean())

    def base_rate(self, start: int = 0, end: int | None = None) -> float:
        return float(self._between(start, end)[1].mean())

    def precision_at_k(self, start: int = 0, end: int | None = None) -> float:
        """The share of positives among each batch's k highest scores, k being its positives; NaN without any."""
        scores, labels = self._between(start, end)
        batches = [slice(first, first + self.batch_rows) for first in range(0, scores.size, self.batch_rows)]
        shares = [_precision(scores[batch], labels[batch]) for batch in batches if labels[batch].any()]
        return float(np.mean(shares)) if shares else float("nan")

    def _between(self, start: int, end: int | None) -> tuple[Floats, Ints]:
        rows = slice(max(start - self.reference_rows, 0), None if end is None else max(end - self.reference_rows, 0))
        return self.scores[rows], self.labels[rows]


def simulate(
    X: Any,
    y: ArrayLike,
    *,
    reference_rows: int,
    batch_rows: int,
    estimator: Factory | None = None,
    policy: str = "default",
) -> Simulation:
    """Fit on the first `reference_rows`, then score each batch before its labels are seen, and retrain by `policy`.

    `X` is an array or a data frame with rows in the order of time, and `y` holds 1 and 0 or booleans. `estimator`
    returns a new unfitted model with `fit` and `predict_proba`; the default is a logistic regression.

    >>> from driftkeel.simulation.scenarios import concept_drift
    >>> stream = concept_drift(seed=1)
    >>> stream.change, simulate(stream.X, stream.y, reference_rows=400, batch_rows=200).alarms
    (1500, [1600])
    """
    if policy not in POLICIES:
        raise DataError(f'"{policy}" is not a policy; choose from {", ".join(POLICIES)}')
    factory = LogisticRegression if estimator is None else checked_factory(estimator)
    labels = binary_labels(y)
    if missing := np.isnan(labels).sum():
        raise DataError(f"{missing:,} of the rows have no label; leave them out")
    rows = Labeled(_inputs(X, reference_rows, encode=estimator is None), labels.astype(np.int64))
    return replay(POLICIES[policy], factory, rows, reference_rows, batch_rows)


def replay(
    kind: type[Policy],
    factory: Factory,
    rows: Labeled,
    reference_rows: int,
    batch_rows: int,
    progress: Callable[[int], object] = int,
) -> Simulation:
    """`simulate` for any policy. `progress` is told the size of each batch that is done."""
    _check_sizes(rows, reference_rows, batch_rows)
    policy = kind(factory, rows[:reference_rows], batch_rows)
    scores = np.full(len(rows), np.nan)
    for first in range(reference_rows, len(rows), batch_rows):
        end = min(first + batch_rows, len(rows))
        scores[first:end] = score(policy.estimator, rows[first:end].X)
        policy.observe(rows[:end], scores[:end], first)
        progress(end - first)
    after = slice(reference_rows, None)
    return Simulation(
        scores[after], rows.y[after], policy.alarms, policy.promotions, reference_rows, batch_rows, policy.resumes
    )


def _inputs(X: Any, reference_rows: int, encode: bool) -> Any:
    """A user's own estimator gets a data frame as it is, since it may pick columns by name."""
    if hasattr(X, "columns"):
        if not encode:
            return X
        columns = {str(name): X[name] for name in X.columns}
        return Encoding.of(columns, known_rows=reference_rows).matrix(columns)
    try:
        matrix = np.asarray(X, np.float64 if encode else None)
    except (TypeError, ValueError):
        raise DataError("X must be a table of numbers; pass a data frame where it has text") from None
    if matrix.ndim != 2:
        raise DataError("X must have one row per label and one column per feature")
    return matrix


def _check_sizes(rows: Labeled, reference_rows: int, batch_rows: int) -> None:
    if rows.X.shape[0] != len(rows):
        raise DataError(f"X has {rows.X.shape[0]:,} rows for {len(rows):,} labels")
    if batch_rows < 1:
        raise DataError("a batch needs at least one row")
    if not FEWEST_LABELS <= reference_rows < len(rows):
        raise DataError(f"the reference needs at least {FEWEST_LABELS} rows, and fewer than the table's {len(rows):,}")


def _precision(scores: Floats, labels: Ints) -> float:
    """Rows that tie with the k-th score share the places that are left."""
    k = int(labels.sum())
    last = np.sort(scores)[-k]
    above = scores > last
    return float((labels[above].sum() + (k - above.sum()) * labels[scores == last].mean()) / k)
