"""The demo's `driftkeel.yml`."""

from collections.abc import Mapping
from pathlib import Path

from driftkeel.demo.moderation import DECISIONS, HELD_OUT_MIX
from driftkeel.demo.world import CHURN_FEATURES, INTENTS, TRAINING_MIX, World
from driftkeel.pages import render_page

COUNTER = "guardrails_classification_requests_total"


def write_config(world: World, token_file: Path, prometheus_url: str | None, retrain_urls: Mapping[str, str]) -> Path:
    text = render_page(
        "demo.yml",
        pace=world.pace,
        token_file=token_file,
        prometheus_url=prometheus_url,
        retrain_urls=retrain_urls,
        counter=COUNTER,
        intents=dict(zip(INTENTS, TRAINING_MIX, strict=True)),
        churn_features=CHURN_FEATURES,
        decisions=dict(zip(DECISIONS, HELD_OUT_MIX, strict=True)),
    )
    path = world.folder / "driftkeel.yml"
    path.write_text(text, encoding="utf-8")
    return path
