"""The user's side of the demo: the router's counters, its training pipeline, and a pager that prints."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import requests
from flask import Flask, Response, request

from driftkeel.baselines.baseline import Baseline
from driftkeel.demo.config import COUNTER
from driftkeel.demo.world import INTENTS, World
from driftkeel.http_client import read_secret
from driftkeel.metrics.exposition import CONTENT_TYPE, assemble, render
from driftkeel.metrics.metric import Metric, Sample
from driftkeel.web.bearer import require_bearer

_TRAINING_SECONDS = 8
_REQUESTS = Metric(COUNTER, "Requests by the intent that they were routed to.", ("intent",), "counter")
_STARTED = Metric("process_start_time_seconds", "When the router started.")


def create_demo_app(world: World, exporter_url: str, token_file: Path, say: Callable[[str, str], None]) -> Flask:
    app = Flask(__name__, static_folder=None)
    accepted: list[str] = []

    def deploy(version: str) -> None:
        baseline = Baseline.from_distribution(world.intent_mix(time.time()), version)
        try:
            requests.put(
                f"{exporter_url}/api/v1/models/intent-router/baseline",
                data=baseline.to_json(),
                headers={"Authorization": f"Bearer {read_secret(token_file)}"},
                timeout=30,
            ).raise_for_status()
        except requests.RequestException as error:
            say("error", f"intent-router's pipeline could not post its baseline: {error}")

    @app.get("/metrics")
    def metrics() -> Response:
        counts = zip(INTENTS, world.intent_counts.tolist(), strict=True)
        samples: list[Sample] = [(_REQUESTS, {"intent": intent}, count) for intent, count in counts]
        return Response(assemble([render([*samples, (_STARTED, {}, world.start)])]), content_type=CONTENT_TYPE)

    @app.post("/retrain")
    def retrain() -> tuple[str, int]:
        require_bearer(token_file)
        if request.json["model"] == "intent-router" and request.json["id"] not in accepted:
            accepted.append(request.json["id"])
            training = threading.Timer(_TRAINING_SECONDS, deploy, [f"v{len(accepted) + 1}"])
            training.daemon = True
            training.start()
        return "", 202

    @app.post("/page")
    def page() -> tuple[str, int]:
        for alert in request.json["alerts"]:
            words = [alert["annotations"].get(key, "") for key in ("summary", "description", "retrain")]
            if alert["status"] == "firing":
                say("page", " ".join(" ".join(words).split()))
            else:
                say("resolved", f"{alert['labels'].get('model', '')} {alert['labels']['alertname']}".strip())
        return "", 204

    return app
