"""The outcome signal in plain sentences. What caused the verdict comes first."""

from collections.abc import Iterator

from driftkeel.insight.insight import Insight, SegmentOutcome
from driftkeel.signals.outcome.signal import Cause, Diagnosis, OutcomeSignal
from driftkeel.signals.signal import State
from driftkeel.summaries.outcomes import LossKind
from driftkeel.wording import counted, figure, moment, percent

_LOSS_NAMES = {LossKind.CLASSES: "error rate", LossKind.REGRESSION: "absolute error"}
_MEASURE_NAMES = {"auc": "AUC", "average_precision": "Average precision"}
_SLIGHT_AUC_DROP = 0.03


def outcome_sentences(outcome: OutcomeSignal, insight: Insight, now: float) -> Iterator[str]:
    missed = [limit for limit in outcome.limits if limit.is_missed]
    for limit in missed:
        name = _MEASURE_NAMES.get(limit.measure, limit.measure.capitalize())
        yield f"{name} is {limit.value:.3g} over the window, under its limit of {limit.least:g}."
    diagnosis, loss = outcome.diagnosis, _loss(outcome, now)
    verb = {State.STABLE: "hold", State.WATCH: "may be worse", State.DRIFT: f"got worse{outcome.since(now)}"}
    if diagnosis is None:
        yield f"{loss[:1].upper()}{loss[1:]}." if missed else f"Outcomes {verb[outcome.state]}: {loss}."
    elif outcome.state is State.DRIFT and diagnosis.cause is Cause.RANKING:
        yield f"Outcomes {verb[outcome.state]}: the model has lost ranking skill ({_auc(diagnosis)})."
        yield f"{loss[:1].upper()}{loss[1:]}."
        yield from [f"The base rate moved too: {_rates(diagnosis)}."] * diagnosis.base_rate_moved
    else:
        yield f"Outcomes {verb[outcome.state]}: {loss}."
        yield from [f"{outcome.detail[:1].upper()}{outcome.detail[1:]}."] * bool(outcome.detail)
        yield from _cause(diagnosis)
    if diagnosis:
        yield from _most_of_the_loss(insight.segment_outcomes)
    if outcome.feed_stalled:
        yield "The label feed looks stalled, so the newest predictions are left out."


def _loss(outcome: OutcomeSignal, now: float) -> str:
    loss, since = _LOSS_NAMES.get(outcome.kind or LossKind.BINARY, "log loss"), outcome.ratio_since_onset
    if outcome.ratio is None or outcome.interval is None or outcome.window is None:
        return f"{loss} is not known yet, since too few labels are mature"
    figures = f"{outcome.ratio:.2f} times the baseline's ({outcome.interval[0]:.2f} to {outcome.interval[1]:.2f})"
    if since is not None and abs(since - outcome.ratio) >= 0.05:
        figures = f"{since:.2f} times the baseline's since then, {outcome.ratio:.2f} over the window"
    is_old = now - outcome.window.end > 2 * outcome.window.width
    until = f" for predictions up to {moment(outcome.window.end, now)}" * is_old
    return f"{loss} {figures}, {counted(outcome.samples or 0, 'label')}{until}"


def _most_of_the_loss(segments: tuple[SegmentOutcome, ...]) -> Iterator[str]:
    """Where several columns have such a value, the one with the fewest rows says most."""
    carriers = [one for one in segments if (one.excess_share or 0) > 0.5]
    if top := min(carriers, key=lambda one: one.samples / (one.excess_share or 1), default=None):
        yield f"{percent(top.excess_share or 0)} of the excess loss is in {top.segment} {top.value}."


def _auc(diagnosis: Diagnosis) -> str:
    return f"AUC {figure(diagnosis.quality.auc, '.2f')}, was {figure(diagnosis.baseline_quality.auc, '.2f')}"


def _rates(diagnosis: Diagnosis) -> str:
    now, before = diagnosis.quality, diagnosis.baseline_quality
    observed, predicted, usual = (
        percent(r or 0) for r in (now.observed_rate, now.predicted_rate, before.observed_rate)
    )
    return f"{observed} positive, against {predicted} predicted and {usual} at training"


def _cause(diagnosis: Diagnosis) -> Iterator[str]:
    now, before, auc, rates = diagnosis.quality, diagnosis.baseline_quality, _auc(diagnosis), _rates(diagnosis)
    match diagnosis.cause:
        case Cause.RANKING:
            yield f"The model has lost ranking skill ({auc})."
        case Cause.BASE_RATE if now.auc is None or before.auc is None:
            yield f"The base rate moved: {rates}."
        case Cause.BASE_RATE:
            holds = (now.auc or 0) > (before.auc or 0) - _SLIGHT_AUC_DROP
            yield f"The base rate moved: {rates}; the ranking {'holds' if holds else 'may be worse too'} ({auc})."
        case Cause.CALIBRATION:
            yield f"The ranking holds ({auc}), but the scores are no longer calibrated."
        case Cause.MIX:
            yield f"Most of the rise comes from harder cases, as the scores foretold: {rates}."
        case None if now.auc is None and now.accuracy is not None and before.accuracy is not None:
            yield f"Accuracy is {percent(now.accuracy)}, against {percent(before.accuracy)} at training."
