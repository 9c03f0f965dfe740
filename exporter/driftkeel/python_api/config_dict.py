"""A config as a program gives it: a path, or a dict with Python's own values and frames."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta, tzinfo
from pathlib import Path
from typing import Any

from driftkeel.config.loading import load_config, parse_settings
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.config.rows import Columns, column_key
from driftkeel.errors import ConfigError, naming_file
from driftkeel.tables.frames import FOLDER_PREFIX, Frame, column_name

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]

_SOURCES = ("baseline", "predictions", "outcomes")
# In a path, an entry in a list of columns.
_ITEM = "[]"
# A folder that cannot exist. A dict has nothing to do with an exporter that once ran in the working directory.
_NO_STATE = f"{os.devnull}/state"


@contextmanager
def opened(config: ConfigLike) -> Iterator[Config]:
    if isinstance(config, str | os.PathLike):
        yield load_config(config)
    elif isinstance(config, Mapping):
        with ConfigDict() as reader:
            yield reader.parse(config)
    else:
        raise ConfigError(f"the config is a path or a dict, not a {type(config).__name__}")


def duration_text(duration: object) -> object:
    return f"{duration.total_seconds():f}s" if isinstance(duration, timedelta) else duration


class ConfigDict(ExitStack):
    """Each frame becomes a file, which lasts until this is closed."""

    def __init__(self, hidden: Collection[str] = ()) -> None:
        """The frames are read as if they lacked the `hidden` columns."""
        super().__init__()
        self._hidden = hidden
        self._folder: Path | None = None
        # By the table's identity, since models that share a frame should share its reads.
        self._frames: dict[int, tuple[Frame, Path]] = {}
        self._mentioned = {field.alias or key for key, field in Columns.model_fields.items()}

    def parse(self, document: Mapping[str, Any]) -> Config:
        config = parse_settings(Config, {"state_dir": _NO_STATE} | self._plain(document, ()), Path.cwd())
        for frame, file in self._frames.values():
            with naming_file(f"{file.name} cannot be copied to TMPDIR"):
                file.parent.mkdir()
                frame.save(file, self._mentioned, self._hidden)
        return config.model_copy(update={"models": {name: self._typed(own) for name, own in config.models.items()}})

    def file_for(self, table: object, name: str, setting: str) -> Path:
        if id(table) not in self._frames:
            if (frame := Frame.of(table)) is None:
                raise ConfigError(f"{setting}: expected a pandas, Polars or Arrow table, not a {type(table).__name__}")
            self._folder = self._folder or Path(self.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX)))
            self._frames[id(table)] = frame, self._folder / str(len(self._frames)) / f"the {name} frame"
            # No other table may come to have its identity.
            self.callback(id, table)
        return self._frames[id(table)][1]

    def _plain(self, value: Any, path: tuple[str, ...]) -> Any:
        """The value as YAML would have given it."""
        if path and path[-1] in _SOURCES and Frame.of(value):
            value = {"frame": value}
        if isinstance(value, Mapping):
            return self._mapping(value, path)
        if isinstance(value, tuple) and ("columns" in path[-3:-1] or path[-1] == _ITEM):
            value = column_name(value)
        if isinstance(value, os.PathLike | date | tzinfo):
            return str(value)
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, Collection) and not isinstance(value, str | bytes):
            return [
                self._plain(item, (*path, _ITEM) if path[-1] in ("features", "segments") else path) for item in value
            ]
        if isinstance(value, str | int | float):
            self._mentioned.add(str(value))
        return duration_text(value)

    def _mapping(self, own: Mapping[Any, Any], path: tuple[str, ...]) -> dict[str, Any]:
        if "frame" in own and path and path[-1] in _SOURCES:
            setting = ".".join((*path, "frame"))
            if rival := next((key for key in ("file", "url", "sql") if key in own), None):
                raise ConfigError(f"{setting}: give either a frame or {rival}")
            rest = {key: value for key, value in own.items() if key != "frame"}
            own = rest | {"file": self.file_for(own["frame"], path[-1], setting)}
        if path and path[-1] in ("features", "where", _ITEM):
            self._mentioned.update(map(str, own))
        return {str(key): self._plain(value, (*path, str(key))) for key, value in own.items()}

    def _typed(self, model: Model) -> Model:
        """Parquet has no type for categories, and a file's reader takes store 17 for an amount."""
        files = {source.file for source in model.baseline}
        frames = [frame for frame, file in self._frames.values() if str(file) in files]
        keys = {column_key(name) for frame in frames for name in frame.categorical}
        typed = [name for name, kind in model.features.items() if not kind and column_key(name) in keys]
        return model.with_categories(typed) if typed else model
