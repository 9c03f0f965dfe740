"""Picks the subcommand, and turns errors that a user can mend into messages."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from driftkeel import __version__
from driftkeel.errors import DriftkeelError

# Each is a module in `commands`, with `add_arguments(parser)` and `run(arguments)`. Only the one called is imported.
COMMANDS = {
    "demo": "watch the whole loop on simulated models",
    "init": "write a first config from a data file or a counter's name",
    "check": "evaluate every model once and print the verdicts",
    "serve": "run the exporter: metrics, status page and API",
    "accept": "say that a change is the new normal: the traffic since then becomes the baseline",
    "baseline": "summarise held-out rows at training time",
    "backtest": "replay logged history: when it would have paged and retrained",
    "simulate": "run the whole loop, retraining included, over a labeled table",
    "retrain": "list, send, retry, pause and resume retrain requests",
    "migrate": "copy the state folder into PostgreSQL, for replicas",
    "trainer": "run a ready retrain service",
    "bundle": "write rules, routes, dashboards and deployment files for your stack",
    "doctor": "check each link of a live installation, and name the mends",
    "schema": "print the config's JSON Schema",
}


def main(argv: Sequence[str] | None = None) -> int:
    # Idle BLAS threads spin at start-up, and cost more than all of our small matrices together.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class may have a name that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    gc.disable()
    arguments = _parser(_command_in(words)).parse_args(words)
    collect_rarely()
    try:
        return int(arguments.run(arguments))
    except DriftkeelError as error:
        print(f"driftkeel: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def collect_rarely() -> None:
    """What imports have created lives to the end, so the garbage collector need not walk it again and again."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    # Nor need it walk anything once the process ends.
    atexit.register(gc.freeze)


def _command_in(words: list[str]) -> str | None:
    preceding = zip(["", *words], words, strict=False)
    return next((word for before, word in preceding if word in COMMANDS and before not in ("-c", "--config")), None)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="driftkeel",
        description="Tells you when a deployed model has gone stale, says why, and starts one retrain.",
        epilog="New here? Try `driftkeel demo`, then `driftkeel init` on your own predictions.",
    )
    parser.add_argument("--version", action="version", version=f"driftkeel {__version__}")
    parser.add_argument("-c", "--config", metavar="FILE", default="driftkeel.yml", help="default: %(default)s")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name == chosen:
            module = import_module(f"driftkeel.cli.commands.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser
