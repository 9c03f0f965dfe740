"""Checks a firing alert against the exporter's own verdict, which is what decides."""

from dataclasses import dataclass

from driftkeel.config.retrain import Retrain
from driftkeel.retrain.lifecycle import Result
from driftkeel.service.snapshot import Snapshot
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import WARNING_ENDING, Reason
from driftkeel.verdict.verdict import Verdict


@dataclass(frozen=True)
class AlertLabels:
    """Users' own rules may lack `baseline`, or even `version`."""

    alertname: str = ""
    model: str = ""
    version: str | None = None
    baseline: str | None = None


def check_alert(labels: AlertLabels, snapshot: Snapshot) -> tuple[Verdict, Retrain] | Result:
    """The verdict that agrees with the alert and the model's target, or else why nothing comes of it."""
    alert = labels.alertname.removesuffix(WARNING_ENDING)
    signal = next((name for name, one in DETECTORS.items() if one.retrains and one.alert == alert), None)
    model, verdicts = snapshot.config.models.get(labels.model), snapshot.verdicts.get(labels.model)
    if signal and not model and snapshot.config.discover and not snapshot.ready:
        return Result.UNAVAILABLE
    if not signal or not model:
        return Result.IGNORED
    if verdicts is None:
        return Result.WRONG_SHARD
    if not model.retrain or model.retrain.trigger != "alertmanager":
        return Result.IGNORED
    if all(verdict.psi.reason is Reason.STALE for verdict in verdicts):
        return Result.UNAVAILABLE
    meant = [v for v in verdicts if labels.version in (None, v.version) and labels.baseline in (None, v.baseline_id)]
    # The alert's own signal must drift: the other one's alert may be silenced.
    drifting = next((verdict for verdict in meant if signal in verdict.drifting), None)
    if drifting is None:
        return Result.NOT_DRIFTING if meant else Result.SUPERSEDED
    return drifting, model.retrain
