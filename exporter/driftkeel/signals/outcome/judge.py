"""The verdict on labeled outcomes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.outcome.change_search import Change, ChangeSearch
from driftkeel.signals.outcome.diagnosis import diagnose, has_no_skill, skill_ratio
from driftkeel.signals.outcome.labels import Labels
from driftkeel.signals.outcome.limits import held_to
from driftkeel.signals.outcome.questions import LEAST_RISE, Cells, LossQuestion, RankingQuestion, questions
from driftkeel.signals.outcome.signal import Limit, OutcomeSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.periods import Periods
from driftkeel.stats.ratio import MeanLoss, loss_ratio, ratio_interval
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses
from driftkeel.wording import counted

FEWEST_LABELS = 30

_WATCHED_EVIDENCE = 0.85
# Where this many rows are to be expected, chance gives none less than once in a million.
_UNMISSABLE_ROWS = 14


@dataclass(frozen=True)
class OutcomeSettings:
    threshold: float = 1.3
    cutoff: float = 0.5
    at_least: tuple[tuple[str, float], ...] = ()


def judge_outcomes(baseline: BaselineOutcomes, labels: Labels, settings: OutcomeSettings) -> OutcomeSignal:
    """`drift` once outcomes are worse than noise and the stream's swings explain; `watch` while they only look so."""
    signal = _measured(baseline, labels, settings)
    if signal.state is State.ERROR or _independent_rows(labels.labeled) < FEWEST_LABELS:
        return signal
    has_ratio = signal.ratio is not None
    change, lost_ranking, needs_past = _search(baseline, labels, has_ratio, settings.threshold)
    signal = replace(
        signal,
        evidence=change.evidence,
        skill_ratio=skill_ratio(baseline, labels.labeled.losses),
        needs_further_windows=signal.needs_further_windows or (needs_past and labels.summary.has_earlier),
    )
    if change.bucket is not None:
        return _changed(signal, baseline, labels, change.bucket, lost_ranking)
    if has_no_skill(baseline, labels.labeled.losses, labels.labeled.independent_share):
        return _changed(signal, baseline, labels, labels.labeled.window.buckets.start, True)
    if not has_ratio:
        return signal
    if any(limit.is_missed for limit in signal.limits):
        return replace(signal, state=State.DRIFT, onset=labels.mature.window.start)
    if baseline.losses.rows < FEWEST_LABELS:
        detail = f"the baseline has {counted(baseline.losses.rows, 'label')}, and {FEWEST_LABELS} are needed"
        return replace(signal, state=State.INSUFFICIENT, reason=Reason.TOO_FEW, detail=detail)
    if doubt := _doubt(signal, change):
        return replace(
            signal, state=State.WATCH, detail=doubt, diagnosis=diagnose(baseline, labels.mature.losses, False)
        )
    return signal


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
        feed_stalled=summary.mature_until is not None,
        needs_further_windows=labels.may_be_immature and summary.has_earlier,
    )
    if labels.end is None:
        detail = "even the oldest predictions are still gaining labels; outcomes.delay can say how long that takes"
        return replace(signal, reason=Reason.TOO_FEW, detail=detail)
    if not rows:
        return replace(signal, reason=Reason.NO_DATA, detail="no labeled predictions in the window")
    if independent < FEWEST_LABELS:
        sample = counted(independent, "labeled id" if independent < rows else "label")
        return replace(signal, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_LABELS} are needed")
    if _lacks_negatives(baseline.kind, mature):
        detail = (
            f"all {counted(rows, 'label')} are positive, and the other predictions have none; "
            "if no label means a negative, set outcomes.absent to 0, and outcomes.delay to how long that takes to know"
        )
        return replace(signal, state=State.ERROR, reason=Reason.READ_FAILED, detail=detail)
    usual, current = MeanLoss.of(baseline.losses, baseline.kind), MeanLoss.of(mature.losses, baseline.kind, independent)
    return replace(
        signal,
        state=State.STABLE,
        ratio=loss_ratio(usual, current),
        interval=ratio_interval(usual, current),
        limits=held_to(dict(settings.at_least), baseline.kind, mature, settings.cutoff),
    )


def _independent_rows(summary: OutcomeSummary) -> float:
    return round(summary.losses.rows * summary.independent_share, 6)


def _lacks_negatives(kind: LossKind, summary: OutcomeSummary) -> bool:
    """Whether the feed seems to write positives alone, against which any model looks terrible."""
    losses = summary.losses
    if kind is not LossKind.BINARY or not losses.hits.all():
        return False
    return min(losses.rows - float(losses.score_sums.sum()), summary.predictions.rows - losses.rows) > _UNMISSABLE_ROWS


def _search(
    baseline: BaselineOutcomes, labels: Labels, has_mature: bool, threshold: float
) -> tuple[Change, bool, bool]:
    """The change that says most, whether it is one of ranking, and whether the past bears on it."""
    window, weight = labels.mature.window, labels.labeled.independent_share

    def periods(summary: OutcomeSummary, only_mature: bool) -> Periods:
        return Periods(summary.losses.within(range(window.buckets.stop)) if only_mature else summary.losses, weight)

    cells, held_out = Cells(baseline, [baseline.losses, labels.labeled.losses]), Periods(baseline.losses)
    labeled = periods(labels.labeled, False)
    mature = labeled if labels.mature is labels.labeled else periods(labels.mature, True)
    asked = questions(cells, labeled, mature if has_mature else None, threshold)
    searches = [
        ChangeSearch(one, held_out, periods(labels.whole_past, isinstance(one, LossQuestion)), labels.summary.window)
        for one in asked
    ]
    best = Change()
    for search in searches:
        best = max(best, search.run(), key=lambda change: change.rank)
        if best.bucket is not None and isinstance(search.question, RankingQuestion):
            return best, True, True
    has_bad_day = has_mature and _has_a_bad_day(baseline, labels.labeled, threshold)
    if best.bucket is None and has_bad_day:
        best = max(best, searches[-1].at_threshold(periods(labels.own_past, True)), key=lambda change: change.rank)
    return best, False, has_bad_day or any(search.candidates for search in searches)


def _has_a_bad_day(baseline: BaselineOutcomes, summary: OutcomeSummary, threshold: float) -> bool:
    """Whether the window may hold the rest of a change that began before it."""
    losses, window, usual = summary.losses, summary.window, MeanLoss.of(baseline.losses, baseline.kind)
    days = (window.buckets.stop - 1 - losses.buckets) // window.day
    rows, loss = (sum_by(days, part * summary.independent_share) for part in (losses.counts, losses.loss_sums))
    noise = usual.error * math.sqrt(baseline.losses.rows) * np.sqrt(rows)
    return bool((loss - noise > _ratio_that_matters(threshold) * usual.divisor * rows).any())


def _changed(
    signal: OutcomeSignal, baseline: BaselineOutcomes, labels: Labels, bucket: int, lost_ranking: bool
) -> OutcomeSignal:
    window = labels.labeled.window
    mature, labeled = (one.losses.within(range(bucket, window.buckets.stop)) for one in (labels.mature, labels.labeled))
    since = labeled if lost_ranking else mature
    diagnosis = diagnose(baseline, since, lost_ranking)
    return replace(
        signal,
        state=State.DRIFT,
        reason=None,
        detail="",
        onset=window.start_of(bucket),
        ratio_since_onset=_ratio(baseline, mature),
        skill_ratio=skill_ratio(baseline, since),
        # Labels that are still coming have a rate of their own.
        diagnosis=replace(diagnosis, base_rate_moved=diagnosis.base_rate_moved and mature.rows > since.rows / 2),
    )


def _ratio(baseline: BaselineOutcomes, losses: Losses) -> float | None:
    return losses.mean_loss / MeanLoss.of(baseline.losses, baseline.kind).divisor if losses.rows else None


def _ratio_that_matters(threshold: float) -> float:
    return 1 + LEAST_RISE * (threshold - 1)


def _doubt(signal: OutcomeSignal, change: Change) -> str | None:
    assert signal.ratio is not None
    assert signal.interval is not None
    if change.may_pass:
        return "outcomes are worse, but this model's own swings have lasted as long"
    if signal.ratio >= signal.threshold:
        return "the ratio is at the threshold, but noise or a spell that is over could explain it"
    if signal.interval[0] >= _ratio_that_matters(signal.threshold):
        return "the loss is higher, but the model is not lastingly worse yet"
    if short := [one.measure for one in signal.limits if one.value is None or one.value < one.least]:
        return f"{short[0]} may be under its limit"
    return "outcomes seem to have got worse lately" if change.evidence >= _WATCHED_EVIDENCE else None
