"""The moments that a program passes beside a config."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from driftkeel.config.root import Config
from driftkeel.errors import ConfigError


def require_zone(name: str, moment: Any, config: Config) -> None:
    """A datetime without a zone would be read as UTC, though one from a model's rows is in the model's zone."""
    moment = moment.as_py() if hasattr(moment, "as_py") else moment
    if not (isinstance(moment, np.datetime64) or (isinstance(moment, datetime) and moment.tzinfo is None)):
        return
    defaults = {"defaults": config.discovered} if config.discovered else {}
    for model, settings in {**config.models, **defaults}.items():
        zone = settings.timezone
        if any(datetime(2026, month, 1, tzinfo=ZoneInfo(zone)).utcoffset() for month in (1, 7)):
            raise ConfigError(
                f"{name}: {moment} has no zone, and the timezone of {model} is {zone}; "
                f'give it one, as in {name}.replace(tzinfo=ZoneInfo("{zone}"))'
            )
