"""A verdict as samples. A value that is unknown gets no series."""

import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from driftkeel.config.model import Model
from driftkeel.insight.insight import Insight
from driftkeel.metrics import verdict_names as names
from driftkeel.metrics.exposition import Sample
from driftkeel.metrics.metric import PER_MODEL, Metric
from driftkeel.signals.signal import OutcomeSignal, PsiSignal, Signal, State
from driftkeel.stats.quality import Quality
from driftkeel.summaries.outcomes import LossKind
from driftkeel.verdict.verdict import Verdict

# Of bins, segment values and versions without a baseline, only this many that matter most get series.
MOST_SERIES = 20
MOST_FEATURES = 100

# A metric, its value if known, and the values of its labels after model and version.
_Entry = tuple[Metric, float | None, *tuple[str, ...]]
_RATIOS = {LossKind.CLASSES: names.ERROR_RATE_RATIO, LossKind.REGRESSION: names.ABSOLUTE_ERROR_RATIO}


def verdict_samples(
    verdict: Verdict, model: Model, extra_info_labels: Mapping[str, str] = MappingProxyType({})
) -> Iterator[Sample]:
    identity = {"model": verdict.model, "version": verdict.version}
    retrain = model.retrain.trigger if model.retrain else "off"
    facts = {"baseline": verdict.baseline_id, "task": verdict.task, "retrain": retrain}
    yield names.INFO, {**identity, **facts, **model.labels, **extra_info_labels}, 1
    for metric, value, *labels in _entries(verdict):
        if value is not None and math.isfinite(value):
            own = dict(zip(metric.labels[len(PER_MODEL) :], labels, strict=True)) if labels else None
            yield metric, identity | own if own else identity, value
    for version, rows in sorted(verdict.unmatched_versions.items(), key=lambda item: -item[1])[:MOST_SERIES]:
        yield names.UNMATCHED, identity | {"version": version}, rows


def _entries(verdict: Verdict) -> Iterator[_Entry]:
    yield from _psi(verdict.psi)
    if verdict.outcome:
        yield from _outcome(verdict.outcome)
    for name, signal in verdict.signals.items():
        yield from _signal(name, signal)
    yield from _movement(verdict.insight)
    yield from _harm(verdict.insight)
    yield names.EFFECTIVE_FROM, verdict.effective_from
    yield names.DISCARDED, verdict.discarded or None
    yield names.NOTES, len(verdict.notes)
    if verdict.broken_input and verdict.broken_input.ongoing:
        yield names.INPUT_BROKEN, 1, verdict.broken_input.cause


def _signal(name: str, signal: Signal) -> Iterator[_Entry]:
    for state in State:
        yield names.STATE, state is signal.state, name, state
    if signal.reason:
        yield names.REASON, 1, name, signal.reason
    yield names.SAMPLES, signal.samples, name
    yield names.EFFECTIVE_SAMPLES, signal.effective_samples, name
    yield names.ONSET, signal.onset, name
    if signal.window:
        yield names.WINDOW_START, signal.window.start, name
        yield names.WINDOW_END, signal.window.end, name


def _psi(psi: PsiSignal) -> Iterator[_Entry]:
    yield names.PSI, psi.score
    yield names.PSI_THRESHOLD, psi.threshold
    yield names.PSI_NOISE_FLOOR, psi.noise_floor
    yield names.PSI_ESTIMATE, psi.estimate
    yield names.COVERAGE, psi.coverage
    yield names.LAST_PREDICTION, psi.newest
    shown = psi.bins if len(psi.bins) <= MOST_SERIES else sorted(psi.bins, key=lambda part: -part.psi)[:MOST_SERIES]
    for part in shown:
        yield names.BIN_SHARE, part.baseline, part.name, "baseline"
        yield names.BIN_SHARE, part.current, part.name, "current"
        yield names.BIN_PSI, part.psi, part.name
        if part.unseen:
            yield names.UNSEEN_SHARE, part.current, part.name


def _outcome(outcome: OutcomeSignal) -> Iterator[_Entry]:
    yield _RATIOS.get(outcome.kind or LossKind.BINARY, names.LOGLOSS_RATIO), outcome.ratio
    yield names.OUTCOME_THRESHOLD, outcome.threshold
    if outcome.interval:
        yield names.RATIO_LOWER, outcome.interval[0]
        yield names.RATIO_UPPER, outcome.interval[1]
    yield names.RATIO_SINCE_ONSET, outcome.ratio_since_onset
    yield names.EVIDENCE, outcome.evidence
    yield names.LABEL_COVERAGE, outcome.label_coverage
    yield names.LAST_LABEL, outcome.newest_label
    yield names.FEED_STALLED, None if outcome.state is State.ERROR else outcome.feed_stalled


def _movement(insight: Insight) -> Iterator[_Entry]:
    for feature in insight.features[:MOST_FEATURES]:
        yield names.FEATURE_PSI, feature.psi, feature.name
        yield names.FEATURE_NOISE_FLOOR, feature.noise_floor, feature.name
        yield names.FEATURE_MISSING, feature.baseline_missing, feature.name, "baseline"
        yield names.FEATURE_MISSING, feature.current_missing, feature.name, "current"
    for shift in insight.segments[:MOST_SERIES]:
        yield names.SEGMENT_PSI, shift.psi, shift.segment, shift.value
        yield names.SEGMENT_NOISE_FLOOR, shift.noise_floor, shift.segment, shift.value
        yield names.SEGMENT_SAMPLES, shift.samples, shift.segment, shift.value
    yield names.KS, insight.ks
    yield names.WASSERSTEIN, insight.wasserstein


def _harm(insight: Insight) -> Iterator[_Entry]:
    now, before, expected = (
        part or Quality() for part in (insight.quality, insight.baseline_quality, insight.expected)
    )
    yield names.ACCURACY, now.accuracy
    yield names.AUC, now.auc
    yield names.PRECISION_AT_K, now.precision_at_k
    yield names.BRIER, now.brier
    yield names.PREDICTED_RATE, now.predicted_rate
    yield names.OBSERVED_RATE, now.observed_rate
    yield names.BASELINE_ACCURACY, before.accuracy
    yield names.BASELINE_AUC, before.auc
    yield names.ESTIMATED_ACCURACY, expected.accuracy
    yield names.ESTIMATED_AUC, expected.auc
    yield names.ESTIMATED_LOGLOSS, expected.mean_loss
    for point in insight.calibration:
        yield names.CALIBRATION, point.predicted, point.name, "predicted"
        yield names.CALIBRATION, point.observed, point.name, "observed"
    for outcome in insight.segment_outcomes[:MOST_SERIES]:
        yield names.SEGMENT_RATIO, outcome.ratio, outcome.segment, outcome.value
    if insight.diagnosis:
        yield names.CAUSE, 1, insight.diagnosis.cause
