"""What every signal says: a state, and why."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Self

from driftkeel.summaries.window import DAY, Window
from driftkeel.wording import duration, moment, stretch

if TYPE_CHECKING:
    from driftkeel.summaries.arrays import Ints

# On Kubernetes, a signal's alert has this at the end of its name for a model whose severity is `warning`.
WARNING_ENDING = "Warning"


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
    # Where the window's rows begin, and where they end if that is well before the window does.
    first_row: float | None = None
    last_row: float | None = None
    samples: float | None = None
    # Fewer than `samples` where ids repeat.
    effective_samples: float | None = None
    # From when the rows that it has read are changed. Set only while drifting.
    onset: float | None = None
    # When the change began, where that is known to be before those rows.
    earlier_onset: float | None = None
    # Whether the change may have begun before the onset, where more than the window was searched.
    may_be_older: bool | None = None
    # Whether its verdict rests on the detector's `further_windows` too.
    needs_further_windows: bool = False
    # False where a whole table was judged, so that the window's times mean nothing.
    is_dated: bool = True

    @property
    def remedy(self) -> Remedy | None:
        """What mends its drift, if its detector retrains. None where a new model would gain nothing."""
        return Remedy.RETRAIN

    @property
    def began(self) -> float | None:
        """When the change began, as people are told."""
        return self.onset and (self.earlier_onset or self.onset)

    @property
    def known(self) -> bool:
        return self.state not in (State.INSUFFICIENT, State.ERROR)

    @property
    def is_just_under_limit(self) -> bool:
        """Whether it does not drift, but is too near to it for an earlier drift to be over."""
        return False

    @property
    def is_waiting(self) -> bool:
        """Whether it is unknown for a cause that passes by itself."""
        return self.reason in (Reason.WARMING_UP, Reason.USUALLY_QUIET, Reason.READING_PAST)

    @property
    def covered(self) -> Window | None:
        """The part of its window that has rows: less than all, for a young version or one that has stopped."""
        window = self.window
        return window and Window(self.first_row or window.start, self.last_row or window.end, window.width)

    def with_rows_in(self, buckets: "Ints", not_before: float | None = None) -> Self:
        """Given the sorted buckets of its window that have rows. A quiet night ends only a batch."""
        if (window := self.window) is None or not buckets.size:
            return self
        first, last = max(window.start_of(int(buckets[0])), not_before or -math.inf), window.end_of(int(buckets[-1]))
        has_ended = window.buckets.stop - 1 - buckets[-1] > min(window.day, buckets[-1] - buckets[0] + 1)
        return replace(self, first_row=first, last_row=last if has_ended else None)

    def span(self, now: float) -> str:
        """The time that its figures cover, such as "in the last 7 days"."""
        if (covered := self.covered) is None or not self.is_dated:
            return "in all rows"
        length = duration(max(covered.end - covered.start, 1)).removeprefix("1 ")
        is_old = self.last_row is not None or now - covered.end > max(2 * covered.width, 60)
        return f"in the {length} up to {moment(covered.end, now)}" if is_old else f"in the last {length}"

    @property
    def changed_until(self) -> float | None:
        """Where the rows since the onset end, if no more have come."""
        return self.last_row if self.onset is not None and (self.last_row or 0) > self.onset else None

    def span_of_change(self, now: float) -> str:
        """The time that its figures since the onset cover."""
        if self.onset is None or self.changed_until is None:
            return self.since(now).strip() or self.span(now)
        is_one_batch = self.onset <= (self.first_row or 0) and self.changed_until - self.onset < DAY
        return self.span(now) if is_one_batch else stretch(self.onset, self.changed_until, now)

    @property
    def may_have_begun_earlier(self) -> bool:
        """A change at the window's start may be older than the window."""
        if self.may_be_older is not None or self.onset is None or self.window is None:
            return bool(self.may_be_older)
        return bool(self.onset < self.window.start + (self.window.end - self.window.start) / 50)

    def since(self, now: float) -> str:
        """When the change began, as the end of a clause."""
        if self.began is None or self.window is None:
            return ""
        return f" since {moment(self.began, now)}{' or earlier' * self.may_have_begun_earlier}"
