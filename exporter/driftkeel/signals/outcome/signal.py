"""What the outcome signal says of a window."""

from dataclasses import dataclass

from driftkeel.signals.signal import Signal
from driftkeel.summaries.outcomes import LossKind


@dataclass(frozen=True, kw_only=True)
class OutcomeSignal(Signal):
    kind: LossKind | None = None
    # The window's mean loss over the baseline's, from 30 labels on, and its 95% interval.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    ratio_since_onset: float | None = None
    # The sequential test's statistic over its limit: it fires from 1 on.
    evidence: float | None = None
    label_coverage: float | None = None
    newest_label: float | None = None
    feed_stalled: bool = False
