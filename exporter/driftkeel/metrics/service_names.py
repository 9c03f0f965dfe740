"""The metrics of the running exporter: its own health, and its retrain requests."""

from driftkeel.metrics.metric import Metric, per_model

BUILD = Metric("driftkeel_build_info", "Always 1.", ("release",))
MODELS = Metric("driftkeel_models", "Models that this process monitors.")
SHARDS = Metric("driftkeel_shards", "How many shards the models are split over. shard is this one.", ("shard",))
INTERVAL = Metric("driftkeel_evaluation_interval_seconds", "The time between evaluations.")
RELOAD_OK = Metric("driftkeel_config_last_reload_successful", "0 while a changed config is refused.")
STORE_OK = Metric("driftkeel_store_healthy", "0 while the state folder cannot be read or written.")
ALERTS = Metric("driftkeel_alerts_received_total", "Firing alerts posted to the API.", ("result",), "counter")

LAST_EVALUATION = per_model("driftkeel_last_evaluation_timestamp_seconds", "When the last evaluation ended.")
DURATION = per_model("driftkeel_evaluation_duration_seconds", "How long the last evaluation of its source took.")
LAST_SUCCESS = per_model("driftkeel_last_success_timestamp_seconds", "When the signal was last read.", "signal")

RETRAIN_STATE = per_model(
    "driftkeel_retrain_state",
    "1 on the latest request's state: held, sending, delivered, rejected, failed, expired or cancelled.",
    "state",
)
RETRAIN_HELD = per_model(
    "driftkeel_retrain_held",
    "1 while a request is held: paused, broken_input, loop, few_labels, cooldown, fleet_cap or awaiting_alert.",
    "reason",
)
RETRAIN_FAILURES = per_model("driftkeel_retrain_delivery_failures", "Failed tries to deliver the open request.")
RETRAIN_PAUSED = per_model("driftkeel_retrain_paused", "1 while an operator has paused retraining.")
RETRAIN_STOPPED = per_model("driftkeel_retrain_stopped", "1 after two retrains in a row did not end the drift.")
RETRAIN_SENT = per_model("driftkeel_retrain_last_sent_timestamp_seconds", "When the model's last request went out.")
RETRAINS = Metric(
    "driftkeel_retrain_requests_total", "Requests that have reached a state.", ("model", "state"), "counter"
)
BASELINE_CHANGES = Metric("driftkeel_baseline_changes_total", "New baselines and rollbacks.", ("model",), "counter")
BASELINE_READABLE = Metric(
    "driftkeel_baseline_readable", "0 while a baseline cannot be read, and the last good one stands in.", ("model",)
)
BASELINE_CHANGED = per_model("driftkeel_baseline_changed_timestamp_seconds", "When this baseline replaced another.")
