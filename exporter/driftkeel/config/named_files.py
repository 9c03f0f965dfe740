"""What a config names: its files, each with its key, and its retrain targets."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftkeel.config.model import BaselineSource
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.config.values import Settings


class NamedFile(NamedTuple):
    key: str
    # Absolute. For rows it may be a folder or a glob.
    path: Path
    is_baseline: bool = False


def values_in(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Every section and value of some settings, or of a plain document, with its dotted key."""
    yield key, value
    if isinstance(value, Settings):
        value = {field.alias or name: getattr(value, name) for name, field in type(value).model_fields.items()}
    if isinstance(value, dict):
        for name, part in value.items():
            yield from values_in(part, f"{key}.{name}" if key else name)
    elif isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from values_in(part, f"{key}.{index}" if len(value) > 1 else key)


def secret_files(settings: Settings) -> list[NamedFile]:
    """Tokens, passwords, keys and certificates."""
    paths = ((key, value) for key, value in values_in(settings) if isinstance(value, Path))
    return [NamedFile(key, _tidy(path)) for key, path in paths if key.endswith("_file")]


def row_files(config: Config) -> list[NamedFile]:
    """Baselines, logs and SQLite databases."""
    found = []
    for key, source in values_in(config):
        if isinstance(source, RowSource):
            url = source.sql.url.get_secret_value() if source.sql else ""
            database = re.match(r"sqlite[+\w]*:///(?:file:)?([^?]+)", url)
            if name := source.file or (database and database[1]):
                path = _tidy(config.folder / os.path.expanduser(name))  # noqa: PTH111
                found.append(NamedFile(key, path, isinstance(source, BaselineSource)))
    return found


def retrain_targets(config: Config) -> list[Retrain]:
    """Those of the listed models, and of any that may be discovered."""
    return [value for _, value in values_in(config) if isinstance(value, Retrain)]


def _tidy(path: Path) -> Path:
    return Path(os.path.normpath(path))
