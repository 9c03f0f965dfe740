"""Errors that a user can mend. Their text names the cause, and never holds a secret, a row or an id."""


class DriftkeelError(Exception):
    """A problem that is shown as a message, without a traceback."""


class ConfigError(DriftkeelError):
    """The config, or the way a command was called, is wrong."""


class DataError(DriftkeelError, ValueError):
    """Predictions, outcomes or a baseline cannot be read, or cannot be understood without guessing."""
