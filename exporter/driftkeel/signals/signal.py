"""The verdict on each of the two signals."""

from dataclasses import dataclass
from enum import StrEnum

from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.window import Window


class State(StrEnum):
    STABLE = "stable"
    WATCH = "watch"
    DRIFT = "drift"
    INSUFFICIENT = "insufficient"
    ERROR = "error"


class Reason(StrEnum):
    """Why a signal is `insufficient` (the first five) or in `error`."""

    NO_DATA = "no_data"
    TOO_FEW = "too_few"
    NOISY = "noisy"
    WARMING_UP = "warming_up"
    LABELS_STALLED = "labels_stalled"
    READ_FAILED = "read_failed"
    BAD_BASELINE = "bad_baseline"
    STALE = "stale"


@dataclass(frozen=True)
class VerdictSettings:
    """The settings that a verdict depends on."""

    psi: float = 0.2
    psi_watch: float = 0.1
    outcome: float = 1.3
    epsilon: float = 1e-4
    # A baseline that took effect after this time is still warming up; likewise for outcomes, less the label delay.
    window: float = 7 * 86400.0
    delay: float = 0.0
    # False where the labels are a golden set beside counters: there is nothing in them to train on.
    trains_on_outcomes: bool = True


@dataclass(frozen=True, kw_only=True)
class Signal:
    state: State
    threshold: float
    reason: Reason | None = None
    # The reason in words, such as "12 labels, and 30 are needed".
    detail: str = ""
    window: Window | None = None
    samples: float | None = None
    # Fewer than `samples` where ids repeat.
    effective_samples: float | None = None
    # When the change began. Set only while drifting.
    onset: float | None = None

    @property
    def known(self) -> bool:
        return self.state not in (State.INSUFFICIENT, State.ERROR)


@dataclass(frozen=True)
class Bin:
    """One class or score range: its shares, and its part of the PSI."""

    name: str
    baseline: float
    current: float
    psi: float
    unseen: bool = False


@dataclass(frozen=True, kw_only=True)
class PsiSignal(Signal):
    # The score, even where it is too noisy to count.
    estimate: float | None = None
    noise_floor: float | None = None
    bins: tuple[Bin, ...] = ()
    of_classes: bool = False
    coverage: float | None = None
    newest: float | None = None

    @property
    def score(self) -> float | None:
        """Above the threshold exactly when the state is `drift`."""
        return self.estimate if self.known else None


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
