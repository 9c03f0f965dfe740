"""The life of a request, as functions from one model's requests to the next. No I/O, and no clock.

    held ─> sending ─> delivered ─> promoted | rejected | failed | expired
      └────────┴───────────┴─> cancelled

A quick pipeline can end a request before its answer to the delivery has come back.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

from driftkeel.baselines.history import CLOCK_SLACK
from driftkeel.errors import DriftkeelError
from driftkeel.retrain import gate
from driftkeel.retrain.gate import Situation
from driftkeel.retrain.payload import body_of, request_id
from driftkeel.store.request import Hold, Purpose, Request, Retrains, Stage
from driftkeel.verdict.verdict import TrainWindow, Verdict

LONGEST_BACKOFF = 300.0


class Conflict(DriftkeelError):
    """What was asked does not suit the present state."""


class Result(StrEnum):
    """What came of a firing alert."""

    ACCEPTED = "accepted"
    HELD = "held"
    DUPLICATE = "duplicate"
    NO_NEW_EVIDENCE = "no_new_evidence"
    NOT_DRIFTING = "not_drifting"
    SUPERSEDED = "superseded"
    IGNORED = "ignored"
    WRONG_SHARD = "wrong_shard"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Answer:
    """How one try to deliver went."""

    accepted: bool
    detail: str
    # The least time to wait before the next try.
    retry_after: float = 0.0
    # The request went out, and no word came back.
    in_doubt: bool = False


def advance(retrains: Retrains, situation: Situation) -> Retrains:
    """Follow new verdicts, new baselines and the passing of time."""
    for request in retrains.requests:
        if request.is_open or (request.went_out and not request.calmed) or (request.sent_at or 0) > situation.now:
            followed = _follow(_not_after(request, situation.now), retrains, situation)
            retrains = retrains.with_request(_note_calm(followed, situation))
    for verdict in filter(situation.may_retrain, situation.verdicts):
        if verdict.retrain_signals and situation.policy.trigger == "direct":
            retrains, _ = notify(retrains, verdict, situation)
        elif not _open_request(retrains, verdict) and (window := gate.refinement(verdict, retrains, situation)):
            request = _new(retrains, verdict, "refine", situation.now)
            retrains = retrains.with_request(_released(request, verdict, window, situation.now))
    return retrains


def notify(retrains: Retrains, verdict: Verdict, situation: Situation) -> tuple[Retrains, Result]:
    """Act on word that a drifting model should be retrained. Nothing else ends a hold, but an operator."""
    request = _open_request(retrains, verdict)
    if not situation.may_retrain(verdict):
        return retrains, Result.SUPERSEDED
    if request and request.state is not Stage.HELD:
        return retrains, Result.DUPLICATE
    if verdict.awaits_past:
        return retrains, Result.UNAVAILABLE
    if not verdict.retrain_signals or gate.is_mended(verdict):
        return retrains, Result.NOT_DRIFTING
    if not request and not gate.may_request_again(verdict, retrains, situation):
        return retrains, Result.NO_NEW_EVIDENCE
    request = request or _new(retrains, verdict, "drift", situation.now)
    if hold := gate.hold_on(verdict, retrains, situation):
        return retrains.with_request(replace(request, hold=hold[0], detail=hold[1])), Result.HELD
    released = _released(request, verdict, gate.train_window(verdict, retrains), situation.now)
    return retrains.with_request(released), Result.ACCEPTED


def force(retrains: Retrains, verdict: Verdict, now: float, *, again: bool) -> tuple[Retrains, Request]:
    """Send now, on an operator's word, past every hold. `again` gives up on a request that was delivered."""
    request = _open_request(retrains, verdict)
    if request and request.state is Stage.DELIVERED:
        if not again:
            raise Conflict(f"request {request.id} was delivered and is still open; `retry` starts another")
        retrains = retrains.with_request(_ended(request, Stage.FAILED, "an operator started another attempt", now))
        request = None
    request = request or _new(retrains, verdict, "drift" if verdict.retrain_signals else "manual", now)
    if request.state is Stage.HELD:
        request = _released(request, verdict, gate.train_window(verdict, retrains), now)
    request = replace(request, by_operator=True, backoff=0.0)
    return retrains.with_request(request), request


def pause(retrains: Retrains, now: float) -> Retrains:
    return retrains if retrains.paused else replace(retrains, paused=True, paused_at=now)


def resume(retrains: Retrains) -> Retrains:
    """End a pause, and forgive the promotions that made it stop."""
    forgiven = tuple(replace(r, calmed=True) if r.state is Stage.PROMOTED else r for r in retrains.requests)
    return replace(retrains, requests=forgiven, paused=False, paused_at=None)


def accept(retrains: Retrains, baseline: str, now: float) -> Retrains:
    """The change is the new normal, so whatever comes of a request for it is no promotion."""
    request = retrains.latest(baseline)
    if request is None or not request.is_open:
        return retrains
    return retrains.with_request(_ended(request, Stage.CANCELLED, "the change was accepted", now))


def is_due(request: Request, paused: bool, now: float) -> bool:
    if request.state is not Stage.SENDING or (paused and not request.by_operator):
        return False
    return request.failed_at is None or not -CLOCK_SLACK < now - request.failed_at < request.backoff


def tried(request: Request, sender: str | None = None) -> Request:
    """As a try begins. One that is still in flight was cut off by a crash."""
    return replace(request, in_flight=True, sender=sender, in_doubt=request.in_doubt or request.in_flight)


def answered(request: Request, answer: Answer, now: float) -> Request:
    """After a try to deliver."""
    if request.state is not Stage.SENDING:
        return replace(request, in_flight=False)
    request = replace(request, in_flight=False, in_doubt=request.in_doubt or answer.in_doubt, detail=answer.detail)
    if answer.accepted:
        return replace(request, state=Stage.DELIVERED, delivered_at=now)
    backoff = max(answer.retry_after, min(2.0 ** min(request.failures, 20), LONGEST_BACKOFF))
    return replace(request, failures=request.failures + 1, failed_at=now, backoff=backoff)


def reported(request: Request, state: Stage, detail: str, now: float) -> Request:
    """After the pipeline has said that it rejected its candidate, or failed. Saying so twice changes nothing."""
    if request.state is state:
        return request
    if request.state not in (Stage.SENDING, Stage.DELIVERED):
        raise Conflict(f"the request is {request.state}, so it takes no result")
    return _ended(request, state, detail, now)


def _open_request(retrains: Retrains, verdict: Verdict) -> Request | None:
    latest = retrains.latest(verdict.baseline_id)
    return latest if latest and latest.is_open else None


def _new(retrains: Retrains, verdict: Verdict, reason: Purpose, now: float) -> Request:
    attempt = retrains.next_attempt(verdict.baseline_id)
    return Request(
        id=request_id(verdict.model, verdict.baseline_id, reason, attempt),
        model=verdict.model,
        baseline=verdict.baseline_id,
        version=verdict.version,
        reason=reason,
        attempt=attempt,
        opened_at=now,
        onset=gate.onset_of(verdict, retrains),
        signals=verdict.retrain_signals,
    )


def _released(request: Request, verdict: Verdict, window: TrainWindow, now: float) -> Request:
    return replace(
        request,
        state=Stage.SENDING,
        hold=None,
        detail="",
        sent_at=now,
        version=verdict.version,
        signals=verdict.retrain_signals,
        train_window=window,
        predictions=verdict.psi.samples,
        body=body_of(request, verdict, window),
    )


def _ended(request: Request, state: Stage, detail: str, now: float) -> Request:
    return replace(request, state=state, hold=None, detail=detail, ended_at=now)


def _follow(request: Request, retrains: Retrains, situation: Situation) -> Request:
    now, patience = situation.now, situation.policy.expires_after
    if not request.is_open:
        return request
    if situation.in_force is not None and request.baseline not in situation.in_force:
        if request.state is Stage.DELIVERED or request.in_flight or request.in_doubt:
            return _ended(request, Stage.PROMOTED, "a new baseline took effect", now)
        return _ended(request, Stage.CANCELLED, "the baseline changed", now)
    verdict = situation.verdict_on(request.baseline)
    if verdict and gate.was_an_incident(request, verdict):
        return _ended(request, Stage.CANCELLED, "the change was an incident, and it is over", now)
    if request.delivered_at is not None:
        overdue = now - request.delivered_at >= patience
        return _ended(request, Stage.EXPIRED, "neither a new baseline nor a result came", now) if overdue else request
    # Another replica may have opened it, on a newer verdict than ours.
    if verdict and verdict.at < request.opened_at <= now:
        return _with_present_hold(request, verdict, retrains, situation)
    if verdict is None or (request.sent_at is not None and (request.in_flight or now - request.sent_at < patience)):
        return request
    return _follow_undelivered(request, verdict, retrains, situation)


def _follow_undelivered(request: Request, verdict: Verdict, retrains: Retrains, situation: Situation) -> Request:
    if gate.is_mended(verdict):
        return _ended(request, Stage.CANCELLED, "the input was broken, and no drift remains without it", situation.now)
    if gate.is_calm(verdict, request.signals):
        return _ended(request, Stage.CANCELLED, "the drift is gone", situation.now)
    if request.state is Stage.HELD and verdict.retrain_signals:
        request = replace(request, onset=gate.onset_of(verdict, retrains))
    return _with_present_hold(request, verdict, retrains, situation)


def _with_present_hold(request: Request, verdict: Verdict, retrains: Retrains, situation: Situation) -> Request:
    if request.state is not Stage.HELD or not verdict.retrain_signals:
        return request
    awaiting = Hold.AWAITING_ALERT, "it goes out with Alertmanager's next notification"
    hold, detail = gate.hold_on(verdict, retrains, situation) or awaiting
    return replace(request, hold=hold, detail=detail)


def _note_calm(request: Request, situation: Situation) -> Request:
    """A stable spell lasts as long as the cooldown. Unknown verdicts neither start one nor end one."""
    if not request.went_out or request.calmed:
        return request
    own = situation.verdict_on(request.baseline)
    verdicts = (own,) if own else situation.verdicts
    if any(verdict.retrain_signals for verdict in verdicts):
        return replace(request, calm_since=None)
    if not any(gate.is_calm(verdict, request.signals or ("psi",)) for verdict in verdicts):
        return request
    since = situation.now if request.calm_since is None else request.calm_since
    return replace(request, calm_since=since, calmed=situation.now - since >= situation.policy.cooldown)


def _not_after(request: Request, now: float) -> Request:
    """A clock that has jumped back must not stretch a cooldown, or put off an expiry, by the size of its jump."""
    for name in ("sent_at", "delivered_at", "calm_since"):
        if (getattr(request, name) or 0.0) > now + CLOCK_SLACK:
            request = replace(request, **{name: now})  # type: ignore[arg-type]
    return request
