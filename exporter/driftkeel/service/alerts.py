"""Checks a firing alert against the exporter's own verdict, which is what decides."""

import time
from collections.abc import Mapping

from driftkeel.retrain.lifecycle import Result
from driftkeel.service.exporter import Exporter
from driftkeel.store.errors import StoreError

SIGNALS = {"ModelDataDrift": "psi", "ModelOutcomeDrift": "outcome"}


def act_on(labels: Mapping[str, str], exporter: Exporter) -> Result:
    model, signal = labels.get("model", ""), SIGNALS.get(labels.get("alertname", ""))
    if signal and model in exporter.whole_config.models and not exporter.shard.owns(model):
        return Result.WRONG_SHARD
    policy = exporter.target_of(model)
    if not signal or not policy or policy.trigger != "alertmanager":
        return Result.IGNORED
    verdicts = exporter.board.verdicts(model)
    if not verdicts:
        return Result.UNAVAILABLE
    meant = [
        verdict
        for verdict in verdicts
        if labels.get("version", verdict.version) == verdict.version
        and labels.get("baseline", verdict.baseline_id) == verdict.baseline_id
    ]
    # The alert's own signal must drift: the other one's alert may be silenced.
    drifting = next((verdict for verdict in meant if signal in verdict.drifting), None)
    if drifting is None:
        return Result.NOT_DRIFTING if meant else Result.SUPERSEDED
    try:
        return exporter.desk.notify(drifting, policy, time.time())
    except StoreError:
        return Result.UNAVAILABLE
