"""The kinds of value that settings are made of."""

import json
import re
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
)

from driftkeel.times import parse_time

_UNITS = {"y": 365 * 86400.0, "w": 604800.0, "d": 86400.0, "h": 3600.0, "ms": 0.001, "m": 60.0, "s": 1.0}
_DURATION_PART = r"(\d+(?:\.\d+)?)(y|w|d|h|ms|m|s)"
_LONGEST = 3650 * _UNITS["d"]


class Settings(BaseModel):
    """A section of the config: immutable, and refusing keys that it does not know."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def require_one_of(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {', '.join(keys)}; found {' and '.join(given) or 'none'}")


def parse_duration(value: object) -> float:
    """Seconds in a duration spelled as Prometheus does.

    >>> parse_duration("1h30m")
    5400.0
    """
    text = "" if value is None else str(value).strip()
    if text == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        near = re.fullmatch(r"(\d+)\s*(y|w|d|h|mi|s)[a-z]*", text.lower())
        raise ValueError(f'"{text}" is not a duration; try {near[1] + near[2][0] if near else "30s, 5m, 12h or 7d"}')
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_DURATION_PART, text))
    if seconds > _LONGEST:
        raise ValueError(f'"{text}" is longer than ten years; shorten it')
    return seconds


def config_folder(info: ValidationInfo) -> Path:
    """The folder that the config's paths are relative to."""
    return Path(info.context["folder"]) if info.context else Path.cwd()


def _as_written(value: object) -> object:
    # The YAML reader makes a number or boolean only of text that it can spell back exactly.
    return json.dumps(value) if isinstance(value, int | float) else value


def _known_zone(name: str) -> str:
    try:
        if name != "UTC":
            ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone; try UTC or Europe/Berlin') from None
    return name


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return config_folder(info) / path.expanduser()


_DURATION_SCHEMA = WithJsonSchema({"type": ["string", "integer"], "pattern": f"^(0|({_DURATION_PART})+|.*\\$\\{{.*)$"})

Text = Annotated[
    str, Field(min_length=1), BeforeValidator(_as_written), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Secret = Annotated[SecretStr, BeforeValidator(_as_written)]
Duration = Annotated[float, BeforeValidator(parse_duration), _DURATION_SCHEMA]
PositiveDuration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration), _DURATION_SCHEMA]
Time = Annotated[float, BeforeValidator(parse_time), WithJsonSchema({"type": ["string", "number"]})]
Zone = Annotated[str, AfterValidator(_known_zone)]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
