"""What the outcome signal says of a window."""

from dataclasses import dataclass
from enum import StrEnum

from driftkeel.signals.outcome.questions import ratio_that_matters
from driftkeel.signals.signal import Remedy, Signal, State
from driftkeel.stats.quality import Quality
from driftkeel.summaries.outcomes import LossKind


class Cause(StrEnum):
    """What best explains worse outcomes. All but the last are a binary model's."""

    # The scores no longer order the cases.
    RANKING = "ranking"
    # Positives have become more or less common.
    BASE_RATE = "base_rate"
    # Ranking and rate hold, but the scores are too sure or not sure enough.
    CALIBRATION = "calibration"
    # They mean what they did, and the cases are harder.
    MIX = "mix"


@dataclass(frozen=True)
class Diagnosis:
    """Of the labels since the onset or, where there is none, of the window's."""

    cause: Cause | None
    # It may have, beside another cause.
    base_rate_moved: bool
    quality: Quality
    baseline_quality: Quality


@dataclass(frozen=True)
class Limit:
    """The least that the user accepts of a measure of quality."""

    measure: str
    least: float
    value: float | None = None
    # By more than noise.
    is_missed: bool = False

    @property
    def is_short(self) -> bool:
        return self.value is None or self.value < self.least

    @property
    def name(self) -> str:
        return "AUC" if self.measure == "auc" else self.measure.replace("_", " ")


@dataclass(frozen=True)
class LabelProgress:
    """How far labels have got through the predictions."""

    # The time of the newest prediction that has one.
    until: float
    # The furthest that this has been seen to fall behind, and then move on.
    longest_lag: float | None
    is_overdue: bool = False
    # Where only one kind of label is overdue: from when on predictions lack it.
    partial_since: float | None = None


@dataclass(frozen=True, kw_only=True)
class OutcomeSignal(Signal):
    """Its window is that of the mature predictions. A loss of ranking may have begun after it."""

    kind: LossKind | None = None
    # The window's mean loss over the baseline's, from 30 labels on, and its 95% interval.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    ratio_since_onset: float | None = None
    # The share of the baseline's AUC above a half that is left: since the onset, or else in the window.
    skill_ratio: float | None = None
    # The test's statistic over its limit: it fires from 1 on.
    evidence: float | None = None
    # While outcomes are worse, or may be.
    diagnosis: Diagnosis | None = None
    limits: tuple[Limit, ...] = ()
    cutoff: float | None = None
    # How long labels take to mature, as set or as learned.
    label_delay: float | None = None
    label_coverage: float | None = None
    newest_label: float | None = None
    newest_label_date: str | None = None
    feed_stalled: bool = False
    label_progress: LabelProgress | None = None
    # Whether predictions after its window have labels, which a loss of ranking rests on too.
    has_later_labels: bool = False
    # Whether its drift is a spell that was over before enough of its labels had come.
    is_over: bool = False
    # Whether the labels are those of a version that no longer serves.
    of_earlier_version: bool = False

    @property
    def changed_until(self) -> float | None:
        return None if self.lost_ranking and self.has_later_labels else super().changed_until

    @property
    def lost_ranking(self) -> bool:
        return self.state is State.DRIFT and self.diagnosis is not None and self.diagnosis.cause is Cause.RANKING

    @property
    def looks_higher(self) -> bool:
        """Whether the window's loss is, by itself, cause for doubt."""
        if self.ratio is None or self.interval is None:
            return False
        return self.ratio >= self.threshold or self.interval[0] >= ratio_that_matters(self.threshold)

    @property
    def remedy(self) -> Remedy | None:
        cause = self.diagnosis.cause if self.diagnosis else None
        if cause is Cause.MIX or self.is_over or self.of_earlier_version:
            return None
        return Remedy.RECALIBRATE if cause in (Cause.BASE_RATE, Cause.CALIBRATION) else Remedy.RETRAIN
