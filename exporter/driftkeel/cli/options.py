"""Options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from driftkeel.config.values import parse_duration
from driftkeel.errors import ConfigError
from driftkeel.times import parse_time

if TYPE_CHECKING:
    from driftkeel.config.root import Config

DEFAULT_CONFIG = "driftkeel.yml"


def add_config(parser: argparse.ArgumentParser, or_server: bool = False) -> None:
    """Accept `-c` after the command's name as well as before it."""
    parser.add_argument(
        "-c", "--config", metavar="FILE", default=argparse.SUPPRESS, help="the config (default: driftkeel.yml)"
    )
    if or_server:
        parser.add_argument(
            "--prometheus",
            metavar="URL",
            help="in place of a config: every model that a Recorder reports to this server",
        )


def add_web_config(parser: argparse.ArgumentParser, purpose: str = "TLS and passwords") -> None:
    about = f"{purpose}, in the form that Prometheus's exporters take"
    parser.add_argument("--web-config", "--web.config.file", metavar="FILE", type=Path, help=about)


def config_of(arguments: argparse.Namespace) -> "Config":
    from driftkeel.config.loading import config_for_server, load_config

    if not arguments.prometheus:
        return load_config(arguments.config)
    if arguments.config != DEFAULT_CONFIG:
        raise ConfigError("give either a config or --prometheus; in a config, the address goes under prometheus.url")
    return config_for_server(arguments.prometheus)


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", action="append", help="only this model; may be repeated")


def _with_message(parse: Callable[[str], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


time_argument = _with_message(parse_time)
duration_argument = _with_message(parse_duration)


def local_time_argument(text: str) -> str:
    """It stays text until the config tells its zone."""
    time_argument(text)
    return text
