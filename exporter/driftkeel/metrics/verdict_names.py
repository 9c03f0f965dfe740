"""The metrics that a verdict is published as."""

from driftkeel.metrics.metric import per_model

PSI = per_model("psi_score", "Population stability index of the predictions. Absent while unknown.")
LOGLOSS_RATIO = per_model("outcome_logloss_ratio", "The window's mean log loss over the baseline's.")

INFO = per_model(
    "driftkeel_model_info",
    "Always 1. Also carries the model's own labels, for routing. retrain is alertmanager, direct or off.",
    "baseline",
    "task",
    "retrain",
)
STATE = per_model("driftkeel_signal_state", "1 on the signal's current state, 0 on the others.", "signal", "state")
REASON = per_model("driftkeel_signal_reason", "1 while a signal is insufficient or in error.", "signal", "reason")
SAMPLES = per_model("driftkeel_samples", "Predictions or labels behind the signal.", "signal")
EFFECTIVE_SAMPLES = per_model("driftkeel_effective_samples", "The sample size, where ids repeat.", "signal")
ONSET = per_model("driftkeel_drift_onset_timestamp_seconds", "When the change began, while drifting.", "signal")
WINDOW_START = per_model("driftkeel_window_start_timestamp_seconds", "Start of the signal's window.", "signal")
WINDOW_END = per_model("driftkeel_window_end_timestamp_seconds", "End of the signal's window.", "signal")
EFFECTIVE_FROM = per_model("driftkeel_baseline_effective_timestamp_seconds", "When the baseline took effect.")
NOTES = per_model("driftkeel_notes", "Warnings about the model's data. The status page and check show them.")

PSI_THRESHOLD = per_model("driftkeel_psi_threshold", "The PSI above which the model drifts.")
PSI_NOISE_FLOOR = per_model("driftkeel_psi_noise_floor", "The PSI that chance passes in one window in a million.")
PSI_ESTIMATE = per_model("driftkeel_psi_estimate", "The PSI, even where it is too noisy to count.")
COVERAGE = per_model("driftkeel_window_coverage_ratio", "Share of the window for which the source has data at all.")
LAST_PREDICTION = per_model("driftkeel_last_prediction_timestamp_seconds", "The newest prediction in the window.")
DISCARDED = per_model("driftkeel_discarded_predictions", "Counter increases left out because they have no date.")
UNMATCHED = per_model("driftkeel_unmatched_predictions", "Predictions in the window from a version with no baseline.")
INPUT_BROKEN = per_model(
    "driftkeel_input_broken",
    "1 while the input looks broken. cause is missing_values, constant_output or traffic_collapse.",
    "cause",
)

OUTCOME_THRESHOLD = per_model("driftkeel_outcome_threshold", "The loss ratio from which the model drifts.")
ERROR_RATE_RATIO = per_model("driftkeel_outcome_error_rate_ratio", "The window's error rate over the baseline's.")
ABSOLUTE_ERROR_RATIO = per_model(
    "driftkeel_outcome_absolute_error_ratio", "The window's mean absolute error over the baseline's."
)
RATIO_LOWER = per_model("driftkeel_outcome_ratio_lower", "Lower end of the loss ratio's 95% interval.")
RATIO_UPPER = per_model("driftkeel_outcome_ratio_upper", "Upper end of the loss ratio's 95% interval.")
RATIO_SINCE_ONSET = per_model("driftkeel_outcome_ratio_since_onset", "The loss ratio since the change began.")
EVIDENCE = per_model("driftkeel_outcome_evidence_ratio", "The sequential test's statistic over its limit.")
LABEL_COVERAGE = per_model("driftkeel_label_coverage_ratio", "Share of the mature predictions that have a label.")
LAST_LABEL = per_model("driftkeel_last_label_timestamp_seconds", "The newest label in the feed.")
FEED_STALLED = per_model("driftkeel_label_feed_stalled", "1 while the newest label is unusually old.")

BIN_SHARE = per_model(
    "driftkeel_bin_share_ratio", "Share of a class or score range. of is baseline or current.", "bin", "of"
)
BIN_PSI = per_model("driftkeel_bin_psi", "A class's or score range's part of the PSI.", "bin")
UNSEEN_SHARE = per_model("driftkeel_unseen_class_share_ratio", "Share of a class that the baseline lacks.", "bin")
FEATURE_PSI = per_model("driftkeel_feature_psi", "PSI of a feature. Read it beside its noise floor.", "feature")
FEATURE_NOISE_FLOOR = per_model("driftkeel_feature_psi_noise_floor", "The feature's noise floor.", "feature")
FEATURE_MISSING = per_model(
    "driftkeel_feature_missing_ratio", "Share of missing values. of is baseline or current.", "feature", "of"
)
SEGMENT_PSI = per_model("driftkeel_segment_psi", "PSI of a segment against its own baseline.", "segment", "value")
SEGMENT_NOISE_FLOOR = per_model("driftkeel_segment_psi_noise_floor", "The segment's noise floor.", "segment", "value")
SEGMENT_SAMPLES = per_model("driftkeel_segment_samples", "Predictions in the segment.", "segment", "value")
SEGMENT_RATIO = per_model(
    "driftkeel_segment_outcome_ratio", "The segment's loss over its own baseline's.", "segment", "value"
)
KS = per_model("driftkeel_ks_statistic", "Kolmogorov-Smirnov distance of a regression's outputs from the baseline.")
WASSERSTEIN = per_model("driftkeel_wasserstein_distance", "Wasserstein distance, in the output's own unit.")

ACCURACY = per_model("driftkeel_accuracy", "Share of labeled predictions that were right, at a score of 0.5.")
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
CAUSE = per_model(
    "driftkeel_outcome_cause", "1 on what best explains a raised loss: ranking, base_rate, calibration or mix.", "cause"
)
ESTIMATED_ACCURACY = per_model("driftkeel_estimated_accuracy", "Accuracy to expect. Blind to concept drift.")
ESTIMATED_AUC = per_model("driftkeel_estimated_auc", "AUC to expect. Blind to concept drift.")
ESTIMATED_LOGLOSS = per_model("driftkeel_estimated_logloss", "Log loss to expect. Blind to concept drift.")
