"""A model's retrain requests and baseline history as samples."""

from collections.abc import Iterator, Sequence

from driftkeel.baselines.history import BaselineHistory
from driftkeel.metrics import service_names as names
from driftkeel.metrics.exposition import Sample
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.verdict.verdict import Verdict


def retrain_samples(model: str, verdicts: Sequence[Verdict], retrains: Retrains, paused: bool) -> Iterator[Sample]:
    # From 0, so that increase() sees a model's first request.
    for state in Stage:
        yield names.RETRAINS, {"model": model, "state": state}, retrains.totals.get(state, 0)
    last_sent = retrains.last_sent
    for verdict in verdicts:
        identity = {"model": model, "version": verdict.version}
        request = retrains.latest(verdict.baseline_id)
        yield names.RETRAIN_PAUSED, identity, paused
        yield names.RETRAIN_STOPPED, identity, request is not None and request.hold is Hold.LOOP
        if last_sent is not None:
            yield names.RETRAIN_SENT, identity, last_sent
        # After a rollback, the baseline's earlier promotion says nothing about it now.
        if request and request.state is not Stage.PROMOTED:
            yield from _request_samples(request, identity)


def history_samples(model: str, history: BaselineHistory, readable: bool) -> Iterator[Sample]:
    yield names.BASELINE_CHANGES, {"model": model}, history.changes
    yield names.BASELINE_READABLE, {"model": model}, readable
    changed = {kept.stamp.label: kept.changed_at for kept in history.in_force if kept.changed_at is not None}
    for version, moment in changed.items():
        yield names.BASELINE_CHANGED, {"model": model, "version": version}, moment


def _request_samples(request: Request, identity: dict[str, str]) -> Iterator[Sample]:
    for state in Stage:
        if state is not Stage.PROMOTED:
            yield names.RETRAIN_STATE, identity | {"state": state}, state is request.state
    yield names.RETRAIN_FAILURES, identity, request.failures if request.state is Stage.SENDING else 0
    if request.hold:
        yield names.RETRAIN_HELD, identity | {"reason": request.hold}, 1
