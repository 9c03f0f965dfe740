"""Options that several commands share."""

import argparse
from collections.abc import Callable

from driftkeel.config.values import parse_duration
from driftkeel.times import parse_time


def add_config(parser: argparse.ArgumentParser) -> None:
    """Accept `-c` after the command's name as well as before it."""
    parser.add_argument(
        "-c", "--config", metavar="FILE", default=argparse.SUPPRESS, help="the config (default: driftkeel.yml)"
    )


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
