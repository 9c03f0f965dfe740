"""The JSON API. Reading is open, as the metrics are; writing needs the bearer token."""

import time
from typing import Any, Literal

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import BaselineHistory, BaselineRecord
from driftkeel.retrain.lifecycle import Result
from driftkeel.retrain.payload import request_json
from driftkeel.service.alerts import AlertLabels, act_on
from driftkeel.service.exporter import Exporter
from driftkeel.store.request import Stage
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
        return {"models": [verdict_json(v) for v in self._exporter.verdicts() if wanted in (None, v.model)]}

    def retrains(self) -> ResponseReturnValue:
        wanted, models = request.args.get("model"), self._exporter.config.models
        listed = [r for r in self._exporter.requests.newest_first() if r.model in models and wanted in (None, r.model)]
        return {"retrains": list(map(request_json, listed))}

    def baselines(self, model: str) -> ResponseReturnValue:
        return _history_json(self._known_history(model))

    def put_baseline(self, model: str) -> ResponseReturnValue:
        self._known_history(model)
        baseline = Baseline.from_json(body(limits.BASELINE_BYTES))
        history = self._exporter.baselines.push(model, baseline, request.args.get("replaces"), time.time())
        self._exporter.follow_new_baseline(model)
        return _history_json(history)

    def roll_back(self, model: str) -> ResponseReturnValue:
        self._known_history(model)
        history = self._exporter.baselines.roll_back(model, request.args.get("version"), time.time())
        self._exporter.follow_new_baseline(model)
        return _history_json(history)

    def alerts(self) -> ResponseReturnValue:
        firing = [alert.labels for alert in parsed(_Notification, ALERTS_BYTES).alerts if alert.status == "firing"]
        results = act_on(firing, self._exporter)
        self._exporter.count_alerts(results)
        self._exporter.show({labels.model for labels in firing})
        self._exporter.work_pending.set()
        status = 503 if Result.UNAVAILABLE in results else 421 if Result.WRONG_SHARD in results else 200
        return {"results": results}, status

    def result(self, request_id: str) -> ResponseReturnValue:
        report, requests = parsed(_Report, RESULT_BYTES), self._exporter.requests
        found = next((r for r in requests.newest_first() if r.id == request_id), None) or abort(404, "no such request")
        detail = printable((report.detail or "")[:DETAIL_CHARACTERS])
        ended = requests.report(found, Stage(report.status), detail, time.time())
        self._exporter.show([ended.model])
        return request_json(ended)

    def _authorize(self) -> None:
        if request.method not in ("GET", "HEAD"):
            require_bearer(
                self._exporter.config.api.token_file or abort(403, "write routes are off; set api.token_file")
            )

    def _known_history(self, model: str) -> BaselineHistory:
        exporter = self._exporter
        if model not in exporter.whole_config.models:
            abort(404, "no such model")
        if model not in exporter.config.models:
            abort(421, "another shard owns this model")
        if not exporter.store.baselines[model].slots:
            abort(503, "the model's baseline has not been read yet; try again")
        return exporter.store.baselines[model]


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
