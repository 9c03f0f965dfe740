"""The verdict on labeled outcomes."""

from dataclasses import replace

from driftkeel.stats.ratio import MeanLoss, loss_ratio, ratio_interval
from driftkeel.stats.sequential_tables import History
from driftkeel.summaries.outcomes import BaselineOutcomes
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.verdict.outcome_change import ChangeSearch, ratio_that_matters
from driftkeel.verdict.signals import OutcomeSignal, Reason, Rules, State
from driftkeel.verdict.wording import counted

FEWEST_LABELS = 30

_WATCHED_EVIDENCE = 0.85


def judge_outcomes(baseline: BaselineOutcomes, summary: OutcomeSummary, rules: Rules) -> OutcomeSignal:
    """`drift` once the loss is higher than noise explains, by enough to matter; `watch` while it only looks so."""
    signal = _unjudged(baseline, summary, rules)
    losses, rows = summary.losses, summary.losses.rows
    if not rows:
        return replace(signal, reason=Reason.NO_DATA, detail="no labeled predictions in the window")
    independent = signal.effective_samples or rows
    if independent < FEWEST_LABELS:
        sample = counted(independent, "labeled id" if independent < rows else "label")
        return replace(signal, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_LABELS} are needed")
    usual = MeanLoss.of(baseline.losses, baseline.kind)
    current = MeanLoss.of(losses, baseline.kind, independent)
    history = History.of(baseline.losses, losses, independent / rows)
    change = ChangeSearch(history, baseline.kind, usual, current, summary.window, rules.outcome).run()
    ratio, interval = loss_ratio(usual, current), ratio_interval(usual, current)
    signal = replace(signal, ratio=ratio, interval=interval, evidence=change.evidence)
    if change.bucket is not None and change.mean_loss_since is not None:
        onset, since = summary.window.start_of(change.bucket), change.mean_loss_since / usual.divisor
        return replace(signal, state=State.DRIFT, onset=onset, ratio_since_onset=since)
    if ratio >= rules.outcome:
        return replace(signal, state=State.WATCH, detail="the ratio is at the threshold, but noise could explain it")
    if interval[0] >= ratio_that_matters(rules.outcome):
        return replace(signal, state=State.WATCH, detail="the loss is higher, but the model is not lastingly worse yet")
    if change.evidence >= _WATCHED_EVIDENCE:
        return replace(signal, state=State.WATCH, detail="the loss seems to have risen lately")
    return replace(signal, state=State.STABLE)


def _unjudged(baseline: BaselineOutcomes, summary: OutcomeSummary, rules: Rules) -> OutcomeSignal:
    rows = summary.losses.rows
    return OutcomeSignal(
        state=State.INSUFFICIENT,
        threshold=rules.outcome,
        kind=baseline.kind,
        window=summary.window,
        samples=rows,
        effective_samples=min(rows, summary.distinct_ids or rows),
        label_coverage=min(rows / summary.predictions, 1.0) if summary.predictions else None,
        newest_label=summary.newest_label,
        feed_stalled=summary.mature_until is not None,
    )
