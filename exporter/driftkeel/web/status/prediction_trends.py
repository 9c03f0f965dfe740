"""PSI and volume over time."""

from collections.abc import Iterator

import numpy as np

from driftkeel.charts import GREY, ORANGE, Line
from driftkeel.config.model import Model
from driftkeel.rhythm.hours import DAY_HOURS
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.rhythm.volume.silence import usual_volume
from driftkeel.signals.detector import Evidence
from driftkeel.signals.shift.signal import ShiftSignal
from driftkeel.signals.signal import State
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.window import HOUR
from driftkeel.verdict.verdict import Verdict
from driftkeel.web.status.recent_psi import recent_psi
from driftkeel.web.status.trend import Trend, batches_in, buckets_per_point, level, per_unit, shown_hours
from driftkeel.web.status.window_psi import window_psi
from driftkeel.wording import duration


def hourly_trends(rhythm: Rhythm, model: Model, verdict: Verdict) -> Iterator[Trend]:
    hours = rhythm.hours
    first = int((hours.volume > 0).argmax())
    reach = shown_hours(rhythm.works_in_batches)
    shown = np.arange(max(first, hours.volume.size - reach), hours.volume.size)
    ends = np.minimum(hours.starts[shown] + HOUR, hours.now)
    if not hours.draft_start:
        yield from _window_psi(rhythm, shown, model, verdict)
        yield from _recent_psi(rhythm, ends, model.thresholds.psi, verdict.shift)
    # The running hour is not whole yet.
    usual = Line("usual", usual_volume(hours.volume, shown[:-1], first).tolist(), GREY, "wide")
    is_shared = hours.own[shown].sum() < 0.999 * hours.volume[shown].sum()
    volume = Line("all versions" if is_shared else "predictions", hours.volume[shown[:-1]].tolist())
    yield Trend("Predictions per hour", ends[:-1], [usual, volume])


def _window_psi(rhythm: Rhythm, shown: Ints, model: Model, verdict: Verdict) -> Iterator[Trend]:
    """A point for each hour, or for each batch. The last is the verdict's."""
    hours, length = rhythm.hours, model.window / HOUR
    is_young = bool(hours.own.any(axis=1).argmax() > shown[0] - length + DAY_HOURS)
    span = f"over {'up to ' * is_young}{duration(max(model.window, HOUR))}"
    if rhythm.works_in_batches:
        if not (filled := shown[hours.own[shown].any(axis=1)]).size:
            return
        _, shown = batches_in(filled, HOUR)
        span = "per batch" if (shown[1:] - shown[:-1] >= length).all() else f"{span} at each batch"
    # A borrowed baseline says nothing of the window until the verdict takes it to.
    is_judged = verdict.psi.known or not verdict.learning_until
    values = [window_psi(rhythm, row, model, verdict.psi) if is_judged else None for row in shown.tolist()]
    if verdict.psi.known or not rhythm.works_in_batches:
        values[-1] = verdict.psi.score
    ends = np.minimum(hours.starts[shown] + HOUR, hours.now)
    lines = [level("limit", model.thresholds.psi, ends, ORANGE), Line("PSI", values)]
    yield Trend(f"PSI {span}, against the baseline", ends, lines)


def _recent_psi(rhythm: Rhythm, ends: Floats, threshold: float, shift: ShiftSignal | None) -> Iterator[Trend]:
    psi, limit = recent_psi(rhythm.hours, threshold, ends.size)
    served = np.flatnonzero(rhythm.hours.own[-ends.size :].any(axis=1))
    # The running hour has rules of its own, so the verdict says whether the last point is over its limit.
    if shift and shift.known and served.size:
        if shift.state is State.DRIFT:
            psi[served[-1]], limit[served[-1]] = shift.recent_psi, shift.threshold
        elif psi[served[-1]] > limit[served[-1]]:
            psi[served[-1]] = limit[served[-1]] = np.nan
    lines = [Line("limit", limit.tolist(), ORANGE, "dashed"), Line("recent PSI", psi.tolist())]
    trend = Trend("PSI of the last hours, against the usual", ends, lines)
    yield trend.without_gaps() if rhythm.works_in_batches else trend


def window_trends(kept: Evidence, model: Model) -> Iterator[Trend]:
    summary = kept.reading.predictions
    if not isinstance(summary, PredictionSummary) or not summary.output.rows:
        return
    reference, window = kept.baseline.reference_for(summary.output), summary.window
    if bool(summary.output.names) != (reference.grid is None):
        return
    comparison = Comparison.of(reference, summary.output, summary.histogram_bounds)
    buckets = range(int(summary.output.buckets[0]), window.buckets.stop)
    counts, ends = comparison.by_bucket(buckets), np.array([window.end_of(bucket) for bucket in buckets])
    if not (kept.baseline.period and kept.baseline.period.is_draft):
        length = buckets_per_point(counts.sum(axis=1))
        pools = [counts[stop - length : stop].sum(axis=0) for stop in range(length, len(counts) + 1)]
        psi = Line("PSI", [_psi(comparison.shares[0], pool, model.epsilon) for pool in pools])
        yield Trend(f"PSI over {duration(length * window.width)}, against the baseline", ends[length - 1 :], [psi])
    yield Trend(
        f"Predictions {per_unit(window.width)}", ends[:-1], [Line("predictions", counts.sum(axis=1)[:-1].tolist())]
    )


def _psi(expected: Floats, counts: Floats, epsilon: float) -> float | None:
    rows = counts.sum()
    return float(psi_terms(expected, counts / rows, epsilon).sum()) if rows >= FEWEST_PREDICTIONS else None
