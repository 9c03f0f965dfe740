"""What a verdict may say while its baseline is still being learned from the model's traffic."""

from collections.abc import Mapping
from dataclasses import replace

from driftkeel.baselines.period import Making, Period
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.wording import moment

# In parts of the period: a baseline that is this overdue is not merely being learned.
_OVERDUE = 1 / 7


def as_far_as_learned(signals: Mapping[str, Signal], period: Period, now: float) -> dict[str, Signal]:
    """A borrowed baseline shows a bad deploy, and a loss of quality. One that is half learned shows only silence."""
    told = {name: one for name, one in signals.items() if name != "shift" or not period.is_draft}
    learning = f"its baseline is being learned, until {moment(period.end, now)}"
    is_held_back = now >= period.end and any(one.state is State.DRIFT for name, one in told.items() if name != "psi")
    waits = period.is_draft or (period.making is Making.BORROWED and not is_held_back)
    if waits and now > period.end + _OVERDUE * period.length:
        told["psi"] = _waiting(told["psi"], Reason.NO_DATA, "its baseline is overdue")
    elif waits:
        told["psi"] = _waiting(told["psi"], Reason.WARMING_UP, learning)
    if (outcome := told.get("outcome")) is None:
        return told
    if not period.labels_are_mature:
        detail = "its baseline waits for its labels to mature" if period.is_whole else learning
        told["outcome"] = _waiting(outcome, Reason.WARMING_UP, detail)
    elif waits and outcome.state is not State.DRIFT:
        told["outcome"] = _waiting(outcome, Reason.WARMING_UP, learning)
    return told


def notes_on(period: Period, now: float) -> list[str]:
    held = "it is held against an earlier version's baseline"
    if period.is_lent and now >= period.end:
        return [f"{held} while it drifts; roll back, or run `driftkeel accept`"]
    return [f"{held} until {moment(period.end, now)}"] * (period.making is Making.INHERITED)


def _waiting(signal: Signal, reason: Reason, detail: str) -> Signal:
    """What is wrong with the data itself is still told."""
    if signal.state is State.ERROR or signal.reason in (Reason.PREDICTIONS_STOPPED, Reason.LABELS_STALLED):
        return signal
    if signal.reason is Reason.NO_DATA and signal.window is None:
        return signal
    waiting = type(signal)(
        state=State.INSUFFICIENT,
        threshold=signal.threshold,
        reason=reason,
        detail=detail,
        window=signal.window,
        samples=signal.samples,
        needs_further_windows=signal.needs_further_windows,
    )
    if isinstance(waiting, OutcomeSignal) and isinstance(signal, OutcomeSignal):
        return replace(waiting, label_delay=signal.label_delay)
    return waiting
