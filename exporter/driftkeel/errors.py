"""Errors that a user can mend. Their text names the cause, and never holds a secret, a row or an id."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)


class DriftkeelError(Exception):
    """A problem that is shown as a message, without a traceback."""


class ConfigError(DriftkeelError):
    """The config, or the way a command was called, is wrong."""


class DataError(DriftkeelError, ValueError):
    """Predictions, outcomes or a baseline cannot be read, or cannot be understood without guessing."""


def describe(error: Exception) -> str:
    """Any error as text that is safe to show. Another library's own message may quote a row or a password."""
    if isinstance(error, DriftkeelError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    log.error("%s in %s", type(error).__name__, " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames))
    cause = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
    place = frames[-1]
    return f"{type(error).__name__} in {place.name} ({Path(place.filename).name}, line {place.lineno}){cause}"


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Turns an OSError into an error that a user can read."""
    try:
        yield
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


@contextmanager
def naming_place(place: object) -> Iterator[None]:
    """Says where a DataError has happened."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {error}") from None
