"""The verdict on the predictions' distribution."""

from dataclasses import dataclass, replace
from math import fsum

from driftkeel.signals.psi.bin_names import bin_names
from driftkeel.signals.psi.signal import Bin, PsiSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.changepoint import first_changed_bucket
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import OTHER, class_mismatch
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.wording import counted


@dataclass(frozen=True)
class PsiSettings:
    threshold: float = 0.2
    watch: float = 0.1
    epsilon: float = 1e-4
    window: float = 7 * 86400.0


def judge_predictions(comparison: Comparison, summary: PredictionSummary, settings: PsiSettings) -> PsiSignal:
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
    if floor > settings.threshold and estimate <= floor:
        against = "" if comparison.exact else f" against {counted(comparison.expected.sum(), 'baseline row')}"
        detail = f"with {sample}{against}, chance alone can take PSI to {floor:.2f}; it reads {estimate:.2f}"
        return replace(measured, reason=Reason.NOISY, detail=detail)
    if estimate <= settings.threshold:
        state = State.WATCH if estimate >= settings.watch else State.STABLE
        return replace(measured, state=state, reason=None, detail="")
    buckets = summary.window.buckets
    changed = first_changed_bucket(comparison.by_bucket(buckets), comparison.shares[0], settings.epsilon)
    return replace(measured, state=State.DRIFT, reason=None, detail="", onset=summary.window.start_of(buckets[changed]))


def bins_of(comparison: Comparison, epsilon: float) -> tuple[Bin, ...]:
    """The bins that have rows on either side, in order."""
    columns = (*comparison.shares, comparison.terms(epsilon))
    named = zip(bin_names(comparison), *(column.tolist() for column in columns), strict=True)
    bins = [
        Bin(name, before, now, psi, unseen=bool(comparison.classes) and not before and at != MISSING_CELL)
        for at, (name, before, now, psi) in enumerate(named)
        if before or now
    ]
    # A value that occurs once may be an id that has slipped into the column.
    nameless = {
        part for part in bins if part.unseen and (part.current * comparison.current.rows < 1.5 or part.name == OTHER)
    }
    if not nameless:
        return tuple(bins)
    other = Bin(OTHER, 0.0, fsum(part.current for part in nameless), fsum(part.psi for part in nameless), unseen=True)
    return (*(part for part in bins if part not in nameless), other)


def _class_mismatch(comparison: Comparison) -> str | None:
    sides = (
        dict(zip(comparison.classes, side.tolist(), strict=False)) for side in (comparison.expected, comparison.actual)
    )
    mismatch = class_mismatch(*sides) if comparison.classes else None
    return mismatch and f"the predictions have {mismatch}, or check columns.class or predictions.by"
