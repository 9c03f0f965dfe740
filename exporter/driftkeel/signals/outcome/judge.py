"""The verdict on labeled outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from driftkeel.baselines.decisions import flattering_labels
from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.outcome.change_search import Change
from driftkeel.signals.outcome.diagnosis import diagnose, skill_ratio
from driftkeel.signals.outcome.inquiry import Inquiry
from driftkeel.signals.outcome.labels import Labels, outcomes_in
from driftkeel.signals.outcome.limits import held_to, still_missed
from driftkeel.signals.outcome.questions import ratio_that_matters
from driftkeel.signals.outcome.signal import Limit, OutcomeSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.ratio import MeanLoss, loss_ratio, ratio_interval
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses
from driftkeel.wording import counted

FEWEST_LABELS = 30

_NO_LABELS, _SLOW_LABELS = "no labeled predictions in the window", "; if labels take longer, set outcomes.delay"
_ONLY_POSITIVES = (
    "are positive, and the other predictions have none; "
    "set outcomes.delay to how long negatives take, and if no label means a negative, set outcomes.absent to 0"
)
_ONLY_MISTAKES = (
    "contradict their prediction, and the other predictions have none; "
    "label the right ones too, and set outcomes.delay to how long that takes"
)
_WATCHED_EVIDENCE = 0.85
_UNHIDEABLE = 1.5
# Where this many rows are to be expected, chance gives none less than once in a million.
_UNMISSABLE_ROWS = 14


@dataclass(frozen=True)
class OutcomeSettings:
    threshold: float = 1.3
    cutoff: float = 0.5
    at_least: tuple[tuple[str, float], ...] = ()


def judge_outcomes(
    baseline: BaselineOutcomes, labels: Labels, settings: OutcomeSettings, earlier: OutcomeSignal | None = None
) -> OutcomeSignal:
    """`drift` once outcomes are worse than noise and the stream's swings explain; `watch` while they only look so."""
    signal = _measured(baseline, labels, settings)
    signal = replace(signal, limits=still_missed(signal.limits, earlier.limits)) if earlier else signal
    if signal.state is State.ERROR or _independent_rows(labels.labeled) < FEWEST_LABELS:
        return signal
    has_ratio, misses_limit = signal.ratio is not None, any(limit.is_missed for limit in signal.limits)
    inquiry, labeled = Inquiry(baseline, labels, settings.threshold, has_ratio, earlier, misses_limit), labels.labeled
    width = labeled.window.width
    spells = [(one.buckets.start * width, one.buckets.stop * width) for one in inquiry.passed]
    if misses_limit and spells:
        signal = _unless_mended(signal, outcomes_in(labels.reading.without(spells), labels.mature.window), earlier)
    needs_past = signal.needs_further_windows or (labels.summary.has_earlier and inquiry.needs_past)
    change = inquiry.ranking
    lost_ranking = change.bucket is not None
    change = change if lost_ranking else max(change, inquiry.loss, key=lambda one: one.rank)
    if is_early := change.bucket is None and inquiry.early.bucket is not None:
        change = inquiry.early
    change = change if change.bucket is not None else inquiry.news or change
    signal = replace(
        signal,
        evidence=change.evidence,
        skill_ratio=skill_ratio(baseline, labeled.losses),
        needs_further_windows=needs_past,
    )
    if change.bucket is not None:
        onset = inquiry.onset(change.bucket, lost_ranking)
        signal = _changed(signal, baseline, labels, onset, lost_ranking, is_early)
        is_over = inquiry.is_over(onset, signal.lost_ranking and not lost_ranking)
        return replace(signal, is_over=is_over or _ends_in_later_labels(signal, baseline, labels))
    if not has_ratio:
        return signal
    if any(limit.is_missed for limit in signal.limits):
        return replace(signal, state=State.DRIFT, onset=max([labels.mature.window.start, *(end for _, end in spells)]))
    if baseline.losses.rows < FEWEST_LABELS:
        detail = f"the baseline has {counted(baseline.losses.rows, 'label')}, and {FEWEST_LABELS} are needed"
        return replace(signal, state=State.INSUFFICIENT, reason=Reason.TOO_FEW, detail=detail)
    if (doubt := _doubt(signal, change)) is None:
        return signal
    diagnosis = None if change.is_over else diagnose(baseline, labels.mature, signal.cutoff, False, labels.foretold)
    return replace(signal, state=State.WATCH, detail=doubt, diagnosis=diagnosis)


def _measured(baseline: BaselineOutcomes, labels: Labels, settings: OutcomeSettings) -> OutcomeSignal:
    """The figures of the mature predictions, as `stable`, or why there are none."""
    mature, summary = labels.mature, labels.summary
    rows, independent = mature.losses.rows, _independent_rows(mature)
    signal = OutcomeSignal(
        state=State.INSUFFICIENT,
        threshold=settings.threshold,
        kind=baseline.kind,
        window=mature.window,
        samples=rows,
        effective_samples=independent,
        limits=tuple(Limit(*limit) for limit in settings.at_least),
        cutoff=settings.cutoff if baseline.kind is LossKind.BINARY else None,
        label_coverage=min(rows / mature.predictions.rows, 1.0) if mature.predictions.rows else None,
        newest_label=summary.newest_label,
        newest_label_date=summary.newest_label_date,
        feed_stalled=summary.mature_until is not None,
        # Only earlier weeks show how long labels take, and how long their feed usually pauses.
        needs_further_windows=summary.has_earlier and (labels.may_be_immature or summary.mature_until is not None),
    )
    if labels.end is None:
        detail = "even the oldest predictions are still gaining labels; outcomes.delay can say how long that takes"
        return replace(signal, reason=Reason.TOO_FEW, detail=detail)
    if not rows and (early := summary.losses.rows):
        detail = f"the {counted(early, 'label')} so far are of predictions that are not mature yet"
        return replace(signal, reason=Reason.NO_DATA, detail=detail)
    if not rows:
        return replace(signal, reason=Reason.NO_DATA, detail=_NO_LABELS + _SLOW_LABELS * (mature.predictions.rows > 0))
    if independent < FEWEST_LABELS:
        sample = counted(independent, "labeled id" if independent < rows else "label")
        return replace(signal, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_LABELS} are needed")
    if one_sided := _one_sided(baseline, mature):
        detail = f"all {counted(rows, 'label')} {one_sided}"
        return replace(signal, state=State.ERROR, reason=Reason.READ_FAILED, detail=detail)
    if fault := flattering_labels(baseline.kind, baseline.losses, mature.losses, independent):
        detail = f"all {counted(rows, 'label')} {fault}"
        return replace(signal, state=State.ERROR, reason=Reason.READ_FAILED, detail=detail)
    usual, current = MeanLoss.of(baseline.losses, baseline.kind), MeanLoss.of(mature.losses, baseline.kind, independent)
    return replace(
        signal,
        state=State.STABLE,
        ratio=loss_ratio(usual, current),
        interval=ratio_interval(usual, current),
        limits=held_to(dict(settings.at_least), baseline.kind, mature, settings.cutoff),
    )


def _unless_mended(signal: OutcomeSignal, rest: OutcomeSummary, earlier: OutcomeSignal | None) -> OutcomeSignal:
    """A limit is missed only if the `rest`, outside of the spells that are over, misses it too."""
    assert signal.kind is not None
    wanted = {one.measure: one.least for one in signal.limits if one.is_missed and rest.losses.rows}
    held = still_missed(held_to(wanted, signal.kind, rest, signal.cutoff or 0), earlier.limits if earlier else ())
    missed = {one.measure for one in held if one.is_missed}
    return replace(signal, limits=tuple(replace(one, is_missed=one.measure in missed) for one in signal.limits))


def _independent_rows(summary: OutcomeSummary) -> float:
    return round(summary.losses.rows * summary.independent_share, 6)


def _one_sided(baseline: BaselineOutcomes, summary: OutcomeSummary) -> str | None:
    """Where the feed seems to write only positives, or only the mistakes, against which any model looks terrible."""
    losses, rows = summary.losses, summary.predictions.rows
    if baseline.kind is LossKind.REGRESSION or rows - losses.rows <= _UNMISSABLE_ROWS:
        return None
    if baseline.kind is LossKind.BINARY:
        lacks_negatives = losses.hits.all() and losses.rows - float(losses.score_sums.sum()) > _UNMISSABLE_ROWS
        return _ONLY_POSITIVES if lacks_negatives else None
    # So many mistakes would be a change, whatever the other labels turn out to be.
    is_worse = losses.rows > 2 * (1 - baseline.cells.hit_rate) * rows + _UNMISSABLE_ROWS
    return None if losses.hits.any() or is_worse else _ONLY_MISTAKES


def _changed(
    signal: OutcomeSignal, baseline: BaselineOutcomes, labels: Labels, bucket: int, lost_ranking: bool, is_early: bool
) -> OutcomeSignal:
    onset = (labels.own_past if labels.in_batches else labels.labeled).window.start_of(bucket)
    mature = outcomes_in(labels.reading, replace(labels.mature.window, start=onset))
    labeled = labels.fair(outcomes_in(labels.reading, replace(labels.labeled.window, start=onset)))
    since = labeled if lost_ranking or is_early else mature
    diagnosis = diagnose(baseline, since, signal.cutoff, lost_ranking, labels.foretold)
    # Labels that are still coming have a rate of their own.
    knows_rate = mature.losses.rows > since.losses.rows / 2
    return replace(
        signal,
        state=State.DRIFT,
        reason=None,
        detail=_first_labels(baseline, since.losses) if is_early else "",
        onset=onset,
        has_later_labels=labeled.losses.rows > mature.losses.rows,
        may_be_older=not labels.own_past.losses.within(range(bucket)).rows if labels.in_batches else None,
        ratio_since_onset=_ratio(baseline, mature.losses),
        skill_ratio=skill_ratio(baseline, since.losses),
        diagnosis=replace(diagnosis, base_rate_moved=diagnosis.base_rate_moved and knows_rate),
    )


def _first_labels(baseline: BaselineOutcomes, losses: Losses) -> str:
    labels, ratio = counted(losses.rows, "label"), _ratio(baseline, losses) or 0
    return f"the first {labels} have {ratio:.1f} times the baseline's loss, and those still due cannot make up for that"


def _ends_in_later_labels(signal: OutcomeSignal, baseline: BaselineOutcomes, labels: Labels) -> bool:
    """Whether the newer half of the immature labels surely lack a rise that is too large for their order to hide."""
    later, ratio = labels.immature.losses, signal.ratio_since_onset or 0
    if baseline.calibration or ratio < _UNHIDEABLE or later.rows < 2 * FEWEST_LABELS or not labels.come_in_any_order:
        return False
    newest = later.where(later.buckets >= later.buckets[np.searchsorted(later.counts.cumsum(), later.rows / 2)])
    usual, current = (MeanLoss.of(one, baseline.kind) for one in (baseline.losses, newest))
    return ratio_interval(usual, current)[1] < 1 + (ratio - 1) / 3


def _ratio(baseline: BaselineOutcomes, losses: Losses) -> float | None:
    return losses.mean_loss / MeanLoss.of(baseline.losses, baseline.kind).divisor if losses.rows else None


def _doubt(signal: OutcomeSignal, change: Change) -> str | None:
    assert signal.ratio is not None
    assert signal.interval is not None
    if change.may_pass:
        return "outcomes are worse, but this model's own swings have lasted as long"
    is_higher = signal.interval[0] >= ratio_that_matters(signal.threshold)
    if change.is_over and signal.looks_higher:
        return "a spell of worse outcomes is over, and is still in the window"
    if is_higher:
        return "the loss is higher, but not surely or lastingly enough to page"
    if signal.ratio >= signal.threshold:
        return "the ratio is past the threshold, but noise could explain it"
    if short := [one for one in signal.limits if one.is_short]:
        return f"{short[0].name} may be under its limit"
    return "outcomes seem to have got worse lately" if change.evidence >= _WATCHED_EVIDENCE else None
