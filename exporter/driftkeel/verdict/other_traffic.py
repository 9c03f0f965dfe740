"""A version that is given only some segments, as a canary in one region is, has their mix and not its baseline's."""

from collections.abc import Mapping
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.verdict.settings import VerdictSettings

# With more of the model's traffic, another mix of segments is a change in the world.
_MOST_TRAFFIC = 0.8


def unless_other_traffic(name: str, signal: Signal, evidence: Evidence, settings: VerdictSettings) -> Signal:
    """A signal on the output's mix waits, if its drift lies between the values of a segment and not within them."""
    summary, baseline = evidence.reading.predictions, evidence.baseline
    if signal.state is not State.DRIFT or not isinstance(summary, PredictionSummary) or summary.all_versions is None:
        return signal
    recent = summary.since(signal.onset or 0)
    if not 0 < recent.output.rows < _MOST_TRAFFIC * summary.all_versions.within(recent.window.buckets).rows:
        return signal
    epsilon, rows = settings.insight.epsilon, recent.output.rows
    plain = _psi(baseline, baseline.output.counts, recent.output, epsilon)
    # The signal's own figure allows for the time of day.
    psi = min(plain, getattr(signal, DETECTORS[name].display.figure))
    for segment, values in recent.segments.items():
        if not isinstance(values, Mapping) or sum(one.rows for one in values.values()) < 0.9 * rows:
            continue
        parts = [(baseline.segments[segment][value].output, one) for value, one in values.items() if one.rows]
        between = plain - sum(one.rows / rows * _psi(baseline, usual, one, epsilon) for usual, one in parts)
        if between > plain / 2 and psi - between < settings.insight.threshold:
            detail = f"its part of the traffic has another mix of {segment} than its baseline, and is as usual in each"
            unknown = type(signal)(state=State.INSUFFICIENT, threshold=signal.threshold, window=signal.window)
            return replace(unknown, reason=Reason.WARMING_UP, detail=detail, samples=signal.samples)
    return signal


def _psi(baseline: Baseline, usual: Counts, current: Counts, epsilon: float) -> float:
    return float(Comparison.of(replace(baseline.output, counts=usual), current).terms(epsilon).sum())
