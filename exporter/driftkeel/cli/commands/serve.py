"""Run the exporter: evaluate every model on a timer, serve /metrics, the status page and the API, and deliver retrains.

A changed config is taken up by itself, or at once on SIGHUP. SIGTERM and Ctrl-C end it cleanly.
"""

import argparse
import contextlib
import itertools
import logging
import os
import queue
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import NoReturn

from driftkeel.cli.logs import log_to_stderr
from driftkeel.cli.options import add_config, add_web_config, config_of, duration_argument
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.http_client import read_secret
from driftkeel.service.exporter import Exporter
from driftkeel.service.reload import Reloader, signature_of
from driftkeel.service.scratch import scratch_folder
from driftkeel.service.threads import Clock, Inbox
from driftkeel.store.errors import Away
from driftkeel.store.shard import Shard
from driftkeel.web.access import protect
from driftkeel.web.app import create_app
from driftkeel.web.bearer import create_token
from driftkeel.web.server import listen, serve_in_background
from driftkeel.web.web_config import WebConfigFile

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
SECONDS_TO_END = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, or_server=True)
    parser.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:9794", help="default: %(default)s")
    add_web_config(parser)
    parser.add_argument("--shard", metavar="I/N", default="0/1", help="monitor only shard I of N; I counts from 0")
    parser.add_argument("--create-token", action="store_true", help="write a random api.token_file if there is none")
    parser.add_argument(
        "--stale-after",
        metavar="DURATION",
        type=duration_argument,
        help="withdraw scores whose successors are this overdue (default: four intervals, and at least 30s)",
    )


def run(arguments: argparse.Namespace) -> NoReturn:
    # Unlike an event, this queue is safe to use from a signal handler.
    signals = queue.SimpleQueue[int]()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _frame: signals.put(received))
    log_to_stderr()
    path, shard = Path(arguments.config), Shard.parse(arguments.shard)
    signature, config = signature_of(path), config_of(arguments)
    _prepare_token(config.api.token_file, arguments.create_token)
    web = WebConfigFile(arguments.web_config) if arguments.web_config else None
    exporter = _started(config, shard, arguments.stale_after, signals)
    listener = listen(arguments.listen, web)
    # Replicas share no lock, and so are told apart by their address.
    with scratch_folder((config.state_dir.resolve(), shard, *[listener.getsockname()] * bool(config.store))):
        reloader = None if arguments.prometheus else Reloader(path, signature, exporter)
        status = _serve(exporter, listener, arguments.listen.rpartition(":")[0], web, reloader, signals)
    log.info("stopped")
    # An evaluation may be stuck inside a driver, which would hold up or crash the interpreter's own way out.
    os._exit(status)


def _started(config: Config, shard: Shard, stale_after: float | None, signals: queue.SimpleQueue[int]) -> Exporter:
    """It waits for a database that is away, without which the baselines in force cannot be known."""
    for attempt in itertools.count():
        try:
            return Exporter(config, shard, Inbox(), Clock(), stale_after)
        except Away as error:
            if attempt % 60 == 0:
                log.error("%s. Waiting for it", error)
        with contextlib.suppress(queue.Empty):
            if signals.get(timeout=POLL_SECONDS) != signal.SIGHUP:
                break
    sys.exit(0)


def _serve(
    exporter: Exporter,
    listener: socket.socket,
    host: str,
    web: WebConfigFile | None,
    reloader: Reloader | None,
    signals: queue.SimpleQueue[int],
) -> int:
    """Returns the exit status."""
    owner = threading.Thread(target=exporter.run, name="owner", daemon=True)
    app = protect(create_app(exporter), web, lambda: exporter.snapshot.config.api.token_file)
    server = serve_in_background(app, listener)
    owner.start()
    scheme = "https" if web and web.has_tls else "http"
    log.info("serving on %s://%s:%d/", scheme, host or "localhost", listener.getsockname()[1])
    while healthy := server.is_alive() and owner.is_alive():
        try:
            if signals.get(timeout=POLL_SECONDS) != signal.SIGHUP:
                break
            if reloader:
                reloader.reload()
        except queue.Empty:
            if reloader:
                reloader.poll()
    if not healthy:
        log.critical("a thread that the exporter needs has died")
    exporter.inbox.post(exporter.stop)
    owner.join(SECONDS_TO_END)
    return 0 if healthy else 1


def _prepare_token(path: Path | None, create: bool) -> None:
    if path is None:
        log.info("the API's write routes are off, since api.token_file is not set")
        return
    try:
        if create:
            create_token(path)
        read_secret(path)
    except DataError as error:
        raise ConfigError(f"api.token_file: {error}; write a token there, or pass --create-token") from None
