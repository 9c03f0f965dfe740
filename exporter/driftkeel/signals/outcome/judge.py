"""The verdict on labeled outcomes."""

from dataclasses import replace

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.outcome.change_search import ChangeSearch, ratio_that_matters
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.loss_history import LossHistory
from driftkeel.stats.ratio import MeanLoss, loss_ratio, ratio_interval
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.wording import counted

FEWEST_LABELS = 30

_WATCHED_EVIDENCE = 0.85
# Where this many rows are to be expected, chance gives none less than once in a million.
_UNMISSABLE_ROWS = 14


def judge_outcomes(baseline: BaselineOutcomes, summary: OutcomeSummary, threshold: float) -> OutcomeSignal:
    """`drift` once the loss is higher than noise explains, by enough to matter; `watch` while it only looks so."""
    signal = _unjudged(baseline, summary, threshold)
    rows = summary.losses.rows
    if not rows:
        return replace(signal, reason=Reason.NO_DATA, detail="no labeled predictions in the window")
    independent = signal.effective_samples or rows
    if independent < FEWEST_LABELS:
        sample = counted(independent, "labeled id" if independent < rows else "label")
        return replace(signal, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_LABELS} are needed")
    if _lacks_negatives(baseline.kind, summary):
        detail = (
            f"all {counted(rows, 'label')} are positive, and the other predictions have none; "
            "if no label means a negative, set outcomes.absent to 0, and outcomes.delay to how long that takes to know"
        )
        return replace(signal, state=State.ERROR, reason=Reason.READ_FAILED, detail=detail)
    signal = _judged(signal, baseline, summary, threshold)
    if signal.state is not State.DRIFT and baseline.losses.rows < FEWEST_LABELS:
        detail = f"the baseline has {counted(baseline.losses.rows, 'label')}, and {FEWEST_LABELS} are needed"
        return replace(signal, state=State.INSUFFICIENT, reason=Reason.TOO_FEW, detail=detail)
    return signal


def _lacks_negatives(kind: LossKind, summary: OutcomeSummary) -> bool:
    """Whether the feed seems to write positives alone, against which any model looks terrible."""
    losses = summary.losses
    if kind is not LossKind.BINARY or not losses.hits.all():
        return False
    return min(losses.rows - float(losses.score_sums.sum()), summary.predictions - losses.rows) > _UNMISSABLE_ROWS


def _judged(
    signal: OutcomeSignal, baseline: BaselineOutcomes, summary: OutcomeSummary, threshold: float
) -> OutcomeSignal:
    losses, rows = summary.losses, summary.losses.rows
    independent = signal.effective_samples or rows
    usual = MeanLoss.of(baseline.losses, baseline.kind)
    current = MeanLoss.of(losses, baseline.kind, independent)
    history = LossHistory.of(baseline.losses, losses, independent / rows)
    change = ChangeSearch(history, baseline.kind, usual, current, summary.window, threshold).run()
    ratio, interval = loss_ratio(usual, current), ratio_interval(usual, current)
    signal = replace(signal, ratio=ratio, interval=interval, evidence=change.evidence)
    if change.bucket is not None and change.mean_loss_since is not None:
        onset, since = summary.window.start_of(change.bucket), change.mean_loss_since / usual.divisor
        return replace(signal, state=State.DRIFT, onset=onset, ratio_since_onset=since)
    if ratio >= threshold:
        return replace(signal, state=State.WATCH, detail="the ratio is at the threshold, but noise could explain it")
    if interval[0] >= ratio_that_matters(threshold):
        return replace(signal, state=State.WATCH, detail="the loss is higher, but the model is not lastingly worse yet")
    if change.evidence >= _WATCHED_EVIDENCE:
        return replace(signal, state=State.WATCH, detail="the loss seems to have risen lately")
    return replace(signal, state=State.STABLE)


def _unjudged(baseline: BaselineOutcomes, summary: OutcomeSummary, threshold: float) -> OutcomeSignal:
    rows = summary.losses.rows
    return OutcomeSignal(
        state=State.INSUFFICIENT,
        threshold=threshold,
        kind=baseline.kind,
        window=summary.window,
        samples=rows,
        effective_samples=min(rows, summary.distinct_ids or rows),
        label_coverage=min(rows / summary.predictions, 1.0) if summary.predictions else None,
        newest_label=summary.newest_label,
        feed_stalled=summary.mature_until is not None,
    )
