"""Watch drift, retrain and recovery, and a bad deploy, on simulated models, through the real exporter and trainer.

With prometheus and alertmanager on PATH it starts them on loopback with the shipped rules and routes.
Without, it runs on files. Ctrl-C ends it, and leaves nothing running.
"""

import argparse
import contextlib
import signal
import tempfile
import time
from pathlib import Path

from driftkeel.atomic import write_atomically
from driftkeel.cli.terminal import console
from driftkeel.demo.history import history
from driftkeel.demo.processes import free_address
from driftkeel.demo.run import DemoOptions, run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--listen", metavar="HOST:PORT", help="the exporter (default: 127.0.0.1:9794, if free)")
    parser.add_argument("--files-only", action="store_true", help="do not start Prometheus and Alertmanager")
    parser.add_argument("--until-recovered", action="store_true", help="end once all models have recovered")
    stack = parser.add_argument_group("beside a stack that is already running, as in docker-compose.yml")
    stack.add_argument("--prometheus-url", metavar="URL", help="a Prometheus that scrapes the exporter and the app")
    stack.add_argument("--app-listen", metavar="HOST:PORT", help="the simulated app's /metrics and its pager, /page")
    stack.add_argument("--token-file", metavar="FILE", type=Path, help="the API's token; created if missing")
    stack.add_argument("--backfill", metavar="FILE", type=Path, help="only write 90 minutes of history, for promtool")


def run(arguments: argparse.Namespace) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _end_once)
    with tempfile.TemporaryDirectory(prefix="driftkeel-demo-") as name, contextlib.suppress(KeyboardInterrupt):
        if arguments.backfill:
            write_atomically(arguments.backfill, history(Path(name), time.time()))
            return 0
        options = DemoOptions(
            folder=Path(name),
            token_file=(arguments.token_file or Path(name, "token")).absolute(),
            exporter=arguments.listen or free_address(9794),
            app=arguments.app_listen or free_address(),
            prometheus_url=arguments.prometheus_url,
            files_only=arguments.files_only,
            until_recovered=arguments.until_recovered,
        )
        run_demo(options, console())
    return 0


def _end_once(_number: int, _frame: object) -> None:
    # A second Ctrl-C must not cut short the stopping of the servers.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
