"""The demo's `driftkeel.yml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from driftkeel.demo.moderation import DECISIONS, HELD_OUT_MIX
from driftkeel.demo.world import CHURN_FEATURES, INTENTS, TRAINING_MIX, World

COUNTER = "guardrails_classification_requests_total"


def write_config(
    world: World, token_file: Path, prometheus_url: str | None, retrain_urls: Mapping[str, str] | None = None
) -> Path:
    """Without a Prometheus, the router is read from its log, and drift starts a retrain directly."""
    pace = world.pace
    models: dict[str, dict[str, Any]] = {
        "intent-router": {
            "labels": {"team": "assistants"},
            "baseline": {"distribution": dict(zip(INTENTS, TRAINING_MIX, strict=True)), "version": "v1"},
            "predictions": {"counter": COUNTER, "by": "intent"} if prometheus_url else {"file": "logs/intents/*.csv"},
        },
        "churn": {
            "labels": {"team": "growth"},
            "baseline": {"file": "churn.json"},
            "predictions": {"file": "logs/churn/*.csv"},
            "outcomes": {"file": "logs/cancellations/*.csv", "delay": f"{pace.label_delay}s"},
            "features": list(CHURN_FEATURES),
            "segments": ["region"],
        },
        "fraud": {
            "labels": {"team": "payments"},
            "baseline": {"file": "fraud.json"},
            "predictions": {"file": "logs/fraud/*.csv"},
            "features": ["amount"],
        },
    }
    for model in models.values():
        model["window"] = f"{pace.window}s"
    # Its log goes back weeks, so it keeps the default window.
    models["moderation"] = {
        "labels": {"team": "safety"},
        "baseline": {"distribution": dict(zip(DECISIONS, HELD_OUT_MIX, strict=True)), "version": "v4"},
        "predictions": {"file": "logs/moderation.csv"},
    }
    for name, url in (retrain_urls or {}).items():
        models[name]["retrain"] = {
            "url": url,
            "bearer_token_file": str(token_file),
            "trigger": "alertmanager" if prometheus_url else "direct",
            "cooldown": f"{pace.window // 2}s",
            "min_labels": 1000,
        }
    config = {
        "interval": f"{pace.interval}s",
        "api": {"token_file": str(token_file)},
        **({"prometheus": {"url": prometheus_url}} if prometheus_url else {}),
        "fleet": {"per": f"{pace.window}s"},
        "models": models,
    }
    path = world.folder / "driftkeel.yml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path
