"""The verdict on the predictions' distribution."""

from dataclasses import dataclass, replace

import numpy as np

from driftkeel.rhythm.partial_window import psi_of_some_hours
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.signals.bins import bins_of
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.changepoint import first_changed_bucket
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.stretches import SURE
from driftkeel.summaries.names import class_mismatch
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.window import Window
from driftkeel.wording import counted

# Under this part of the threshold, there is nothing for the time of day to explain.
_NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class PsiSettings:
    threshold: float = 0.2
    watch: float = 0.1
    epsilon: float = 1e-4
    window: float = 7 * 86400.0


def judge_predictions(
    comparison: Comparison, summary: PredictionSummary, settings: PsiSettings, rhythm: Rhythm | None
) -> PsiSignal:
    rows, independent = comparison.current.rows, summary.independent_share
    empty = PsiSignal(
        state=State.INSUFFICIENT,
        threshold=settings.threshold,
        reason=Reason.NO_DATA,
        detail="no predictions in the window",
        window=summary.window,
        samples=rows,
        effective_samples=rows * independent,
        coverage=summary.coverage,
        newest=summary.newest,
        of_classes=comparison.cuts is None,
    )
    if not rows:
        return empty
    if mismatch := _class_mismatch(comparison):
        return replace(empty, state=State.ERROR, reason=Reason.READ_FAILED, detail=mismatch)
    terms = comparison.terms(settings.epsilon)
    estimate, floor = float(terms.sum()), comparison.noise_floor(settings.epsilon, independent)
    measured = replace(empty, estimate=estimate, noise_floor=floor, bins=bins_of(comparison, settings.epsilon))
    sample = counted(rows * independent, "distinct id" if independent < 1 else "prediction")
    if round(rows * independent) < FEWEST_PREDICTIONS:
        return replace(measured, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_PREDICTIONS} are needed")
    needed = settings.threshold
    partial = rhythm.partial_window(summary, settings.window) if rhythm and estimate > _NEGLIGIBLE * needed else None
    if rhythm and partial:
        needed = partial.needed
        usual = (
            comparison if partial.tilt is None else comparison.tilted(partial.tilt[rhythm.hours.groups_of(comparison)])
        )
        # The rhythm may excuse a window, but never accuses one.
        if (adjusted := float(usual.terms(settings.epsilon).sum())) < estimate:
            comparison, estimate = usual, adjusted
            measured = replace(measured, adjusted=adjusted, is_partial=True, bins=bins_of(usual, settings.epsilon))
    if floor > settings.threshold and estimate <= floor:
        against = "" if comparison.exact else f" against {counted(comparison.expected.sum(), 'baseline row')}"
        detail = f"with {sample}{against}, chance alone can take PSI to {floor:.2f}; it reads {estimate:.2f}"
        return replace(measured, reason=Reason.NOISY, detail=detail)
    if estimate <= settings.threshold:
        state = State.WATCH if estimate >= settings.watch else State.STABLE
        return replace(measured, state=state, reason=None, detail="")
    if partial and needed > settings.threshold and psi_of_some_hours(*comparison.shares, settings.epsilon) <= needed:
        detail = (
            f"after {counted(partial.hours, 'hour')} live, the time of day may still explain a PSI of {estimate:.2f}"
        )
        return replace(measured, reason=Reason.WARMING_UP, detail=detail)
    sudden = _sudden_onset(comparison, summary.window, rhythm)
    began = sudden or _first_change(comparison, summary.window, settings.epsilon)
    onset = max(began, summary.window.start)
    return replace(
        measured,
        state=State.DRIFT,
        reason=None,
        detail="",
        onset=onset,
        earlier_onset=began if began < onset else None,
        may_be_older=False if sudden else None,
        bins_since_onset=()
        if began < onset
        else bins_of(comparison.since(int(onset // summary.window.width)), settings.epsilon),
        has_passed=not (rhythm and rhythm.open_incident) and _has_passed(comparison, summary.window, settings.epsilon),
        in_batches=bool(rhythm and rhythm.works_in_batches),
        # A load test takes time. A file that each run overwrites has only first batches, which must get their retrain.
        in_first_batch=bool(rhythm and not summary.is_one_moment and rhythm.is_in_first_batch(onset)),
    )


def _has_passed(comparison: Comparison, window: Window, epsilon: float) -> bool:
    """Whether the last day with predictions is surely likelier under the baseline than under the window's own mix."""
    last = int(comparison.current.buckets[-1]) + 1
    (expected, actual), day = (
        comparison.shares,
        comparison.by_bucket(window.buckets)[: last - window.buckets.start][-window.day :],
    )
    return bool(day.sum(axis=0) @ np.log((actual + epsilon) / (expected + epsilon)) < -SURE)


def _sudden_onset(comparison: Comparison, window: Window, rhythm: Rhythm | None) -> float | None:
    """It is sharper than the window's own, since its search allows for nights and weekends."""
    incident = rhythm.open_incident if rhythm else None
    return incident.start if incident and incident.start < window.end_of(int(comparison.current.buckets[-1])) else None


def _first_change(comparison: Comparison, window: Window, epsilon: float) -> float:
    changed = first_changed_bucket(comparison.by_bucket(window.buckets), comparison.shares[0], epsilon)
    return window.start_of(window.buckets[changed])


def _class_mismatch(comparison: Comparison) -> str | None:
    sides = (
        dict(zip(comparison.classes, side.tolist(), strict=False)) for side in (comparison.expected, comparison.actual)
    )
    mismatch = class_mismatch(*sides) if comparison.classes else None
    return mismatch and f"the predictions have {mismatch}, or check columns.class or predictions.by"
