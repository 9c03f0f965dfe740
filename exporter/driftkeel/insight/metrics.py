"""Insight as metrics."""

from collections.abc import Iterator

from driftkeel import limits
from driftkeel.insight.insight import Insight
from driftkeel.metrics.metric import Entry, per_model
from driftkeel.stats.quality import Quality

FEATURE_PSI = per_model("driftkeel_feature_psi", "PSI of a feature. Read it beside its noise floor.", "feature")
FEATURE_NOISE_FLOOR = per_model("driftkeel_feature_psi_noise_floor", "The feature's noise floor.", "feature")
FEATURE_SINCE_ONSET = per_model("driftkeel_feature_psi_since_onset", "Its PSI since the output changed.", "feature")
FEATURE_MOVED = per_model(
    "driftkeel_feature_moved",
    "1 if it has moved since the output changed, or else in the window.",
    "feature",
)
FEATURE_MISSING = per_model(
    "driftkeel_feature_missing_ratio",
    "Share that is missing. of is baseline, current or since_onset.",
    "feature",
    "of",
)
SEGMENT_PSI = per_model("driftkeel_segment_psi", "PSI of a segment against its own baseline.", "segment", "value")
SEGMENT_NOISE_FLOOR = per_model("driftkeel_segment_psi_noise_floor", "The segment's noise floor.", "segment", "value")
SEGMENT_SINCE_ONSET = per_model(
    "driftkeel_segment_psi_since_onset", "Its PSI since the output changed.", "segment", "value"
)
SEGMENT_MOVED = per_model("driftkeel_segment_moved", "1 if it has moved, as for a feature.", "segment", "value")
SEGMENT_SAMPLES = per_model("driftkeel_segment_samples", "Predictions in the segment.", "segment", "value")
SEGMENT_RATIO = per_model(
    "driftkeel_segment_outcome_ratio", "The segment's loss over its own baseline's.", "segment", "value"
)
KS = per_model("driftkeel_ks_statistic", "Kolmogorov-Smirnov distance of a regression's outputs from the baseline.")
WASSERSTEIN = per_model("driftkeel_wasserstein_distance", "Wasserstein distance, in the output's own unit.")
ACCURACY = per_model("driftkeel_accuracy", "Share of labeled predictions that were right, at the cutoff.")
AUC = per_model("driftkeel_auc", "Area under the ROC curve on labeled predictions.")
PRECISION_AT_K = per_model("driftkeel_precision_at_k", "Precision of the k highest scores; k is the positives.")
BRIER = per_model("driftkeel_brier_score", "Mean squared error of the probabilities.")
PREDICTED_RATE = per_model("driftkeel_predicted_rate", "Mean score of the labeled predictions.")
OBSERVED_RATE = per_model("driftkeel_observed_rate", "Share of the labeled predictions that came true.")
BASELINE_ACCURACY = per_model("driftkeel_baseline_accuracy", "Accuracy on the baseline's rows.")
BASELINE_AUC = per_model("driftkeel_baseline_auc", "AUC on the baseline's rows.")
CALIBRATION = per_model(
    "driftkeel_calibration_ratio", "Calibration curve by score range. of is predicted or observed.", "bin", "of"
)
PRECISION = per_model("driftkeel_precision", "Share of the scores above the cutoff that came true.")
RECALL = per_model("driftkeel_recall", "Share of the positives that were scored above the cutoff.")
AVERAGE_PRECISION = per_model("driftkeel_average_precision", "Area under the precision-recall curve.")
CLASS_RECALL = per_model("driftkeel_class_recall", "Share of a true class that was predicted as itself.", "class")
BIAS = per_model("driftkeel_bias", "A regression's mean prediction less its mean label, in the output's own unit.")
ESTIMATED_ACCURACY = per_model("driftkeel_estimated_accuracy", "Accuracy to expect. Blind to concept drift.")
ESTIMATED_AUC = per_model("driftkeel_estimated_auc", "AUC to expect. Blind to concept drift.")
ESTIMATED_LOGLOSS = per_model("driftkeel_estimated_logloss", "Log loss to expect. Blind to concept drift.")
MOST_FEATURES = 100


def insight_entries(insight: Insight) -> Iterator[Entry]:
    yield from _feature_drift(insight)
    yield from _quality(insight)


def _feature_drift(insight: Insight) -> Iterator[Entry]:
    for feature in insight.features[:MOST_FEATURES]:
        yield FEATURE_PSI, feature.psi, feature.name
        yield FEATURE_NOISE_FLOOR, feature.noise_floor, feature.name
        yield FEATURE_MISSING, feature.baseline_missing, feature.name, "baseline"
        yield FEATURE_MISSING, feature.current_missing, feature.name, "current"
    for shift in insight.segments[: limits.SERIES]:
        yield SEGMENT_PSI, shift.psi, shift.segment, shift.value
        yield SEGMENT_NOISE_FLOOR, shift.noise_floor, shift.segment, shift.value
        yield SEGMENT_SAMPLES, shift.samples, shift.segment, shift.value
    moves = insight.since_onset or insight
    for feature in moves.features[:MOST_FEATURES]:
        yield FEATURE_MOVED, feature.moved or None, feature.name
        if insight.since_onset:
            yield FEATURE_SINCE_ONSET, feature.psi, feature.name
            yield FEATURE_MISSING, feature.current_missing, feature.name, "since_onset"
    for shift in moves.segments[: limits.SERIES]:
        yield SEGMENT_MOVED, shift.moved or None, shift.segment, shift.value
        yield SEGMENT_SINCE_ONSET, shift.psi if insight.since_onset else None, shift.segment, shift.value
    yield KS, insight.ks
    yield WASSERSTEIN, insight.wasserstein


def _quality(insight: Insight) -> Iterator[Entry]:
    now, before, expected = (
        part or Quality() for part in (insight.quality, insight.baseline_quality, insight.expected)
    )
    yield ACCURACY, now.accuracy
    yield AUC, now.auc
    yield PRECISION_AT_K, now.precision_at_k
    yield PRECISION, now.precision
    yield RECALL, now.recall
    yield AVERAGE_PRECISION, now.average_precision
    yield BIAS, now.bias
    yield BRIER, now.brier
    yield PREDICTED_RATE, now.predicted_rate
    yield OBSERVED_RATE, now.observed_rate
    yield BASELINE_ACCURACY, before.accuracy
    yield BASELINE_AUC, before.auc
    yield ESTIMATED_ACCURACY, expected.accuracy
    yield ESTIMATED_AUC, expected.auc
    yield ESTIMATED_LOGLOSS, expected.mean_loss
    for point in insight.calibration:
        yield CALIBRATION, point.predicted, point.name, "predicted"
        yield CALIBRATION, point.observed, point.name, "observed"
    for outcome in insight.segment_outcomes[: limits.SERIES]:
        yield SEGMENT_RATIO, outcome.ratio, outcome.segment, outcome.value
    for one in insight.class_recalls[: limits.SERIES]:
        yield CLASS_RECALL, one.recall, one.name
