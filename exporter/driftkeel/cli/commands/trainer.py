"""Take retrain requests at /retrain, fit a candidate, and promote it if it clearly beats the current model.

It reads the exporter's config for each model's rows, labels and features.

examples:
  driftkeel trainer --models models
  driftkeel trainer --models models --estimator sklearn.ensemble:HistGradientBoostingClassifier
  driftkeel trainer --mlflow http://127.0.0.1:5000
"""

import argparse
import logging
import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path
from typing import NoReturn

from driftkeel.baselines.from_mlflow import import_mlflow
from driftkeel.cli.logs import log_to_stderr
from driftkeel.cli.options import add_config, add_web_config
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.http_client import read_secret
from driftkeel.trainer.app import create_app
from driftkeel.trainer.exporter_api import DEFAULT_EXPORTER, ExporterApi
from driftkeel.trainer.jobs import Jobs
from driftkeel.trainer.worker import Worker
from driftkeel.training.estimator import checked_factory, load_factory
from driftkeel.web.access import protect
from driftkeel.web.server import listen, serve_in_background
from driftkeel.web.web_config import WebConfigFile

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--models", metavar="DIR", type=Path, help="where models are kept (default: STATE_DIR/models)")
    parser.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:9795", help="default: %(default)s")
    add_web_config(parser)
    parser.add_argument(
        "--exporter",
        metavar="URL",
        action="append",
        help=f"once for each shard, in order (default: {DEFAULT_EXPORTER})",
    )
    parser.add_argument(
        "--token-file", metavar="FILE", type=Path, help="the token that requests must bring (default: api.token_file)"
    )
    parser.add_argument("--estimator", metavar="MODULE:FACTORY", help="default: a built-in linear model")
    parser.add_argument("--mlflow", metavar="URI", help="log trials there, and register winners in place of promoting")


def run(arguments: argparse.Namespace) -> NoReturn:
    stopping = threading.Event()

    def stop(*_: object) -> NoReturn:
        stopping.set()
        sys.exit(0)

    signal.signal(signal.SIGTERM, stop)
    log_to_stderr()
    read_config = partial(load_config, Path(arguments.config))
    config = read_config()
    urls = arguments.exporter or [DEFAULT_EXPORTER]
    # What would fail each answer fails the start.
    ExporterApi(urls, config, "--exporter")
    assert config.api.token_file is not None
    token_file = arguments.token_file or config.api.token_file
    for path in (token_file, config.api.token_file):
        read_secret(path)
    factory = checked_factory(load_factory(arguments.estimator), None) if arguments.estimator else None
    folder = arguments.models or config.state_dir / "models"
    if arguments.mlflow:
        # The client reads it, here and where a model's baseline is in the registry.
        os.environ.update(MLFLOW_TRACKING_URI=arguments.mlflow)
        import_mlflow()
    try:
        jobs = Jobs(folder)
    except OSError as error:
        raise ConfigError(f"--models: {folder}: {error.strerror}") from None
    web = WebConfigFile(arguments.web_config) if arguments.web_config else None
    listener = listen(arguments.listen, web)
    serve_in_background(protect(create_app(jobs, read_config, token_file), web, lambda: token_file), listener)
    log.info("taking requests on port %d at /retrain; models go to %s", listener.getsockname()[1], folder)
    Worker(jobs, read_config, factory, folder, urls, bool(arguments.mlflow), stopping.is_set).run()
