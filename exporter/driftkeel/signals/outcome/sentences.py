"""The outcome signal in plain sentences."""

from collections.abc import Iterator

from driftkeel.insight.insight import Cause, Diagnosis, Insight
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import State
from driftkeel.stats.quality import Quality
from driftkeel.summaries.outcomes import LossKind
from driftkeel.wording import counted, figure, percent

_LOSS_NAMES = {LossKind.CLASSES: "error rate", LossKind.REGRESSION: "absolute error"}
_SLIGHT_AUC_DROP = 0.03


def outcome_sentences(outcome: OutcomeSignal, insight: Insight, now: float) -> Iterator[str]:
    assert outcome.ratio is not None
    yield _loss(outcome, outcome.ratio, now)
    if outcome.state is not State.STABLE:
        yield from _quality(insight, outcome.kind)
    if outcome.feed_stalled:
        yield "The label feed looks stalled, so the newest predictions are left out."


def _loss(outcome: OutcomeSignal, ratio: float, now: float) -> str:
    loss = _LOSS_NAMES.get(outcome.kind or LossKind.BINARY, "log loss")
    figures = f"{loss} {ratio:.2f} times the baseline's"
    if outcome.ratio_since_onset is not None and abs(outcome.ratio_since_onset - ratio) >= 0.05:
        figures = f"{loss} {outcome.ratio_since_onset:.2f} times the baseline's since then, {ratio:.2f} over the window"
    elif outcome.interval:
        figures += f" ({outcome.interval[0]:.2f} to {outcome.interval[1]:.2f})"
    verb = {State.STABLE: "hold", State.WATCH: "may be worse", State.DRIFT: f"got worse{outcome.since(now)}"}
    return f"Outcomes {verb[outcome.state]}: {figures}, {counted(outcome.samples or 0, 'label')}."


def _quality(insight: Insight, kind: LossKind | None) -> Iterator[str]:
    before, now = insight.baseline_quality, insight.recent_quality
    if before and now and insight.diagnosis:
        yield _cause(insight.diagnosis, before, now)
    elif before and now and kind is not LossKind.BINARY and now.accuracy is not None and before.accuracy is not None:
        yield f"Accuracy is {percent(now.accuracy)}, against {percent(before.accuracy)} at training."
    if (outcomes := insight.segment_outcomes) and outcomes[0].ratio > 1.25 * max(1, outcomes[-1].ratio):
        yield f"It is worst in {outcomes[0].segment} {outcomes[0].value} ({outcomes[0].ratio:.2f} times)."


def _cause(diagnosis: Diagnosis, before: Quality, now: Quality) -> str:
    auc = f"AUC {figure(now.auc, '.2f')}, was {figure(before.auc, '.2f')}"
    observed, predicted, usual = (
        percent(r or 0) for r in (now.observed_rate, now.predicted_rate, before.observed_rate)
    )
    rates = f"{observed} positive, against {predicted} predicted and {usual} at training"
    match diagnosis.cause:
        case Cause.RANKING:
            also = f", and the base rate moved: {rates}" if diagnosis.base_rate_moved else ""
            return f"The model has lost ranking skill ({auc}){also}."
        case Cause.BASE_RATE if now.auc is None or before.auc is None:
            return f"The base rate moved: {rates}."
        case Cause.BASE_RATE:
            holds = (now.auc or 0) > (before.auc or 0) - _SLIGHT_AUC_DROP
            return f"The base rate moved: {rates}; the ranking {'holds' if holds else 'may be worse too'} ({auc})."
        case Cause.CALIBRATION:
            return f"The base rate is as predicted, but the scores are no longer calibrated ({auc})."
        case Cause.MIX:
            return f"Most of the rise comes from harder cases, as the scores foretold: {rates}."
