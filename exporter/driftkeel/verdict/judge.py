"""The one verdict function, which `serve`, `check`, `backtest` and `simulate` share."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.insight.feature_drift import what_moved
from driftkeel.insight.insight import Insight
from driftkeel.insight.quality import with_expectation, with_quality
from driftkeel.signals.input.broken_input import find_suspects
from driftkeel.signals.outcome.judge import judge_outcomes
from driftkeel.signals.psi.judge import judge_predictions
from driftkeel.signals.signal import OutcomeSignal, PsiSignal, Reason, Signal, State, VerdictSettings
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.arrays import Ints, sum_by
from driftkeel.summaries.readings import Failure, OutcomeSummary, PredictionSummary, Reading
from driftkeel.verdict.verdict import BrokenInput, MatureLabels, Verdict
from driftkeel.wording import counted, listed, moment

UNKNOWN = "unknown"

S = TypeVar("S", bound=Signal)


def judge(
    model: str, baseline: Baseline, reading: Reading, rules: VerdictSettings, now: float, insight: bool = True
) -> Verdict:
    """The verdict on one model version. Without `insight`, it leaves out what only explains the states."""
    psi, outcome = _psi(baseline, reading, rules, now), _outcome(baseline, reading, rules, now)
    predictions = reading.predictions if isinstance(reading.predictions, PredictionSummary) else None
    outcomes = reading.outcomes if isinstance(reading.outcomes, OutcomeSummary) else None
    found = Insight()
    if insight and predictions and psi.estimate is not None:
        found = with_expectation(what_moved(baseline, predictions, rules), baseline, predictions)
    if insight and outcomes and outcome:
        found = with_quality(found, baseline, outcomes, outcome)
    return Verdict(
        model=model,
        version=baseline.label,
        baseline_id=baseline.identity,
        at=now,
        psi=psi,
        outcome=outcome,
        task=baseline.task,
        effective_from=baseline.effective_from,
        provisional=baseline.provisional,
        mature_labels=_mature_labels(outcomes, now - rules.delay) if outcome and rules.trains_on_outcomes else None,
        broken_input=_broken_input(baseline, reading, rules, now) if psi.estimate is not None else None,
        insight=found,
        unmatched_versions=predictions.unmatched_versions if predictions else {},
        discarded=predictions.discarded if predictions else 0.0,
        notes=_notes(predictions, outcomes),
    )


def unjudged(
    model: str, version: str | None, rules: VerdictSettings, now: float, reason: Reason, detail: str, has_outcomes: bool
) -> Verdict:
    """The verdict on a model that could not be evaluated at all."""
    return Verdict(
        model=model,
        version=version or UNKNOWN,
        baseline_id=UNKNOWN,
        at=now,
        psi=_failed(PsiSignal, rules.psi, reason, detail),
        outcome=_failed(OutcomeSignal, rules.outcome, reason, detail) if has_outcomes else None,
    )


def withdrawn(verdict: Verdict, now: float, detail: str) -> Verdict:
    """A verdict that is too old to trust, with its scores taken away."""
    rules = VerdictSettings(psi=verdict.psi.threshold, outcome=(verdict.outcome or verdict.psi).threshold)
    blank = unjudged(verdict.model, verdict.version, rules, now, Reason.STALE, detail, verdict.outcome is not None)
    return replace(blank, baseline_id=verdict.baseline_id, task=verdict.task, effective_from=verdict.effective_from)


def _failed(kind: type[S], threshold: float, reason: Reason, detail: str) -> S:
    return kind(state=State.ERROR, threshold=threshold, reason=reason, detail=detail)


def _psi(baseline: Baseline, reading: Reading, rules: VerdictSettings, now: float) -> PsiSignal:
    summary = reading.predictions or Failure("the model has no predictions")
    if isinstance(summary, Failure):
        return _failed(PsiSignal, rules.psi, Reason.READ_FAILED, summary.message)
    reference = baseline.reference_for(summary.output)
    if summary.output.cells.size and bool(summary.output.names) != (reference.grid is None):
        has, needs = ("scores", "classes") if reference.grid else ("classes", "scores")
        detail = f"the predictions are {needs}, but the baseline holds only {has}; give it {needs} too"
        return _failed(PsiSignal, rules.psi, Reason.BAD_BASELINE, detail)
    signal = judge_predictions(Comparison.of(reference, summary.output, summary.histogram_bounds), summary, rules)
    return _excused_while_new(signal, baseline, rules.window, now)


def _outcome(baseline: Baseline, reading: Reading, rules: VerdictSettings, now: float) -> OutcomeSignal | None:
    summary = reading.outcomes
    if baseline.label_fault:
        return _failed(OutcomeSignal, rules.outcome, Reason.BAD_BASELINE, baseline.label_fault)
    if summary is None:
        return None
    if isinstance(summary, Failure):
        return _failed(OutcomeSignal, rules.outcome, Reason.READ_FAILED, summary.message)
    if baseline.outcomes is None:
        return _failed(OutcomeSignal, rules.outcome, Reason.BAD_BASELINE, "the baseline has no labels; give it some")
    signal = judge_outcomes(baseline.outcomes, summary, rules)
    if signal.state is State.INSUFFICIENT and summary.mature_until is not None:
        newest = f": its newest label is from {moment(summary.newest_label, now)}" if summary.newest_label else ""
        return replace(signal, reason=Reason.LABELS_STALLED, detail=f"the label feed looks stalled{newest}")
    return _excused_while_new(signal, baseline, rules.window + rules.delay, now)


def _excused_while_new(signal: S, baseline: Baseline, patience: float, now: float) -> S:
    since = baseline.effective_from
    if signal.state is not State.INSUFFICIENT or since is None or now - since >= patience:
        return signal
    return replace(signal, reason=Reason.WARMING_UP, detail=f"warming up on a new baseline ({signal.detail})")


def _mature_labels(summary: OutcomeSummary | None, end: float) -> MatureLabels:
    if summary is None:
        return MatureLabels(end, np.zeros(0), np.zeros(0))
    window, buckets = summary.window, summary.window.buckets
    rows = sum_by(summary.losses.buckets - buckets.start, summary.losses.counts, len(buckets))
    starts = np.maximum(np.arange(buckets.start, buckets.stop) * window.width, window.start)
    mature_until = window.end if summary.mature_until is None else min(window.end, summary.mature_until)
    return MatureLabels(mature_until, starts, rows)


def _broken_input(baseline: Baseline, reading: Reading, rules: VerdictSettings, now: float) -> BrokenInput | None:
    assert isinstance(reading.predictions, PredictionSummary)
    suspects, window = find_suspects(baseline, reading.predictions), reading.predictions.window
    if not suspects:
        return None
    flagged = np.flatnonzero(np.any([suspect.buckets for suspect in suspects], axis=0)) + window.buckets.start
    # A fault begins and ends inside a bucket, so its neighbours are tainted too.
    sound = _without(reading, np.concatenate([flagged - 1, flagged, flagged + 1]))
    psi, outcome = _psi(baseline, sound, rules, now), _outcome(baseline, sound, rules, now)
    drifts = any(signal and signal.state is State.DRIFT for signal in (psi, outcome))
    return BrokenInput(
        cause=suspects[0].cause,
        detail=listed([suspect.detail for suspect in suspects], most=2),
        start=window.start_of(int(flagged[0])),
        end=window.end_of(int(flagged[-1]) + 1),
        ongoing=suspects[0].ongoing,
        drift_remains=drifts if drifts or psi.known else None,
    )


def _without(reading: Reading, buckets: Ints) -> Reading:
    predictions, outcomes = reading.predictions, reading.outcomes
    if isinstance(predictions, PredictionSummary):
        output = predictions.output
        predictions = replace(predictions, output=output.where(~np.isin(output.buckets, buckets)))
    if isinstance(outcomes, OutcomeSummary):
        outcomes = replace(outcomes, losses=outcomes.losses.where(~np.isin(outcomes.losses.buckets, buckets)))
    return Reading(predictions, outcomes)


def _notes(predictions: PredictionSummary | None, outcomes: OutcomeSummary | None) -> tuple[str, ...]:
    notes = [*(predictions.notes if predictions else ()), *(outcomes.notes if outcomes else ())]
    if predictions:
        columns = (*predictions.features.values(), *predictions.segments.values())
        notes += [column.message for column in columns if isinstance(column, Failure)]
        if unmatched := predictions.unmatched_versions:
            versions = listed([repr(version[:40]) for version in unmatched])
            notes.append(f"{counted(sum(unmatched.values()), 'prediction')} of {versions} have no baseline")
    return tuple(dict.fromkeys(notes))
