"""Checks a firing alert against the exporter's own verdict, which is what decides."""

import time
from dataclasses import dataclass

from driftkeel.retrain.lifecycle import Result
from driftkeel.service.exporter import Exporter
from driftkeel.store.errors import StoreError

SIGNALS = {"ModelDataDrift": "psi", "ModelOutcomeDrift": "outcome"}


@dataclass(frozen=True)
class AlertLabels:
    """Users' own rules may lack `baseline`, or even `version`."""

    alertname: str = ""
    model: str = ""
    version: str | None = None
    baseline: str | None = None


def act_on(labels: AlertLabels, exporter: Exporter) -> Result:
    model, signal = labels.model, SIGNALS.get(labels.alertname)
    if signal and model in exporter.whole_config.models and not exporter.shard.owns(model):
        return Result.WRONG_SHARD
    policy = exporter.target_of(model)
    if not signal or not policy or policy.trigger != "alertmanager":
        return Result.IGNORED
    verdicts = exporter.board.verdicts(model)
    if not verdicts:
        return Result.UNAVAILABLE
    meant = [v for v in verdicts if labels.version in (None, v.version) and labels.baseline in (None, v.baseline_id)]
    # The alert's own signal must drift: the other one's alert may be silenced.
    drifting = next((verdict for verdict in meant if signal in verdict.drifting), None)
    if drifting is None:
        return Result.NOT_DRIFTING if meant else Result.SUPERSEDED
    try:
        return exporter.desk.notify(drifting, policy, time.time())
    except StoreError:
        return Result.UNAVAILABLE
