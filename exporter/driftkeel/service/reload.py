"""Takes up a changed config. A bad one leaves the old one running."""

import logging
from functools import partial
from pathlib import Path

from driftkeel.config.loading import load_config
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DriftkeelError
from driftkeel.file_stamp import FileStamp
from driftkeel.service.exporter import Exporter

log = logging.getLogger(__name__)


def signature_of(path: Path) -> FileStamp | None:
    """Changes when the file does, also behind a symbolic link, as Kubernetes mounts it."""
    try:
        return FileStamp.of(path)
    except OSError:
        return None


class Reloader:
    def __init__(self, path: Path, loaded: FileStamp | None, exporter: Exporter) -> None:
        self._path = path
        self._exporter = exporter
        self._loaded = self._last_seen = loaded

    def poll(self) -> None:
        """Reload a file that has changed, and then stood still since the last poll: half a config can be valid."""
        before, self._last_seen = self._last_seen, signature_of(self._path)
        if self._last_seen == before != self._loaded:
            self.reload()

    def reload(self) -> None:
        self._loaded = signature_of(self._path)
        config: Config | None
        try:
            config = load_config(self._path)
            for key in ("state_dir", "store"):
                if getattr(config, key) != getattr(self._exporter.snapshot.config, key):
                    raise ConfigError(f"{key} cannot change while running; restart for that")
            log.info("reloaded %s", self._path)
        except DriftkeelError as error:
            config = None
            log.error("the old config stays in force: %s", error)
        self._exporter.inbox.post(partial(self._exporter.reconfigure, config))
