"""Where retrain requests go, and what holds them back."""

from typing import Literal

from pydantic import Field

from driftkeel.config.http import HttpAccess, HttpUrl
from driftkeel.config.values import ConfigPath, Duration, Settings


class Api(Settings):
    token_file: ConfigPath | None = None


class Retrain(HttpAccess):
    url: HttpUrl
    trigger: Literal["alertmanager", "direct"] = "alertmanager"
    cooldown: Duration = 86400.0
    min_labels: int = Field(200, ge=0)


class Fleet(Settings):
    """Limits that all models share."""
