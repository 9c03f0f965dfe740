"""The demo's servers, as child processes on loopback that end with it."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import requests

from driftkeel.errors import DriftkeelError

DRIFTKEEL = (sys.executable, "-m", "driftkeel")


def free_address(preferred_port: int = 0) -> str:
    """HOST:PORT on loopback, with the preferred port unless it is taken."""
    try:
        with socket.create_server(("127.0.0.1", preferred_port)) as probe:
            return f"127.0.0.1:{probe.getsockname()[1]}"
    except OSError:
        if not preferred_port:
            raise
        return free_address()


def monitoring_programs() -> tuple[str, str] | None:
    """Prometheus and Alertmanager, if both are on PATH."""
    prometheus = shutil.which("prometheus")
    alertmanager = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
    return (prometheus, alertmanager) if prometheus and alertmanager else None


def _answers(url: str) -> bool:
    try:
        return requests.get(url, timeout=2).ok
    except requests.RequestException:
        return False


class Children:
    def __init__(self, log_folder: Path) -> None:
        self._log_folder = log_folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[str | Path]) -> None:
        with (self._log_folder / f"{name}.log").open("wb") as log:
            self._running[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def check(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                last_words = (self._log_folder / f"{name}.log").read_text(errors="replace")[-2000:]
                raise DriftkeelError(f"the demo's {name} has ended:\n{last_words}")

    def wait_for(self, *urls: str) -> None:
        """Until each answers, so that no address is shown before it works."""
        for url in urls:
            while not _answers(url):
                self.check()
                time.sleep(0.1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        for process in self._running.values():
            process.terminate()
        for process in self._running.values():
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
