"""`driftkeel check`, as a function."""

from datetime import date

from driftkeel.config.moments import moment_for
from driftkeel.evaluate.check import Report, check_config
from driftkeel.python_api.config_dict import ConfigLike, opened


def check(config: ConfigLike, at: date | str | float | None = None) -> Report:
    """Evaluate every model as of `at`: now by default, and in the models' timezone where it names none.

    `config` is a file's path, or a dict with the same keys, in which a source may be `{"frame": table}`.
    A bad config raises ConfigError. A source that cannot be read does not raise: its signal is in the state `error`.
    """
    with opened(config) as settings:
        return check_config(settings, moment_for(settings, at))
