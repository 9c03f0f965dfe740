"""The user's own limits on quality, and whether a window misses one by more than noise."""

import math
from collections.abc import Mapping

from driftkeel.signals.outcome.signal import Limit
from driftkeel.stats.quality import divergence, quality_of
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary

# The log likelihood ratio against the limit that a miss needs. A model just at its limit reaches it in one window
# of 700,000, and so about once in a century of sliding windows.
_EVIDENCE = 11.0


def unmeasurable(kind: LossKind, limits: Mapping[str, float]) -> str | None:
    """Why one of the limits cannot be held to this kind of model."""
    for measure in limits:
        if kind is LossKind.REGRESSION or (kind is not LossKind.BINARY and measure != "accuracy"):
            needs = "classes or probabilities" if measure == "accuracy" else "a binary model's scores"
            return f"thresholds.at_least.{measure} needs {needs}; remove it from this model"
    return None


def held_to(limits: Mapping[str, float], kind: LossKind, summary: OutcomeSummary, cutoff: float) -> tuple[Limit, ...]:
    if not limits:
        return ()
    quality, rows = quality_of(kind, summary.losses, summary.by_label, cutoff), summary.losses.rows
    positives = rows * (quality.observed_rate or 0)
    dismissed, found = sum_by(summary.by_label.cells, summary.by_label.value_sums, 2)[:2]
    # How many trials each measure is a share of. AUC varies no more than a share of the rarer label does.
    trials = {
        "accuracy": rows,
        "precision": found + rows - positives - dismissed,
        "recall": positives,
        "average_precision": positives,
        "auc": 2 * positives * (rows - positives) / rows,
    }

    def held(measure: str, least: float) -> Limit:
        value = getattr(quality, measure)
        evidence = -math.inf if value is None or value >= least else divergence(value, least) * trials[measure]
        return Limit(measure, least, value, bool(evidence * summary.independent_share > _EVIDENCE))

    return tuple(held(*limit) for limit in limits.items())
