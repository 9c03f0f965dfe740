"""The metrics of the running exporter: its own health, and its retrain requests."""

from collections.abc import Iterator, Sequence

from driftkeel.baselines.history import BaselineHistory
from driftkeel.metrics.metric import Metric, Sample, per_model
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.verdict.verdict import Verdict

BUILD = Metric("driftkeel_build_info", "Always 1.", ("release",))
MODELS = Metric("driftkeel_models", "Models that this process monitors.")
SHARDS = Metric("driftkeel_shards", "How many shards the models are split over. shard is this one.", ("shard",))
INTERVAL = Metric("driftkeel_evaluation_interval_seconds", "The time between evaluations.")
RELOAD_OK = Metric("driftkeel_config_last_reload_successful", "0 while a changed config is refused.")
STORE_OK = Metric(
    "driftkeel_store_healthy", "0 while the state folder, or the shared database, cannot be read or written."
)
DISCOVERY_OK = Metric("driftkeel_discovery_successful", "With discover: 0 while the search fails, or finds no model.")
UNMONITORED = Metric(
    "driftkeel_unmonitored_models", "Models on a shared metric that are not listed, or past the limit."
)
ALERTS = Metric("driftkeel_alerts_received_total", "Firing alerts posted to the API.", ("result",), "counter")

LAST_EVALUATION = per_model("driftkeel_last_evaluation_timestamp_seconds", "When the last evaluation ended.")
DURATION = per_model("driftkeel_evaluation_duration_seconds", "How long the last evaluation of its source took.")
LAST_SUCCESS = per_model("driftkeel_last_success_timestamp_seconds", "When the signal was last read.", "signal")

RETRAIN_STATE = per_model(
    "driftkeel_retrain_state",
    "1 on the latest request's state: held, sending, delivered, promoted, rejected, failed, expired or cancelled.",
    "state",
)
RETRAIN_HELD = per_model("driftkeel_retrain_held", "1 on the reason for which a request is held.", "reason")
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


def retrain_samples(model: str, verdicts: Sequence[Verdict], retrains: Retrains, paused: bool) -> Iterator[Sample]:
    # From 0, so that increase() sees a model's first request.
    for state in Stage:
        yield RETRAINS, {"model": model, "state": state}, retrains.totals.get(state, 0)
    last_sent = retrains.last_sent
    for verdict in verdicts:
        identity = {"model": model, "version": verdict.version}
        request = retrains.latest(verdict.baseline_id)
        # Versions can share a baseline. A healthy one has no part in another's request.
        if (
            request
            and not verdict.drifting
            and request.version in {one.version for one in verdicts} - {verdict.version}
        ):
            request = None
        yield RETRAIN_PAUSED, identity, paused
        yield RETRAIN_STOPPED, identity, request is not None and request.hold is Hold.LOOP
        if last_sent is not None:
            yield RETRAIN_SENT, identity, last_sent
        # After a rollback, the baseline's earlier promotion says nothing about it now.
        if request and (request.state is not Stage.PROMOTED or (verdict.replaced and not request.calmed)):
            yield from _request_samples(request, identity)


def history_samples(model: str, history: BaselineHistory, readable: bool) -> Iterator[Sample]:
    yield BASELINE_CHANGES, {"model": model}, history.changes
    yield BASELINE_READABLE, {"model": model}, readable
    changed = {kept.stamp.label: kept.changed_at for kept in history.in_force if kept.changed_at is not None}
    for version, moment in changed.items():
        yield BASELINE_CHANGED, {"model": model, "version": version}, moment


def _request_samples(request: Request, identity: dict[str, str]) -> Iterator[Sample]:
    for state in Stage:
        if state is not Stage.PROMOTED or state is request.state:
            yield RETRAIN_STATE, identity | {"state": state}, state is request.state
    yield RETRAIN_FAILURES, identity, request.failures if request.state is Stage.SENDING else 0
    if request.hold:
        yield RETRAIN_HELD, identity | {"reason": request.hold}, 1
