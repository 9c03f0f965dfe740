"""What every signal says: a state, and why."""

from dataclasses import dataclass
from enum import StrEnum

from driftkeel.summaries.window import Window
from driftkeel.wording import duration, moment


class State(StrEnum):
    STABLE = "stable"
    WATCH = "watch"
    DRIFT = "drift"
    INSUFFICIENT = "insufficient"
    ERROR = "error"


class Reason(StrEnum):
    """Why a signal is `insufficient` or, from `read_failed` on, in `error`."""

    NO_DATA = "no_data"
    TOO_FEW = "too_few"
    NOISY = "noisy"
    WARMING_UP = "warming_up"
    LABELS_STALLED = "labels_stalled"
    PREDICTIONS_STOPPED = "predictions_stopped"
    USUALLY_QUIET = "usually_quiet"
    READING_PAST = "reading_past"
    READ_FAILED = "read_failed"
    BAD_BASELINE = "bad_baseline"
    STALE = "stale"


class Remedy(StrEnum):
    RETRAIN = "retrain"
    # The ranking holds, so moving the scores may be enough.
    RECALIBRATE = "recalibrate"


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
    # Whether its verdict rests on the detector's `further_windows` too.
    needs_further_windows: bool = False
    # False where a whole table was judged, so that the window's times mean nothing.
    is_dated: bool = True

    @property
    def remedy(self) -> Remedy | None:
        """What mends its drift, if its detector retrains. None where a new model would gain nothing."""
        return Remedy.RETRAIN

    @property
    def known(self) -> bool:
        return self.state not in (State.INSUFFICIENT, State.ERROR)

    @property
    def is_waiting(self) -> bool:
        """Whether it is unknown for a cause that passes by itself."""
        return self.reason in (Reason.WARMING_UP, Reason.USUALLY_QUIET, Reason.READING_PAST)

    def span(self, now: float) -> str:
        """The time that its window covers, such as "in the last 7 days"."""
        if self.window is None or not self.is_dated:
            return "in all rows"
        length = duration(self.window.end - self.window.start).removeprefix("1 ")
        is_old = now - self.window.end > max(2 * self.window.width, 60)
        return f"in the {length} up to {moment(self.window.end, now)}" if is_old else f"in the last {length}"

    def since(self, now: float) -> str:
        """The onset, as the end of a clause."""
        if self.onset is None or self.window is None:
            return ""
        # A change at the window's start may be older than the window.
        at_start = self.onset < self.window.start + (self.window.end - self.window.start) / 50
        return f" since {moment(self.onset, now)}{' or earlier' if at_start else ''}"
