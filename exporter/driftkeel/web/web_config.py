"""The web config in force. Its files are read again within a second of a change, so that secrets can rotate."""

import logging
import ssl
import threading
import time
from pathlib import Path

from driftkeel.config.loading import load_settings
from driftkeel.config.named_files import secret_files
from driftkeel.config.web import WebConfig
from driftkeel.errors import ConfigError, DriftkeelError, naming_file
from driftkeel.file_stamp import FileStamp
from driftkeel.service.reload import signature_of
from driftkeel.web.tls import server_context

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0


class WebConfigFile:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._stamps: dict[Path, FileStamp | None] = {}
        self._next_look = 0.0
        self._settings, self._context = self._read()
        self.has_tls = self._context is not None

    def settings(self) -> WebConfig:
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + _LOOK_SECONDS
                if any(signature_of(path) != stamp for path, stamp in self._stamps.items()):
                    self._reload()
            return self._settings

    def tls_context(self) -> ssl.SSLContext:
        self.settings()
        assert self._context is not None
        return self._context

    def _reload(self) -> None:
        try:
            settings, context = self._read()
            if (context is not None) != self.has_tls:
                raise ConfigError("TLS cannot be turned on or off while running; restart for that")
            self._settings, self._context = settings, context
        except DriftkeelError as error:
            log.error("the old web config stays in force: %s", error)

    def _read(self) -> tuple[WebConfig, ssl.SSLContext | None]:
        self._stamps = {self._path: signature_of(self._path)}
        settings = load_settings(WebConfig, self._path)
        self._stamps |= {file.path: signature_of(file.path) for file in secret_files(settings)}
        for file in secret_files(settings):
            with naming_file(f"{file.key}: {file.path}"):
                file.path.open().close()
        return settings, server_context(settings.tls_server_config) if settings.tls_server_config else None
