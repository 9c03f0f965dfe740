"""The verdict on the predictions' distribution."""

from dataclasses import replace
from math import fsum

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.psi.bin_names import bin_names
from driftkeel.signals.signal import Bin, PsiSignal, Reason, State, VerdictSettings
from driftkeel.stats.changepoint import first_changed_bucket
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import OTHER
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.wording import counted, listed

FEWEST_PREDICTIONS = 30


def reference_for(baseline: Baseline, summary: PredictionSummary) -> Distribution:
    """A counter counts classes, even where the baseline has scores too."""
    return baseline.classes if summary.output.names and baseline.classes else baseline.output


def independent_share(summary: PredictionSummary) -> float:
    """Distinct ids over rows: a customer who is scored again every day is still one customer."""
    return min(1.0, summary.distinct_ids / max(summary.output.rows, 1)) if summary.distinct_ids else 1.0


def judge_predictions(comparison: Comparison, summary: PredictionSummary, rules: VerdictSettings) -> PsiSignal:
    rows, independent = comparison.current.rows, independent_share(summary)
    empty = PsiSignal(
        state=State.INSUFFICIENT,
        threshold=rules.psi,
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
    terms = comparison.terms(rules.epsilon)
    estimate, floor = float(terms.sum()), comparison.noise_floor(rules.epsilon, independent)
    measured = replace(empty, estimate=estimate, noise_floor=floor, bins=bins_of(comparison, rules.epsilon))
    sample = counted(rows * independent, "distinct id" if independent < 1 else "prediction")
    if round(rows * independent) < FEWEST_PREDICTIONS:
        return replace(measured, reason=Reason.TOO_FEW, detail=f"{sample}, and {FEWEST_PREDICTIONS} are needed")
    if mismatch := _no_class_in_common(comparison):
        return replace(empty, state=State.ERROR, reason=Reason.READ_FAILED, detail=mismatch)
    if floor > rules.psi and estimate <= floor:
        against = "" if comparison.exact else f" against {counted(comparison.expected.sum(), 'baseline row')}"
        detail = f"with {sample}{against}, chance alone can take PSI to {floor:.2f}; it reads {estimate:.2f}"
        return replace(measured, reason=Reason.NOISY, detail=detail)
    if estimate <= rules.psi:
        state = State.WATCH if estimate >= rules.psi_watch else State.STABLE
        return replace(measured, state=state, reason=None, detail="")
    buckets = summary.window.buckets
    changed = first_changed_bucket(comparison.by_bucket(buckets), comparison.shares[0], rules.epsilon)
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


def _no_class_in_common(comparison: Comparison) -> str | None:
    expected, actual = comparison.expected[1:], comparison.actual[1:]
    if not comparison.classes or not actual.any() or expected @ actual:
        return None

    def commonest(counts: Floats, fewest: float) -> str:
        return listed([repr(comparison.classes[1:][at][:40]) for at in np.argsort(-counts) if counts[at] > fewest])

    # A value that occurs once may be an id, in a column that was mistaken for the class.
    return (
        f"no class in common with the baseline, which has {commonest(expected, 0)}, while the predictions have "
        f"{commonest(actual, 1) or 'no value twice'}; spell them alike, or check columns.class or predictions.by"
    )
