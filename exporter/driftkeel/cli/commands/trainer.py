"""Take retrain requests at /retrain, fit a candidate, and promote it if it beats the current model on later rows.

It reads the exporter's config for each model's rows, labels and features.

examples:
  driftkeel trainer --models models
  driftkeel trainer --models models --estimator sklearn.ensemble:HistGradientBoostingClassifier
"""

import argparse
import logging
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn

from driftkeel.cli.logs import log_to_stderr
from driftkeel.cli.options import add_config
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.http_client import read_secret
from driftkeel.trainer.app import create_app
from driftkeel.trainer.exporter_api import ExporterApi
from driftkeel.trainer.jobs import Jobs
from driftkeel.trainer.worker import Worker
from driftkeel.training.estimator import load_factory
from driftkeel.web.server import listen, serve_in_background

log = logging.getLogger(__name__)

_EXPORTER = "http://127.0.0.1:9794"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--models", metavar="DIR", type=Path, help="where models are kept (default: STATE_DIR/models)")
    parser.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:9795", help="default: %(default)s")
    parser.add_argument(
        "--exporter", metavar="URL", action="append", help=f"once for each shard, in order (default: {_EXPORTER})"
    )
    parser.add_argument(
        "--token-file", metavar="FILE", type=Path, help="the token that requests must bring (default: api.token_file)"
    )
    parser.add_argument("--estimator", metavar="MODULE:FACTORY", help="default: a built-in logistic regression")


def run(arguments: argparse.Namespace) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    log_to_stderr()
    read_config = partial(load_config, Path(arguments.config))
    config = read_config()
    if config.api.token_file is None:
        raise ConfigError("api.token_file is missing, and the trainer needs it to send baselines to the exporter")
    urls = arguments.exporter or [_EXPORTER]
    if not all(url.startswith(("http://", "https://")) for url in urls):
        raise ConfigError(f"--exporter: not an HTTP address; try {_EXPORTER}")
    token_file = arguments.token_file or config.api.token_file
    for path in (token_file, config.api.token_file):
        read_secret(path)
    factory, folder = load_factory(arguments.estimator), arguments.models or config.state_dir / "models"
    try:
        jobs = Jobs(folder)
    except OSError as error:
        raise ConfigError(f"--models: {folder}: {error.strerror}") from None
    listener = listen(arguments.listen)
    serve_in_background(create_app(jobs, read_config, token_file), listener)
    log.info("taking requests on port %d at /retrain; models go to %s", listener.getsockname()[1], folder)
    exporter = ExporterApi(urls, config.api.token_file.absolute())
    Worker(jobs, read_config, factory, folder, exporter).run()
