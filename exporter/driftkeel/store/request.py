"""Retrain requests as they are stored."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

from driftkeel.verdict.verdict import TrainWindow

KEPT_REQUESTS = 20

Purpose = Literal["drift", "refine", "manual"]


class Stage(StrEnum):
    HELD = "held"
    SENDING = "sending"
    DELIVERED = "delivered"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    FAILED = "failed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Hold(StrEnum):
    PAUSED = "paused"
    BROKEN_INPUT = "broken_input"
    OTHER_VERSION_SOUND = "other_version_sound"
    SUDDEN_SHIFT = "sudden_shift"
    LOOP = "loop"
    FEW_LABELS = "few_labels"
    COOLDOWN = "cooldown"
    FLEET_CAP = "fleet_cap"
    AWAITING_ALERT = "awaiting_alert"


@dataclass(frozen=True, kw_only=True)
class Request:
    id: str
    model: str
    # The identity and the version label of the baseline that it asks to replace.
    baseline: str
    version: str
    reason: Purpose
    attempt: int
    opened_at: float
    state: Stage = Stage.HELD
    hold: Hold | None = None
    # What last happened to it, in words.
    detail: str = ""
    ended_at: float | None = None
    # When the change began. It is remembered, since it can leave the window before its labels are mature.
    onset: float | None = None

    # Fixed when the hold ends.
    sent_at: float | None = None
    signals: tuple[str, ...] = ()
    train_window: TrainWindow | None = None
    # In the whole PSI window.
    predictions: float | None = None
    body: str | None = None
    by_operator: bool = False

    in_flight: bool = False
    # The process that began the last try.
    sender: str | None = None
    # Set once a try has ended with no answer, so that the target may have the request after all.
    in_doubt: bool = False
    failures: int = 0
    failed_at: float | None = None
    backoff: float = 0.0
    delivered_at: float | None = None

    # Since when the drift has been gone, and whether that has lasted for a stable spell.
    calm_since: float | None = None
    calmed: bool = False

    @property
    def is_open(self) -> bool:
        return self.state in (Stage.HELD, Stage.SENDING, Stage.DELIVERED)

    @property
    def went_out(self) -> bool:
        return self.sent_at is not None and (self.state is not Stage.CANCELLED or self.delivered_at is not None)


@dataclass(frozen=True)
class Retrains:
    """One model's latest requests, oldest first."""

    requests: tuple[Request, ...] = ()
    paused: bool = False
    paused_at: float | None = None
    # How many requests have ever reached each state.
    totals: dict[Stage, int] = field(default_factory=dict)
    # The highest attempt among the requests that were dropped, so that no id is used twice.
    dropped_attempt: int = 0

    @property
    def last_sent(self) -> float | None:
        return max((request.sent_at or 0.0 for request in self.requests if request.went_out), default=None)

    def find(self, request_id: str) -> Request | None:
        return next((request for request in self.requests if request.id == request_id), None)

    def latest(self, baseline: str) -> Request | None:
        return next((request for request in reversed(self.requests) if request.baseline == baseline), None)

    def next_attempt(self, baseline: str) -> int:
        latest = self.latest(baseline)
        return 1 + max(self.dropped_attempt, latest.attempt if latest else 0)

    def with_request(self, request: Request) -> "Retrains":
        """With the request added, or in place of its earlier self."""
        earlier = self.find(request.id)
        if earlier == request:
            return self
        totals = dict(self.totals)
        if earlier is None or earlier.state is not request.state:
            totals[request.state] = totals.get(request.state, 0) + 1
        if earlier is None:
            return replace(self, requests=(*self.requests, request), totals=totals)._trimmed()
        return replace(self, requests=tuple(request if r is earlier else r for r in self.requests), totals=totals)

    def _trimmed(self) -> "Retrains":
        ended = [request for request in self.requests if not request.is_open]
        if len(self.requests) <= KEPT_REQUESTS or not ended:
            return self
        # Cooldowns and new evidence are measured against the requests that went out, so those stay longest.
        dropped = min(ended, key=lambda request: request.went_out)
        return replace(
            self,
            requests=tuple(request for request in self.requests if request is not dropped),
            dropped_attempt=max(self.dropped_attempt, dropped.attempt),
        )
