"""`driftkeel check`, as a function."""

from collections.abc import Mapping
from datetime import date

from driftkeel.evaluate.check import Report, check_config
from driftkeel.python_api.config_dict import ConfigLike, opened
from driftkeel.python_api.moments import require_zone
from driftkeel.times import seconds_of


def check(config: ConfigLike, at: date | str | float | None = None) -> Report:
    """Evaluate every model as of `at`: now by default, and UTC where it names no zone.

    `config` is a file's path, or a dict with the same keys, in which a source may be `{"frame": table}`.
    With a dict, a datetime needs a zone unless every model's is UTC.
    A bad config raises ConfigError. A source that cannot be read does not raise: its signal is in the state `error`.
    """
    now = None if at is None else seconds_of(at)
    with opened(config) as settings:
        if isinstance(config, Mapping):
            require_zone("at", at, settings)
        return check_config(settings, now)
