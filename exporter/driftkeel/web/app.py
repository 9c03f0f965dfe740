"""The exporter's routes, and its errors as JSON."""

from flask import Flask, Response
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from driftkeel.errors import DriftkeelError
from driftkeel.metrics.exposition import CONTENT_TYPE
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.service.exporter import Exporter
from driftkeel.store.errors import StoreError
from driftkeel.web.api import Api


def create_app(exporter: Exporter) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_blueprint(Api(exporter).routes)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(DriftkeelError, _problem)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(exporter.board.exposition(), content_type=CONTENT_TYPE)

    @app.get("/-/healthy")
    def healthy() -> Response:
        return Response("healthy\n", mimetype="text/plain")

    @app.get("/-/ready")
    def ready() -> Response:
        text, status = ("ready\n", 200) if exporter.ready else ("the first evaluation has not ended\n", 503)
        return Response(text, status, mimetype="text/plain")

    return app


def _refusal(error: HTTPException) -> ResponseReturnValue:
    headers = {"WWW-Authenticate": "Bearer"} if error.code == 401 else {}
    return {"error": error.description}, error.code or 500, headers


def _problem(error: DriftkeelError) -> ResponseReturnValue:
    return {"error": str(error)}, 503 if isinstance(error, StoreError) else 409 if isinstance(error, Conflict) else 400
