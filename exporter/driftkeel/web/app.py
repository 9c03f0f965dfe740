"""The exporter's routes, and its errors as JSON."""

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from werkzeug.exceptions import HTTPException

from driftkeel.errors import DriftkeelError
from driftkeel.metrics.exposition import CONTENT_TYPE
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.service.exporter import Exporter
from driftkeel.service.threads import Unresponsive
from driftkeel.store.errors import StoreError
from driftkeel.web.api import Api
from driftkeel.web.bodies import refusal
from driftkeel.web.status.page import render_status


def create_app(exporter: Exporter) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    process = CollectorRegistry()
    ProcessCollector(registry=process)
    app.register_blueprint(Api(exporter).routes)
    app.register_error_handler(HTTPException, refusal)
    app.register_error_handler(DriftkeelError, _problem)

    @app.before_request
    def require_a_live_owner() -> None:
        if not exporter.is_responsive:
            raise Unresponsive

    @app.get("/")
    def status() -> str:
        return render_status(exporter.snapshot, request.args, exporter.clock.now())

    @app.get("/metrics")
    def metrics() -> Response:
        return Response([exporter.snapshot.exposition, generate_latest(process)], content_type=CONTENT_TYPE)

    @app.get("/-/healthy")
    def healthy() -> Response:
        return Response("healthy\n", mimetype="text/plain")

    @app.get("/-/ready")
    def ready() -> Response:
        text, status = ("ready\n", 200) if exporter.snapshot.ready else ("the first evaluation has not ended\n", 503)
        return Response(text, status, mimetype="text/plain")

    return app


def _problem(error: DriftkeelError) -> ResponseReturnValue:
    if isinstance(error, StoreError | Unresponsive):
        return {"error": str(error)}, 503
    return {"error": str(error)}, 409 if isinstance(error, Conflict) else 400
