"""Where a request stands, and since when, as the status page and `driftkeel retrain list` say it."""

from collections.abc import Mapping
from typing import NamedTuple

from driftkeel.config.retrain import Retrain
from driftkeel.retrain.requests import pauses_on
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.wording import counted, duration, moment, sentence


class Progress(NamedTuple):
    # The stage, or for one that has not arrived, `paused` or `failing`.
    name: str
    # None for a pause that was stored without its time.
    since: float | None
    text: str
    # The class of its badge.
    tone: str


def progress_of(request: Request, records: Mapping[str, Retrains], policy: Retrain | None, now: float) -> Progress:
    state, detail = request.state, sentence(request.detail) if request.detail else ""
    if paused := _paused(request, records):
        return paused
    if state is Stage.HELD:
        if request.hold is Hold.PAUSED:
            detail = "The pause is over, and it waits for the next verdict."
        elif request.hold is Hold.COOLDOWN and policy:
            detail += f" It ends at {moment((records[request.model].last_sent or 0.0) + policy.cooldown, now)}."
        return Progress(state, request.opened_at, detail, state)
    if state is Stage.SENDING:
        return _sending(request, now)
    if state is Stage.DELIVERED:
        at = request.delivered_at or request.opened_at
        until = f" until {moment(at + policy.expires_after, now)}" if policy else ""
        return Progress(state, at, f"It waits for a new baseline or a result{until}.", state)
    if state is Stage.REJECTED and request.reason == "refine":
        text = f"The model in use stays, and needs nothing. {detail}".strip()
        return Progress(state, request.ended_at, text, "neutral")
    return Progress(state, request.ended_at, detail, state)


def _paused(request: Request, records: Mapping[str, Retrains]) -> Progress | None:
    may_wait = request.state in (Stage.HELD, Stage.SENDING) and not request.by_operator and not request.in_flight
    if not may_wait or not (pauses := pauses_on(request.model, records)):
        return None
    began = min(one.paused_at or 0.0 for one in pauses)
    resume = "driftkeel retrain resume" + f" {request.model}" * (pauses[0] is records.get(request.model))
    text = f"An operator has paused retraining. `{resume}` ends that. {_failures(request)}".strip()
    return Progress("paused", max(began, request.opened_at) if began else None, text, "held")


def _sending(request: Request, now: float) -> Progress:
    if request.failed_at is None:
        return Progress(Stage.SENDING, request.sent_at, "", Stage.SENDING)
    due = request.failed_at + request.backoff
    is_due = request.in_flight or due <= now + 0.5
    coming = "due now" if is_due else f"in {duration(due - now)}, at {moment(due, now)}"
    return Progress("failing", request.sent_at, f"{_failures(request)} The next try is {coming}.", "failed")


def _failures(request: Request) -> str:
    return f"Delivery has failed {counted(request.failures, 'time')}: {request.detail}." if request.failures else ""
