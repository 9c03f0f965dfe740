"""The trainer's routes."""

from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, abort
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.trainer.jobs import Jobs
from driftkeel.trainer.request import RetrainRequest
from driftkeel.web.bearer import require_bearer
from driftkeel.web.bodies import parsed, refusal

_REQUEST_BYTES = 2**16


def create_app(jobs: Jobs, read_config: Callable[[], Config], token_file: Path) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_error_handler(HTTPException, refusal)

    @app.post("/")
    @app.post("/retrain")
    def retrain() -> ResponseReturnValue:
        require_bearer(token_file)
        request = parsed(RetrainRequest, _REQUEST_BYTES)
        try:
            if request.model not in read_config().with_models([request.model]).models:
                abort(404, "the trainer's config has no such model")
            job, is_new = jobs.accept(request)
        except (ConfigError, DataError, OSError) as error:
            abort(503, str(error))
        return {"id": request.id, "status": job.status, "detail": job.detail}, 202 if is_new else 200

    @app.get("/-/healthy")
    def healthy() -> Response:
        return Response("healthy\n", mimetype="text/plain")

    return app
