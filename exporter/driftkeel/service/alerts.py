"""Checks a firing alert against the exporter's own verdict, which is what decides."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from driftkeel.config.retrain import Retrain
from driftkeel.retrain.lifecycle import Result
from driftkeel.service.exporter import Exporter
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Reason
from driftkeel.store.errors import StoreError
from driftkeel.verdict.verdict import Verdict


@dataclass(frozen=True)
class AlertLabels:
    """Users' own rules may lack `baseline`, or even `version`."""

    alertname: str = ""
    model: str = ""
    version: str | None = None
    baseline: str | None = None


def act_on(alerts: Sequence[AlertLabels], exporter: Exporter) -> list[Result]:
    """A result for each alert, once all that they have started is on disk."""
    checked = [_check(labels, exporter) for labels in alerts]
    try:
        results = iter(exporter.requests.notify((entry for entry in checked if isinstance(entry, tuple)), time.time()))
    except StoreError:
        results = iter([Result.UNAVAILABLE] * len(checked))
    return [entry if isinstance(entry, Result) else next(results) for entry in checked]


def _check(labels: AlertLabels, exporter: Exporter) -> tuple[Verdict, Retrain] | Result:
    model = labels.model
    signal = next((name for name, one in DETECTORS.items() if one.retrains and one.alert == labels.alertname), None)
    if signal and model in exporter.whole_config.models and not exporter.shard.owns(model):
        return Result.WRONG_SHARD
    policy = exporter.target_of(model)
    if not signal or not policy or policy.trigger != "alertmanager":
        return Result.IGNORED
    verdicts = exporter.latest.verdicts(model)
    if all(verdict.psi.reason is Reason.STALE for verdict in verdicts):
        return Result.UNAVAILABLE
    meant = [v for v in verdicts if labels.version in (None, v.version) and labels.baseline in (None, v.baseline_id)]
    # The alert's own signal must drift: the other one's alert may be silenced.
    drifting = next((verdict for verdict in meant if signal in verdict.drifting), None)
    if drifting is None:
        return Result.NOT_DRIFTING if meant else Result.SUPERSEDED
    return drifting, policy
