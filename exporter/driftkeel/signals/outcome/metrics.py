"""The outcome signal as metrics."""

from collections.abc import Iterator

from driftkeel.metrics.metric import Entry, per_model
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import State
from driftkeel.summaries.outcomes import LossKind
from driftkeel.wording import midnight

LOGLOSS_RATIO = per_model("outcome_logloss_ratio", "The window's mean log loss over the baseline's.")
OUTCOME_THRESHOLD = per_model("driftkeel_outcome_threshold", "The loss ratio from which the model drifts.")
ERROR_RATE_RATIO = per_model("driftkeel_outcome_error_rate_ratio", "The window's error rate over the baseline's.")
ABSOLUTE_ERROR_RATIO = per_model(
    "driftkeel_outcome_absolute_error_ratio", "The window's mean absolute error over the baseline's."
)
RATIO_LOWER = per_model("driftkeel_outcome_ratio_lower", "Lower end of the loss ratio's 95% interval.")
RATIO_UPPER = per_model("driftkeel_outcome_ratio_upper", "Upper end of the loss ratio's 95% interval.")
RATIO_SINCE_ONSET = per_model("driftkeel_outcome_ratio_since_onset", "The loss ratio since the change began.")
QUALITY_SINCE_ONSET = per_model(
    "driftkeel_quality_since_onset", "Since outcomes got worse: auc, observed_rate or predicted_rate.", "measure"
)
EVIDENCE = per_model("driftkeel_outcome_evidence_ratio", "The outcome test's statistic over its limit.")
LABEL_COVERAGE = per_model("driftkeel_label_coverage_ratio", "Share of the mature predictions that have a label.")
LAST_LABEL = per_model("driftkeel_last_label_timestamp_seconds", "The newest label in the feed.")
LAST_LABEL_DATE = per_model(
    "driftkeel_last_label_date_timestamp_seconds", "Where labels have only dates: the newest, as its midnight in UTC."
)
FEED_STALLED = per_model(
    "driftkeel_label_feed_stalled", "1 while predictions have gone without labels for unusually long."
)
SKILL_RATIO = per_model(
    "driftkeel_outcome_skill_ratio", "Share of the baseline's AUC above 0.5 that is left: since the onset, if any."
)
CAUSE = per_model(
    "driftkeel_outcome_cause",
    "1 on what best explains worse outcomes: ranking, base_rate, calibration or mix.",
    "cause",
)
LABEL_DELAY = per_model("driftkeel_label_delay_seconds", "How long labels take to mature, as set or as learned.")
CUTOFF = per_model("driftkeel_cutoff", "The score above which a prediction counts as positive.")
QUALITY_LIMIT = per_model("driftkeel_quality_limit", "The least that thresholds.at_least accepts.", "measure")
QUALITY_MISSED = per_model(
    "driftkeel_quality_missed", "1 while a measure is under its limit by more than noise.", "measure"
)
_RATIOS = {LossKind.CLASSES: ERROR_RATE_RATIO, LossKind.REGRESSION: ABSOLUTE_ERROR_RATIO}


def outcome_entries(outcome: OutcomeSignal) -> Iterator[Entry]:
    yield _RATIOS.get(outcome.kind or LossKind.BINARY, LOGLOSS_RATIO), outcome.ratio
    yield OUTCOME_THRESHOLD, outcome.threshold
    if outcome.interval:
        yield RATIO_LOWER, outcome.interval[0]
        yield RATIO_UPPER, outcome.interval[1]
    yield RATIO_SINCE_ONSET, outcome.ratio_since_onset
    yield EVIDENCE, outcome.evidence
    yield SKILL_RATIO, outcome.skill_ratio
    if outcome.diagnosis and outcome.diagnosis.cause:
        yield CAUSE, 1, outcome.diagnosis.cause
    if outcome.diagnosis and outcome.onset:
        for measure in ("auc", "observed_rate", "predicted_rate"):
            yield QUALITY_SINCE_ONSET, getattr(outcome.diagnosis.quality, measure), measure
    yield CUTOFF, outcome.cutoff
    for limit in outcome.limits:
        yield QUALITY_LIMIT, limit.least, limit.measure
        yield QUALITY_MISSED, None if limit.value is None else limit.is_missed, limit.measure
    yield LABEL_DELAY, outcome.label_delay
    yield LABEL_COVERAGE, outcome.label_coverage
    yield LAST_LABEL, outcome.newest_label
    yield LAST_LABEL_DATE, midnight(outcome.newest_label_date) if outcome.newest_label_date else None
    yield FEED_STALLED, None if outcome.state is State.ERROR else outcome.feed_stalled
