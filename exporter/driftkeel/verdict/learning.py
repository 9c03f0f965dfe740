"""What a verdict may say while its baseline is still being learned from the model's traffic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from driftkeel.baselines.period import LabelOrigin, Origin, Period
from driftkeel.rhythm.changes.incidents import Incident
from driftkeel.rhythm.partial_window import caution
from driftkeel.rhythm.volume.trials import filled_buckets, is_steadier
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.signal import Cause, OutcomeSignal
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.readings import Failure, PredictionSummary
from driftkeel.summaries.window import HOUR
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import moment

# In parts of the period: a baseline that is this overdue is not merely being learned.
_OVERDUE = 1 / 7
FIRST_HOURS = 3 / 168
# In thresholds: a part of a week may be this far from the whole.
_UNMISSABLE = 4.0
# Of the old ranking skill. A version with less is no answer, even to one that ranked backwards.
_GUESSING = 0.2


def as_far_as_learned(signals: Mapping[str, Signal], period: Period, evidence: Evidence) -> dict[str, Signal]:
    """A borrowed baseline shows a bad deploy, and a loss of quality. One that is half learned shows no drift."""
    told, now, summary = dict(signals), evidence.now, evidence.reading.predictions
    mended_at = evidence.rhythm.mended_at if evidence.rhythm else None
    if mended_at or has_gone_live(period, summary) or _may_be_going_live(period, summary):
        detail = "its baseline is of one batch, and these predictions may be its first steady traffic"
        detail = f"since {moment(mended_at, now)} its mix is as before the last shift" if mended_at else detail
        return {name: _waiting(signal, Reason.WARMING_UP, detail) for name, signal in signals.items()}
    learning = f"its baseline is being learned, until {moment(period.end, now)}"
    waits = period.is_draft or (period.is_lent and not _is_judged_in_full(period, now))
    if period.is_draft and now > period.end + _OVERDUE * period.length:
        told["psi"] = _waiting(told["psi"], Reason.NO_DATA, "its baseline is overdue")
    elif waits and not _must_page(signals, period, now):
        told["psi"] = _waiting(told["psi"], Reason.WARMING_UP, learning)
    if (outcome := told.get("outcome")) is None:
        return told
    if period.labels is LabelOrigin.OWN:
        if _is_in_own_baseline(outcome, period):
            detail = "the last of its baseline's days were worse, and it waits for one more"
            told["outcome"] = _waiting(outcome, Reason.WARMING_UP, detail)
        return told
    is_told = not _has_helped(outcome, period) if outcome.state is State.DRIFT else outcome.known and not waits
    # Beside a page that is open anyway, they show whether the deploy has helped.
    is_told |= period.is_on_probation and outcome.known and "shift" in told and told["shift"].state is State.DRIFT
    if not (period.labels is LabelOrigin.LENT and is_told) or _pools_drifted_labels(period, now):
        detail = learning if now < period.end else "its baseline waits for its labels"
        told["outcome"] = _waiting(outcome, Reason.WARMING_UP, detail)
    return told


def _is_judged_in_full(period: Period, now: float) -> bool:
    return period.short_reference is None and (period.origin is Origin.INHERITED or now >= period.end)


def _must_page(signals: Mapping[str, Signal], period: Period, now: float) -> bool:
    """Whether PSI drifts from a borrowed baseline, with no `shift` to speak for it, as in a batch."""
    psi = cast("PsiSignal", signals["psi"])
    if period.is_draft or psi.state is not State.DRIFT or ("shift" in signals and now < period.end):
        return False
    if period.short_reference is None:
        return True
    hours = (period.short_reference[1] - period.short_reference[0]) / HOUR
    return (psi.score or 0) > psi.threshold * max(caution(hours, period.length / HOUR), _UNMISSABLE)


def _is_in_own_baseline(outcome: Signal, period: Period) -> bool:
    """Whether a higher loss has been seen only on days that were learned, of which a weekend may be the last."""
    if not isinstance(outcome, OutcomeSignal) or outcome.lost_ranking or any(one.is_missed for one in outcome.limits):
        return False
    if outcome.state is not State.DRIFT or not (outcome.onset and outcome.window and period.labels_end):
        return False
    day = period.length / 7
    return outcome.onset < period.labels_end - day / 4 and outcome.window.end < period.labels_end + day


def _pools_drifted_labels(period: Period, now: float) -> bool:
    """Whether the labels of all versions are judged together, and hold those of the one that was retrained."""
    is_recent = period.retraining is not None and now < period.retraining.at + 2 * period.length
    return is_recent and period.must_mend_outcomes and period.pools_labels


def _has_helped(outcome: Signal, period: Period) -> bool:
    """Whether a retrained version is better than the one that drifted, or only has harder cases."""
    if period.retraining is None or not isinstance(outcome, OutcomeSignal):
        return False
    is_guessing = outcome.skill_ratio is not None and outcome.skill_ratio < _GUESSING
    if is_guessing or any(limit.is_missed for limit in outcome.limits):
        return False
    is_better = period.retraining.unmended_ratio > max(outcome.ratio_since_onset or outcome.ratio or math.inf, 1)
    return is_better or (outcome.diagnosis is not None and outcome.diagnosis.cause is Cause.MIX)


def has_gone_live(period: Period, summary: PredictionSummary | Failure | None) -> bool:
    """Whether steady traffic has followed the one batch that was learned, which was then only a load test."""
    if period.batch_hours is None or not isinstance(summary, PredictionSummary):
        return False
    # A window may hold two batches.
    return is_steadier(filled_hours(summary), 2 * period.batch_hours)


def filled_hours(summary: PredictionSummary) -> float:
    rows = sum_by(summary.output.buckets - summary.window.buckets.start, summary.output.counts)
    return filled_buckets(rows) * summary.window.width / HOUR


def _may_be_going_live(period: Period, summary: PredictionSummary | Failure | None) -> bool:
    """Until it is written, a later batch looks the same."""
    if period.batch_hours is None or not isinstance(summary, PredictionSummary) or not summary.output.rows:
        return False
    return not summary.is_one_moment and summary.since(summary.window.end - HOUR).output.rows > 0


def came_with_version(verdict: Verdict, period: Period) -> bool:
    """Whether a version differs from a borrowed baseline, and may have from its first hours on."""
    borrows = period.is_lent or (
        period.origin is Origin.LEARNED and period.labels is LabelOrigin.LENT and "psi" not in verdict.drifting
    )
    onset, start, is_dated = verdict.onset, period.start, verdict.at < period.end
    if "outcome" in verdict.drifting:
        # Counted labels date a change by their arrival, which may be long after it.
        start, is_dated = max(start, period.labels_from or 0), is_dated and not period.pools_labels
    is_later = is_dated and onset is not None and onset > start + FIRST_HOURS * period.length
    is_later |= shifted_later([one for one in verdict.incidents if one.over is None], period)
    return borrows and onset is not None and (period.follows_drift or not is_later)


def shifted_later(incidents: Sequence[Incident], period: Period) -> bool:
    """Whether a version that borrows had served for a day without them, so that they are not its fault."""
    is_later = all(not one.came_with_version and one.start > period.start + period.length / 7 for one in incidents)
    return bool(incidents) and is_later and not period.follows_drift


def notes_on(period: Period, now: float) -> list[str]:
    held = "it is held against an earlier version's baseline"
    if period.is_lent and now >= period.end:
        return [f"{held} for as long as it drifts; roll back, or run `driftkeel accept`"]
    return [f"{held} until {moment(period.end, now)}"] * (period.origin is Origin.INHERITED)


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
        first_row=signal.first_row,
        last_row=signal.last_row,
        samples=signal.samples,
        needs_further_windows=signal.needs_further_windows,
    )
    if isinstance(waiting, OutcomeSignal) and isinstance(signal, OutcomeSignal):
        return replace(waiting, label_delay=signal.label_delay)
    return waiting
