"""The JSON API. Reading is as open as the metrics are; writing needs the bearer token."""

from functools import partial
from typing import Any, Literal

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import BaselineHistory, BaselineRecord
from driftkeel.baselines.id_columns import without_id_features
from driftkeel.retrain.lifecycle import Result
from driftkeel.retrain.payload import request_json
from driftkeel.retrain.requests import newest_first
from driftkeel.service.alerts import AlertLabels
from driftkeel.service.baselines import check_fit
from driftkeel.service.exporter import Exporter
from driftkeel.service.snapshot import Snapshot
from driftkeel.store.request import Request, Stage
from driftkeel.times import iso_time
from driftkeel.verdict.as_json import verdict_json
from driftkeel.web.bearer import require_bearer
from driftkeel.web.bodies import body, parsed
from driftkeel.wording import printable

ALERTS_BYTES = 4 * 2**20
RESULT_BYTES = 2**16
DETAIL_CHARACTERS = 500


class _Alert(BaseModel):
    status: str
    labels: AlertLabels


class _Notification(BaseModel):
    # An error for each of a million bad entries would take gigabytes.
    alerts: list[_Alert] = Field(fail_fast=True)


class _Report(BaseModel):
    status: Literal["rejected", "failed"]
    detail: str | None = None


class Api:
    def __init__(self, exporter: Exporter) -> None:
        self._exporter = exporter
        self.routes = routes = Blueprint("api", __name__, url_prefix="/api/v1")
        routes.before_request(self._authorize)
        routes.get("/models")(self.models)
        routes.get("/models/<path:model>/baselines")(self.baselines)
        routes.put("/models/<path:model>/baseline")(self.put_baseline)
        routes.post("/models/<path:model>/baseline/rollback")(self.roll_back)
        routes.post("/alerts")(self.alerts)
        routes.get("/retrains")(self.retrains)
        routes.post("/retrains/<request_id>/result")(self.result)

    def models(self) -> ResponseReturnValue:
        wanted = request.args.get("model")
        return {
            "models": [verdict_json(v) for v in self._exporter.snapshot.all_verdicts() if wanted in (None, v.model)]
        }

    def retrains(self) -> ResponseReturnValue:
        wanted, snapshot = request.args.get("model"), self._exporter.snapshot
        listed = [
            r for r in newest_first(snapshot.retrains) if r.model in snapshot.verdicts and wanted in (None, r.model)
        ]
        return {"retrains": list(map(request_json, listed))}

    def baselines(self, model: str) -> ResponseReturnValue:
        return _history_json(self._knowing(model).baselines[model])

    def put_baseline(self, model: str) -> ResponseReturnValue:
        settings = self._knowing(model).config.models[model]
        baseline = without_id_features(Baseline.from_json(body(limits.BASELINE_BYTES)), settings)
        check_fit(baseline, settings)
        return self._change_baseline(model, baseline, request.args.get("replaces"))

    def roll_back(self, model: str) -> ResponseReturnValue:
        self._knowing(model)
        return self._change_baseline(model, None, request.args.get("version"))

    def alerts(self) -> ResponseReturnValue:
        firing = [alert.labels for alert in parsed(_Notification, ALERTS_BYTES).alerts if alert.status == "firing"]
        results = self._exporter.call(partial(self._exporter.act_on, firing))
        status = 503 if Result.UNAVAILABLE in results else 421 if Result.WRONG_SHARD in results else 200
        return {"results": results}, status

    def result(self, request_id: str) -> ResponseReturnValue:
        report, exporter = parsed(_Report, RESULT_BYTES), self._exporter
        if (meant := self._request(request_id)) is None:
            # Another replica may have sent it a moment ago. Any call brings the snapshot up to date with the store.
            exporter.call(lambda: None)
            meant = self._request(request_id) or abort(404, "no such request")
        ending = Stage(report.status), printable((report.detail or "")[:DETAIL_CHARACTERS]), exporter.clock.now()
        return request_json(exporter.call(partial(exporter.requests.report, meant, *ending)))

    def _request(self, request_id: str) -> Request | None:
        return next(filter(None, (own.find(request_id) for own in self._exporter.snapshot.retrains.values())), None)

    def _change_baseline(self, model: str, baseline: Baseline | None, version: str | None) -> ResponseReturnValue:
        return _history_json(self._exporter.call(partial(self._exporter.change_baseline, model, baseline, version)))

    def _authorize(self) -> None:
        if request.method not in ("GET", "HEAD"):
            token_file = self._exporter.snapshot.config.api.token_file
            require_bearer(token_file or abort(403, "write routes are off; set api.token_file"))

    def _knowing(self, model: str) -> Snapshot:
        snapshot = self._exporter.snapshot
        if model not in snapshot.config.models:
            abort(404, "no such model")
        if model not in snapshot.verdicts:
            abort(421, "another shard owns this model")
        if not snapshot.baselines.get(model, BaselineHistory()).slots:
            abort(503, "the model's baseline has not been read yet; try again")
        return snapshot


def _history_json(history: BaselineHistory) -> dict[str, Any]:
    return {"in_force": list(map(_kept_json, history.in_force)), "past": list(map(_kept_json, history.past[::-1]))}


def _kept_json(kept: BaselineRecord) -> dict[str, Any]:
    times = {"changed_at": kept.changed_at, "effective_from": kept.effective_from, "ended_at": kept.ended_at}
    return {
        "version": kept.stamp.label,
        "baseline": kept.stamp.identity,
        "provisional": kept.stamp.provisional,
        "origin": kept.origin,
        **{name: None if moment is None else iso_time(moment) for name, moment in times.items()},
    }
